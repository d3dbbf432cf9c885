"""The server as a team runs it: replicas, keys with limits, approvals, readiness, metrics and expiry."""

import asyncio
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from ray_agents import Price, UsageError
from ray_agents.cli import app
from ray_agents.server.app import create_app
from ray_agents.testing import ScriptedModel
from tests.server.api import ANSWER, QUESTION, RESEARCH, Api, api_of, eventually, parse, text_of
from tests.support.model_server import Answer, Call, ModelServer
from tests.support.replicas import kill_one_of_two


@pytest.fixture(autouse=True)
def quick_sweeps(monkeypatch):
    monkeypatch.setattr("ray_agents.server.service.SWEEP", 0.05)


def metrics(api):
    families = text_string_to_metric_families(api.http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {" ".join([s.name.removeprefix("ray_agents_"), *s.labels.values()]): s.value for s in samples}


def test_a_replica_that_stops_hands_over_its_run_and_no_call_is_repeated(docs, either_journal):
    model = ScriptedModel([], price=Price(1, 1))
    reached, stopping = threading.Event(), threading.Event()

    async def script(request):
        reached.set()
        while not stopping.is_set():
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.5 * (len(request.messages) == 1))
        return RESEARCH[len(request.messages) > 1]

    model.script = script
    with api_of(model, docs=docs) as second, ExitStack() as stack:
        first = stack.enter_context(api_of(model, docs=docs, shutdown_grace=30))
        id = first.create(background=True)["id"]
        with second.http.stream("GET", f"/v1/responses/{id}?stream=true") as stream:
            assert reached.wait(30) and second.get(id)["status"] == "in_progress"
            stopping.set()
            stack.close()
            events = parse(stream.iter_lines())
        assert events == second.events(id) and text_of(events[-1]["response"]) == ANSWER
        assert len(model.requests) == 2 and not events[-1]["response"]["usage"]["cost"]["unconfirmed_cost"]


@pytest.mark.slow
def test_when_one_of_two_replicas_is_killed_all_runs_finish_within_their_keys_limits(database, docs):
    figures = kill_one_of_two(docs, runs=12, flags=["--inline"])
    assert figures["taken over"] == 6 and figures["cut short by a key's limit"]


def test_a_keys_limit_holds_across_runs_and_replicas_and_then_gives_a_429(docs, either_journal, tmp_path):
    def script(turn):
        searches = turn.can_call and turn.n < 2
        most = turn.body.get("max_tokens") or turn.body["max_completion_tokens"]
        return Answer(
            *(("", [Call("search", query=f"Ness {turn.n}")]) if searches else (ANSWER,)),
            output=min(most, 900),
        )

    (file := tmp_path / "keys.toml").write_text('[ann]\nkey = "a"\nPer-Day = "$0.25"\n[bo]\nkey = "b"\n')
    with ModelServer(script) as model, ExitStack() as stack:
        options = {"base_url": model.url, "price": "2,8", "docs": docs, "keys": file}
        ann = [Api(stack.enter_context(api_of("chat/m", **options)).url, "a") for _ in range(2)]
        with ThreadPoolExecutor(12) as threads:
            replies = list(threads.map(lambda n: ann[n % 2].post(), range(12)))
        for _ in range(20):
            replies.append(ann[0].post())
        billed = (2 * model.tokens.input + 8 * model.tokens.output) / 1e6
        with pytest.raises(
            openai.RateLimitError, match=r"ann.* spending limit of \$0\.2500 a day"
        ) as refused:
            ann[1].openai.responses.create(model="auto", input=QUESTION)
        other = Api(ann[0].url, "b").create()
    assert 0.2 < billed <= 0.25 and refused.value.type == "insufficient_quota"
    assert "reached its spending limit" in str([r.json().get("warnings") for r in replies])
    listed = json.loads(CliRunner().invoke(app, ["spend", "--json"]).stdout)
    spend = {row["key"]: (row["cost_usd"], row["per_day"]) for row in listed}
    expected = {"ann": (billed, 0.25), "bo": (other["usage"]["cost"]["total_cost"], None)}
    assert spend == {key: (pytest.approx(cost), limit) for key, (cost, limit) in expected.items()}


@pytest.mark.parametrize(
    "keys",
    [
        {"ann": "s3cret"},
        {"ann": {"key": "s3cret", "per_week": 1}},
        {"ann": {"key": "s3cret", "per_day": "1,000"}},
        {"ann": {"key_env": "s3cret"}},
        {"ann": {"key": "s3cret"}, "bo": {"key": "s3cret"}},
    ],
)
def test_a_mistake_in_the_keys_is_refused_without_quoting_one(keys):
    with pytest.raises(UsageError) as raised:
        create_app(keys=keys, model=ScriptedModel([]))
    assert "s3cret" not in str(raised.value)


def test_a_waiting_run_takes_no_place_and_is_answered_at_another_replica_after_a_restart(docs):
    options = {"docs": docs, "approve": "search", "max_runs": 1, "api_keys": ["a", "b"]}
    with api_of(**options) as api:
        id = api.create(background=True)["id"]
        [request] = eventually(lambda: api.get(id)["input_requests"])
        eventually(lambda: metrics(api)["runs_waiting"] == 1)
        assert "was denied" in str(api.create()["warnings"])  # nobody could answer a blocking request
    with api_of(**options) as one, api_of(**options) as api:
        route = f"/v1/responses/{id}/input_requests"
        assert api.http.get(route).json()["data"] == [request]
        route, approval = f"{route}/{request['id']}", {"decision": "approve"}
        assert Api(one.url, "b").http.post(route, json=approval).status_code == 404
        assert api.http.post(route, json=approval | {"arguments": {"query": 7}}).status_code == 400
        assert [api.http.post(route, json=approval).status_code for _ in range(2)] == [200, 404]
        events = api.events(id)
    kinds = [event["type"].removeprefix("response.input_request.") for event in events]
    assert kinds.index("opened") < kinds.index("closed") and text_of(events[-1]["response"]) == ANSWER


def test_metrics_count_runs_spend_and_errors_and_old_runs_expire(docs):
    with api_of(ScriptedModel(RESEARCH, price=Price(1, 1)), docs=docs, api_keys=["a"]) as api:
        response = api.create()
        assert httpx.get(f"{api.url}/metrics").status_code == 401
        figures = eventually(lambda: (now := metrics(api))["runs_active"] == 0 and now)
    assert figures["spend_dollars_total"] == response["usage"]["cost"]["total_cost"] > 0
    assert figures["runs_finished_total completed answered"] == figures["http_errors_total 401"] == 1
    with api_of(api_keys=["a"], expire_after=1e-9) as api:
        eventually(lambda: "error" in (found := api.get(response["id"])) and "id" not in found)


def test_the_help_says_that_the_cap_is_for_one_run():
    assert re.search(
        r"--max-cost USD +The most that one run", CliRunner().invoke(app, ["serve", "-h"]).output
    )


def test_without_its_database_a_server_is_not_ready(database, postgres_server):
    with api_of(["Done."]) as api:
        with postgres_server.down():
            assert (api.http.get("/ready").status_code, api.post().status_code) == (503, 503)
            assert api.http.get("/health").status_code == 200
        assert api.http.get("/ready").status_code == 200 and text_of(api.create()) == "Done."
