"""Our requests, checked against the official SDKs' own types."""

import functools
from dataclasses import replace

import pydantic
import pytest

from ray_agents.core.messages import Message, ToolCall
from tests.models.wiring import ASK, KEY, QUERY, QUESTION, answered, body_of, both_ways, complete, protocols
from tests.support.model_server import Answer, Call, ModelServer

STRICT = QUERY | {"additionalProperties": False}
AWKWARD = (
    QUESTION,
    Message("user", "A lone surrogate: \ud83d"),
    Message("assistant", ""),
    Message("user", "Go on."),
    Message("assistant", " ", (ToolCall("functions.search:0", "search"), ToolCall("b", "search"))),
    Message("tool", "", call_id="functions.search:0"),
    Message("tool", "No.", call_id="b", failed=True),
    Message("user", "Two steps are left."),
)


@functools.cache
def official(name, stream):
    if name.startswith("anthropic"):
        from anthropic.types import message_create_params as module
    elif name.startswith("openai"):
        from openai.types.responses import response_create_params as module
    else:
        from openai.types.chat import completion_create_params as module
    suffix = "ParamsStreaming" if stream else "ParamsNonStreaming"
    return pydantic.TypeAdapter(next(kind for key, kind in vars(module).items() if key.endswith(suffix)))


def validated(name, body):
    """What the SDK's type keeps of a body. It drops unknown fields, and checks a list as it is read."""

    def read(value):
        if isinstance(value, pydantic.BaseModel):  # pydantic 2.13 takes a block for one of a reply
            value = value.model_dump(exclude_unset=True)
        if isinstance(value, dict):
            return {key: read(item) for key, item in value.items()}
        return (
            [read(item) for item in value]
            if hasattr(value, "__iter__") and not isinstance(value, str)
            else value
        )

    return read(official(name, body.get("stream", False)).validate_python(body))


@protocols
@both_ways
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"system": "", "tools": (), "use_tools": False},
        {"use_tools": False, "output_schema": STRICT, "cache_key": "run/lead"},
        {"messages": AWKWARD, "output_schema": QUERY},
    ],
    ids=["first", "bare", "closing", "awkward"],
)
async def test_the_official_types_accept_every_field(name, stream, changes):
    body = await body_of(name, replace(ASK, **changes), stream=stream, reasoning="high")
    assert validated(name, body) == body


@protocols
async def test_that_check_can_fail(name):
    body = await body_of(name)
    assert "nonsense" not in validated(name, body | {"nonsense": 1})
    with pytest.raises(pydantic.ValidationError):
        validated(name, body | {"tools": [{"type": "function"}]})


@pytest.mark.parametrize("name", ["openai/m", "anthropic/m"])
async def test_the_official_types_accept_echoed_reasoning(name):
    with ModelServer([Answer("Looking.", [Call("search", query="a")], "Hm."), "Done."]) as server:
        reply = await complete(name, server.url)
        await complete(name, server.url, replace(ASK, messages=(QUESTION, *answered(reply))))
    assert server.turns[1].messages[1].reasoning == "Hm."
    assert validated(name, server.requests[1]) == server.requests[1]


@pytest.mark.parametrize("effort", ["none", "minimal", "low", "medium", "high", "xhigh", "max"])
@pytest.mark.parametrize("name", ["openai/m", "anthropic/m", "anthropic/claude-haiku-4-5", "google/m"])
async def test_every_effort_is_one_that_the_protocol_has(name, effort):
    body = await body_of(name, reasoning=effort)
    assert validated(name, body) == body


@pytest.mark.parametrize(
    ("name", "effort", "sent"),
    [
        ("chat/m", "high", {}),
        ("openai/gpt-4.1", "high", {}),
        ("openai/gpt-6-luna", "high", {"reasoning": {"effort": "high"}}),
        ("openai/gpt-5-mini", "none", {"reasoning": {"effort": "minimal"}}),
        ("anthropic/claude-opus-5-5", "none", {"output_config": {"effort": "low"}}),
        (
            "anthropic/claude-opus-4-8",
            "max",
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}},
        ),
        ("anthropic/claude-haiku-4-5", "high", {"thinking": {"type": "enabled", "budget_tokens": 2048}}),
        ("deepseek/m", "none", {"thinking": {"type": "disabled"}}),
        ("deepseek/m", "low", {"thinking": {"type": "enabled"}, "reasoning_effort": "low"}),
        ("deepseek/m", "medium", {"thinking": {"type": "enabled"}, "reasoning_effort": "high"}),
        ("ollama/m", "xhigh", {"reasoning_effort": "high"}),
        ("vertex/gemini-3.8-flash", "none", {"reasoning_effort": "low"}),
        ("google/m", "max", {"reasoning_effort": "high"}),
    ],
)
async def test_effort_is_sent_in_each_model_s_terms(name, effort, sent):
    body = await body_of(name, reasoning=effort)
    assert {key: body[key] for key in body if key.startswith(("reasoning", "thinking", "output_"))} == sent


@protocols
async def test_a_closing_call_keeps_the_tools_but_forbids_them(name):
    with ModelServer(["Done."]) as server:
        await complete(name, server.url, replace(ASK, use_tools=False))
    assert (server.turns[0].tools, server.turns[0].can_call) == (["search"], False)


@pytest.mark.parametrize(
    ("schema", "strict"),
    [
        (STRICT, True),
        (STRICT | {"properties": {"query": {"type": "array", "items": STRICT}}}, True),
        (QUERY, False),
        (STRICT | {"required": []}, False),
        (STRICT | {"properties": {"query": {"type": "array", "items": QUERY}}}, False),
        (STRICT | {"properties": {"query": {"type": "string", "minLength": 1}}}, False),
        (STRICT | {"properties": {"query": True}}, False),
    ],
)
async def test_strict_is_claimed_only_for_a_strict_schema(schema, strict):
    request = replace(ASK, tools=(), output_schema=schema)
    assert (await body_of("openai/m", request))["text"]["format"]["strict"] is strict
    assert (await body_of("chat/m", request))["response_format"]["json_schema"]["strict"] is strict
    assert ("output_config" in await body_of("anthropic/m", request)) is strict


async def test_a_conversation_is_cached_and_a_one_off_call_is_not():
    assert "cache_control" in str(await body_of("anthropic/m"))
    assert "cache_control" not in str(await body_of("anthropic/m", replace(ASK, tools=())))
    assert (await body_of("openai/m", replace(ASK, cache_key="run")))["prompt_cache_key"] == "run"


async def test_the_key_goes_in_its_protocol_s_header():
    with ModelServer(["Done."]) as server:
        await complete("openai/m", server.url, key=KEY + "\n")
        await complete("anthropic/m", server.url)
        await complete("chat/m", server.url, key=None)
    sent = [(turn.headers.get("authorization"), turn.headers.get("x-api-key")) for turn in server.turns]
    assert sent == [(f"Bearer {KEY}", None), (None, KEY), (None, None)]


async def test_proxy_variables_are_honoured_except_for_loopback(monkeypatch):
    for variable in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(variable, raising=False)
    with ModelServer(["Proxied."]) as proxy, ModelServer(["Direct."]) as server:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        assert (await complete("chat/m", "http://models.invalid/v1")).message.text == "Proxied."
        assert (await complete("chat/m", server.url)).message.text == "Direct."
