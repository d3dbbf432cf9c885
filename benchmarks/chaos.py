"""Runs on a three-node cluster under faults: `python -m benchmarks.chaos [ROUNDS] [FIRST_SEED]`.

A round is fifty runs at once. In each, three actors are killed, one tool crashes its actor and two block
theirs, and a node is frozen for a while or killed. Every third round is on PostgreSQL, which crashes twice.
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
from tests.support.postgres import postgres


def main(rounds=6, first_seed=0):
    tally = Counter()
    with tempfile.TemporaryDirectory() as home, three_nodes() as nodes, postgres() as server:
        os.environ["RAY_AGENTS_HOME"] = home
        for seed in range(first_seed, first_seed + rounds):
            database = server if seed % 3 == 0 else None
            os.environ["RAY_AGENTS_JOURNAL"] = server.new_database() if database else ""
            node_fault = "kill" if seed % 2 else "freeze"
            tally += asyncio.run(play_round(nodes, seed, 50, node_fault, database, bad_tools=True))
            print(f"seed {seed}: {dict(tally)}", flush=True)
        family = psutil.Process().children(recursive=True)
    wait_for(lambda: not alive(family))
    assert not tally["broken"], f"{tally['broken']} runs broke a promise."
    print("No promise was broken, and no process is left.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
