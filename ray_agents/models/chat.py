"""Chat Completions, as spoken by Gemini, OpenRouter, DeepSeek, Ollama, llama.cpp, vLLM and others."""

import json

from ray_agents.core.budget import Tokens
from ray_agents.core.evidence import numbers_shown
from ray_agents.core.messages import Message, Reply, Request
from ray_agents.core.specs import ModelSpec
from ray_agents.core.text import json_bytes
from ray_agents.models.caching import mark_chat
from ray_agents.models.wire import EMPTY, FILTER, Json, Wire, count, is_strict

_PLAIN = {"role", "content", "tool_calls", "refusal", "annotations"}  # any other field is echoed
_PLAIN_CALL = {"id", "type", "index", "function"}
_FILTERED = ("content_filter", "refusal")  # Gemini adds a reason to the first
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
_QUERY = {"properties": {"query": {"type": "string", "maxLength": 200}}, "required": ["query"]}
_A_SEARCH = {  # the call as text, which the loop runs as it does any such call
    "type": "object",
    "properties": {
        "name": {"const": "search"},
        "arguments": {"type": "object", "additionalProperties": False} | _QUERY,
    },
    "required": ["name", "arguments"],
    "additionalProperties": False,
}


class Chat(Wire):
    path = "/chat/completions"

    def __init__(self, spec: ModelSpec, request: Request) -> None:
        super().__init__(spec, request)
        self._dialect = spec.provider
        if spec.provider == "vertex":
            self.path = "/endpoints/openapi/chat/completions"
            self.model = self.model if "/" in self.model else f"google/{self.model}"
            self._dialect = "google" if self.model.startswith("google/") else "vertex"
        self._message: Json = {}
        self._calls: list[Json] = []
        self._by_index: dict[int | None, Json] = {}
        self._finish: str | None = None
        self._usage: Json | None = None

    def encode(self) -> Json:
        request, provider = self.request, self.spec.provider
        system = [{"role": "system", "content": request.system}] if request.system else []
        newer = ".openai.com/" in self.spec.base_url or ".azure.com/" in self.spec.base_url
        body: Json = {
            "model": self.model,
            "messages": system + self._history(),
            "max_completion_tokens" if newer else "max_tokens": request.max_output_tokens,
            **self._reasoning(),
        }
        if self.spec.stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        if request.tools and (request.use_tools or provider != "ollama"):  # Ollama has no tool_choice
            body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
            if not request.use_tools:
                body["tool_choice"] = "none"
        # Many servers enforce a schema with a grammar, which would leave no way to call a tool.
        schema = None if request.tools and request.use_tools else request.output_schema
        if provider == "local" and _has_nothing_to_read(request):
            # Left to itself a small model answers from memory, even under `tool_choice: required`.
            body["tool_choice"], schema = "none", _A_SEARCH
        if schema and schema.get("type") == "object" and provider != "deepseek":
            described = {"name": "answer", "schema": schema, "strict": is_strict(schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        if provider == "openrouter" and self.model.startswith("anthropic/"):
            mark_chat(body, request)
        return body

    def _reasoning(self) -> Json:
        match self._dialect, self.spec.reasoning:
            case _, None:
                return {}
            case "deepseek", "none" | "minimal":
                return {"thinking": {"type": "disabled"}}
            case "deepseek", effort:
                nearest = {"medium": "high", "xhigh": "high"}
                return {"thinking": {"type": "enabled"}, "reasoning_effort": nearest.get(effort, effort)}
            case "ollama", effort:
                nearest = {"minimal": "low", "xhigh": "high", "max": "high"}
                return {"reasoning_effort": nearest.get(effort, effort)}
            case "google", effort:  # most Gemini models cannot stop thinking
                nearest = {"none": "low", "minimal": "low", "xhigh": "high", "max": "high"}
                return {"reasoning_effort": nearest.get(effort, effort)}
            case "openrouter", effort:
                return {"reasoning": {"effort": "xhigh" if effort == "max" else effort}}
        return {}

    def _history(self) -> list[Json]:
        history: list[Json] = []
        for message in self.request.messages:
            if message.role == "assistant":
                history.append(self._turn(message))
            elif message.role == "tool":
                history.append({"role": "tool", "tool_call_id": message.call_id, "content": message.text})
            elif history and history[-1]["role"] == "user":  # some chat templates insist on taking turns
                history[-1]["content"] += "\n\n" + message.text
            else:
                history.append({"role": "user", "content": message.text})
        return history

    def _turn(self, message: Message) -> Json:
        native = self.native(message) or {}
        turn = {**native, "role": "assistant", "content": message.text or ("" if message.calls else EMPTY)}
        extras = turn.pop("tool_calls", ())
        if len(extras) != len(message.calls):
            extras = [_UNSIGNED if self._dialect == "google" else {}] * len(message.calls)
        if message.calls:
            turn["tool_calls"] = [
                {
                    **extra,
                    "id": call.id,
                    "type": "function",
                    "function": {
                        "name": call.name,
                        "arguments": json_bytes(call.arguments).decode(),
                    },
                }
                for call, extra in zip(message.calls, extras, strict=True)
            ]
        if self.spec.provider == "deepseek":  # it wants the field even on turns that had no reasoning
            turn.setdefault("reasoning_content", "")
        return turn

    def feed(self, event: Json) -> str:
        self._usage = event.get("usage") or self._usage
        if not event.get("choices"):
            return ""
        choice = event["choices"][0]
        if finish := choice.get("finish_reason"):
            self._finish, self.ended = finish, True
        delta = choice.get("delta") or {}
        for key, value in delta.items():
            if value is None or key == "role":
                continue
            if key == "tool_calls":
                for fragment in value:
                    self._add_call(fragment)
            elif key == "content":
                self._message[key] = self._message.get(key, "") + _text(value)
            elif key == "reasoning_details":
                _add_details(self._message.setdefault(key, []), value)
            elif isinstance(value, str | list) and key in self._message:
                self._message[key] += value
            else:
                self._message[key] = value
        return _text(delta.get("content"))

    def _add_call(self, fragment: Json) -> None:
        index, id, function = fragment.get("index"), fragment.get("id"), fragment.get("function") or {}
        call = self._by_index.get(index)
        if call is None or _starts_another(call, fragment):
            call = self._by_index[index] = {"id": id, "function": {"name": "", "arguments": ""}}
            self._calls.append(call)
        call |= {key: value for key, value in fragment.items() if value and key != "function"}
        arguments = function.get("arguments") or ""
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)

    def assembled(self) -> Json:
        # A server that names the call in every fragment may end it with one that has no arguments.
        calls = [
            call
            for before, call in zip([None, *self._calls], self._calls, strict=False)
            if call["function"]["arguments"] or not (before and _identity(before) == _identity(call))
        ]
        message = self._message | {"tool_calls": calls}
        return {"choices": [{"message": message, "finish_reason": self._finish}], "usage": self._usage}

    def decode(self, body: Json) -> Reply:
        choice = body["choices"][0]
        message, finish = choice["message"], choice.get("finish_reason")
        calls = message.get("tool_calls") or ()
        native = _beyond(_PLAIN, message)
        if any(extras := [_beyond(_PLAIN_CALL, call) for call in calls]):
            native["tool_calls"] = extras
        return self.reply(
            _text(message.get("content")),
            ((c.get("id"), c["function"].get("name"), c["function"].get("arguments", "")) for c in calls),
            native,
            _tokens(body.get("usage")),
            truncated=finish == "length",
            refusal=message.get("refusal") or (FILTER if str(finish).startswith(_FILTERED) else None),
        )


def _has_nothing_to_read(request: Request) -> bool:
    searches = request.use_tools and any(tool.name == "search" for tool in request.tools)
    return searches and len(request.messages) == 1 and not numbers_shown(request.messages[0].text)


def _starts_another(call: Json, fragment: Json) -> bool:
    """Some servers give every call the same index and id, or none."""
    name, so_far = (fragment.get("function") or {}).get("name"), call["function"]
    if not name:
        return False
    if fragment.get("index") is None or fragment.get("id") not in (None, "", call["id"]):
        return True
    try:
        return so_far["name"] not in ("", name) or isinstance(json.loads(so_far["arguments"]), dict)
    except ValueError:
        return False


def _identity(call: Json) -> tuple[object, ...]:
    return call.get("index"), call["id"], call["function"]["name"]


def _text(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


def _beyond(plain: set[str], fields: Json) -> Json:
    return {key: value for key, value in fields.items() if key not in plain and value is not None}


def _add_details(details: list[Json], fragments: list[Json]) -> None:
    """Join OpenRouter's reasoning fragments into whole blocks, which is what their signatures cover."""
    for fragment in fragments:
        last = details[-1] if details else {}
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(fragment.get("type", ""))
        if field and all(last.get(key) == fragment.get(key) for key in ("type", "index")):
            joined = (last.get(field) or "") + (fragment.get(field) or "")
            last |= {key: value for key, value in fragment.items() if value} | {field: joined}
        else:
            details.append(fragment)


def _tokens(usage: Json | None) -> Tokens | None:
    if not (input := count(usage, "prompt_tokens")):
        return None
    return Tokens(
        input,
        max(count(usage, "completion_tokens"), count(usage, "total_tokens") - input),  # Gemini's thinking
        count(usage, "prompt_tokens_details", "cached_tokens") or count(usage, "prompt_cache_hit_tokens"),
        count(usage, "prompt_tokens_details", "cache_write_tokens"),
    )
