import json
import threading
from dataclasses import replace

import anyio
import pytest

from ray_agents.core.budget import Price, Tokens
from ray_agents.core.messages import Message
from ray_agents.core.specs import ModelSpec
from ray_agents.models.client import connect
from ray_agents.models.http import http_client
from tests.models.official import read_by_sdk, read_by_us
from tests.models.wiring import (
    ASK,
    QUESTION,
    answered,
    body_of,
    both_ways,
    complete,
    delta,
    events,
    protocols,
    reply_to,
)
from tests.support.model_server import Answer, Call, ModelServer, Raw

THINKS = Answer(calls=[Call("search", query="tides")], reasoning="I should look this up.")


@protocols
@both_ways
async def test_text_calls_and_usage_arrive(name, stream):
    text, pieces = "Looking up 潮汐\u2028and “tides” for you now.", []
    calls = [Call("search", query="潮汐 and the moon"), Call("list_agents")]
    with ModelServer([Answer(text, calls, reasoning="Private.")]) as server:
        reply = await complete(name, server.url, on_text=pieces.append, stream=stream)
    assert reply.message.text == "".join(pieces) == text
    assert [(c.name, c.arguments, c.problem) for c in reply.message.calls] == [
        ("search", {"query": "潮汐 and the moon"}, None),
        ("list_agents", {}, None),
    ]
    assert reply.tokens == Tokens(server.tokens.input, server.tokens.output)
    assert not reply.truncated


@protocols
@both_ways
async def test_the_official_sdk_accepts_the_test_server_s_reply_and_reads_it_as_we_do(name, stream):
    answer = Answer("Looking up 潮汐.", THINKS.calls * 2, "Hm.", input=100, cached=60)
    with ModelServer([answer]) as server:
        ours = read_by_us(await complete(name, server.url, stream=stream))
        assert read_by_sdk(name, server.url, server.requests[0]) == ours


@protocols
async def test_plain_json_may_answer_a_streamed_request(name):
    pieces = []
    with ModelServer(["The moon."], streams=False) as server:
        reply = await complete(name, server.url, on_text=pieces.append)
    assert server.requests[0]["stream"]
    assert pieces == [reply.message.text] == ["The moon."]


@protocols
@both_ways
async def test_cached_tokens_are_counted_once(name, stream):
    reply = await reply_to(Answer("Yes.", input=10_000, cached=8000, output=500), name, stream=stream)
    assert Price(2, 8, cached=0.2).of(reply.tokens) == pytest.approx(0.0096)


@protocols
@both_ways
async def test_missing_usage_is_not_zero(name, stream):
    assert (await reply_to(Answer("Yes.", usage=False), name, stream=stream)).tokens is None


@protocols
@both_ways
async def test_no_call_of_a_cut_off_reply_may_run(name, stream):
    calls = [Call("search", query="a"), Call("search", query="long " * 100)]
    reply = await reply_to(calls, name, replace(ASK, max_output_tokens=20), stream=stream)
    assert reply.truncated
    assert [(call.arguments, "cut off" in call.problem) for call in reply.message.calls] == [({}, True)] * 2


@protocols
@pytest.mark.parametrize(
    "text",
    ['{"q": "a" "b"}', "[1]", "null", '{"claim": "Sales ro', '{"n": NaN}', "[" * 500],
    ids=lambda t: t[:9],
)
async def test_broken_arguments_spoil_only_their_own_call(name, text):
    with ModelServer(
        [Answer(calls=[Call.raw("search", text), Call("search", query="a")], reasoning="Hm."), "Ok."]
    ) as server:
        reply = await complete(name, server.url)
        await complete(name, server.url, replace(ASK, messages=(QUESTION, *answered(reply))))
    assert [bool(call.problem) for call in reply.message.calls] == [True, False]
    assert [call.arguments for call in server.turns[1].messages[1].calls] == [{}, {"query": "a"}]


@protocols
@both_ways
async def test_a_refusal_is_marked_and_none_of_its_calls_is_kept(name, stream):
    reply = await reply_to(Answer(calls=[Call("search")], refused=True), name, stream=stream)
    assert reply.refusal is not None and reply.message == Message("assistant")


async def test_a_reply_that_failed_its_schema_is_paid_for_and_discarded():
    content = [{"type": "text", "text": "{"}, {"type": "tool_use", "id": "a", "name": "search", "input": {}}]
    usage = {"input_tokens": 9, "output_tokens": 5}
    body = {"content": content, "stop_reason": "schema_enforcement_failed", "usage": usage}
    reply = await reply_to(Raw([json.dumps(body).encode()], "application/json"), "anthropic/m")
    assert (reply.message, reply.tokens) == (Message("assistant"), Tokens(9, 5))


