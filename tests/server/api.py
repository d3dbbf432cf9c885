"""Clients and scripts for the tests of the Agent API."""

import asyncio
import json
import threading
import time
from contextlib import contextmanager

import httpx
import openai
import perplexity

from ray_agents.testing import ScriptedModel, call
from tests.support.serving import serving

QUESTION = "When did the Ness Bridge open?"
ANSWER = "It opened in 1932 [1]."
RESEARCH = [call("search", query="Ness Bridge opened"), ANSWER]


class Api:
    def __init__(self, url, key="none", model=None):
        self.url, self.model = url, model
        self.http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=60)
        self.openai = openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0)
        self.perplexity = perplexity.Perplexity(base_url=url, api_key=key, max_retries=0)

    def post(self, **body):
        return self.http.post("/v1/responses", json={"input": QUESTION} | body)

    def create(self, **body):
        reply = self.post(**body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def refusal(self, **body):
        reply = self.post(**body)
        assert reply.status_code == 400, reply.text
        return reply.json()["error"]

    def get(self, id):
        return self.http.get(f"/v1/responses/{id}").json()

    def events(self, id, **query):
        return parse(self.http.get(f"/v1/responses/{id}", params={"stream": True} | query).iter_lines())

    def ended(self, id):
        return self.events(id)[-1]["response"]


@contextmanager
def api_of(script=RESEARCH, **options):
    model = script if isinstance(script, ScriptedModel | str) else ScriptedModel(script)
    with serving(**{"model": model, "search": []} | options) as url:
        yield Api(url, options.get("api_keys", ["none"])[0], model)


def parse(lines):
    return [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: ")]


def text_of(response):
    messages = [item for item in response["output"] if item["type"] == "message"]
    return "".join(part["text"] for message in messages for part in message["content"])


class Gate:
    """A script that searches, and then answers only once the test opens it."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    async def __call__(self, request):
        if request.messages[-1].role != "tool":
            return RESEARCH[0]
        self.reached.set()
        while not self.opened.is_set():
            await asyncio.sleep(0.01)
        return ANSWER


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value
