"""Runs on a three-node cluster under faults: `python -m benchmarks.chaos [ROUNDS] [FIRST_SEED]`.

A round is ten runs at once. Three actors are killed in each, and a whole node in every third.
It stops at the first broken promise.
"""

import asyncio
import os
import sys
import tempfile
from collections import Counter

import psutil

from tests.support.chaos import play_round
from tests.support.cli import alive, wait_for
from tests.support.cluster import three_nodes


def main(rounds=10, first_seed=0):
    tally = Counter()
    with tempfile.TemporaryDirectory() as home, three_nodes() as nodes:
        os.environ["RAY_AGENTS_HOME"] = home
        for seed in range(first_seed, first_seed + rounds):
            tally += asyncio.run(play_round(nodes, seed, lose_node=seed % 3 == 0, size=10))
            print(f"seed {seed}: {dict(tally)}", flush=True)
        family = psutil.Process().children(recursive=True)
    wait_for(lambda: not alive(family))
    print("No promise was broken, and no process is left.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