@protocols
@both_ways
async def test_reasoning_goes_back_to_its_own_model_only(name, stream):
    with ModelServer([THINKS, "The moon."], signed_thinking=True) as server:
        turn = (await complete(name, server.url, stream=stream)).message
        stored = replace(turn.native, turn=json.loads(json.dumps(turn.native.turn)))
        turn = replace(turn, native=stored, calls=(replace(turn.calls[0], id="ours"),))
        request = replace(ASK, messages=(QUESTION, turn, Message("tool", "x", call_id="ours")))
        await complete(name, server.url, request)
        await complete(name, server.url, request, echo_reasoning=False)
        await complete(name + "2", server.url, request)
    assert [turn.messages[1].reasoning for turn in server.turns[1:]] == [THINKS.reasoning, "", ""]


@pytest.mark.parametrize("edit", ["system", "tools", "messages"])
async def test_signed_thinking_is_dropped_after_an_edit_and_kept_from_then_on(edit):
    async def step(request):
        reply = await complete("anthropic/m", server.url, request)
        return replace(request, messages=(*request.messages, *answered(reply)))

    with ModelServer([THINKS], signed_thinking=True) as server:
        request = await step(await step(ASK))
        edits = {
            "system": "New.",
            "tools": (),
            "messages": (Message("user", "Summary."), *request.messages[1:]),
        }
        await step(await step(replace(request, **{edit: edits[edit]})))
    thoughts = [bool(m.reasoning) for m in server.turns[-1].messages if m.role == "assistant"]
    assert thoughts == [False, False, True]


@protocols
async def test_reasoning_that_led_nowhere_does_not_break_the_next_request(name):
    with ModelServer([Answer(reasoning="Hm.", truncated=True), "The moon."]) as server:
        reply = await complete(name, server.url)
        assert reply.message.text == ""
        await complete(name, server.url, replace(ASK, messages=(QUESTION, reply.message, QUESTION)))
    assert not server.rejected


async def test_events_may_be_split_anywhere():
    first, last = (
        json.dumps(e, ensure_ascii=False) for e in (delta(content="潮"), delta("stop", content="汐"))
    )
    stream = f": keep-alive\r\n\r\ndata:{first}\r\n\r\ndata:\r\n\r\ndata: {last}\r\n\r\ndata: [DONE]".encode()
    reply = await reply_to(Raw([bytes([byte]) for byte in stream]))
    assert reply.message.text == "潮汐"


async def test_gemini_calls_without_index_keep_their_signatures():
    signed = {"extra_content": {"google": {"thought_signature": "abc"}}}
    calls = [{"id": "", "function": {"name": "search", "arguments": f'{{"query": "{q}"}}'}} for q in "ab"]
    usage = {"usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}}
    stream = events(delta(tool_calls=[calls[0] | signed]), delta("stop", tool_calls=[calls[1]]) | usage)
    reply = await reply_to(stream, "google/m")
    assert [call.arguments["query"] for call in reply.message.calls] == ["a", "b"]
    assert reply.tokens == Tokens(10, 105)

    named = tuple(replace(call, id=call.arguments["query"]) for call in reply.message.calls)
    request = replace(
        ASK, messages=(QUESTION, *answered(replace(reply, message=replace(reply.message, calls=named))))
    )
    own, other = [
        (await body_of(name, request))["messages"][2]["tool_calls"] for name in ("google/m", "google/n")
    ]
    assert [call.get("extra_content") for call in own] == [signed["extra_content"], None]
    assert other[0]["extra_content"]["google"]["thought_signature"] == "skip_thought_signature_validator"


async def test_openrouter_reasoning_fragments_are_joined():
    fragments = [{"text": "Let me "}, {"text": "see."}, {"signature": "abc"}]
    stream = [delta(reasoning_details=[{"type": "reasoning.text", "index": 0, **f}]) for f in fragments]
    reply = await reply_to(events(*stream, delta("stop", content="Yes.")), "openrouter/a/b")
    body = await body_of("openrouter/a/b", replace(ASK, messages=(QUESTION, reply.message, QUESTION)))
    assert body["messages"][2]["reasoning_details"] == [
        {"type": "reasoning.text", "index": 0, "text": "Let me see.", "signature": "abc"}
    ]


async def test_hundreds_of_calls_are_in_flight_at_once():
    together, texts = threading.Barrier(300, timeout=60), []

    async def one(model):
        texts.append((await model.complete(ASK)).message.text)

    with ModelServer(lambda turn: str(together.wait())) as server:
        async with http_client() as client, anyio.create_task_group() as group:
            for _ in range(300):
                group.start_soon(one, connect(ModelSpec("chat/m", server.url), None, client))
    assert len(set(texts)) == 300
