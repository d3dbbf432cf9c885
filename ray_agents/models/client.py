"""Models over HTTP. A call is one attempt: retries, fallback and money are the meter's business."""

import functools
import hashlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import anyio
import httpx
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
from ray_agents.models.network import UNTRUSTED, proxy_for, trusted_certificates
from ray_agents.models.providers import ASSUMED_WINDOW
from ray_agents.models.responses import Responses
from ray_agents.models.wire import Json, Wire

CONNECT_TIMEOUT = 30.0
SILENCE_TIMEOUT = 600.0  # a model may think for minutes before its first byte
LISTING_TIMEOUT = 5.0
LARGEST_REPLY = 64 * 2**20  # bytes, with a stream's framing

_SOCKETS = 10_240  # the most that macOS grants
_HEADERS = {"content-type": "application/json", "user-agent": "ray-agents"}
# Requests queue for the local model, so there silence is no sign of trouble.
_PATIENT = {"timeout": httpx.Timeout(None, connect=CONNECT_TIMEOUT).as_dict()}
_url = functools.lru_cache(maxsize=64)(httpx.URL)  # parsing one is a good part of a call's CPU time

Signing = Callable[[Sign], Awaitable[dict[str, str]]]


@asynccontextmanager
async def http_client(silence: float = SILENCE_TIMEOUT) -> AsyncIterator[httpx.AsyncClient]:
    """One client for all the model calls of a process. It sets no limit on how many run at once."""
    _allow_many_sockets()
    async with _Client(httpx.Timeout(silence, connect=CONNECT_TIMEOUT)) as client:
        yield client


def connect(spec: ModelSpec, key: str | None, client: httpx.AsyncClient) -> Model:
    return _HttpModel(spec, key.strip() if key else None, client)


def connect_as(caller: CallerObjects, spec: ModelSpec, client: httpx.AsyncClient, sign: Signing) -> Model:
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


class _Client(httpx.AsyncClient):
    """It always streams, and skips cookies, auth and redirects. Unused, they were a tenth of a step's CPU."""

    def __init__(self, timeout: httpx.Timeout) -> None:
        self._router = _Router()
        super().__init__(transport=self._router, timeout=timeout)

    async def send(self, request: httpx.Request, **_: Any) -> httpx.Response:
        request.extensions = {"timeout": self.timeout.as_dict(), **request.extensions}
        return await self._router.handle_async_request(request)


class _Router(httpx.AsyncBaseTransport):
    """A pool for each origin, made on first use. It is aiohttp's: httpx's own slows with every connection."""

    def __init__(self) -> None:
        self._pools: dict[tuple[str, bytes], httpx.AsyncBaseTransport] = {}
        self._keeps_alive: set[tuple[str, bytes]] = set()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        origin = request.url.scheme, request.url.netloc
        if origin not in self._pools:
            from httpx_aiohttp import AiohttpTransport

            limits = httpx.Limits(max_connections=None, keepalive_expiry=30)
            self._pools[origin] = AiohttpTransport(
                verify=trusted_certificates(), limits=limits, proxy=proxy_for(request.url)
            )
        if origin in self._keeps_alive or request.url.scheme == "https":
            return await self._pools[origin].handle_async_request(request)
        # llama.cpp offers to keep a connection and drops it after a stream, losing the next request.
        request.headers["connection"] = "close"
        response = await self._pools[origin].handle_async_request(request)
        if response.headers.get("server") != "llama.cpp":
            self._keeps_alive.add(origin)
        return response

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()


