"""OpenAI's Responses protocol, stateless: nothing is stored there, and every item is sent back."""

import re

from ray_agents.core.budget import Tokens
from ray_agents.core.messages import Message, Reply, Request
from ray_agents.core.specs import ModelSpec
from ray_agents.core.text import json_bytes
from ray_agents.models.caching import mark_responses
from ray_agents.models.wire import FILTER, Json, Wire, count, is_strict

_NO_REASONING = re.compile(r"gpt-[34]|chatgpt|.*-chat")
_NEAREST_EFFORT = {  # each family takes only some of the efforts
    r"o\d": {"none": "low", "minimal": "low", "xhigh": "high", "max": "high"},
    r"gpt-5($|-)": {"none": "minimal", "xhigh": "high", "max": "high"},
    r"gpt-6\.\d+-sol": {"none": "low", "minimal": "low"},
    r"": {"minimal": "low"},
}


class Responses(Wire):
    path = "/responses"

    def __init__(self, spec: ModelSpec, request: Request) -> None:
        super().__init__(spec, request)
        self._items: list[Json] = []
        self._response: Json = {}

    def encode(self) -> Json:
        request = self.request
        body: Json = {
            "model": self.model,
            "input": [item for message in request.messages for item in self._input(message)],
            "max_output_tokens": request.max_output_tokens,
            "store": False,
            "stream": self.spec.stream,
        }
        if request.system:
            body["instructions"] = request.system
        if request.tools:
            body["tools"] = [{"type": "function", **vars(tool), "strict": False} for tool in request.tools]
            if not request.use_tools:
                body["tool_choice"] = "none"
        if (schema := request.output_schema) and schema.get("type") == "object":
            described = {"name": "answer", "schema": schema, "strict": is_strict(schema)}
            body["text"] = {"format": {"type": "json_schema", **described}}
        if request.cache_key:
            body["prompt_cache_key"] = request.cache_key[-64:]
        if self.spec.provider == "openai" and self.spec.price and self.spec.price.cache_written:
            mark_responses(body, request)
        if not _NO_REASONING.match(self.family):
            if self.spec.echo_reasoning:
                body["include"] = ["reasoning.encrypted_content"]
            if effort := self.spec.reasoning:
                nearest = next(v for family, v in _NEAREST_EFFORT.items() if re.match(family, self.family))
                body["reasoning"] = {"effort": nearest.get(effort, effort)}
        return body

    def _input(self, message: Message) -> list[Json]:
        if message.role == "user":
            return [{"role": "user", "content": message.text}]
        if message.role == "tool":
            return [{"type": "function_call_output", "call_id": message.call_id, "output": message.text}]
        calls = [
            {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": json_bytes(call.arguments).decode(),
            }
            for call in message.calls
        ]
        native = self.native(message)
        if native and sum(item["type"] == "function_call" for item in native) == len(calls):
            return [item | calls.pop(0) if item["type"] == "function_call" else item for item in native]
        said = {"type": "message", "role": "assistant", "content": message.text}
        return [said, *calls] if message.text else calls

    def feed(self, event: Json) -> str:
        match event.get("type"):
            case "response.output_text.delta":
                return str(event["delta"])
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete":
                self._response, self.ended = event["response"], True
        return ""

    def assembled(self) -> Json:
        return self._response | {"output": self._response.get("output") or self._items}

    def decode(self, body: Json) -> Reply:
        items, usage = body["output"], body.get("usage")
        messages = [item for item in items if item["type"] == "message"]
        final = [item for item in messages if item.get("phase") == "final_answer"] or messages
        texts = ("".join(p.get("text") or "" for p in m["content"]) for m in final)
        declined = "".join(part.get("refusal") or "" for m in messages for part in m["content"])
        reason = (body.get("incomplete_details") or {}).get("reason")
        tokens = Tokens(
            count(usage, "input_tokens"),
            max(count(usage, "output_tokens"), count(usage, "total_tokens") - count(usage, "input_tokens")),
            count(usage, "input_tokens_details", "cached_tokens"),
            count(usage, "input_tokens_details", "cache_write_tokens"),
        )
        return self.reply(
            "\n\n".join(texts),
            ((i.get("call_id"), i["name"], i["arguments"]) for i in items if i["type"] == "function_call"),
            _replayable(items),
            tokens if tokens.input else None,
            # llama.cpp calls a reply completed even when the limit cut it off.
            truncated=body.get("status") == "incomplete" or tokens.output >= self.request.max_output_tokens,
            refusal=declined or (FILTER if reason == "content_filter" else None),
        )


def _replayable(items: list[Json]) -> list[Json] | None:
    """The items to send back, or None if the text and the calls say it all."""
    reasoning = [item for item in items if item["type"] == "reasoning"]
    if not all(item.get("encrypted_content") or item.get("content") for item in reasoning):
        return None  # a bare id points to something that was not stored
    while items and items[-1]["type"] == "reasoning":  # rejected without the item that it led to
        items = items[:-1]
    return items if reasoning or any(item.get("phase") for item in items) else None
