"""What the three wire protocols share. They translate, and know nothing of HTTP beyond a path and headers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from pydantic_core import from_json

from ray_agents.core.budget import Tokens
from ray_agents.core.messages import Message, Native, Reply, Request, ToolCall
from ray_agents.core.specs import ModelSpec
from ray_agents.models.clouds import family

Json = dict[str, Any]

FILTER = "content filter"
EMPTY = "(empty)"  # stands in where a server rejects empty text

_KEY_HEADERS = {"AZURE_OPENAI_API_KEY": "api-key", "VERTEX_API_KEY": "x-goog-api-key"}
_CUT_OFF = "The reply was cut off at the output limit, so this call was not run. Send less at a time."
_STRICT_KEYWORDS = {
    *("type", "title", "description", "enum", "const", "required", "additionalProperties"),
    *("properties", "items", "anyOf", "$defs", "$ref"),
}


class Wire(ABC):
    """One exchange: it writes the request, and reads the reply whole or event by event."""

    path: str

    def __init__(self, spec: ModelSpec, request: Request) -> None:
        self.spec = spec
        self.request = request
        self.model = spec.name.partition("/")[2] or spec.name
        self.family = family(self.model)
        self.ended = False  # the stream's closing event has come

    def headers(self, key: str | None) -> dict[str, str]:
        if key and (header := _KEY_HEADERS.get(self.spec.key_name)):
            return {header: key}
        return {"authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def encode(self) -> Json:
        """The request's body."""

    @abstractmethod
    def feed(self, event: Json) -> str:
        """Take in a stream's event, and return the answer text that it adds."""

    @abstractmethod
    def assembled(self) -> Json:
        """The events so far, as the body that an unstreamed request would have got."""

    @abstractmethod
    def decode(self, body: Json) -> Reply:
        """Read a complete reply."""

    def native(self, message: Message) -> Any:
        """The turn as this model sent it, or None if it is not to be echoed."""
        native = message.native
        return native.turn if native and native.model == self.spec.name and self.spec.echo_reasoning else None

    def reply(
        self,
        text: str,
        calls: Iterable[tuple[Any, Any, Any]],
        native: Any,
        tokens: Tokens | None,
        *,
        truncated: bool,
        refusal: str | None,
    ) -> Reply:
        """Build the reply. `calls` holds the id, name and arguments of each, as they came."""
        if refusal is not None:
            return Reply(Message("assistant"), tokens, refusal=" ".join(refusal.split())[:300].rstrip("."))
        parsed = tuple(_call(*call, truncated=truncated) for call in calls)
        kept = Native(self.spec.name, native) if native else None
        return Reply(Message("assistant", _without_reasoning(text), parsed, kept), tokens, truncated)


def _without_reasoning(text: str) -> str:
    """Some servers leave it in the text. The opening tag is missing if the chat template wrote it."""
    if text.lstrip().startswith("<think>"):
        return text.partition("</think>")[2].lstrip()
    if "</think>" in text and not text.startswith("{") and (end := re.search(r"(?<!`)</think>", text)):
        return text if "<think>" in text[: end.start()] else text[end.end() :].lstrip()
    return text


def _call(id: Any, name: Any, arguments: Any, *, truncated: bool) -> ToolCall:
    id, name = str(id or ""), str(name or "unnamed")
    if truncated:
        return ToolCall(id, name, problem=_CUT_OFF)
    if isinstance(arguments, str):
        try:
            arguments = from_json(arguments.strip() or "{}", allow_inf_nan=False)
            if isinstance(arguments, str):  # encoded twice
                arguments = from_json(arguments, allow_inf_nan=False)
        except ValueError as error:
            problem = (
                f"The arguments are not valid JSON, or were cut off ({error}). Send a short JSON object."
            )
            return ToolCall(id, name, problem=problem)
    if not isinstance(arguments, dict):
        return ToolCall(id, name, problem="The arguments must be one JSON object.")
    return ToolCall(id, name, arguments)


def count(usage: Json | None, *path: str) -> int:
    """A token count. One that is missing or null is zero."""
    value: Any = usage
    for key in path:
        value = value.get(key) if value else None
    return max(0, int(value or 0))


def is_strict(schema: Any) -> bool:
    """Whether every provider can enforce this schema: closed objects, all required, plain keywords."""
    if not isinstance(schema, dict) or not schema.keys() <= _STRICT_KEYWORDS:
        return False
    if "$ref" in schema:
        return len(schema) == 1
    kinds, properties = schema.get("type", ()), schema.get("properties", {})
    closed = schema.get("additionalProperties") is False and {*schema.get("required", ())} == {*properties}
    if not (kinds or "anyOf" in schema) or ("object" in kinds and not closed):
        return False
    parts = [*properties.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    return all(map(is_strict, [*parts, schema.get("items")] if "array" in kinds else parts))
