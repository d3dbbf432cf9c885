import threading

import anyio
import pytest

from ray_agents import ToolContext, UsageError, tool
from ray_agents.testing import ScriptedModel, call
from tests.support.model_server import Answer, Call, ModelServer
from tests.support.research import research


def results(model):
    return [message.text for message in model.requests[-1].messages if message.role == "tool"]


@tool
def add(a: int, b: int = 1) -> int:
    """Add two numbers.

    Args:
        a: The first.
    """
    return a + b


def test_the_schema_comes_from_the_signature_and_docstring():
    assert add.schema.description == "Add two numbers."
    assert add.schema.parameters["properties"]["a"] == {"type": "integer", "description": "The first."}
    assert add.schema.parameters["required"] == ["a"]


def test_a_parameter_that_no_model_can_pass_is_refused():
    def bad(lock: threading.Event): ...

    with pytest.raises(UsageError, match="bad needs parameters of JSON types"):
        tool(bad)


async def test_calls_of_one_step_run_together_and_answer_in_the_order_asked():
    released = threading.Event()

    def first() -> str:
        return f"first {released.wait(20)}"

    async def second(context: ToolContext) -> str:
        released.set()
        return f"second for {context.agent.id}"

    model = ScriptedModel([[call("first"), call("second")], "Done."])
    await research(model, tools=[first, second])
    assert results(model) == ["first True", "second for lead"]


async def test_failures_are_results_and_only_calls_that_ran_are_counted():
    class Odd(Exception):
        def __init__(self, *, code):
            super().__init__(f"code {code}")

    def broken() -> str:
        raise Odd(code=7)

    @tool(timeout=0.05)
    async def stuck() -> str:
        await anyio.sleep_forever()

    calls = [call("open_url"), call("add", a="x"), call("broken"), call("stuck"), call("add", a=2)]
    model = ScriptedModel([calls, "Done."])
    result = await research(model, tools=[add, broken, stuck], effort="low")
    unknown, invalid, raised, late, fine = results(model)
    assert "The tools are: add, broken, stuck" in unknown
    assert "Bad arguments for add: a:" in invalid
    assert (raised, fine) == ("Error: Odd: code 7", "3")
    assert "timed out after 0.05 seconds" in late
    assert (result.usage.steps, result.usage.tool_calls, result.stop_reason) == (2, 3, "answered")


async def test_a_priced_tool_is_paid_for_and_stops_at_the_cap():
    ran = []

    @tool(price=0.02)
    def dear() -> str:
        ran.append(1)
        return "ok"

    result = await research([[call("dear")] * 4, "Done."], tools=[dear], max_cost=0.05)
    assert (len(ran), result.usage.cost_usd, result.answer) == (2, pytest.approx(0.04), "Done.")


@pytest.mark.parametrize("model", ["chat/m", "openai/m", "anthropic/m"])
async def test_repeated_ids_and_broken_arguments_spoil_no_later_turn(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    script = [
        [Call.raw("add", '{"a": 1}', "call_0"), Call.raw("add", '{"a": 2}', "call_0")],
        [Call.raw("add", '{"a": 3}', "call_0"), Call.raw("add", "[1]"), Call.raw("add", '{"a" "b"}')],
        "Done.",
    ]
    with ModelServer(script) as server:
        result = await research(model, base_url=server.url, tools=[add], price="1,1")
    answers = [said.text for said in server.turns[-1].messages if said.role == "tool"]
    assert answers[:3] == ["2", "3", "4"]
    assert [answer.startswith("Error") for answer in answers[3:]] == [True, True]
    assert (result.answer, result.usage.tool_calls, server.rejected) == ("Done.", 3, [])


async def test_a_call_that_was_cut_off_is_not_run_and_is_not_retried_for_ever():
    cut = Answer(calls=[Call.raw("add", '{"a": 1')], truncated=True)
    with ModelServer(lambda turn: cut if turn.can_call else "Gave up.") as server:
        result = await research("chat/m", base_url=server.url, tools=[add], price="1,1")
    assert "cut off" in server.turns[1].last
    assert (result.stop_reason, result.usage.tool_calls, result.usage.steps) == ("stalled", 0, 3)
    assert result.usage.output_tokens == server.tokens.output


async def test_a_decorated_function_can_still_be_called_as_written():
    @tool
    def add(a: int, b: int = 1) -> int:
        return a + b

    @tool(price=0.01)
    async def double(self: int) -> int:
        return 2 * self

    assert (add(1, 2), add(a=1), await double(self=4)) == (3, 2, 8)
