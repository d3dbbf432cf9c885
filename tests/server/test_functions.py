"""Functions that the client runs, in both styles: by `previous_response_id`, and by resending the list."""

import json

import pytest

from ray_agents.testing import call
from tests.server.api import QUESTION, api_of, text_of
from tests.support.model_server import Call, ModelServer

pytestmark = pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")

TOLL = {
    "type": "function",
    "name": "toll",
    "description": "Today's toll.",
    "parameters": {"type": "object", "properties": {"vehicle": {"type": "string"}}},
}
ASKED = {"role": "user", "content": QUESTION}
# The lighthouse is found first, so the bridge keeps the number 2 only if the numbers carry over.
SCRIPT = [
    Call("search", query="lighthouse"),
    [Call("toll", vehicle="car"), Call("search", query="opened"), Call("toll", vehicle="bus")],
    Call("toll", vehicle="van"),
    "It opened in 1932 [2].",
]


def outputs_for(response):
    calls = [item for item in response.output if item.type == "function_call"]
    answer = {"type": "function_call_output"}
    return [
        answer | {"call_id": c.call_id, "output": f"{json.loads(c.arguments)['vehicle']} [7]"} for c in calls
    ]


@pytest.mark.parametrize(
    ("sdk", "resend", "provider"),
    [
        ("openai", False, "openai"),
        ("openai", True, "anthropic"),
        ("perplexity", False, "chat"),
        ("perplexity", True, "chat"),
    ],
)
def test_a_run_keeps_its_steps_and_evidence_across_calls_and_restarts(
    sdk, resend, provider, docs, monkeypatch
):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "not-a-real-key")
    items, previous, rounds = [ASKED], {}, []
    with ModelServer(SCRIPT) as model:
        for _ in range(3):
            with api_of(f"{provider}/any", base_url=model.url, docs=docs) as api:
                response = getattr(api, sdk).responses.create(input=items, tools=[TOLL], **previous)
            assert response.status == "completed"
            rounds.append(len(outputs := outputs_for(response)))
            if resend:
                # Perplexity's SDK refuses to send its own search results back.
                said = [item for item in response.output if sdk == "openai" or item.type == "function_call"]
                items = [*items, *(item.model_dump() for item in said), *outputs]
            else:
                items, previous = outputs, {"previous_response_id": response.id}

    assert rounds == [2, 1, 0] and len(model.turns) == len(SCRIPT) and not model.rejected
    assert response.output_text == "It opened in 1932 [1]."
    assert response.output[-1].content[0].annotations[0].url.endswith("bridge.md")
    results = [message.text for message in model.turns[-1].messages if message.role == "tool"]
    assert results[2:] == ["car [ 7 ]", "bus [ 7 ]", "van [ 7 ]"]
    assert "toll" in json.dumps(model.requests[-1]["tools"])


def test_a_call_is_streamed_and_can_be_answered_twice(docs):
    def script(request):
        last = request.messages[-1]
        return f"It is {last.text}." if last.role == "tool" else call("toll", vehicle="car")

    with api_of(script, docs=docs) as api:
        with api.openai.responses.stream(model="fast", input=QUESTION, tools=[TOLL]) as stream:
            first = stream.get_final_response()
        assert (first.output_text, first.output[-1].arguments) == ("", '{"vehicle": "car"}')
        for toll in ("free", "dear"):
            output = {"type": "function_call_output", "call_id": first.output[-1].call_id, "output": toll}
            second = api.create(input=[output], previous_response_id=first.id, effort="fast", tools=[TOLL])
            assert text_of(second) == f"It is {toll}."
            assert sum(message.tag == "opening" for message in api.model.requests[-1].messages) == 1
        assert first.output[-1].call_id in api.refusal(previous_response_id=first.id)["message"]


def test_calls_that_we_never_made_are_taken_from_the_list():
    called = {"type": "function_call", "call_id": "theirs", "name": "toll", "arguments": '{"vehicle": "car"}'}
    output = {"type": "function_call_output", "call_id": "theirs", "output": "3 crowns"}
    with api_of(["Fine."]) as api:
        api.create(input=[ASKED, called, output], tools=[TOLL])
        _, assistant, result = api.model.requests[-1].messages
        assert (assistant.calls[0].arguments, result.text) == ({"vehicle": "car"}, "3 crowns")
        assert result.call_id == assistant.calls[0].id

        api.create(input=[ASKED, called, output, {"role": "user", "content": "And a bus?"}])
        assert "returned: 3 crowns" in api.model.requests[-1].messages[0].text
        for items in ([ASKED, output], [ASKED, called], [ASKED, called | {"arguments": "[1"}, output]):
            assert api.refusal(input=items)["param"] == "input"


def test_a_call_comes_through_with_a_schema_and_on_the_last_step():
    schema = {"type": "json_schema", "json_schema": {"name": "any", "schema": {"type": "object"}}}
    with api_of([call("toll")]) as api:
        response = api.create(tools=[TOLL], response_format=schema, max_steps=1)
        assert (response["status"], response["output"][0]["name"]) == ("completed", "toll")
        assert len(api.model.requests) == 1


def test_functions_that_cannot_work_are_refused():
    with api_of() as api:
        assert "fan-out" in api.refusal(tools=[TOLL], effort="ultra")["message"]
        assert "taken" in api.refusal(tools=[TOLL | {"name": "search"}])["message"]
        assert "taken" in api.refusal(tools=[TOLL, TOLL])["message"]
