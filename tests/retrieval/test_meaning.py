"""Searching by meaning: with the real local models, and with an endpoint that bills."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ray_agents import UsageError
from ray_agents.driver.indexing import index_documents
from ray_agents.models.encoders import DEFAULTS
from ray_agents.models.pretrained import load_pretrained
from ray_agents.testing import call
from tests.retrieval.agents import explore, sources
from tests.support.cli import cli
from tests.support.site import Site, article

KEY = "key-0123456789"
MEANINGS = [("lighthouse", "beacon"), ("engineer", "builder"), ("bridge", "crossing")]


class Endpoint(ThreadingHTTPServer):
    """Its vectors know only `MEANINGS`, and its reranker likes Tarvik. A word is a token."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.embedded, self.reranked, self.faults = [], [], []

    @property
    def tokens(self):
        return sum(len(text.split()) for text in self.embedded)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, server = json.loads(self.rfile.read(int(self.headers["content-length"]))), self.server
        status = server.faults.pop(0) if server.faults else 200
        if status != 200 or self.headers["authorization"] != f"Bearer {KEY}":
            status, reply = (
                max(status, 401),
                {"error": {"message": f"Refused {self.headers['authorization']}"}},
            )
        elif self.path == "/v1/embeddings":
            server.embedded += body["input"]
            vectors = [
                [0.1, *(sum(map(t.lower().count, words)) for words in MEANINGS)] for t in body["input"]
            ]
            data = [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]
            reply = {"data": data[::-1], "usage": {"prompt_tokens": len(" ".join(body["input"]).split())}}
        else:
            server.reranked.append(body)
            scores = [float("Tarvik" in text) for text in body["documents"]]
            reply = {"results": [{"index": n, "relevance_score": score} for n, score in enumerate(scores)]}
        self.send_response(status)
        self.send_header("retry-after", "0")
        self.send_header("content-length", str(len(data := json.dumps(reply).encode())))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setenv("CHAT_API_KEY", KEY)
    with Endpoint() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.embedding = {"embed_model": "chat/e", "embed_base_url": server.url, "embed_price": 100}
        server.reranking = {"rerank_model": "chat/r", "rerank_base_url": server.url, "rerank_price": 0.002}
        yield server
        server.shutdown()


async def test_each_passage_is_embedded_once_and_the_run_pays_what_was_counted(docs, endpoint):
    endpoint.faults = [429]
    (shown,), result, _ = await explore(call("search", query="beacon"), docs=docs, **endpoint.embedding)
    assert (sources(shown)[0], len(endpoint.embedded)) == ("light.md", 4)
    assert result.usage.cost_usd == pytest.approx(endpoint.tokens * 100 / 1e6)

    (docs / "light.md").rename(docs / "moved.md")
    (docs / "holm.md").unlink()
    (docs / "new.md").write_text("An engineer came.")
    searches = [call("search", query=text) for text in ("beacon", "builder")]
    (beacon, builder), _, _ = await explore(*searches, docs=docs, **endpoint.embedding)
    assert sorted(endpoint.embedded[4:]) == ["beacon", "builder", "new.md\nAn engineer came."]
    assert sources(beacon)[0] == "moved.md" and "Holm was" not in beacon + builder


async def test_filters_hold_for_what_is_found_by_meaning(docs, endpoint):
    search = call("search", query="beacon", within="bridge.md")
    (shown,), _, _ = await explore(search, docs=docs, **endpoint.embedding)
    assert sources(shown) == ["bridge.md"]


async def test_vectors_that_the_cap_cannot_afford_are_not_made(docs, endpoint):
    search = call("search", query="lighthouse")
    (shown,), result, _ = await explore(search, docs=docs, max_cost=0.005, **endpoint.embedding)
    assert (sources(shown), endpoint.embedded) == (["light.md"], [])
    assert "by words alone" in result.warnings[0] and "ray-agents index" in result.warnings[0]


async def test_an_endpoint_that_refuses_costs_nothing_and_words_take_over(docs, endpoint):
    endpoint.faults = [401] * 9
    search = call("search", query="Holm")
    (shown,), result, _ = await explore(search, docs=docs, **endpoint.embedding, **endpoint.reranking)
    assert (len(sources(shown)), result.usage.cost_usd, len(result.warnings)) == (2, 0, 2)
    assert KEY not in "".join(result.warnings)


async def test_a_reranker_reorders_and_is_paid_by_the_search(docs, endpoint):
    search = call("search", query="Holm designed the bridge")
    (plain,), _, _ = await explore(search, docs=docs)
    (shown, _), result, _ = await explore(search, search, docs=docs, **endpoint.reranking)
    assert sources(plain) == sources(shown)[::-1] == ["bridge.md", "holm.md"]
    assert (len(endpoint.reranked), result.usage.cost_usd) == (1, pytest.approx(0.002))


async def test_the_same_models_pick_the_passages_of_a_fetched_page(endpoint):
    filler = [f"Entry {n} records wind, tide and cargo. " * 7 for n in range(20)]
    with Site({"/page": article("Harbour", *filler, "The lighthouse was lit in 1862. " * 8)}) as site:
        (shown,), _, _ = await explore(
            call("fetch_url", url=site.url("/page"), focus="beacon"),
            middleware_options={"extraction": {"method": "lexical", "ranked_passages": 1}},
            **site.options | endpoint.embedding,
        )
    assert "1862" in shown and "Entry" not in shown


@pytest.mark.slow
def test_index_stops_at_its_cap_and_carries_on_without_paying_again(tmp_path, endpoint):
    (file := tmp_path / "log.jsonl").write_text("".join(f'{{"text": "Entry {n}."}}\n' for n in range(200)))
    flags = ["--embed-model", "chat/e", "--embed-base-url", endpoint.url, "--embed-price", "100"]
    assert "run this again" in cli("index", file, *flags, "--max-cost", "0.17", code=1).stderr
    assert 0 < len(endpoint.embedded) < 200 and endpoint.tokens * 100 / 1e6 < 0.17
    assert "Embedded" in cli("index", file, *flags).stdout
    assert len(endpoint.embedded) == len(set(endpoint.embedded)) == 200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"embed_model": "chat/e"}, "--embed-base-url"),
        ({"embed_model": "anthropic/e"}, "no model to embed with"),
        ({"embed_model": "openai/text-embedding-3-small"}, "OPENAI_API_KEY"),
        ({"rerank_model": "cohere/rerank-v3.5"}, "COHERE_API_KEY"),
        (
            {"rerank_model": "chat/r", "rerank_base_url": "http://127.0.0.1:9", "max_cost": 1},
            "--rerank-price",
        ),
    ],
)
async def test_a_wrong_model_is_refused_before_the_run(docs, options, message):
    with pytest.raises(UsageError, match=message):
        await explore(docs=docs, **options)


@pytest.mark.slow
async def test_the_local_models_find_a_passage_that_shares_no_word_with_the_query(docs):
    search = call("search", query="tall coastal tower guiding ships")
    assert (await explore(search, docs=docs))[0] == ["No results."]
    assert (await index_documents({"docs": docs, "embed_model": "local"}, print)).embedded == 3
    assert (await index_documents({"docs": docs, "embed_model": "local"}, print)).embedded == 0
    load_pretrained("CrossEncoder", DEFAULTS["rerank"])  # or a slow machine could pass the tool's time
    (shown,), result, _ = await explore(search, docs=docs, embed_model="local", rerank_model="local")
    assert (sources(shown)[0], result.warnings, result.usage.cost_usd) == ("light.md", [], 0)
