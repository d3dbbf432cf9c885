"""What requests read from and write to the cache, against a server that follows the providers' rules."""

import json
import re
import time

import pytest

from ray_agents import Researcher, UsageError
from tests.middleware.harness import TASK, read
from tests.models.test_requests import validated
from tests.support.model_server import Answer, Call, Fail, ModelServer
from tests.support.prompt_cache import PromptCache

CLAUDE, GPT, HAIKU = "anthropic/claude-sonnet-5-5", "openai/gpt-6.1-terra", "anthropic/claude-haiku-5-5"
ANSWER, NOTES = "It was windy [2].", "Found: wind [2].\nRemaining: the year."
both = pytest.mark.parametrize("model", [CLAUDE, GPT])


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")


def reader(tokens=1500, answer=ANSWER, notes=NOTES, calls=1):
    """Reads on until it is asked for notes or for its answer."""
    books = iter(range(10**6))

    def script(turn):
        if "two headings" in turn.last:
            return notes if turn.tools else NOTES
        if not turn.can_call or "Call no more tools" in turn.last:
            return answer(turn) if callable(answer) else answer
        wanted = [Call("read", book=f"b{next(books)}", tokens=tokens) for _ in range(calls)]
        return Answer(calls=wanted, reasoning="Read on.")

    return script


async def run(script, model=CLAUDE, **options):
    with ModelServer(cache := PromptCache(script), signed_thinking=True) as server:
        defaults = {"search": [], "tools": [read], "max_steps": 4, "max_tool_calls": 200}
        async with Researcher(model=model, base_url=server.url, inline=True, **defaults | options) as agent:
            result = await agent.ask(TASK)
    assert (result.status, server.rejected) == ("completed", [])
    assert result.usage.cached_tokens == sum(bill.cached for bill in cache.bills)
    return result, cache.bills


@both
async def test_the_closing_call_reads_the_whole_history(model):
    result, (*_, step, closing) = await run(reader(), model)
    assert (result.stop_reason, result.answer) == ("max_steps", "It was windy [1].")
    assert closing.cached == step.input > 4000
    assert model == GPT or closing.written == 0


@both
async def test_so_does_one_that_must_fit_a_schema(model):
    schema = {"type": "object", "properties": {"wind": {"type": "boolean"}}, "required": ["wind"]}
    script = reader(answer=json.dumps({"wind": True}))
    result, (*_, step, closing) = await run(script, model, output=schema | {"additionalProperties": False})
    assert (result.output, closing.cached) == ({"wind": True}, step.input)


async def test_a_model_that_calls_a_tool_instead_is_then_forbidden_to():
    script = reader(answer=lambda turn: Call("read", book="more") if turn.can_call else ANSWER)
    result, (*_, asked, forced) = await run(script)
    assert (result.answer, result.usage.tool_calls) == ("It was windy [1].", 4)
    assert (asked.turn.can_call, forced.turn.can_call, forced.written) == (True, False, 0)


@pytest.mark.parametrize("cap", [0.03, 0.045, 0.06, 0.08, 0.12])
async def test_the_second_call_is_always_affordable(cap):
    script = reader(answer=lambda turn: Call("read", book="more") if turn.can_call else ANSWER)
    result, bills = await run(script, max_cost=cap)
    assert not bills[-1].turn.can_call
    assert result.answer == "It was windy [1]."
    assert result.usage.cost_usd <= cap


async def test_an_earlier_version_of_a_level_still_forbids_tools_at_once():
    _, bills = await run(reader(), effort="medium@2026-12-25.0")
    assert [bill.turn.can_call for bill in bills] == [True] * 4 + [False]
    assert bills[-1].written == 0


async def test_a_step_with_many_calls_does_not_lose_the_cache():
    _, (_, second, third, *_) = await run(reader(tokens=150, calls=15))
    assert third.cached == second.input


@both
async def test_a_call_that_nothing_follows_writes_nothing(model, tmp_path):
    (tmp_path / "log.txt").write_text("\n\n".join(f"The lighthouse log {n}. " * 30 for n in range(30)))
    _, (only,) = await run(lambda _: "1862 [1].", model, effort="fast", max_steps=1, tools=[], docs=tmp_path)
    assert only.input > 1024
    assert only.written == 0


@both
async def test_compaction_reads_the_whole_history(model):
    options = {"max_steps": 8, "middleware_options": {"compaction": {"threshold": 9000}}}
    result, bills = await run(reader(), model, **options)
    at = next(n for n, bill in enumerate(bills) if "two headings" in bill.turn.last)
    assert bills[at].cached == bills[at - 1].input > 6000
    assert "> Found: wind [2]." in bills[at + 1].turn.text
    assert bills[at + 1].input < 6000
    assert (result.answer, result.usage.steps, result.warnings) == ("It was windy [1].", 8, [])


@pytest.mark.parametrize("notes", [Call("read", book="more"), " ", Fail(400), Answer("Fou", truncated=True)])
async def test_without_notes_from_the_conversation_they_are_asked_for_apart(notes):
    options = {"max_steps": 8, "middleware_options": {"compaction": {"threshold": 9000}}}
    result, bills = await run(reader(notes=notes), **options)
    at = next(n for n, bill in enumerate(bills) if not bill.turn.tools)
    assert "> Found: wind [2]." in bills[at + 1].turn.text
    assert (result.usage.tool_calls, result.warnings) == (8, [])


@pytest.mark.parametrize("small", [False, True])
async def test_no_request_reaches_the_dearer_tier(small):
    options = {"max_steps": 12, "middleware_options": {"compaction": {"small": small}}}
    models = {"model": CLAUDE, "small_model": HAIKU, "max_cost": 9} if small else {"model": HAIKU}
    _, bills = await run(reader(tokens=14_000), **options, **models)
    assert any("two headings" in bill.turn.last for bill in bills)
    assert 50_000 < max(bill.input for bill in bills if "haiku" in bill.turn.model) < 100_000


@both
async def test_a_fan_outs_researchers_write_their_prefix_once(model):
    def script(turn):
        time.sleep(0.2)  # long enough for requests that left together to miss each other
        return "Nothing was found."

    _, bills = await run(script, model, effort="ultra", middleware_options={"caching": {"head_start": 60}})
    first, *others = [bill for bill in bills if re.search(r"Your id is researcher-\d", bill.turn.system)]
    assert (first.cached, len(others)) == (0, 2)
    assert all(bill.cached > 0.8 * bill.input for bill in others)


@pytest.mark.parametrize("model", [CLAUDE, GPT])
async def test_the_official_types_accept_the_marks(model):
    _, bills = await run(reader(), model, effort="ultra", max_steps=2)
    for body in (bill.turn.body for bill in bills):
        assert validated(model, body) == body


async def test_a_bad_head_start_is_named():
    with pytest.raises(UsageError, match="head_start"):
        await run(reader(), middleware_options={"caching": {"head_start": "long"}})
