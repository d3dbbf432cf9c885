import asyncio
import logging
import pickle
import sqlite3
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from ray_agents import ModelError, RayAgentsError, Researcher, UsageError, ask, events
from ray_agents.config.options import Options, Settings
from ray_agents.journal import Journal
from ray_agents.testing import ScriptedModel, call
from tests.support.research import research, until

SCRIPT = [call("search", query="Ness Bridge opened"), "It opened in 1932 [1]."]


def test_every_option_is_checked_and_documented():
    page = (Path(__file__).parents[1] / "docs/settings.md").read_text()
    assert list(Options.__annotations__) == list(Settings.model_fields)
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []


def test_our_errors_survive_a_pickle():
    error = pickle.loads(pickle.dumps(ModelError("Slow.", "throttled", status=429, retry_after=2)))
    assert (str(error), error.kind, error.status, error.retry_after) == ("Slow.", "throttled", 429, 2)


async def test_the_blocking_ask_works_inside_a_running_loop(docs):
    assert ask("When?", model=ScriptedModel(SCRIPT), docs=docs, inline=True).citations


async def test_events_come_in_order_with_the_answer_streamed_and_replay_from_a_cursor(docs):
    async with Researcher(model=ScriptedModel(SCRIPT), docs=docs, inline=True) as researcher:
        run = await researcher.start("When?")
        live = [event async for event in run.events()]
        replayed = [event async for event in (await researcher.get(run.id)).events(after=3)]
    stored = [event for event in live if not isinstance(event, events.TextStreamed)]
    assert [event.seq for event in stored] == list(range(1, len(stored) + 1))
    assert "".join(event.text for event in live if isinstance(event, events.TextStreamed)) == SCRIPT[1]
    assert replayed == stored[3:] and stored[-1].result == await run.result()


async def test_a_cancelled_ask_stops_spending_and_resumes_with_its_objects(docs):
    gate = asyncio.Event()

    async def slow() -> str:
        await gate.wait()
        return "ok"

    model = ScriptedModel([call("slow"), "Done."])
    async with Researcher(model=model, docs=docs, inline=True) as researcher:
        asking = asyncio.create_task(researcher.ask("When?", tools=[slow]))
        await until(lambda: model.requests)
        await anyio.sleep(0.1)
        asking.cancel()
        await asyncio.wait([asking])
        [record] = await researcher.runs()
        assert record.status == "interrupted"
        with pytest.raises(UsageError, match="tool slow"):
            await researcher.resume(record.run_id)
        gate.set()
        result = await (await researcher.resume(record.run_id, tools=[slow])).result()
    assert (result.answer, len(model.requests)) == ("Done.", 2)


async def test_a_changed_document_is_seen_by_the_next_run(docs):
    async with Researcher(model=ScriptedModel(SCRIPT), docs=docs, inline=True) as researcher:
        await researcher.ask("When?")
        (docs / "bridge.md").write_text("The Ness Bridge opened in 1932, in June.")
        (docs / "broken.pdf").write_text("not a PDF")
        result = await researcher.ask("When?")
    assert "June" in result.citations[0].quote and "broken.pdf" in result.warnings[0]


async def test_a_full_disk_stops_spending_and_the_run_resumes_once_there_is_room(docs, monkeypatch):
    pages, connect = [None], sqlite3.connect

    class Disk(sqlite3.Connection):
        def execute(self, sql, *values):  # SQLite's own limit gives the very error of a full disk
            super().execute(f"PRAGMA max_page_count = {pages[0] or 2**30}")
            return super().execute(sql, *values)

    def script(request):
        if len(model.requests) == 2:
            pages[0] = 1
        return ["x" * 20_000, SCRIPT[0]] if len(request.messages) < 7 else "Done."

    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: connect(*a, **k, factory=Disk))
    async with Researcher(model=(model := ScriptedModel(script)), docs=docs, inline=True) as researcher:
        run = await researcher.start("When?")
        with pytest.raises(RayAgentsError, match=rf"disk is full.*Spending has stopped.*resume {run.id}"):
            await run.result()
        await anyio.sleep(0.1)
        assert len(model.requests) == 2
        pages[0] = None
        result = await (await researcher.resume(run.id)).result()
    assert (result.answer, len(model.requests)) == ("Done.", 5)


def test_a_journal_from_a_later_release_is_refused(home):
    Journal(home).close()
    sqlite3.connect(home / "journal.sqlite").execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(UsageError, match="newer ray-agents"):
        Researcher()


async def test_logs_carry_the_run_and_the_agent(caplog):
    with caplog.at_level(logging.INFO, "ray_agents"):
        result = await research(["Done."])
    assert f"run_id={result.run_id} agent_id=lead" in caplog.text


async def steps_allowed(**options):
    model = ScriptedModel(["Done."])
    await research(model, **options)
    return int(model.requests[0].system.partition("Your budget: ")[2].split()[0])


async def test_arguments_win_over_variables_and_those_over_the_file(monkeypatch):
    Path("ray-agents.toml").write_bytes(b'\xef\xbb\xbf\r\nMax-Steps = 3\r\neffort = "Low"\r\n')
    assert await steps_allowed() == 3
    monkeypatch.setenv("RAY_AGENTS_MAX_STEPS", "4")
    assert (await steps_allowed(), await steps_allowed(max_steps=6)) == (4, 6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_stpes = 3", "Did you mean 'max_steps'"),
        ("effort = low", "not TOML"),
        ("effort = “low”", "curly quotes"),
        pytest.param("a" + ".a" * 100_000 + " = 1", "nest too deeply", id="deep key"),
        pytest.param("max_cost = 0x" + "F" * 5000, "not TOML", id="huge number"),
        ("max_cost = 0", "greater"),
    ],
)
def test_a_wrong_settings_file_is_named(text, message):
    Path("ray-agents.toml").write_text(text)
    with pytest.raises(UsageError, match=f"ray-agents.toml.*{message}"):
        Researcher()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_costs": 1}, "Did you mean 'max_cost'"),
        ({"max_cost": float("nan")}, "max_cost"),
        ({"tools": ["teleport"]}, "no tool 'teleport'"),
        ({"middleware": ["nothing"]}, "no middleware"),
        ({"output": {"type": "prose"}}, "JSON schema"),
        ({"question": " "}, "empty"),
        ({"question": "x" * 1_000_001}, "over 1,000,000"),
    ],
)
async def test_bad_options_are_refused_before_any_spending(options, message):
    model = ScriptedModel(["Done."])
    with pytest.raises(UsageError, match=message):
        await research(model, **options)
    assert model.requests == []


@pytest.mark.parametrize("follows", [["a", "b"], 7, {"id": "a"}])
async def test_following_anything_but_one_run_is_refused_before_a_run_exists(follows):
    async with Researcher(model=ScriptedModel(["Done."]), search=[], inline=True) as researcher:
        with pytest.raises(UsageError, match="the id of one run"):
            await researcher.ask("And then?", follows=follows)
        assert await researcher.runs() == []


@pytest.mark.parametrize("inline", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize("method", ["ask", "start"])
def test_a_script_that_never_closes_its_researcher_exits(inline, method, tmp_path):
    (script := tmp_path / "script.py").write_text(f"""
import asyncio
from ray_agents import Researcher
from ray_agents.testing import ScriptedModel

researcher = Researcher(model=ScriptedModel(["Done."]), search=[], inline={inline})
print(asyncio.run(researcher.{method}("When?")))
""")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=90)
    assert (done.returncode, "When?" in done.stdout) == (0, True) and "Traceback" not in done.stderr
