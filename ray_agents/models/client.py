"""Models over HTTP. A call is one attempt: retries, fallback and money are the meter's business."""

from __future__ import annotations

import hashlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import anyio
from pydantic_core import from_json

from ray_agents.core.caller_objects import CallerObjects
from ray_agents.core.errors import ModelError
from ray_agents.core.host import Sign
from ray_agents.core.messages import Model, OnText, Reply, Request
from ray_agents.core.specs import ModelSpec
from ray_agents.core.text import json_bytes
from ray_agents.models.anthropic import Anthropic, VertexAnthropic
from ray_agents.models.chat import Chat
from ray_agents.models.clouds import family, is_claude
from ray_agents.models.failures import classify, error_in, one_line, secrets_in
from ray_agents.models.http import HttpClient, NoReply
from ray_agents.models.network import UNTRUSTED
from ray_agents.models.providers import ASSUMED_WINDOW
from ray_agents.models.responses import Responses
from ray_agents.models.wire import Json, Wire

if TYPE_CHECKING:
    from aiohttp import ClientResponse

LISTING_TIMEOUT = 5.0
LARGEST_REPLY = 64 * 2**20  # bytes, with a stream's framing

_HEADERS = {"content-type": "application/json", "user-agent": "ray-agents"}

Signing = Callable[[Sign], Awaitable[dict[str, str]]]


def connect(spec: ModelSpec, key: str | None, client: HttpClient) -> Model:
    return _HttpModel(spec, key.strip() if key else None, client)


def connect_as(caller: CallerObjects, spec: ModelSpec, client: HttpClient, sign: Signing) -> Model:
    """With all that the caller has for this model: a key or a cloud's credentials, and extra headers."""
    headers = {name: caller.headers[name] for name in spec.extra_headers}
    cloud = None if spec.key_name else caller.clouds.get(spec.provider)
    return _HttpModel(spec, caller.keys.get(spec.key_name), client, headers, cloud, sign)


def _protocol(spec: ModelSpec) -> type[Wire]:
    match spec.provider:
        case "azure" | "bedrock" | "vertex" as cloud if is_claude(spec.name):
            return VertexAnthropic if cloud == "vertex" else Anthropic
        case "anthropic":
            return Anthropic
        case "openai" | "azure":
            return Responses
        case "bedrock" if re.match(r"gpt-\d", family(spec.name)):
            return Responses
    return Chat


