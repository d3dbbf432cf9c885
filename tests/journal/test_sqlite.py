"""The SQLite file: its size, and what its faults are called."""

import gzip
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from ray_agents import RayAgentsError, Researcher, events
from ray_agents.journal import Journal
from tests.support.research import research

FORMAT_1 = Path(__file__).parents[1] / "releases/0.1.0/home/journal.sqlite.gz"


def size(home):
    return sum(path.stat().st_size for path in home.glob("journal.*"))


@pytest.mark.parametrize("migrated", [False, True])
async def test_deleting_gives_the_space_back(home, migrated):
    if migrated:
        home.mkdir()
        (home / "journal.sqlite").write_bytes(gzip.decompress(FORMAT_1.read_bytes()))
    async with Researcher() as researcher:
        id = (await research(["Done."])).run_id
        with closing(Journal(home)) as journal:
            journal.append([(id, events.Stored("page", "x" * 10_000_000, seq=999))])
        assert size(home) > 10_000_000
        await researcher.delete(id)
        assert size(home) < 1_000_000 and len(await researcher.runs()) == 2 * migrated


@pytest.mark.parametrize(
    "damage", [lambda path: os.truncate(path, 5000), lambda path: path.write_text("x" * 999)]
)
async def test_a_damaged_file_is_named_with_the_way_on(home, damage):
    await research(["Done."])
    damage(home / "journal.sqlite")
    with pytest.raises(RayAgentsError, match=r"it is damaged .* Move it aside.* RAY_AGENTS_HOME"):
        await research(["Done."])


@pytest.mark.parametrize(("free", "advice"), [(0, "the disk is full. Free"), (2**40, "quota is not full")])
def test_an_io_error_is_put_down_to_a_full_disk_if_it_is(home, monkeypatch, free, advice):
    def fail(*_, **__):
        error = sqlite3.OperationalError("disk I/O error")
        error.sqlite_errorcode = sqlite3.SQLITE_IOERR_SHMSIZE
        raise error

    monkeypatch.setattr("sqlite3.connect", fail)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free))
    with pytest.raises(RayAgentsError, match=f"{advice}.* RAY_AGENTS_HOME"):
        Researcher()
