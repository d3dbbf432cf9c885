"""Whole runs over each protocol: what a user sees when a provider misbehaves."""

import time

import pytest

from ray_agents import UsageError
from tests.models.wiring import FACT, KEY, LOOK, protocols
from tests.support.local_model import TINY
from tests.support.model_server import Answer, Call, Cut, Fail, ModelServer


def in_order(*entries):
    """A script that answers request after request, so that a retry gets the next entry."""
    left = iter(entries)
    return lambda turn: next(left)


@protocols
@pytest.mark.parametrize("echo", [True, False])
async def test_reasoning_is_sent_back_unless_switched_off_and_is_never_the_answer(ask, name, echo):
    script = [Answer(calls=[LOOK], reasoning="Look it up."), Answer("The moon [1].", reasoning="Found it.")]
    with ModelServer(script, signed_thinking=True) as server:
        result = await ask(name, server, echo_reasoning=echo)
    assert (result.answer, result.citations[0].quote, server.rejected) == ("The moon [1].", FACT, [])
    assert server.turns[1].messages[1].reasoning == ("Look it up." if echo else "")


@protocols
@pytest.mark.parametrize("broken", ['{"query": "a" "b"}', "[1]", "null"])
async def test_a_broken_call_gets_an_error_and_its_neighbour_runs(ask, name, broken):
    with ModelServer([[Call.raw("search", broken), LOOK], "The moon [1]."]) as server:
        result = await ask(name, server)
    bad, good = (message.text for message in server.turns[1].messages if message.role == "tool")
    assert "JSON" in bad and FACT in good
    assert (result.stop_reason, result.usage.tool_calls, server.rejected) == ("answered", 1, [])


@protocols
async def test_cached_tokens_cost_their_own_price(ask, name):
    with ModelServer([Answer("The moon.", input=10_000, cached=8000, output=500)]) as server:
        usage = (await ask(name, server, price="2,8,0.2")).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (10_000, 8000, 500)
    assert usage.cost_usd == pytest.approx(0.0096)


async def test_null_details_count_as_zero(ask):
    counts = {
        "prompt_tokens": 1000,
        "completion_tokens": 100,
        "prompt_tokens_details": {"cached_tokens": None},
    }
    with ModelServer([Fail(200, {"choices": [{"message": {"content": "Yes."}}], "usage": counts})]) as server:
        usage = (await ask("chat/m", server, price="2,8")).usage
    assert (usage.cached_tokens, usage.estimated_calls, usage.cost_usd) == (0, 0, pytest.approx(0.0028))


@protocols
async def test_missing_usage_is_estimated_on_the_high_side_and_marked(ask, name):
    with ModelServer([Answer("The moon.", usage=False)]) as server:
        usage = (await ask(name, server, price="2,8", max_cost=1)).usage
    assert usage.estimated_calls == 1
    assert (2 * server.tokens.input + 8 * server.tokens.output) / 1e6 <= usage.cost_usd < 1


@protocols
@pytest.mark.parametrize("usage", [False, "input"])
async def test_the_cap_holds_when_hidden_reasoning_is_billed_and_not_reported(ask, name, usage):
    def script(turn):
        calls = [Call("search", query=f"tides {turn.n}")] if turn.can_call else []
        return Answer("" if calls else "The moon [1].", calls, usage=usage, output=10**6)

    with ModelServer(script) as server:
        result = await ask(name, server, effort="medium", price="2,8", max_cost=0.2)
    billed = (2 * server.tokens.input + 8 * server.tokens.output) / 1e6
    assert 0.1 < billed <= result.usage.cost_usd + 1e-9 <= 0.2 + 2e-9
    assert result.usage.unconfirmed_cost_usd >= 8 * server.tokens.output / 1e6 - 1e-9
    assert (result.stop_reason, result.answer) == ("max_cost", "The moon [1].")
    assert sum("upper bound" in warning for warning in result.warnings) == 1


async def test_an_unknown_price_is_never_taken_for_free(ask):
    with ModelServer(["The moon."]) as server:
        with pytest.raises(UsageError, match="--price"):
            await ask("chat/m", server, max_cost=1)
        assert not server.requests
        assert any("no known price" in warning for warning in (await ask("chat/m", server)).warnings)


@protocols
async def test_an_empty_account_is_tried_once_and_reported_without_the_key(ask, name, home):
    error = {"error": {"message": f"No quota for {KEY}.", "code": "insufficient_quota"}}
    with ModelServer([Fail(429, error)]) as server:
        result = await ask(name, server, price="2,8")
    assert (result.status, result.usage.cost_usd, len(server.requests)) == ("failed", 0, 1)
    assert "out of credit" in result.error and KEY not in result.error
    assert not any(KEY.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


async def test_a_rate_limit_is_waited_out_and_costs_no_step_or_tool_call(ask):
    times, script = [], in_order(LOOK, Fail(429, "Slow down.", {"Retry-After": "1"}), "The moon [1].")
    with ModelServer(lambda turn: times.append(time.monotonic()) or script(turn)) as server:
        result = await ask("chat/m", server, max_steps=2)
    assert times[2] - times[1] >= 1
    assert server.requests[1] == server.requests[2]
    assert (result.stop_reason, result.usage.tool_calls) == ("answered", 1)


async def test_a_cut_stream_is_repeated_whole_and_its_cost_is_unconfirmed(ask):
    with ModelServer(in_order(Cut(), "The moon.")) as server:
        result = await ask("chat/m", server, price="2,8")
    assert result.answer == "The moon."
    assert 0 < result.usage.unconfirmed_cost_usd < result.usage.cost_usd


async def test_the_fallback_carries_on_over_another_protocol_without_the_reasoning(ask):
    def script(turn):
        if turn.protocol == "chat":
            return "The moon [1]."
        return Fail(529, "Overloaded.", {"Retry-After": "0"}) if turn.n else Answer("", [LOOK], "Hm.")

    with ModelServer(script, signed_thinking=True) as server:
        result = await ask("anthropic/m", server, fallback_model="chat/spare")
    assert [turn.model for turn in server.turns] == ["m"] * 5 + ["spare"]
    assert server.turns[-1].messages[1].reasoning == ""
    assert result.citations[0].quote == FACT
    assert any("Using chat/spare instead" in warning for warning in result.warnings)


@pytest.mark.slow
async def test_code_searches_for_the_real_local_model_and_keeps_its_prompt_short(ask, tmp_path):
    (tmp_path / "tides.md").write_text("".join(f"# Harbour {n}\n\n{FACT}\n\n" for n in range(200)))
    result = await ask(TINY, effort="medium", context_window=1024)
    assert result.status == "completed" and result.answer
    assert result.usage.cost_usd == 0
    assert 100 < result.usage.input_tokens < 400