@dataclass
class _HttpModel:
    spec: ModelSpec
    key: str | None = field(repr=False)
    client: HttpClient
    extra_headers: dict[str, str] = field(default_factory=dict, repr=False)
    cloud: dict[str, str] | None = field(default=None, repr=False)  # variables, if it has no key but these
    sign: Signing | None = None

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise ModelError(f"{self.spec.key_name} has characters that no key has. Set it again.", "denied")
        try:
            return await self._post(request, on_text)
        except ModelError as error:
            expired = error.status == 401 or (error.status == 403 and "expired" in str(error))
            if self.cloud is None or error.billed or not expired:
                raise
        return await self._post(request, on_text, afresh=True)  # a token may end before it said it would

    async def _post(self, request: Request, on_text: OnText | None, afresh: bool = False) -> Reply:
        spec = self.spec
        wire = _protocol(spec)(spec, request)
        url, content = spec.base_url + wire.path, json_bytes(_merged(wire.encode(), spec.extra_body))
        headers = _HEADERS | wire.headers(self.key) | self.extra_headers
        if self.sign and self.cloud is not None:
            digest = hashlib.sha256(content).hexdigest()
            headers |= await self.sign(Sign(spec, url, digest, self.cloud, afresh))
        patient = spec.provider == "local"  # requests queue for it, so there silence is no sign of trouble
        try:
            async with self.client.send(url, headers, content, patient) as response:
                try:
                    reply = await self._read(response, wire, on_text)
                except (ValueError, LookupError, TypeError, AttributeError):  # JSON of another shape, or none
                    raise self._lost("sent a reply that is not in its protocol") from None
        except NoReply as error:
            raise self._broken(error, headers) from None
        if spec.context_window == ASSUMED_WINDOW and response.headers.get("server") == "llama.cpp":
            return replace(reply, context_window=await stated_window(spec, headers, self.client))
        return reply

    def _broken(self, error: NoReply, headers: Mapping[str, str]) -> ModelError:
        if not error.unsent:
            return self._lost("went silent" if error.silent else "broke off its reply")
        said = one_line(str(error), _secrets(headers))
        problem = f"{self.spec.name} cannot be reached at {self.spec.base_url} ({said})."
        if error.untrusted:
            return ModelError(f"{problem} {UNTRUSTED}", "denied")
        return ModelError(f"{problem} Check that the server is running, and the base URL.", "unavailable")

    async def _read(self, response: ClientResponse, wire: Wire, on_text: OnText | None) -> Reply:
        if response.status == 200 and "event-stream" in response.headers.get("content-type", ""):
            await self._follow(response, wire, on_text)
            return wire.decode(wire.assembled())
        content = b"".join([chunk async for chunk in self._chunks(response)])
        if response.status != 200:
            raise classify(
                self.spec,
                _secrets(response.request_info.headers),
                _stated_error(content),
                response.status,
                response.headers,
            )
        reply = wire.decode(self._parse(content, response))
        if on_text and reply.message.text:
            on_text(reply.message.text)
        return reply

    async def _follow(self, response: ClientResponse, wire: Wire, on_text: OnText | None) -> None:
        """Read server-sent events. In these protocols each is one `data:` line that names its type."""
        pending = bytearray()

        def take(lines: bytearray) -> None:
            text = ""
            for line in lines.splitlines():
                if line.startswith(b"data:") and (data := line[5:].strip()):
                    if data == b"[DONE]":
                        wire.ended |= isinstance(wire, Chat)
                    else:
                        text += wire.feed(self._parse(data, response))
            if text and on_text:
                on_text(text)

        async for chunk in self._chunks(response):
            whole, newline, rest = chunk.rpartition(b"\n")
            if newline:
                take(pending + whole)
                pending.clear()
            pending += rest
        if pending.endswith((b"}", b"]")):  # a last event without its line end
            take(pending)
        if not wire.ended:
            raise self._lost("broke off its reply")

    async def _chunks(self, response: ClientResponse) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in response.content.iter_any():
            if (size := size + len(chunk)) > LARGEST_REPLY:
                raise self._lost(f"sent more than {LARGEST_REPLY >> 20} MiB")
            yield chunk

    def _parse(self, data: bytes | bytearray, response: ClientResponse) -> Any:
        body = from_json(data)
        if error := error_in(body):
            raise classify(self.spec, _secrets(response.request_info.headers), error, 200, response.headers)
        return body

    def _lost(self, how: str) -> ModelError:
        message = f"{self.spec.name} at {self.spec.base_url} {how}. Check the server, or try again later."
        return ModelError(message, "unavailable", billed=True)


async def stated_window(spec: ModelSpec, headers: dict[str, str], client: HttpClient) -> int | None:
    """The window that llama.cpp or vLLM lists for the model. llama.cpp would cut a reply short at it."""
    failures = (NoReply, ValueError, LookupError, TypeError, AttributeError)
    with suppress(*failures), anyio.move_on_after(LISTING_TIMEOUT):
        async with client.send(f"{spec.base_url}/models", headers) as response:
            listed = from_json(await response.read())["data"]
        (model,) = [model for model in listed if spec.name.endswith(f"/{model['id']}")] or listed
        return int(model.get("max_model_len") or model["meta"]["n_ctx"]) or None
    return None


def _merged(body: Json, extra: Json) -> Json:
    both = [
        key for key, value in extra.items() if isinstance(value, dict) and isinstance(body.get(key), dict)
    ]
    return body | extra | {key: _merged(body[key], extra[key]) for key in both}


def _secrets(headers: Mapping[str, str]) -> list[str]:
    return [*secrets_in(headers).values()]


def _stated_error(content: bytes) -> Any:
    try:
        body = from_json(content)
    except ValueError:
        return content.decode(errors="replace")
    return error_in(body) or body
