"""What the tests of the model clients share."""

import json

import pytest

from ray_agents.core.errors import ModelError
from ray_agents.core.messages import Message, Request, ToolSchema
from ray_agents.core.specs import ModelSpec
from ray_agents.models.client import connect
from ray_agents.models.http import http_client
from tests.support.model_server import Call, ModelServer, Raw

KEY = "sk-test-0123456789abcdef"
FACT = "The moon causes the tides."
LOOK = Call("search", query="tides")
QUERY = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
SEARCH = ToolSchema("search", "Search the documents.", QUERY)
QUESTION = Message("user", "What causes tides?")
ASK = Request("Be brief.", (QUESTION,), (SEARCH,))

protocols = pytest.mark.parametrize("name", ["chat/m", "openai/m", "anthropic/m"])
both_ways = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


async def complete(name, url, request=ASK, on_text=None, silence=120, key=KEY, **settings):
    async with http_client(silence) as client:
        model = connect(ModelSpec(name, url, "THE_API_KEY", **settings), key, client)
        return await model.complete(request, on_text)


async def reply_to(entry, name="chat/m", request=ASK, **settings):
    with ModelServer([entry]) as server:
        return await complete(name, server.url, request, **settings)


async def error_from(entry, name="chat/m", **settings):
    with pytest.raises(ModelError) as caught:
        await reply_to(entry, name, **settings)
    return caught.value


async def body_of(name, request=ASK, **settings):
    with ModelServer(["Fine."]) as server:
        await complete(name, server.url, request, **settings)
    return server.requests[0]


def events(*items):
    return Raw([f"data: {item if item == '[DONE]' else json.dumps(item)}\n\n".encode() for item in items])


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def answered(reply):
    """An assistant turn, and a result for each of its calls."""
    return reply.message, *(Message("tool", "The moon.", call_id=call.id) for call in reply.message.calls)
