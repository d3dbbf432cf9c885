"""What each release stored must open, whole, in this one. Its `home` is a gzipped RAY_AGENTS_HOME."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ray_agents import Researcher, UsageError
from ray_agents.catalog.levels import load_level
from ray_agents.core.codec import decode, encode
from ray_agents.documents.store import index_folder
from ray_agents.evals.watching import Seen
from tests.releases.stored_runs import ANSWER, options
from tests.support.cli import cli


@pytest.fixture(autouse=True, params=sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda p: p.name)
def stored(request, home):
    shutil.copytree(request.param / "home", home)
    for packed in home.rglob("*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


def test_no_field_of_any_event_is_lost(home):
    with closing(sqlite3.connect(home / "journal.sqlite")) as db:
        rows = db.execute("SELECT type, data FROM events").fetchall()
    assert len({type for type, _ in rows}) >= 16
    assert all(holds(json.loads(encode(decode(type, data))), json.loads(data)) for type, data in rows)


async def test_a_finished_run_is_read_and_an_interrupted_one_resumed(home):
    async with Researcher(**(given := options())) as researcher:
        interrupted, finished = await researcher.runs()
        assert (interrupted.status, finished.status) == ("interrupted", "completed")
        for record in (finished, interrupted):
            result = await (run := await researcher.resume(record.run_id)).result()
            assert (result.answer, result.table[0].fields) == (ANSWER, {"opened": 1932})
            assert await run.files() == {"notes.txt": b"Checked."}
    assert len(given["model"].requests) == 1
    assert "The Ness Bridge opened in 1932." in cli("show", finished.run_id, "--html").stdout
    assert list((home / "locks").iterdir()) == []


def test_an_index_is_only_a_cache_so_a_new_one_is_built_beside_it(home, docs):
    (home / "indexes").mkdir(exist_ok=True)
    before = gzip.decompress((Path(__file__).parent / "0.1.0/home/indexes/example.sqlite.gz").read_bytes())
    (old := index_folder([str(docs)], home).with_suffix(".sqlite")).write_bytes(before)
    assert "bridge.md" in cli("search", "bridges opening", "--docs", docs).stdout
    assert old.read_bytes() == before


def test_the_level_and_the_watch_list_open(home):
    assert (load_level("audit").search_tokens, load_level("audit").limits.max_steps) == (6000, 15)
    assert Seen("audit").at("https://models.example/v1") == {"chat/old"}


def test_a_journal_from_a_later_release_is_refused_and_left_alone(home):
    with closing(sqlite3.connect(path := home / "journal.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(UsageError, match="newer ray-agents"):
        Researcher()
    assert path.read_bytes() == before
