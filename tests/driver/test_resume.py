"""What a resume takes from its options, and which of a team's calls are replays."""

import pytest

from ray_agents import ModelError, Price, Researcher, events
from ray_agents.testing import ScriptedModel, call
from tests.support.cli import cli_json, model_flags
from tests.support.model_server import Fail, ModelServer
from tests.support.research import journalled

PRICE = Price(10, 10)


def model(fails_after=None):
    """It searches for as long as it may."""

    def script(request):
        if len(made.requests) == fails_after:
            return ModelError("Out of credit.", "denied")
        return call("search", query=f"bridge {len(request.messages)}") if request.use_tools else "1932 [1]."

    return (made := ScriptedModel(script, price=PRICE))


async def failed_run(docs, **options):
    async with Researcher(model=model(fails_after=3), docs=docs, inline=True) as researcher:
        result = await researcher.ask("When?", effort="medium@2026-12-25.0", **options)
    assert result.status == "failed" and result.usage.cost_usd < 0.05
    return result.run_id


@pytest.mark.parametrize(("whole", "own"), [({}, {"max_cost": 0.08}), ({"max_cost": 0.08}, {})])
async def test_a_lower_cap_holds(whole, own, docs):
    id = await failed_run(docs, max_cost=2)
    async with Researcher(model=model(), inline=True, **whole) as researcher:
        result = await (await researcher.resume(id, **own)).result()
    assert result.stop_reason == "max_cost" and result.usage.cost_usd <= 0.08


async def test_the_new_cap_outlasts_another_failure(docs):
    id = await failed_run(docs, max_cost=2)
    async with Researcher(inline=True) as researcher:
        await (await researcher.resume(id, model=model(fails_after=1), max_cost=0.08)).result()
        result = await (await researcher.resume(id, model=model())).result()
    assert result.stop_reason == "max_cost" and result.usage.cost_usd <= 0.08


@pytest.mark.parametrize(
    ("whole", "own", "reason"), [({}, {"max_cost": 2}, "max_steps"), ({"max_cost": 2}, {}, "max_cost")]
)
async def test_only_the_call_itself_can_raise_the_cap(whole, own, reason, docs):
    id = await failed_run(docs, max_cost=0.1)
    async with Researcher(model=model(), inline=True, **whole) as researcher:
        assert (await (await researcher.resume(id, **own)).result()).stop_reason == reason


async def test_an_option_without_effect_is_named_before_any_spending(docs):
    id = await failed_run(docs)
    async with Researcher(inline=True) as researcher:
        with pytest.warns(UserWarning, match="no effect: `effort`, `timeout`."):
            run = await researcher.resume(id, model=model(), effort="high", timeout=5)
        assert "no effect" in (await run.result()).warnings[0]


@pytest.mark.slow
def test_the_command_takes_a_cap(docs):
    with ModelServer([Fail(401, "Bad key.")]) as server:
        failed = cli_json("ask", "When?", "--docs", docs, "--inline", *model_flags(server), code=1)
        result = cli_json("resume", failed["run_id"], "--inline", "--max-cost", 0.000001)
    assert (result["stop_reason"], result["usage"]["cost_usd"]) == ("max_cost", 0)


async def test_after_a_resume_a_new_call_takes_effect_and_the_same_one_does_not():
    options = {"model": ScriptedModel(["Done."]), "search": [], "inline": True}
    async with Researcher(**options) as researcher:
        team = await researcher.team("When?")
        first = await team.spawn("Find the year.")
        await team.wait()
    async with Researcher(**options) as researcher:
        team = await researcher.resume(team.id)
        assert (await team.send("Check the month too.", to=first)).startswith("Sent")
        others = [await team.spawn("Find the day."), await team.spawn("Find the year.", role="verifier")]
        assert await team.spawn("Find the year.") == first
        others.append(await team.spawn("Find the year."))
        await team.merge()
    assert others == ["researcher-2", "verifier-1", "researcher-3"]
    assert [e.mail.body.text for e in journalled(team.id, events.MailSent)] == ["Check the month too."]
