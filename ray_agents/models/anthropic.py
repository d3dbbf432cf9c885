"""Anthropic's Messages protocol."""

import re
import zlib
from urllib.parse import quote

from ray_agents.core.budget import Tokens
from ray_agents.core.messages import Message, Reply, Request
from ray_agents.core.specs import ModelSpec
from ray_agents.models.caching import mark_messages
from ray_agents.models.wire import EMPTY, Json, Wire, count, is_strict

_THINKING = ("thinking", "redacted_thinking")
_BUDGETED = re.compile(r"claude-(3-7|\w+-4($|-[015]|-2025))")  # these take a token budget, not an effort
_BUDGETS = {"low": 1024, "medium": 4096, "high": 16_000, "xhigh": 32_000, "max": 32_000}
_DELTAS = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "signature"}
_NOT_IN_ID = re.compile(r"[^A-Za-z0-9_-]")


class Anthropic(Wire):
    path = "/messages"

    def __init__(self, spec: ModelSpec, request: Request) -> None:
        super().__init__(spec, request)
        self._prefix = 0  # a checksum of the request, as far as it has been written
        self._blocks: dict[int, Json] = {}
        self._arguments: dict[int, str] = {}
        self._usage: Json = {}
        self._ending: Json = {}

    def headers(self, key: str | None) -> dict[str, str]:
        spec = self.spec
        own = spec.provider == "anthropic" or spec.key_name == "AZURE_OPENAI_API_KEY"
        keyed = (
            {"x-api-key": key}
            if key and (own or "bedrock-runtime" in spec.base_url)
            else super().headers(key)
        )
        return {"anthropic-version": "2023-06-01"} | keyed

    def encode(self) -> Json:
        request = self.request
        body: Json = {
            "model": self.model,
            "messages": self._history(),
            "max_tokens": request.max_output_tokens,
            "stream": self.spec.stream,
            **self._reasoning(),
        }
        mark_messages(body, request)
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
            if not request.use_tools:
                body["tool_choice"] = {"type": "none"}
        # There is no loose mode here, and recursion, which takes a $ref, is not allowed.
        if is_strict(schema := request.output_schema) and "$ref" not in str(schema):
            body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": schema}
        return body

    def _reasoning(self) -> Json:
        effort = self.spec.reasoning
        if _BUDGETED.match(self.family):
            budget = min(_BUDGETS.get(effort or "", 0), self.request.max_output_tokens // 2)
            return {"thinking": {"type": "enabled", "budget_tokens": budget}} if budget >= 1024 else {}
        if effort is None or self.family.startswith("claude-3"):
            return {}
        if effort in ("none", "minimal"):  # the newest models cannot be told not to think
            return {"output_config": {"effort": "low"}}
        effort = "high" if effort == "xhigh" and "-4-6" in self.family else effort
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}

    def _history(self) -> list[Json]:
        history: list[Json] = []
        self._extend_prefix(self.request.system + repr(self.request.tools))
        for message in self.request.messages:
            role = "assistant" if message.role == "assistant" else "user"
            if not history or history[-1]["role"] != role:
                history.append({"role": role, "content": []})
            blocks = self._content(message)
            history[-1]["content"] += blocks
            self._extend_prefix(f"{role}{len(blocks)}{message.call_id}{message.calls}{message.text}")
        return history

    def _extend_prefix(self, text: str) -> None:
        self._prefix = zlib.crc32(text.encode(errors="replace"), self._prefix)

    def _content(self, message: Message) -> list[Json]:
        text = message.text if message.text.strip() else EMPTY
        if message.role == "tool":
            id = _id(message.call_id or "")
            return [{"type": "tool_result", "tool_use_id": id, "content": text, "is_error": message.failed}]
        calls = [
            {"type": "tool_use", "id": _id(c.id), "name": c.name, "input": c.arguments} for c in message.calls
        ]
        # Thinking is signed together with all that came before it. After an edit it must be left out.
        native = self.native(message)
        blocks = native["blocks"] if native and native["prefix"] == self._prefix else []
        if blocks and sum(block["type"] == "tool_use" for block in blocks) == len(calls):
            return [block | calls.pop(0) if block["type"] == "tool_use" else block for block in blocks]
        return calls if calls and not message.text.strip() else [{"type": "text", "text": text}, *calls]

    def feed(self, event: Json) -> str:
        match event.get("type"):
            case "content_block_delta":
                index, delta = event["index"], event["delta"]
                if field := _DELTAS.get(delta["type"]):
                    block = self._blocks[index]
                    block[field] = block.get(field, "") + delta[field]
                    return str(delta.get("text", ""))
                self._arguments[index] = self._arguments.get(index, "") + delta.get("partial_json", "")
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "message_start":  # its output count is only a placeholder
                self._usage = (event["message"].get("usage") or {}) | {"output_tokens": 0}
            case "message_delta":  # its counts are running totals
                self._ending = event["delta"]
                self._usage |= {key: value for key, value in (event.get("usage") or {}).items() if value}
            case "message_stop":
                self.ended = True
        return ""

    def assembled(self) -> Json:
        content = [
            block | {"input": text} if (text := self._arguments.get(index)) else block
            for index, block in self._blocks.items()
        ]
        return self._ending | {"content": content, "usage": self._usage}

    def decode(self, body: Json) -> Reply:
        blocks, usage, stop = body["content"], body.get("usage"), body.get("stop_reason")
        if stop == "schema_enforcement_failed":  # paid for, but not to be used
            blocks = []
        cached, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
        input = count(usage, "input_tokens") + cached + written
        kept = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
        # Thinking that was cut off, or that led to nothing, cannot be sent back.
        thought = any(block["type"] in _THINKING for block in kept) and kept[-1]["type"] not in _THINKING
        return self.reply(
            "".join(block["text"] for block in blocks if block["type"] == "text"),
            ((b.get("id"), b["name"], b.get("input", "")) for b in blocks if b["type"] == "tool_use"),
            {"prefix": self._prefix, "blocks": kept} if thought else None,
            Tokens(input, count(usage, "output_tokens"), cached, written) if input else None,
            truncated=stop in ("max_tokens", "model_context_window_exceeded"),
            refusal=_refusal(body.get("stop_details") or {}) if stop == "refusal" else None,
        )


class VertexAnthropic(Anthropic):
    """The model is in the path, and the version in the body."""

    def __init__(self, spec: ModelSpec, request: Request) -> None:
        super().__init__(spec, request)
        name = quote(self.model.removeprefix("anthropic/"), safe="@")
        self.path = (
            f"/publishers/anthropic/models/{name}:{'streamRawPredict' if spec.stream else 'rawPredict'}"
        )

    def headers(self, key: str | None) -> dict[str, str]:
        return Wire.headers(self, key)

    def encode(self) -> Json:
        body = {key: value for key, value in super().encode().items() if key != "model"}
        return body | {"anthropic_version": "vertex-2023-10-16"}


def _refusal(details: Json) -> str:
    return ": ".join(filter(None, (details.get("category"), details.get("explanation"))))


def _id(id: str) -> str:
    """Another model may have chosen this id, with characters that are not allowed here."""
    return _NOT_IN_ID.sub(lambda match: f"-{ord(match[0]):x}", id)