def _allow_many_sockets() -> None:
    """Each call in flight holds one, and the usual allowance is only 256 or 1,024 open files."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _SOCKETS:  # no limit is written as -1
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < _SOCKETS else _SOCKETS, hard))


@dataclass
class _HttpModel:
    spec: ModelSpec
    key: str | None = field(repr=False)
    client: httpx.AsyncClient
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
        import aiohttp

        spec = self.spec
        wire = _protocol(spec)(spec, request)
        url, content = spec.base_url + wire.path, json_bytes(_merged(wire.encode(), spec.extra_body))
        headers = _HEADERS | wire.headers(self.key) | self.extra_headers
        if self.sign and self.cloud is not None:
            digest = hashlib.sha256(content).hexdigest()
            headers |= await self.sign(Sign(spec, url, digest, self.cloud, afresh))
        patience = _PATIENT if spec.provider == "local" else None
        post = httpx.Request("POST", _url(url), headers=headers, content=content, extensions=patience)
        try:
            response = await self.client.send(post, stream=True)
            response.request = post
            try:
                reply = await self._read(response, wire, on_text)
            except (ValueError, LookupError, TypeError, AttributeError):  # JSON of another shape, or none
                raise self._lost("sent a reply that is not in its protocol") from None
            finally:
                await response.aclose()
        except (httpx.RequestError, aiohttp.ClientError) as error:
            raise self._broken(error, post) from None
        if spec.context_window == ASSUMED_WINDOW and response.headers.get("server") == "llama.cpp":
            return replace(reply, context_window=await stated_window(spec, headers, self.client))
        return reply

    def _broken(self, error: Exception, post: httpx.Request) -> ModelError:
        import aiohttp

        cause = error.__cause__ or error
        unsent = isinstance(error, httpx.ConnectTimeout | httpx.ProxyError)
        if not (unsent or isinstance(cause, aiohttp.ClientConnectorError)):
            silent = isinstance(error, httpx.TimeoutException)
            return self._lost("went silent" if silent else "broke off its reply")
        said = one_line(str(error), _secrets(post))
        problem = f"{self.spec.name} cannot be reached at {self.spec.base_url} ({said})."
        if isinstance(cause, aiohttp.ClientConnectorCertificateError):
            return ModelError(f"{problem} {UNTRUSTED}", "denied")
        return ModelError(f"{problem} Check that the server is running, and the base URL.", "unavailable")

    async def _read(self, response: httpx.Response, wire: Wire, on_text: OnText | None) -> Reply:
        if response.status_code == 200 and "event-stream" in response.headers.get("content-type", ""):
            await self._follow(response, wire, on_text)
            return wire.decode(wire.assembled())
        content = b"".join([chunk async for chunk in self._chunks(response)])
        if response.status_code != 200:
            raise classify(
                self.spec,
                _secrets(response.request),
                _stated_error(content),
                response.status_code,
                response.headers,
            )
        reply = wire.decode(self._parse(content, response))
        if on_text and reply.message.text:
            on_text(reply.message.text)
        return reply

    async def _follow(self, response: httpx.Response, wire: Wire, on_text: OnText | None) -> None:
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

    async def _chunks(self, response: httpx.Response) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in response.aiter_bytes():
            if (size := size + len(chunk)) > LARGEST_REPLY:
                raise self._lost(f"sent more than {LARGEST_REPLY >> 20} MiB")
            yield chunk

    def _parse(self, data: bytes | bytearray, response: httpx.Response) -> Any:
        body = from_json(data)
        if error := error_in(body):
            raise classify(self.spec, _secrets(response.request), error, 200, response.headers)
        return body

    def _lost(self, how: str) -> ModelError:
        message = f"{self.spec.name} at {self.spec.base_url} {how}. Check the server, or try again later."
        return ModelError(message, "unavailable", billed=True)


async def stated_window(spec: ModelSpec, headers: dict[str, str], client: httpx.AsyncClient) -> int | None:
    """The window that llama.cpp or vLLM lists for the model. llama.cpp would cut a reply short at it."""
    import aiohttp

    failures = (httpx.HTTPError, aiohttp.ClientError, ValueError, LookupError, TypeError, AttributeError)
    with suppress(*failures), anyio.move_on_after(LISTING_TIMEOUT):
        listing = httpx.Request("GET", f"{spec.base_url}/models", headers=headers)
        response = await client.send(listing, stream=True)
        try:
            listed = from_json(await response.aread())["data"]
        finally:
            await response.aclose()
        (model,) = [model for model in listed if spec.name.endswith(f"/{model['id']}")] or listed
        return int(model.get("max_model_len") or model["meta"]["n_ctx"]) or None
    return None


def _merged(body: Json, extra: Json) -> Json:
    both = [
        key for key, value in extra.items() if isinstance(value, dict) and isinstance(body.get(key), dict)
    ]
    return body | extra | {key: _merged(body[key], extra[key]) for key in both}


def _secrets(request: httpx.Request) -> list[str]:
    return [*secrets_in(request.headers).values()]


def _stated_error(content: bytes) -> Any:
    try:
        body = from_json(content)
    except ValueError:
        return content.decode(errors="replace")
    return error_in(body) or body
