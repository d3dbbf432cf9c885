"""Who may call, what they may ask for, and what one caller cannot do to another."""

import asyncio
import socket
import time

import httpx
import pytest

from ray_agents.core.errors import UsageError
from ray_agents.core.events import RunStarted
from ray_agents.journal import Journal
from ray_agents.server.app import create_app
from tests.server.api import ANSWER, QUESTION, Api, Gate, api_of, parse, text_of
from tests.support.model_server import ModelServer
from tests.support.research import journalled

KEYS = ["first-secret-key", "second-secret-key"]


def spec_of(response):
    return journalled(response["id"].removeprefix("resp_"), RunStarted)[0].spec


def test_a_key_is_needed_and_sees_only_its_own_runs(home):
    with api_of(["Yes."], api_keys=KEYS) as api:
        id, other = api.create()["id"], Api(api.url, KEYS[1])
        for value in (
            "",
            "Bearer",
            "Bearer first-secret-ke",
            f"Basic {KEYS[0]}",
            "Bearer \xe9".encode("latin-1"),
        ):
            reply = api.http.get(f"/v1/responses/{id}", headers={"Authorization": value})
            assert (reply.status_code, reply.json()["error"]["type"]) == (401, "invalid_api_key")
        assert httpx.get(f"{api.url}/health").json() == {"status": "ok"}

        for route in ("GET ", "GET ?stream=true", "GET /files", "POST /cancel", "DELETE "):
            method, rest = route.split(" ")
            assert other.http.request(method, f"/v1/responses/{id}{rest}").status_code == 404
        assert other.post(previous_response_id=id).status_code == 404
        assert other.http.delete("/v1/responses", params={"before": time.time()}).json() == {"deleted": 0}
        assert api.http.get(f"/v1/responses/{id[:-1]}").status_code == 404  # nor will a prefix do
        assert text_of(api.get(id)) == "Yes."
    assert not any(KEYS[0].encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_other_origins_and_host_names_are_refused():
    with api_of(["Yes."], server_names=["Research.example"]) as api:
        id = api.create()["id"]
        foreign = [{"Origin": origin} for origin in ("https://other.example", "null", "http://127.0.0.1")]
        rebound = {"Host": "other.example", "Origin": "http://other.example"}
        for headers in (*foreign, rebound, {"Host": "[::1"}, {"Sec-Fetch-Site": "cross-site"}):
            assert api.http.get(f"/v1/responses/{id}", headers=headers).status_code == 403
            assert api.http.post("/v1/responses", json={"input": "?"}, headers=headers).status_code == 403
        for headers in ({"Origin": api.url}, {"Host": "localhost:80"}, {"Host": "research.example:8443"}):
            assert api.http.get(f"/v1/responses/{id}", headers=headers).status_code == 200
        assert len(api.model.requests) == 1


async def test_without_keys_a_mounted_app_answers_only_its_own_machine():
    app = create_app(search=[])
    for peer, status in (("192.0.2.1", 403), ("127.0.0.1", 200), ("::ffff:127.0.0.1", 200)):
        transport = httpx.ASGITransport(app, client=(peer, 1))  # in memory
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            assert (await client.get("/health")).status_code == status


@pytest.mark.parametrize("options", [{"api_keys": "key"}, {"api_keys": [""]}, {"allow_efforts": ["lwo"]}])
def test_an_operators_mistake_is_found_at_once(options):
    with pytest.raises(UsageError):
        create_app(search=[], **options)


def test_the_operators_limits_are_ceilings(monkeypatch):
    monkeypatch.setenv("RAY_AGENTS_MAX_COST", "0.5")
    with api_of(["Yes."], max_steps=10, max_fanout=2, domains=["a.example"]) as api:
        for name, value in {"max_cost": 0.51, "max_steps": 11, "fanout": 3}.items():
            assert api.refusal(**{name: value})["param"] == name
        ultra, fast = (spec_of(api.create(effort=name)).level for name in ("ultra", "fast"))
        assert (ultra.limits.max_cost, ultra.limits.max_steps, ultra.fanout) == (0.5, 10, 2)
        assert (fast.limits.max_cost, fast.limits.max_steps) == (0.25, 1)
        assert spec_of(api.create(effort="fast", max_steps=10)).level.limits.max_steps == 10

        def within(*domains):
            return [{"type": "web_search", "filters": {"allowed_domains": domains}}]

        assert api.refusal(tools=within("b.example"))["param"] == "tools"
        assert spec_of(api.create(tools=within())).sources.filters.domains == ("a.example",)


def test_callers_pick_only_the_levels_and_models_on_offer(tmp_path):
    (tmp_path / "own.toml").write_text('format = 1\nextends = "low"\n')
    with ModelServer(["Yes."]) as model:
        offer = {"base_url": model.url, "allow_models": ["chat/big"], "allow_efforts": ["fast"]}
        with api_of("chat/usual", **offer) as api:
            assert [m["id"] for m in api.http.get("/v1/models").json()["data"]] == [
                "medium",
                "fast",
                "chat/big",
            ]
            for name in ("chat/other", "local/own.gguf", "gpt-6", "high"):
                assert api.refusal(model=name)["type"] == "invalid_model"
            for name in ("high", "own.toml", str(tmp_path / "own.toml"), "fast@../own.toml"):
                assert api.refusal(effort=name)["param"] == "effort"
            assert api.refusal(models=["chat/big", "chat/other"])["param"] == "model"
            assert api.refusal(tools=[{"type": "sandbox"}])["param"] == "tools"
            assert api.create(model="chat/usual")["model"] == "chat/usual"
            chosen = api.create(models=["chat/big", "chat/usual"])
            assert spec_of(chosen).models["fallback"].name == "chat/usual"
        with api_of("chat/usual", base_url=model.url) as api:
            assert api.refusal(effort="own.toml")["param"] == "effort"
    assert [turn.model for turn in model.turns] == ["usual", "big"]


def test_a_large_body_is_refused_however_it_is_sent():
    with api_of(["Yes."], max_body=1000) as api:
        assert api.post(input="x" * 1000).json()["error"]["type"] == "payload_too_large"
        assert api.http.post("/v1/responses", content=iter([b" " * 600] * 2)).status_code == 413
        assert api.post(input="x" * 900).status_code == 200


async def test_runs_at_once_are_limited(docs):
    with api_of(gate := Gate(), docs=docs, max_runs=2) as api:
        async with httpx.AsyncClient(base_url=api.url) as client:
            body = {"input": QUESTION, "background": True}
            replies = await asyncio.gather(*(client.post("/v1/responses", json=body) for _ in range(6)))
        assert sorted(reply.status_code for reply in replies) == [200] * 2 + [429] * 4
        assert api.post().headers["retry-after"]
        gate.opened.set()
        for reply in replies:
            assert reply.status_code == 429 or api.ended(reply.json()["id"])
        assert api.refusal(role="nobody") and api.refusal(role="nobody")  # a refusal takes no place
        assert [text_of(api.create()) for _ in range(3)] == [ANSWER] * 3


def test_a_slow_reader_stalls_nobody():
    with api_of(["word " * 300_000]) as api, socket.socket() as slow:
        id = api.create(background=True)["id"]
        slow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        slow.connect(("127.0.0.1", httpx.URL(api.url).port))
        slow.sendall(f"GET /v1/responses/{id}?stream=true HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert slow.recv(12) == b"HTTP/1.1 200"  # and megabytes go unread
        assert api.ended(id)["status"] == "completed"


@pytest.mark.parametrize(("stream", "background"), [(True, False), (False, False), (True, True)])
def test_only_a_background_run_outlives_its_client(stream, background, docs, home):
    with api_of(gate := Gate(), docs=docs) as api:
        with socket.create_connection(("127.0.0.1", httpx.URL(api.url).port)) as client:
            body = f'{{"input": "?", "stream": {stream}, "background": {background}}}'.lower()
            head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
            client.sendall(f"POST /v1/responses HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
            assert gate.reached.wait(30)
        [record] = Journal(home).runs()
        if background:
            assert api.get(record.run_id)["status"] == "in_progress"
            gate.opened.set()
        assert api.ended(record.run_id)["status"] == ("completed" if background else "cancelled")


def test_old_runs_can_be_deleted(docs):
    with api_of(gate := Gate(), docs=docs) as api:
        old, running = (api.create(background=True)["id"] for _ in range(2))
        api.http.post(f"/v1/responses/{old}/cancel")
        api.ended(old)
        assert api.http.delete(f"/v1/responses/{running}").status_code == 409
        assert api.refusal(previous_response_id=running)["param"] == "previous_response_id"
        assert api.http.delete("/v1/responses", params={"before": time.time() - 600}).json() == {"deleted": 0}
        assert api.http.delete("/v1/responses", params={"before": time.time()}).json() == {"deleted": 1}
        gate.opened.set()
        assert (api.get(old)["error"]["code"], api.ended(running)["status"]) == (404, "completed")


async def test_concurrent_streams_lose_no_event(docs):
    with api_of(docs=docs) as api:
        async with httpx.AsyncClient(base_url=api.url, timeout=60) as client:
            body = {"input": QUESTION, "stream": True}
            replies = await asyncio.gather(*(client.post("/v1/responses", json=body) for _ in range(20)))
        for events in (parse(reply.iter_lines()) for reply in replies):
            assert events == api.events(events[0]["response"]["id"])
            assert text_of(events[-1]["response"]) == ANSWER
