"""The speed benchmark on each journal, in turns: `python -m benchmarks.journal [AGENTS] [REPEATS]`.

PostgreSQL runs on this machine with `fsync` on, and its CPU time is counted.
"""

import os
import sys
from statistics import median

import psutil

from benchmarks.speed.run import STEPS, cpu, measure, mock
from tests.support.postgres import postgres


def main(agents=1000, repeats=3):
    found = {"SQLite": [], "PostgreSQL": []}
    with mock() as model, postgres(fsync=True) as server:
        postmaster = psutil.Process(server.pid)
        for name in [*found] * repeats:
            os.environ["RAY_AGENTS_JOURNAL"] = server.new_database() if name == "PostgreSQL" else ""
            before = cpu([postmaster])
            run = measure("ours", agents, model)
            step = run["cpu_ms_per_step"] + 1000 * (cpu([postmaster]) - before) / (agents * STEPS)
            found[name].append((run["wall_s"], step))
            print(f"{name}: {run['wall_s']:.1f} s, {step:.2f} ms of CPU a step", flush=True)
    sqlite, postgresql = ([median(column) for column in zip(*runs, strict=True)] for runs in found.values())
    wall, work = (ours / theirs for ours, theirs in zip(postgresql, sqlite, strict=True))
    print(f"By the medians, PostgreSQL takes {wall:.2f} times as long, and {work:.2f} times the CPU.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
