"""Two servers share a PostgreSQL, and one is killed: `python -m benchmarks.replicas [RUNS] [FLAG…]`.

It stops if a run does not finish, a call that was not in flight is repeated, or a key passes its limit.
"""

import os
import sys
import tempfile
from pathlib import Path

from tests.support.postgres import postgres
from tests.support.replicas import kill_one_of_two


def main(runs=200, *flags):
    with tempfile.TemporaryDirectory() as folder, postgres(fsync=True) as server:
        os.environ.update(RAY_AGENTS_HOME=f"{folder}/home", RAY_AGENTS_JOURNAL=server.new_database())
        (note := Path(folder, "bridge.md")).write_text("The Ness Bridge opened in 1932.")
        for name, value in kill_one_of_two(note, int(runs), ["--max-actors", 2, *flags]).items():
            print(f"{name}: {value}")


if __name__ == "__main__":
    main(*sys.argv[1:])
