"""What each field of a request does, and how one that we lack is refused."""

import json
from datetime import date

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings

from ray_agents.core.events import RunStarted
from ray_agents.core.specs import Filters
from ray_agents.testing import ScriptedModel, call
from tests.server.api import QUESTION, api_of, parse, text_of
from tests.support.model_server import Answer, Call, Cut, ModelServer
from tests.support.research import journalled


def spec_of(response):
    return journalled(response["id"].removeprefix("resp_"), RunStarted)[0].spec


def test_ways_to_name_a_level():
    with api_of(["Yes."]) as api:
        pin = api.create(effort="low")["effort"]
        for body in ({"effort": pin}, {"preset": "pro-search"}, {"model": " Low"}, {"model": pin}):
            assert api.create(**body)["effort"] == pin
        assert api.create(effort="low", preset="high", model="scripted")["preset"] == pin
        assert api.http.post("/v1/agent", json={"input": "?"}).json()["effort"].startswith("medium@")


def test_fields_reach_the_run():
    with api_of(["Yes."], instructions="House rule.") as api:
        filters = {
            "search_domain_filter": ["a.example", "-b.a.example"],
            "search_after_date_filter": "3/1/2025",
        }
        response = api.create(
            input=[
                {"role": "developer", "content": "Be kind."},
                {"role": "user", "content": "Where is it?"},
                {"role": "assistant", "content": [{"type": "output_text", "text": "In Tarvik [4]."}]},
                {"role": "user", "content": [{"type": "input_text", "text": QUESTION}]},
            ],
            instructions="Be brief.",
            language_preference="nb",
            max_steps=3,
            max_cost=0.5,
            max_output_tokens=1,
            reasoning={"effort": "high"},
            step_budget_reminder=False,
            role="verifier",
            tools=[{"type": "web_search", "filters": filters, "max_tokens": 500}],
            metadata={"team": "tides"},
        )
        spec, [request] = spec_of(response), api.model.requests
        assert "House rule.\n\nBe brief.\n\nBe kind." in request.system and '"nb"' in request.system
        assert "The answer was: In Tarvik." in request.messages[0].text
        assert (spec.question, spec.role, request.max_output_tokens) == (QUESTION, "verifier", 16)
        assert (spec.level.limits.max_steps, spec.level.limits.max_cost) == (3, 0.5)
        assert (spec.level.search_tokens, spec.models["main"].reasoning) == (500, "high")
        assert spec.sources.filters == Filters(("a.example", "-b.a.example"), after=date(2025, 3, 1))
        assert "reminders" not in spec.level.middleware
        assert api.get(response["id"])["metadata"] == {"team": "tides"}

        assert "reminders" in spec_of(api.create(effort="fast", step_budget_reminder=True)).level.middleware
        assert spec_of(api.create(fanout=2)).level.fanout == 2
        api.create(tool_choice="none", tools=[{"type": "sandbox"}])
        assert not api.model.requests[-1].use_tools


def test_an_inline_skill_is_loaded_on_demand():
    skill = {"type": "inline", "name": "tides", "description": "For tides.", "instructions": "Ask the moon."}
    with api_of([call("load_skill", name="tides"), "Yes."]) as api:
        events = parse(api.post(skills=[skill], effort="low", stream=True).iter_lines())
        before, after = api.model.requests
    assert "For tides." in before.system and "Ask the moon." not in before.system
    assert "Ask the moon." in after.messages[-1].text
    assert [event["name"] for event in events if event["type"] == "response.skill.loaded"] == ["tides"]


def test_an_answer_fits_its_schema_or_the_response_fails():
    def shaped(kind):
        return {"type": "json_schema", "json_schema": {"name": "x", "schema": {"type": kind}}}

    with api_of(['{"year": 1932}']) as api:
        assert json.loads(text_of(api.create(response_format=shaped("object")))) == {"year": 1932}
        failed = api.create(response_format=shaped("array"))
        assert (failed["error"]["code"], text_of(failed)) == ("upstream_structured_output_failed", "")
        assert api.refusal(response_format=shaped("nonsense"))["param"] == "response_format"


