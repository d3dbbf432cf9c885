"""N agents at once, each making nine tool calls of 2 KB and an answer, at 0.2 s a call.

    python benchmarks/speed/run.py                      # everything: about half an hour
    python benchmarks/speed/run.py --quick              # the floor, ours and the fastest peer: three minutes
    python benchmarks/speed/run.py --agents 1000 10000 --only floor ours --repeats 1

The peers are installed into .venv-peers, unless --peers names a Python that has them. Time runs from a warm
start. CPU and memory (PSS) are those of a contender's whole process tree, Ray's processes included. The mock
model is not counted, but shares the cores.
"""

import argparse
import json
import os
import random
import select
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

HERE = Path(__file__).parent
PEERS_VENV = HERE.parents[1] / ".venv-peers"
PEERS = ("agno", "langchain", "openai-agents", "pydantic-ai")
CONTENDERS = ["floor", "ours", "ours:streamed", "ours:ultra"]
CONTENDERS += [f"{peer}{variant}" for peer in PEERS for variant in ("", ":best")]
QUICK = {"only": ["floor", "ours", "agno:best"], "agents": [100, 1000], "repeats": 2}
STEPS = 10
NO_TELEMETRY = {"AGNO_TELEMETRY": "false", "LANGSMITH_TRACING": "false", "OPENAI_AGENTS_DISABLE_TRACING": "1"}


@contextmanager
def mock(steps=STEPS, delay=0.2):
    with subprocess.Popen(
        [sys.executable, HERE / "mock.py", str(steps), str(delay)], stdout=subprocess.PIPE
    ) as server:
        try:
            yield server.stdout.readline().decode().strip()
        finally:
            server.kill()


def peers_python():
    if not (done := PEERS_VENV / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS_VENV], check=True)
        subprocess.run([PEERS_VENV / "bin/pip", "install", "-q", "-r", HERE / "peers.txt"], check=True)
        done.touch()
    return PEERS_VENV / "bin/python"


def total(roots, read):
    amount = 0
    for process in (p for root in roots for p in (root, *root.children(recursive=True))):
        with suppress(psutil.Error):
            amount += read(process)
    return amount


def cpu(roots):
    return total(roots, lambda process: sum(process.cpu_times()[:4]))


def memory(roots):
    return total(roots, lambda process: process.memory_full_info().pss) / 2**20


def measure(contender, n, url, peers=None):
    """One run. A peer at its best has a process for each core."""
    name, _, variant = contender.partition(":")
    python = (peers or peers_python()) if name in PEERS else sys.executable
    count = min(n, os.cpu_count()) if variant == "best" else 1
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        options["env"] = os.environ | NO_TELEMETRY | {"RAY_AGENTS_HOME": home}
        command = [python, HERE / "contenders.py", name, variant, f"{url}/v1"]
        roots = [
            stack.enter_context(psutil.Popen([*command, str(len(range(i, n, count)))], **options))
            for i in range(count)
        ]
        for root in roots:
            while (line := root.stdout.readline()) != b"ready\n":
                assert line, f"{contender} did not start"
        calls, idle = json.load(urllib.request.urlopen(f"{url}/calls")), memory(roots)
        peak, used, began, answered = idle, cpu(roots), time.perf_counter(), 0
        for root in roots:
            root.stdin.write(b"go\n")
        waiting = [root.stdout for root in roots]
        while waiting:
            for stream in (finished := select.select(waiting, [], [], 1)[0]):
                answered += int(stream.readline())
                waiting.remove(stream)
            if not finished:
                peak = max(peak, memory(roots))
        wall, used, peak = time.perf_counter() - began, cpu(roots) - used, max(peak, memory(roots))
        calls = json.load(urllib.request.urlopen(f"{url}/calls")) - calls
        assert answered == n and calls >= n * STEPS, f"{contender}: {answered} answers from {calls} calls"
        for root in roots:
            root.stdin.close()
    return {"wall_s": wall, "cpu_ms_per_step": 1000 * used / (n * STEPS), "idle_mib": idle, "peak_mib": peak}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--agents", type=int, nargs="+", default=[1, 100, 1000])
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown; slow peers run once")
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has the peers")
    parser.add_argument("--quick", action="store_true", help=f"other defaults: {QUICK}")
    parser.add_argument("--save", type=Path, help="write the figures as JSON, for chart.py")
    if parser.parse_args().quick:
        parser.set_defaults(**QUICK)
    args, rows = parser.parse_args(), []
    print(f"{'contender':20} {'N':>6} {'wall s':>7} {'CPU ms/step':>12} {'idle MiB':>9} {'peak MiB':>9}")
    with mock() as url:
        for n in args.agents:
            # A shared machine's speed drifts, so the repeats are spread among the other runs.
            turns = [c for c in args.only for _ in range(args.repeats if c in QUICK["only"] else 1)]
            random.Random(0).shuffle(turns)
            measured = {contender: [] for contender in args.only}
            for contender in turns:
                measured[contender].append(run := measure(contender, n, url, args.peers))
                print(f"  {contender}: {run['wall_s']:.1f} s", file=sys.stderr)
            for contender, runs in measured.items():
                row = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
                print(
                    "{:20} {:6} {:7.1f} {:12.2f} {:9.0f} {:9.0f}".format(contender, n, *row.values()),
                    flush=True,
                )
                rows.append({"contender": contender, "agents": n, **row})
            walls = {row["contender"]: row["wall_s"] for row in rows if row["agents"] == n}
            if {"floor", "ours"} <= walls.keys():
                print(
                    f"At N = {n}, ours takes {walls['ours'] / walls['floor']:.2f} times as long as the floor."
                )
    if args.save:
        args.save.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
