"""A cold `ask` with an instant model, beside a bare Ray: `python -m benchmarks.cold_start [REPEATS]`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed.run import mock

BARE_RAY = """
from ray_agents.runtime.connection import private_ray
with private_ray():
    import ray
    class Actor:
        def ping(self): pass
    actor = ray.remote(num_cpus=0)(Actor).remote()
    ray.get(actor.ping.remote())
"""


def main(repeats=7):
    with tempfile.TemporaryDirectory() as home, mock(delay=0) as url:
        Path(home, "note.md").write_text("The answer is forty-two.")
        ask = ["-m", "ray_agents", "ask", "What?", "--docs", f"{home}/note.md", "--model", "chat/mock"]
        ask += ["--base-url", f"{url}/v1"]
        commands = {
            "bare Ray: start, one actor, stop": ["-c", BARE_RAY],
            "ask": ask,
            "ask --inline": [*ask, "--inline"],
            "--help": ["-m", "ray_agents", "--help"],
        }
        environment = os.environ | {"RAY_AGENTS_HOME": f"{home}/home", "PYTHONDONTWRITEBYTECODE": ""}
        times = {name: [] for name in commands}
        for _ in range(1 + repeats):  # the first round only leaves bytecode and the index behind
            for name, command in commands.items():
                began = time.perf_counter()
                subprocess.run([sys.executable, *command], check=True, capture_output=True, env=environment)
                times[name].append(time.perf_counter() - began)
    for name, (_, *seconds) in times.items():
        print(
            f"{name:34} median {statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
