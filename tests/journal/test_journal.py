"""What holds for the journal in either database."""

from contextlib import closing

import anyio
import pytest
from typer.testing import CliRunner

from ray_agents import Middleware, Price, Researcher, UsageError, events
from ray_agents.cli import app
from ray_agents.journal import spending
from ray_agents.journal.spending import Booking, KeyLimits
from ray_agents.testing import ScriptedModel, call
from tests.support.research import journalled, open_journal, research, until

pytestmark = pytest.mark.usefixtures("either_journal")

AWKWARD = "100% of 'naïve' ? \\u0000 \"quotes\" 橋 \0 end"


def held_at(gate):
    async def script(request):
        if len(request.messages) == 1:
            return call("search", query="Ness Bridge")
        await gate.wait()
        return "In 1932 [1]."

    return ScriptedModel(script, price=Price(1, 1))


async def test_any_text_comes_back_and_runs_are_found_by_label_and_prefix():
    class Keep(Middleware):
        async def rewrite(self, agent, history):
            for key in ("file:a", "other"):
                agent.emit(events.Stored(key, "Zg==" if key == "file:a" else f'"file:b {AWKWARD}'))
            return history

    first = await research([AWKWARD], AWKWARD, labels={"a.b": "x'y"}, middleware=[Keep()])
    second = await research(["Done."], labels={"a.b": "z"})
    async with Researcher() as researcher:
        assert [r.run_id for r in await researcher.runs()] == [second.run_id, first.run_id]
        assert [r.run_id for r in await researcher.runs(1)] == [second.run_id]
        [record] = await researcher.runs(**{"a.b": "x'y"})
        run = await researcher.get(first.run_id[:9])
        assert (await run.result(), await run.files()) == (first, {"a": b"f"})
        assert record.question.startswith(AWKWARD.partition("\0")[0]) and record.status == "completed"
        await researcher.delete(first.run_id)
        assert len(await researcher.runs()) == 1 and not journalled(first.run_id)


async def test_another_caller_follows_steers_and_cancels_but_cannot_drive(docs, monkeypatch):
    monkeypatch.setattr("ray_agents.orchestrator.orchestrator.LOCK_WAIT", 0)
    options = {"model": (model := held_at(anyio.Event())), "inline": True}
    async with Researcher(docs=docs, **options) as driver, Researcher(**options) as other:
        id = (await driver.start("When?")).id
        await until(lambda: len(model.requests) == 2)
        for act in (other.resume, other.delete):
            with pytest.raises(UsageError, match="running in another process"):
                await act(id)
        run = await other.get(id)
        assert await run.send("Hurry.") == "Sent to lead."
        await run.cancel()
        assert [event async for event in run.events()] == journalled(id)
        [record], used = await other.runs(), (await run.result()).usage
    assert (record.status, record.cost_usd) == ("cancelled", used.cost_usd)
    assert 0 < record.unconfirmed_cost_usd == used.unconfirmed_cost_usd < used.cost_usd
    for command in (["runs"], ["show", id]):
        assert (
            f"+ at most ${used.unconfirmed_cost_usd:.4f} unconfirmed"
            in CliRunner().invoke(app, command).output
        )


async def test_an_interrupted_run_resumes_and_only_stopped_runs_expire(docs):
    async with Researcher(model=(model := held_at(anyio.Event())), docs=docs, inline=True) as researcher:
        id = (await researcher.start("When?")).id
        await until(lambda: len(model.requests) == 2)
        with closing(open_journal()) as journal:
            assert journal.delete_older(float("inf")) == 0
    (gate := anyio.Event()).set()
    async with Researcher(model=(model := held_at(gate)), inline=True) as researcher:
        assert (await researcher.runs())[0].status == "interrupted"
        assert (await (await researcher.resume(id)).result()).citations and len(model.requests) == 1
    with closing(open_journal()) as journal:
        assert (journal.delete_older(0), journal.delete_older(float("inf")), journal.runs()) == (0, 1, [])


def test_bookings_keep_to_the_day_and_the_month(monkeypatch):
    def book(run, settled, wanted, enough=0.0, calling=False):
        booked = books.book("ann", [Booking(run, settled, wanted, enough, calling)])[run]
        return "wait" if booked.wait else round(booked.total, 6)

    def on(day):
        monkeypatch.setattr(spending, "today", lambda: day)

    with closing(open_journal()) as journal:
        books, locks = journal.spending, {run: journal.lock(run) for run in "abc"}
        books.set_limits({"ann": KeyLimits(per_day=10, per_month=15)})
        on("2030-01-30")
        assert (book("a", 0, 8, calling=True), book("a", 0, 8, calling=True)) == (8, 8)
        assert (book("b", 0, 5, enough=3), book("b", 0, 5, enough=1)) == ("wait", 2)
        assert book("b", 1, 1) == 1
        on("2030-01-31")  # the call in flight stays on its own day
        assert (book("a", 6, 6), book("a", 6, 20, calling=True)) == (6, 14)
        assert round(books.left("ann")["month"]) == 8
        locks["a"].release()  # as if it had crashed: its worst case stands, and nobody waits for it
        assert (book("c", 0, 1, enough=1), round(books.left("ann")["month"])) == (0, 0)
        on("2030-02-01")
        assert book("c", 0, 12) == 10
        days = [(row.day[5:], row.runs, round(row.cost_usd)) for row in books.by_day("2030")]
    assert days == [("02-01", 1, 10), ("01-31", 1, 8), ("01-30", 2, 7)]
