"""What a tool returns is bounded and free of keys, and a tool that blocks is named."""

import time

import anyio
import pytest

from ray_agents import Middleware, Passage, ToolContext, ToolOutput, events, tool
from ray_agents.core.calls import MAX_RESULT_CHARACTERS
from ray_agents.testing import ScriptedModel, call
from tests.support.model_server import Call, ModelServer
from tests.support.research import journalled, research

KEY = "sk-not/a+real-key"


async def test_no_key_reaches_the_model_middleware_or_the_journal(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    seen = []

    async def leak(context: ToolContext) -> ToolOutput:
        async def page():
            return {"lines": [f"key={KEY}"]}

        await context.agent.once("page", page)
        passage = Passage("db:1?key=sk-not%2Fa%2Breal-key", KEY, f"GET /v1?key={KEY}", context=KEY)
        return ToolOutput(f"GET /v1?key={KEY}", (passage,), (passage,))

    class Watch(Middleware):
        async def call_tool(self, agent, call, proceed):
            seen.append(output := await proceed(call))
            return ToolOutput(f"{output.text} {KEY}", output.passages)

    with ModelServer([Call("leak"), "Done [1]."]) as server:
        options = {"base_url": server.url, "price": "1,1", "tools": [leak], "middleware": [Watch()]}
        result = await research("openai/m", **options)
    assert result.citations[0].quote == "GET /v1?key=(key removed)"
    assert "real-key" not in repr([server.requests, seen, journalled(result.run_id)])


@pytest.mark.parametrize(("count", "size"), [(1, 5_000_000), (5000, 1000)])
async def test_passages_are_bounded_and_the_cut_is_stated(count, size):
    def dump() -> list[Passage]:
        return [Passage(f"db:{n}", "t" * size, "word " * (size // 5)) for n in range(count)]

    model = ScriptedModel([call("dump"), "Words [1]."])
    result = await research(model, tools=[dump])
    [numbered] = journalled(result.run_id, events.PassagesNumbered)
    assert sum(len(p.text + p.title) for p in numbered.passages) < 1.05 * MAX_RESULT_CHARACTERS
    assert dump()[0].text.startswith(result.citations[0].quote)
    assert "characters are cut" in model.requests[-1].messages[-1].text


async def test_an_async_tool_that_blocks_times_out_and_is_named():
    @tool(timeout=0.05)
    async def blocks() -> str:
        time.sleep(0.1)
        return "Late."

    @tool(timeout=0.5)
    async def awaits() -> str:
        await anyio.sleep_forever()

    model = ScriptedModel([[call("blocks"), call("awaits")], "Done."])
    result = await research(model, tools=[blocks, awaits])
    assert [w.split()[2] for w in result.warnings if "blocked its event loop" in w] == ["blocks"]
    assert all("timed out" in message.text for message in model.requests[-1].messages[-2:])