def test_streamed_text_is_the_final_text(docs):
    """The model talks before a call, is cut off, cites out of order and makes up a link."""
    turns = iter(
        [
            Answer("Let me look.", [Call("search", query="Ada Holm")]),
            Cut("It opened in 1066, I am quite sure of that."),
            "Ünï 🌉 `rows[1]` born [2], built [1][9]. See https://made.up/page. " + "And so on. " * 30,
        ]
    )
    with ModelServer(lambda _: next(turns)) as model, api_of("chat/x", base_url=model.url, docs=docs) as api:
        events = parse(api.post(stream=True, stream_options={"include_drafts": True}).iter_lines())
        final = api.get(events[0]["response"]["id"])
        replayed = api.events(final["id"])
    text = "".join(event["delta"] for event in events if event["type"] == "response.output_text.delta")
    assert text == text_of(final) and final == events[-1]["response"]
    assert text.startswith("Ünï 🌉 `rows[1]` born [1], built [2]. See (unverified link removed).")
    notes = final["output"][-1]["content"][0]["annotations"]
    assert [text[note["start_index"] - 2 : note["end_index"]] for note in notes] == ["n [1]", "t [2]"]
    assert [note["quote"] for note in notes] == [r["snippet"] for r in final["output"][0]["results"][:2]]
    assert "It opened" in "".join(e["delta"] for e in events if e["type"] == "response.draft.delta")
    assert replayed == [event for event in events if event["type"] != "response.draft.delta"]


def test_an_answer_that_was_cut_short_is_incomplete():
    with ModelServer([Answer("It op", truncated=True)]) as model, api_of("chat/x", base_url=model.url) as api:
        response = api.create()
    assert (response["status"], response["incomplete_details"]) == (
        "incomplete",
        {"reason": "max_output_tokens"},
    )


def test_an_unstored_response_is_hidden_but_can_be_continued():
    with api_of(["Yes."]) as api:
        id = api.create(store=False)["id"]
        assert api.http.get(f"/v1/responses/{id}").status_code == 404
        assert api.create(previous_response_id=id)["status"] == "completed"


def test_harmless_defaults_are_taken():
    defaults = {
        "temperature": 1.0,
        "top_p": 1,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }
    defaults |= {"text": {"format": {"type": "text"}}, "include": [], "truncation": "disabled", "user": "u"}
    with api_of(["Yes."]) as api:
        assert text_of(api.create(**defaults, conversation=None, instructions=None, reasoning=None)) == "Yes."


def test_what_we_lack_is_refused_by_name():
    search = {"type": "web_search"}
    cases = {
        "profile": {"profile": {"type": "custom", "id": "x"}},
        "docs": {"docs": "."},
        "base_url": {"base_url": "nowhere"},
        "top_logprobs": {"top_logprobs": 5},
        "prompt_cache_options.prewarm": {"prompt_cache_options": {"prewarm": True}},
        "tool_choice": {"tool_choice": {"type": "web_search"}},
        "reasoning.depth": {"reasoning": {"depth": 1}},
        "tools[1].type": {"tools": [search, {"type": "finance_search"}]},
        "tools[0].filters.last_updated_after_filter": {
            "tools": [search | {"filters": {"last_updated_after_filter": "1/1/2020"}}]
        },
        "skills[0].type": {"skills": [{"type": "builtin", "name": "office"}]},
        "input[0].content[0].type": {"input": [{"role": "user", "content": [{"type": "input_image"}]}]},
        "input[0].role": {"input": [{"role": "tool", "content": "x"}]},
        "max_steps": {"max_steps": 501},
        "effort": {"effort": "mediun"},
        "text.format.schema": {"text": {"format": {"type": "json_schema", "schema": {"$ref": "other.json"}}}},
    }
    with api_of() as api:
        for param, body in cases.items():
            error = api.refusal(**body)
            assert (error["param"], error["code"]) == (param, 400)
            assert param in error["message"] or "mediun" in error["message"]
        assert api.refusal(input=" ")["param"] == "input"
        assert "nobody" in api.refusal(role="nobody")["message"]
        assert not api.model.requests


def test_bodies_that_are_not_plain_json_are_refused():
    tool = '{"input": "?", "tools": [{"name": "f", "parameters": {"x": %s}}]}'
    bodies = ["", "[]", "{", "[" * 100_000, *(tool % x for x in ("NaN", '"\\ud800"', "[" * 300 + "]" * 300))]
    with api_of() as api:
        for body in [*bodies, b"\xff"]:
            reply = api.http.post("/v1/responses", content=body, headers={"Content-Type": "application/json"})
            assert reply.status_code == 400 and reply.json()["error"]["message"]
        assert not api.model.requests


@pytest.mark.slow
def test_schemathesis_finds_no_server_error():
    with api_of(ScriptedModel(["{}"]), max_fanout=2) as api:
        schema = schemathesis.openapi.from_url(f"{api.url}/openapi.json")
        operations = [result.ok() for result in schema.get_all_operations()]
        assert len(operations) >= 9
        for operation in operations:
            _fuzz(operation, schemathesis.GenerationMode.POSITIVE)
            if operation.body or operation.query:  # the others have no wrong input
                _fuzz(operation, schemathesis.GenerationMode.NEGATIVE)


def _fuzz(operation, mode):
    @settings(
        max_examples=25,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(generation_mode=mode))
    def check(case):
        assert case.call().status_code < 500

    check()
