"""Makes the folder of a new release, once: `python -m tests.releases.freeze`."""

import asyncio
import gzip
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from ray_agents import __version__
from ray_agents.catalog.levels import load_level, save_level
from ray_agents.evals.watching import Seen
from tests.releases import service_runs, stored_runs, unfinished_runs
from tests.support.postgres import postgres, programs
from tests.support.programs import code_in

ROOT = Path(__file__).parents[2]
FOLDER = Path(__file__).parent / __version__


def keep(data, name):
    (path := FOLDER / f"{name}.gz").parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data, mtime=0))


@contextmanager
def new_home(journal_as):
    with tempfile.TemporaryDirectory() as home:
        os.environ["RAY_AGENTS_HOME"] = home
        yield Path(home)
        with closing(sqlite3.connect(journal := Path(home, "journal.sqlite"))) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        keep(journal.read_bytes(), journal_as)


def keep_programs():
    (FOLDER / "docs").mkdir(parents=True)
    for page in filter(code_in, ROOT.glob("docs/*.md")):
        (FOLDER / "docs" / page.name).write_text(f"```python\n{code_in(page)}```\n")
    shutil.copytree(ROOT / "examples", FOLDER / "examples", ignore=shutil.ignore_patterns("kuberay", "__*"))
    (FOLDER / "surface.json").write_bytes(
        subprocess.check_output([sys.executable, "-m", "tests.releases.surface"])
    )


def keep_stored():
    socket.gethostname = lambda: "node"
    with new_home("home/journal.sqlite") as home:
        asyncio.run(stored_runs.make())
        save_level(replace(load_level("medium"), name="audit", search_tokens=6000), {"accuracy": 0.8})
        Seen("audit").add("https://models.example/v1", ["chat/old"])
        for path in (*home.glob("levels/audit*"), *home.glob("watch/*")):
            keep(path.read_bytes(), f"home/{path.relative_to(home)}")
    with new_home("unfinished.sqlite"):
        asyncio.run(unfinished_runs.make())
    with new_home("service.sqlite"), postgres() as server:
        asyncio.run(service_runs.make())
        asyncio.run(service_runs.make(url := server.new_database()))
        keep(subprocess.check_output([programs() / "pg_dump", "--no-owner", url]), "service.sql")


if __name__ == "__main__":
    keep_programs()
    keep_stored()
