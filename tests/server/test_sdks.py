"""The official SDKs, unchanged, against the real server."""

import openai
import pytest
from pydantic import BaseModel

from ray_agents.core.budget import Price
from ray_agents.core.errors import ModelError
from ray_agents.server import connection
from ray_agents.testing import ScriptedModel, call
from tests.server.api import ANSWER, QUESTION, RESEARCH, Gate, api_of, text_of
from tests.support.local_model import WINDOW, local_model  # noqa: F401

# OpenAI's SDK passes on an item type that it does not know, such as search_results, with this warning.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")]
both = pytest.mark.parametrize("sdk", ["openai", "perplexity"])


@both
def test_create_retrieve_and_continue(sdk, docs):
    with api_of(ScriptedModel(RESEARCH, price=Price(1, 10)), docs=docs) as api:
        responses = getattr(api, sdk).responses
        first = responses.create(input=QUESTION, model="low")
        assert (first.status, first.output_text, first.effort[:4]) == ("completed", ANSWER, "low@")
        assert responses.retrieve(first.id).output_text == ANSWER
        [note] = first.output[-1].content[0].annotations
        assert (note.type, ANSWER[note.start_index : note.end_index]) == ("url_citation", "[1]")
        assert note.url == (docs / "bridge.md").as_uri()

        found, usage = api.get(first.id)["output"][0], api.get(first.id)["usage"]
        assert found["queries"] == ["Ness Bridge opened"]
        assert found["results"][0]["id"] == 1 and "opened in 1932" in found["results"][0]["snippet"]
        assert usage["total_tokens"] == first.usage.input_tokens + first.usage.output_tokens > 0
        assert usage["cost"]["input_cost"] == pytest.approx(usage["input_tokens"] / 1e6)
        assert usage["cost"]["output_cost"] == pytest.approx(usage["output_tokens"] / 1e5)
        assert usage["cost"]["total_cost"] == pytest.approx(sum(list(usage["cost"].values())[1:4]))
        assert usage["tool_calls_details"] == {"search_web": {"invocation": 1}}

        second = responses.create(input="Who designed it?", previous_response_id=first.id)
        assert second.previous_response_id == first.id
        told = api.model.requests[-1].messages[0].text
        assert QUESTION in told and ANSWER in told and told.endswith("Who designed it?")


@both
def test_stream_and_pick_it_up_from_a_cursor(sdk, docs):
    with api_of(docs=docs) as api:
        responses = getattr(api, sdk).responses
        events = list(responses.create(input=QUESTION, stream=True))
        assert [event.sequence_number for event in events] == list(range(len(events)))
        assert (events[0].type, events[-1].type) == ("response.created", "response.completed")
        assert "".join(e.delta for e in events if e.type == "response.output_text.delta") == ANSWER
        again = responses.retrieve(events[0].response.id, stream=True, starting_after=3)
        assert [(e.sequence_number, e.type) for e in again] == [
            (e.sequence_number, e.type) for e in events[4:]
        ]


@both
def test_cancel_a_background_run(sdk, docs):
    with api_of(gate := Gate(), docs=docs) as api:
        responses = getattr(api, sdk).responses
        queued = responses.create(input=QUESTION, background=True)
        assert queued.status == "queued" and gate.reached.wait(30)
        assert (responses.retrieve(queued.id).status, api.get(queued.id)["output"]) == ("in_progress", [])
        cancelling = responses.cancel(queued.id)
        assert (cancelling.response_id, cancelling.status) == (queued.id, "cancelling")
        assert api.events(queued.id)[-1]["type"] == "response.cancelled"
        assert responses.retrieve(queued.id).status == responses.cancel(queued.id).status == "cancelled"


@both
def test_heartbeats_are_not_events(sdk, docs, monkeypatch):
    monkeypatch.setattr(connection, "HEARTBEAT", 0.01)
    with api_of(gate := Gate(), docs=docs) as api:
        events = getattr(api, sdk).responses.create(input=QUESTION, stream=True, background=True)
        id = next(events).response.id
        with api.http.stream("GET", f"/v1/responses/{id}?stream=true") as raw:
            beats = (line for line in raw.iter_lines() if line.startswith(":"))
            assert [next(beats) for _ in range(5)]
        gate.opened.set()
        assert [event.type for event in events] == [event["type"] for event in api.events(id)[1:]]


def test_openais_helpers(docs):
    class Opening(BaseModel):
        year: int

    def script(request):
        return '{"year": 1932}' if "year" in request.system else RESEARCH[len(request.messages) > 1]

    with api_of(script, docs=docs) as api:
        with api.openai.responses.stream(model="medium", input=QUESTION) as stream:
            snapshots = [event.snapshot for event in stream if event.type == "response.output_text.delta"]
            assert stream.get_final_response().output_text == snapshots[-1] == ANSWER
        parsed = api.openai.responses.parse(model="auto", input=QUESTION, text_format=Opening)
        assert parsed.output_parsed == Opening(year=1932)
        assert [model.id for model in api.openai.models.list()][:3] == ["medium", "fast", "low"]
        assert "ultra" in [model.id for model in api.perplexity.models.list().data]
        api.openai.responses.delete(parsed.id)
        with pytest.raises(openai.NotFoundError):
            api.openai.responses.retrieve(parsed.id)


def test_a_failed_run_is_a_200_and_ends_its_stream_with_the_error():
    with api_of([ModelError("No credit is left.", "denied")]) as api:
        failed = api.perplexity.responses.create(input=QUESTION)
        assert (failed.status, failed.error.message) == ("failed", "No credit is left.")
        with pytest.raises(openai.APIError, match="No credit is left"):
            list(api.openai.responses.create(input=QUESTION, stream=True))


def test_files():
    code = "from pathlib import Path\nPath('süd.html').write_text('<script>')"
    with api_of([call("run_code", code=code), "Done."]) as api:
        id = api.create(tools=[{"type": "sandbox"}])["id"]
        [file] = api.perplexity.responses.files.list(id).data
        assert (file.filename, file.bytes) == ("süd.html", 8)
        content = api.perplexity.responses.files.content(file.id, response_id=id)
        assert content.read() == b"<script>"
        assert content.headers["content-disposition"].startswith("attachment")
        assert api.http.get(f"/v1/responses/{id}/files/other/content").status_code == 404


def test_with_a_real_model(docs, local_model):  # noqa: F811
    options = {"base_url": local_model, "context_window": WINDOW, "docs": docs, "effort": "fast"}
    with api_of("chat/tiny", **options) as api:
        for responses in (api.openai.responses, api.perplexity.responses):
            events = list(responses.create(input=QUESTION, max_output_tokens=24, stream=True))
            streamed = "".join(e.delta for e in events if e.type == "response.output_text.delta")
            first = responses.retrieve(events[0].response.id)
            assert first.status in ("completed", "incomplete") and first.usage.output_tokens > 0
            assert first.output_text == streamed != ""
            second = responses.create(input="By whom?", max_output_tokens=24, previous_response_id=first.id)
            assert text_of(api.get(second.id)) == second.output_text != ""
            third = responses.create(input="Tell a long story. " * 40, background=True)
            assert responses.cancel(third.id).status == "cancelling"
            assert api.ended(third.id)["status"] == "cancelled"
