"""The options that OpenAI's SDK defines: a hint is accepted, and a promise is kept."""

import json
from typing import get_args

from ray_agents import ModelError
from ray_agents.testing import call
from tests.server.api import api_of, text_of

TOLL = {"type": "function", "name": "toll", "defer_loading": True}


def test_hints_are_accepted():
    from openai.types.responses import ResponseIncludable

    hints = {
        "temperature": 0.2,
        "top_p": 0.9,
        "text": {"verbosity": "low"},
        "reasoning": {"summary": "detailed"},
        "include": get_args(ResponseIncludable),
        "prompt_cache_options": {"mode": "explicit", "ttl": "30m"},
        "context_management": [{"type": "compaction", "compact_threshold": 1000}],
        "tools": [TOLL, {"type": "web_search_2025_08_26", "user_location": {"country": "NO"}}],
    }
    with api_of(["Yes."]) as api:
        assert text_of(api.create(**hints)) == "Yes."


def test_json_object_gives_one():
    with api_of(["In 1932.", '{"year": 1932}']) as api:
        assert json.loads(text_of(api.create(text={"format": {"type": "json_object"}}))) == {"year": 1932}


def test_without_parallel_calls_the_client_gets_one():
    with api_of([[call("toll", vehicle="car"), call("toll", vehicle="bus")]]) as api:
        for parallel, calls in ((True, 2), (False, 1)):
            output = api.create(tools=[TOLL], parallel_tool_calls=parallel)["output"]
            assert [item["type"] for item in output].count("function_call") == calls


def test_without_external_access_no_page_can_be_fetched(docs):
    tools = [{"type": "web_search", "external_web_access": False}]
    with api_of(["Yes."], docs=docs) as api:
        api.create(tools=tools)
        offered = [tool.name for tool in api.model.requests[-1].tools]
        assert "search" in offered and "fetch_url" not in offered
        assert api.refusal(tools=tools, fanout=2)["param"] == "tools"


def test_a_refusal_is_an_incomplete_response():
    with api_of([ModelError("Declined.", "refused")]) as api:
        response = api.create()
    assert (response["status"], response["incomplete_details"]) == (
        "incomplete",
        {"reason": "content_filter"},
    )
