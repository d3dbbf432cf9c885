"""The ways in which open models and their servers misbehave, each in a whole run."""
# ruff: noqa: E501 (each form of a call stands on one line)

import json

import pytest
from pydantic import BaseModel

from ray_agents.core.replies import only_announces
from ray_agents.core.text_calls import calls_in
from ray_agents.testing import ScriptedModel, call
from tests.models.wiring import FACT, LOOK, QUERY, delta, events, protocols, reply_to
from tests.support.model_server import Answer, Call, Fail, ModelServer
from tests.support.site import Site, article

ARGUMENTS = '{"query": "tides"}'
CALL = f'{{"name": "search", "arguments": {ARGUMENTS}}}'
FORMS = {
    "Hermes": f"<tool_call>\n{CALL}\n</tool_call>",
    "unclosed, after prose": f"I will look that up.\n<tool_call>{CALL}",
    "a list in tags": f"<tool_call>[{CALL}]</tool_call>",
    "Granite": f"<|tool_call|>[{CALL}]",
    "Mistral": f"[TOOL_CALLS][{CALL}]",
    "newer Mistral": f"[TOOL_CALLS]search[ARGS]{ARGUMENTS}",
    "Llama": f'<|python_tag|>{{"type": "function", "name": "search", "parameters": {ARGUMENTS}}}<|eom_id|>',
    "Llama's tags": f"<function=search>{ARGUMENTS}</function>",
    "Qwen3-Coder": "<tool_call>\n<function=search>\n<parameter=query>\ntides\n</parameter>\n</function>\n</tool_call>",
    "GLM": "<tool_call>search\n<arg_key>query</arg_key>\n<arg_value>tides</arg_value>\n</tool_call>",
    "invoke": '<function_calls><invoke name="search"><parameter name="query">tides</parameter></invoke></function_calls>',
    "DeepSeek": f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>search\n```json\n{ARGUMENTS}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "DSML": '<｜DSML｜function_calls>\n<｜DSML｜invoke name="search">\n<｜DSML｜parameter name="query" string="true">tides</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜function_calls>',
    "Kimi": f"<|tool_calls_section_begin|><|tool_call_begin|>functions.search:0<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|>",
    "Harmony": f"<|channel|>commentary to=functions.search <|constrain|>json<|message|>{ARGUMENTS}<|call|>",
    "bare": CALL,
    "fenced": f"Searching.\n```json\n{CALL}\n```",
    "as the API has it": json.dumps(
        {"tool_calls": [{"function": {"name": "search", "arguments": ARGUMENTS}}]}
    ),
    "ReAct": f"Thought: I need a source.\nAction: search\nAction Input: {ARGUMENTS}",
    "Python list": '[search(query="tides")]',
    "Python, by position": "search('tides')",
    "Gemma": '```tool_code\nprint(search(query="tides"))\n```',
}


@pytest.mark.parametrize("form", FORMS)
async def test_a_call_that_arrives_as_text_is_run(ask, form):
    with ModelServer([FORMS[form], "The moon [1]."]) as server:
        result = await ask("chat/m", server)
    turn = server.turns[1].messages[1]
    assert [(made.name, made.arguments) for made in turn.calls] == [("search", {"query": "tides"})]
    assert "tides" not in turn.text and "<" not in turn.text
    assert (result.answer, result.citations[0].quote) == ("The moon [1].", FACT)


@pytest.mark.parametrize(
    "text", [FORMS["Hermes"] * 2, f"[{CALL}, {CALL}]", '[search("a (b)"), search(query="c")]']
)
def test_several_calls_in_one_text(text):
    assert len(calls_in(text, {"search": QUERY}).calls) == 2


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "search", "arguments": {"query": "tid',
        f"<tool_call>{CALL}</tool_call><tool_call>{{broken}}</tool_call>",
        f"<tool_call>{CALL}</tool_call>\nThe search says that the sun does it.",
        "Action: search\nAction Input: tides",
        "Let me search the documents for that.",
    ],
)
async def test_a_doubtful_call_or_an_announcement_is_asked_for_again_and_is_never_the_answer(ask, text):
    with ModelServer([text, LOOK, "The moon [1]."]) as server:
        result = await ask("chat/m", server)
    assert "Please reply again" in server.turns[1].last
    assert (result.answer, result.usage.tool_calls) == ("The moon [1].", 1)
    with ModelServer([text]) as server:
        result = await ask("chat/m", server)
    assert (result.stop_reason, len(server.turns)) == ("stalled", 5)
    assert text not in result.answer


@pytest.mark.parametrize(
    "text",
    [
        f"Hermes models write `<tool_call>{CALL}</tool_call>` and then stop.",
        f"The manual gives this example [1]:\n```\n<tool_call>{CALL}</tool_call>\n```",
        f"Send {CALL} to the server, as the manual says.",
        'The library has search(query="x") for that.',
        '{"name": "Ada Holm", "input": {"search": 1}}',
        "search(" * 10_000,
        '{"search": ' * 5000,
    ],
    ids=lambda text: text[:20],
)
def test_an_answer_that_only_quotes_a_call_is_left_alone(text):
    assert calls_in(text, {"search": QUERY}) is None


async def test_an_answer_that_fits_its_schema_is_no_call(ask):
    result = await ask(ScriptedModel([CALL]), output={"type": "object", "required": ["name"]})
    assert (result.output["name"], result.usage.tool_calls) == ("search", 0)


@pytest.mark.parametrize(
    ("text", "announces"),
    [
        ("I'll search for the opening date.", True),
        ("To answer this, I need to look up who designed it. Then I will find her birthplace.", True),
        ("Sure! Let me check the documents. One moment, please.", True),
        ("I will use the search tool with these queries:\n1. tides\n2. moon", True),
        ("Searching for the bridge's opening date...", True),
        ("Ich werde nach dem Eröffnungsdatum suchen.", True),
        ("Je vais chercher la date.", True),
        ("让我搜索一下相关资料。", True),
        ("Etsin tämän haulla:", True),
        ("It opened in 1932.", False),
        ("Let me check. It opened in 1932.", False),
        ("I searched the documents and found nothing about it.", False),
        ("Searching the documents found nothing.", False),
        ("It opened in 1932 [1]. I will check the month next.", False),
        ("The sources do not say. If you like, I will search the web.", False),
        ("It opened in 1932. Let me know if I should look further.", False),
        ("I will not search for that.", False),
    ],
)
def test_what_counts_as_an_announcement(text, announces):
    assert only_announces(text) is announces


@protocols
@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Maybe 1923? No.</think>It opened in 1932.", "It opened in 1932."),
        ("<think>Maybe 1923?</think>\n\nIt opened in 1932.", "It opened in 1932."),
        ("Reasoning ends at `</think>`.", "Reasoning ends at `</think>`."),
        ("It is between <think> and </think>.", "It is between <think> and </think>."),
    ],
)
async def test_reasoning_left_in_the_text_is_not_the_answer(name, text, answer):
    assert (await reply_to(text, name)).message.text == answer


def fragment(arguments, name="search", **fields):
    return delta(tool_calls=[{"index": 0, "function": {"name": name, "arguments": arguments}, **fields}])


@pytest.mark.parametrize("id", [{}, {"id": "call_0"}])
async def test_two_whole_calls_under_one_index_both_run(ask, id):
    stream = events(
        *(fragment(json.dumps({"query": q}), **id) for q in ("tides", "moon")), delta("tool_calls")
    )
    with ModelServer([stream, "The moon [1]."]) as server:
        result = await ask("chat/m", server)
    assert [made.arguments["query"] for made in server.turns[1].messages[1].calls] == ["tides", "moon"]
    assert (result.usage.tool_calls, server.rejected) == (2, [])


async def test_a_name_that_is_repeated_in_every_fragment_starts_no_new_call():
    reply = await reply_to(events(*map(fragment, ["", '{"query": ', '"a"}', ""]), delta("tool_calls")))
    assert [made.arguments for made in reply.message.calls] == [{"query": "a"}]


class Filter(BaseModel):
    year: int
    tags: list[str] = []


async def test_an_object_or_list_that_comes_as_a_string_is_decoded(ask):
    got = []

    def pick(filter: Filter | None, ids: list[int], note: str | list[int], extra: dict) -> str:
        got.append((filter, ids, note, extra))
        return "Picked."

    filter = json.dumps({"year": 2024, "tags": '["a"]'})
    good = Call("pick", filter=filter, ids="[1, 2]", note="[3]", extra='{"a": "[4]"}')
    bad = Call("pick", filter="[2024]", ids=[], note="", extra={})
    twice = Call.raw("search", json.dumps(ARGUMENTS))
    with ModelServer([[good, bad, twice], "The moon [1]."]) as server:
        result = await ask("chat/m", server, tools=[pick])
    assert got == [(Filter(year=2024, tags=["a"]), [1, 2], "[3]", {"a": "[4]"})]
    assert "Bad arguments" in server.turns[1].text and result.citations[0].quote == FACT


@pytest.mark.parametrize("queries", [["tides"], ["tides", "moon"]], ids=["one call", "a cycle"])
async def test_a_model_that_repeats_itself_is_told_and_then_made_to_answer(ask, queries):
    def script(turn):
        return (
            Call("search", query=queries[turn.n % len(queries)])
            if turn.can_call and "final answer now" not in turn.last
            else "The moon [1]."
        )

    with ModelServer(script) as server:
        result = await ask("chat/m", server, effort="xhigh")
    assert (result.stop_reason, result.answer) == ("stalled", "The moon [1].")
    assert result.usage.tool_calls < 10 and "You are repeating" in server.turns[-2].text
    assert any("same calls" in warning for warning in result.warnings)


async def test_a_repeated_call_with_new_results_is_no_fault_and_a_pinned_level_is_as_it_was(ask):
    states = iter(range(100))

    def poll() -> int:
        return next(states)

    polling, looping = ScriptedModel([call("poll")]), ScriptedModel([call("search", query="tides")])
    assert (await ask(polling, tools=[poll], max_steps=12)).stop_reason == "max_steps"
    assert (await ask(looping, effort="medium@2026-12-25.0")).stop_reason == "max_steps"


@protocols
async def test_a_refusal_tries_the_fallback_and_else_has_its_own_stop_reason(ask, name):
    def script(turn):
        if not turn.n:
            return LOOK
        return "The moon [1]." if turn.model == "spare" else Answer("The tides are caused by", refused=True)

    with ModelServer(script) as server:
        result = await ask(name, server, price="2,8")
        assert result.usage.output_tokens == server.tokens.output
        rescued = await ask(name, server, fallback_model="chat/spare")
        closing = await ask(name, server, max_steps=1)
    assert (result.stop_reason, closing.stop_reason) == ("refused", "refused")
    assert "caused by" not in result.answer and FACT in result.answer
    assert any("declined" in warning for warning in result.warnings)
    assert (rescued.stop_reason, rescued.answer) == ("answered", "The moon [1].")


@pytest.mark.parametrize(
    ("name", "entry", "said"),
    [
        ("chat/m", events(delta(refusal="I can't "), delta("stop", refusal="help.")), "I can't help"),
        (
            "openai/m",
            Fail(200, {"output": [{"type": "message", "content": [{"refusal": "No way."}]}]}),
            "No way",
        ),
        ("openai/m", Fail(400, {"error": {"code": "content_filter", "message": "Blocked."}}), "Blocked"),
        (
            "anthropic/m",
            events(
                {
                    "type": "message_delta",
                    "delta": {
                        "stop_reason": "refusal",
                        "stop_details": {"category": "bio", "explanation": "Lab methods."},
                    },
                },
                {"type": "message_stop"},
            ),
            "bio: Lab methods",
        ),
    ],
)
async def test_the_reason_for_a_refusal_is_passed_on(ask, name, entry, said):
    with ModelServer([entry]) as server:
        result = await ask(name, server)
    assert (result.stop_reason, len(server.requests)) == ("refused", 1)
    assert any(said in warning for warning in result.warnings)


@pytest.mark.parametrize("window", [4096, 16_384])
@pytest.mark.parametrize(
    "error",
    [
        "max_tokens={limit} cannot be greater than max_model_len=max_total_tokens={window}.",
        "max_tokens={limit} cannot be greater than max_model_len={window}. Please request fewer output tokens.",
        "'max_tokens' is too large: {limit}. This model's maximum context length is {window} tokens.",
    ],
)
async def test_a_small_vllm_server_s_window_is_taken_from_its_error(ask, tmp_path, window, error):
    (tmp_path / "tides.md").write_text("".join(f"# Harbour {n}\n\n{FACT * 20}\n\n" for n in range(50)))
    refused = []

    def script(turn):
        if len(turn.raw) // 4 + (limit := turn.body["max_tokens"]) > window:
            refused.append(limit)
            return Fail(400, error.format(limit=limit, window=window))
        return "The moon [1]." if turn.n else LOOK

    with ModelServer(script) as server:
        result = await ask("chat/m", server, effort="medium")
    assert (result.stop_reason, result.answer, refused) == ("answered", "The moon [1].", [16_384])


@pytest.mark.parametrize(
    "error", ['think value "low" is not supported for this model', '"llama3" does not support thinking']
)
async def test_an_effort_that_is_refused_is_dropped(ask, error):
    def script(turn):
        return Fail(400, error) if "reasoning_effort" in turn.body else "The moon [1]." if turn.n else LOOK

    with ModelServer(script) as server:
        result = await ask("ollama/m", server)
    assert result.answer == "The moon [1]."
    assert [body.get("reasoning_effort") for body in server.requests] == ["low", None, None]


async def test_a_deployment_of_a_model_that_does_not_reason_is_asked_for_no_reasoning(ask):
    def script(turn):
        if "reasoning" in turn.body:
            return Fail(400, "Unsupported parameter: 'reasoning.effort' is not supported with this model.")
        return Fail(400, "Encrypted content is not supported.") if "include" in turn.body else "The moon."

    with ModelServer(script) as server:
        assert (await ask("openai/prod", server)).answer == "The moon."


async def test_a_small_model_that_thinks_whatever_it_is_told_has_room_to_reply(ask):
    def script(turn):
        if turn.model == "small":
            return Answer("1", reasoning="Hm. " * 2000)
        return "The moon [1]." if turn.n else Call("fetch_url", url=site.url("/"))

    page = article("Tides", *(f"Harbour {n} has a tide twice a day. " * 10 for n in range(40)))
    with Site({"/": page}) as site, ModelServer(script) as server:
        result = await ask("openai/m", server, small_model="openai/small", **site.options)
    (small,) = [body for body in server.requests if body["model"] == "small"]
    assert small["reasoning"] == {"effort": "none"} and small["max_output_tokens"] > 2001
    assert result.citations
