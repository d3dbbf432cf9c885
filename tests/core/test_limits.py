import anyio
import pytest

from ray_agents import ModelError, Price, UsageError
from ray_agents.testing import ScriptedModel, call
from tests.support.model_server import Answer, Call, Cut, Fail, ModelServer
from tests.support.research import research

SEARCH = call("search", query="Ness Bridge")


def tireless(request):
    return SEARCH if request.use_tools else "It opened in 1932 [1]."


@pytest.mark.parametrize("limit", [{"max_steps": 3}, {"max_tool_calls": 3}, {"max_cost": 0.05}])
async def test_every_limit_ends_in_an_answer(docs, limit):
    model = ScriptedModel(tireless, price=Price(3, 10))
    result = await research(model, docs=docs, **{"max_steps": 99, "max_tool_calls": 99} | limit)
    assert (result.status, [result.stop_reason]) == ("completed", list(limit))
    assert result.answer == "It opened in 1932 [1]." and result.citations
    assert result.usage.cost_usd <= 0.05 if "max_cost" in limit else result.usage.tool_calls == 3
    assert any("Budget reminder" in message.text for message in model.requests[-1].messages)


async def test_time_runs_out_inside_a_tool(docs):
    async def stuck() -> str:
        await anyio.sleep_forever()

    script = [[SEARCH, call("stuck")], "It opened in 1932 [1]."]
    result = await research(script, docs=docs, tools=[stuck], timeout=4)
    assert (result.stop_reason, result.answer) == ("timeout", "It opened in 1932 [1].")


async def test_the_budget_is_stated_at_the_start():
    model = ScriptedModel(["Hello."])
    await research(model, max_steps=7, max_tool_calls=9, max_cost=0.5)
    assert "7 steps (turns that call tools), 9 tool calls, $0.5" in model.requests[0].system


async def test_a_model_that_never_answers_leaves_its_findings(docs):
    result = await research([SEARCH, ["It opened in 1932 [1].", SEARCH]], docs=docs, max_steps=3)
    assert (result.status, result.stop_reason, result.usage.steps) == ("completed", "max_steps", 3)
    assert "- It opened in 1932. [1]" in result.answer and result.citations


async def test_a_step_with_too_many_calls_runs_only_those_allowed(docs):
    result = await research([[SEARCH] * 5, "Done."], docs=docs, max_tool_calls=2)
    assert result.usage.tool_calls == 2


async def test_a_cap_too_small_for_any_call_spends_nothing(docs):
    model = ScriptedModel(tireless, price=Price(1000, 1000))
    result = await research(model, docs=docs, max_cost=0.001)
    assert (result.stop_reason, result.usage.cost_usd, model.requests) == ("max_cost", 0, [])


async def test_cached_tokens_are_priced_apart():
    with ModelServer([Answer("Done.", input=10_000, cached=8000, output=500)]) as server:
        result = await research("chat/m", "x" * 10_000, base_url=server.url, price="2,8,0.2")
    assert result.usage.cost_usd == pytest.approx(0.0096)
    assert (result.usage.input_tokens, result.usage.cached_tokens) == (10_000, 8000)


async def test_missing_usage_is_estimated_and_marked():
    with ModelServer([Answer("Done.", usage=False)]) as server:
        result = await research("chat/m", base_url=server.url, price="2,8", max_cost=1)
    assert result.usage.estimated_calls == 1
    assert result.usage.cost_usd >= (2 * server.tokens.input + 8 * server.tokens.output) / 1e6


async def test_an_unpriced_model_is_never_taken_for_free():
    with ModelServer(["Done."]) as server:
        with pytest.raises(UsageError, match="needs a price for chat/m"):
            await research("chat/m", base_url=server.url, max_cost=1)
        assert server.requests == []
        result = await research("chat/m", base_url=server.url)
    assert "no known price" in result.warnings[0]


async def test_retries_cost_no_step_and_a_lost_reply_counts_in_full(docs):
    faults = [Fail(429, "Slow down.", {"Retry-After": "0"}), Cut()]
    script = lambda turn: Call("search", query="Ness") if turn.n == 0 else faults.pop() if faults else "Done."  # noqa: E731
    with ModelServer(script) as server:
        result = await research("chat/m", base_url=server.url, price="1,1", docs=docs)
    assert (result.answer, result.usage.steps, result.usage.tool_calls) == ("Done.", 2, 1)
    assert 0 < result.usage.unconfirmed_cost_usd < result.usage.cost_usd


async def test_a_refusal_is_tried_once_and_the_fallback_takes_over(docs):
    main = ScriptedModel([ModelError("main has no credit.", "denied")], name="main")
    spare = ScriptedModel([SEARCH, "Done."], name="spare")
    result = await research(main, fallback_model=spare, docs=docs)
    assert (result.answer, len(main.requests)) == ("Done.", 1)
    assert "main has no credit. Using spare instead." in result.warnings


async def test_a_failed_run_keeps_what_it_retrieved(docs):
    result = await research([SEARCH, ModelError("No credit.", "denied")], docs=docs)
    assert (result.status, result.stop_reason, result.error) == ("failed", "error", "No credit.")
    assert "1932" in result.citations[0].quote
