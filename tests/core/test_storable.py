"""Nothing is journalled that could not be read back, whatever the caller's code hands over."""

from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from ray_agents import Finding, Message, Middleware, Passage, Researcher, ToolOutput, UsageError, events, tool
from ray_agents.catalog.levels import load_level
from ray_agents.testing import ScriptedModel, call
from tests.support.research import journalled, research


@dataclass
class Audit(events.Event):
    text: str


@pytest.mark.parametrize(
    ("url", "title", "expected"), [("db:1", None, ("db:1", "")), (Path("a"), 7, ("a", "7"))]
)
async def test_a_passages_address_and_title_are_mended(url, title, expected):
    def lookup():
        return Passage(url, title, "Opened in 1932.")

    result = await research([call("lookup"), "In 1932 [1]."], tools=[lookup])
    [citation] = journalled(result.run_id, events.RunFinished)[0].result.citations
    assert (citation.url, citation.title) == expected


@pytest.mark.parametrize(
    "make", [lambda: Passage("db:1", "T", None), lambda: ToolOutput(7), lambda: ToolOutput("", ("text",))]
)
async def test_what_cannot_be_mended_fails_only_that_call(make):
    model = ScriptedModel([call("lookup"), "Unknown."])
    result = await research(model, tools=[tool(name="lookup")(make)])
    assert result.status == "completed" and journalled(result.run_id)
    assert model.requests[-1].messages[-1].text.startswith("Error: TypeError")


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (Audit("hi"), "cannot emit Audit"),
        (events.Settled("unknown", "paid"), "cannot emit Settled"),
        (events.Warned(None), "text is None"),
        (events.MessageAdded(Message("system", "Be brief.")), "message.role is 'system'"),
        (events.Found((Finding("Opened.", (), key=7),)), "findings.0.key is 7"),
    ],
)
async def test_an_event_is_refused_at_emit_and_other_runs_never_notice(event, message):
    class Emit(Middleware):
        async def rewrite(self, agent, history):
            agent.emit(event)
            return history

    async with Researcher(model=ScriptedModel(["Done."]), search=[], inline=True) as researcher:
        bad, good = await researcher.start("?", middleware=[Emit()]), await researcher.start("?")
        assert message in (await bad.result()).error and (await good.result()).answer == "Done."
    assert journalled(bad.id)


async def test_a_level_or_a_spawn_with_a_wrong_value_is_refused():
    async with Researcher(model=ScriptedModel(["Done."]), search=[], inline=True) as researcher:
        with pytest.raises(UsageError, match="description is None"):
            await researcher.ask("?", effort=replace(load_level("low"), description=None))
        team = await researcher.team("?")
        with pytest.raises(UsageError, match=r"max_steps is 2\.5"):
            await team.spawn("Find it.", max_steps=2.5)
        assert await team.agents() == []
