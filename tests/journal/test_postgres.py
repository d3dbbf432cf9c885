"""What only a database on a network has: outages, stale callers, a password, and copying in."""

import gzip
import logging
import signal
import threading
import traceback
from contextlib import closing
from pathlib import Path

import anyio
import psycopg
import pytest

from ray_agents import RayAgentsError, Researcher, UsageError, events
from ray_agents.journal import Journal
from ray_agents.testing import ScriptedModel, call
from tests.releases.stored_runs import ANSWER, options
from tests.support.cli import cli, launch, model_flags
from tests.support.model_server import Call, ModelServer
from tests.support.postgres import PASSWORD
from tests.support.research import journalled, until

pytestmark = pytest.mark.usefixtures("database")


@pytest.mark.parametrize("long", [False, True], ids=["short", "longer than the timeout"])
async def test_spending_stops_in_an_outage_and_the_run_then_goes_on(
    postgres_server, docs, caplog, monkeypatch, long
):
    monkeypatch.setattr("ray_agents.orchestrator.orchestrator.LONG_OUTAGE", 0 if long else 60)
    caplog.set_level(logging.DEBUG)
    gone = anyio.Event()

    async def script(request):
        await gone.wait()
        return call("search", query="Ness Bridge") if len(request.messages) == 1 else "In 1932 [1]."

    async with Researcher(model=(model := ScriptedModel(script)), docs=docs, inline=True) as researcher:
        run = await researcher.start("When?")
        await until(lambda: model.requests)
        with postgres_server.down():
            gone.set()
            await anyio.sleep(1.2)
            assert len(model.requests) == 1 and "spending has stopped" in caplog.text
            with pytest.raises(RayAgentsError, match=r"Cannot reach the journal postgresql://127\.0\.0\.1:"):
                await researcher.runs()
        result = await run.result()
        journal = [event async for event in run.events() if not isinstance(event, events.TextStreamed)]
    assert (result.answer, len(model.requests)) == ("In 1932 [1].", 2)
    assert [event.seq for event in journal] == list(range(1, len(journal) + 1))
    assert (journal[-1].at - journal[0].at - result.seconds > 0.6) == long
    assert PASSWORD not in caplog.text + repr(journal)


async def test_a_frozen_caller_is_taken_over_from_elsewhere_and_fenced_off(
    database, docs, monkeypatch, tmp_path
):
    thawed = threading.Event()

    def script(turn):
        if len(server.turns) == 2:  # the stale caller's, which would lead to one more
            thawed.wait(60)
            return Call("search", query="Ada Holm")
        return "In 1932 [1]." if turn.n else Call("search", query="Ness Bridge")

    with ModelServer(script) as server:
        stale = launch("ask", "When?", "--docs", docs, "--inline", *model_flags(server))
        try:
            await until(lambda: len(server.turns) == 2)
            stale.suspend()
            with psycopg.connect(database) as db:  # as the server does itself once a session has been silent
                db.execute("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory'")
            monkeypatch.setenv("RAY_AGENTS_HOME", str(tmp_path / "another machine"))
            async with Researcher(inline=True) as researcher:
                [record] = await researcher.runs()
                result = await (await researcher.resume(record.run_id)).result()
            before = journalled(record.run_id)
        finally:
            thawed.set()
            stale.send_signal(signal.SIGCONT)
        errors = stale.communicate(timeout=60)[1]
    assert (result.answer, stale.returncode, len(server.turns)) == ("In 1932 [1].", 1, 3)
    assert "Another process has taken over" in errors and journalled(record.run_id) == before


async def test_the_locks_of_a_silent_process_come_free(database, home, monkeypatch):
    monkeypatch.setattr("ray_agents.journal.postgres.SILENCE", 0.5)
    monkeypatch.setattr("ray_agents.journal.postgres.HEARTBEAT", 60)
    with closing(Journal(home, database)) as silent, closing(Journal(home, database)) as other:
        silent.lock("run")
        await until(lambda: not other.is_live("run"))
        other.lock("run")
        assert silent.append([("run", events.Warned("Late.", seq=1))]) == {"run"} and not other.events("run")


@pytest.mark.parametrize("password", ["wrong-hunter2", "hunter2@hunter2", "hunter2/hunter2", "hunter2%zz"])
def test_no_error_holds_the_password(database, password):
    with pytest.raises(RayAgentsError, match=r"authentication failed|URL should be") as raised:
        Researcher(journal=database.replace(PASSWORD, password))
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_a_later_format_is_refused(database):
    Researcher()
    with psycopg.connect(database) as db:
        db.execute("UPDATE ray_agents.format SET version = 99")
    with pytest.raises(UsageError, match="newer ray-agents"):
        Researcher()


async def test_the_first_releases_journal_is_copied_in_whole_and_resumes(tmp_path):
    packed = Path(__file__).parents[1] / "releases/0.1.0/home/journal.sqlite.gz"
    (path := tmp_path / "journal.sqlite").write_bytes(gzip.decompress(packed.read_bytes()))
    assert cli("copy-journal", path).stdout == "Copied 2 runs.\n"
    assert cli("copy-journal", tmp_path).stdout == "Copied 0 runs. The database had 2 already.\n"
    async with Researcher(**(given := options())) as researcher:
        with closing(Journal(tmp_path)) as source:
            records = await researcher.runs()
            assert records == source.runs()
            assert all(journalled(record.run_id) == source.events(record.run_id) for record in records)
        run = await researcher.resume(records[0].run_id)
        assert ((await run.result()).answer, await run.files()) == (ANSWER, {"notes.txt": b"Checked."})
    assert len(given["model"].requests) == 1
