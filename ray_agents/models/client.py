"""Models over HTTP. A call is one attempt: retries, fallback and money are the meter's business."""

import functools
import ipaddress
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import httpx
from pydantic_core import from_json

from ray_agents.core.errors import ModelError
from ray_agents.core.messages import Model, OnText, Reply, Request
from ray_agents.core.specs import ModelSpec
from ray_agents.core.text import json_bytes
from ray_agents.models.anthropic import Anthropic
from ray_agents.models.chat import Chat
from ray_agents.models.failures import classify, error_in, one_line
from ray_agents.models.responses import Responses
from ray_agents.models.wire import Wire

CONNECT_TIMEOUT = 30.0
SILENCE_TIMEOUT = 600.0  # a model may think for minutes before its first byte
LARGEST_REPLY = 64 * 2**20  # bytes, with a stream's framing

_SOCKETS = 10_240  # the most that macOS grants
_WIRES: dict[str, type[Wire]] = {"openai": Responses, "anthropic": Anthropic}
_HEADERS = {"content-type": "application/json", "user-agent": "ray-agents"}
# Requests queue for the local model, so there silence is no sign of trouble.
_PATIENT = {"timeout": httpx.Timeout(None, connect=CONNECT_TIMEOUT).as_dict()}
_url = functools.lru_cache(maxsize=64)(httpx.URL)  # parsing one is a good part of a call's CPU time


@asynccontextmanager
async def http_client(silence: float = SILENCE_TIMEOUT) -> AsyncIterator[httpx.AsyncClient]:
    """One client for all the model calls of a process. It sets no limit on how many run at once."""
    _allow_many_sockets()
    async with _Client(httpx.Timeout(silence, connect=CONNECT_TIMEOUT)) as client:
        yield client


def connect(spec: ModelSpec, key: str | None, client: httpx.AsyncClient) -> Model:
    return _HttpModel(spec, key.strip() if key else None, client)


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
            self._pools[origin] = AiohttpTransport(limits=limits, proxy=_proxy(request.url))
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


def _proxy(url: httpx.URL) -> httpx.Proxy | None:
    try:
        loopback = ipaddress.ip_address(url.host).is_loopback
    except ValueError:
        loopback = url.host == "localhost"
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if loopback or not proxy or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.lower().startswith("http"):
        raise httpx.ProxyError("only HTTP proxies work: change or unset the proxy variable")
    return httpx.Proxy(proxy)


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

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        import aiohttp

        spec = self.spec
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise ModelError(f"{spec.key_name} has characters that no key has. Set it again.", "denied")
        wire = _WIRES.get(spec.provider, Chat)(spec, request)
        post = httpx.Request(
            "POST",
            _url(spec.base_url + wire.path),
            headers=_HEADERS | wire.headers(self.key),
            content=json_bytes(wire.encode()),
            extensions=_PATIENT if spec.provider == "local" else None,
        )
        try:
            response = await self.client.send(post, stream=True)
            try:
                return await self._read(response, wire, on_text)
            except (ValueError, LookupError, TypeError, AttributeError):  # JSON of another shape, or none
                raise self._lost("sent a reply that is not in its protocol") from None
            finally:
                await response.aclose()
        except (httpx.RequestError, aiohttp.ClientError) as error:
            unsent = isinstance(error, httpx.ConnectTimeout | httpx.ProxyError)
            if unsent or isinstance(error.__cause__, aiohttp.ClientConnectorError):
                raise ModelError(
                    f"{spec.name} cannot be reached at {spec.base_url} ({one_line(str(error), self.key)}). "
                    "Check that the server is running, and the base URL.",
                    "unavailable",
                ) from None
            silent = isinstance(error, httpx.TimeoutException)
            raise self._lost("went silent" if silent else "broke off its reply") from None

    async def _read(self, response: httpx.Response, wire: Wire, on_text: OnText | None) -> Reply:
        if response.status_code == 200 and "event-stream" in response.headers.get("content-type", ""):
            await self._follow(response, wire, on_text)
            return wire.decode(wire.assembled())
        content = b"".join([chunk async for chunk in self._chunks(response)])
        if response.status_code != 200:
            raise classify(
                self.spec, self.key, _stated_error(content), response.status_code, response.headers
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
            raise classify(self.spec, self.key, error, 200, response.headers)
        return body

    def _lost(self, how: str) -> ModelError:
        message = f"{self.spec.name} at {self.spec.base_url} {how}. Check the server, or try again later."
        return ModelError(message, "unavailable", billed=True)


def _stated_error(content: bytes) -> Any:
    try:
        body = from_json(content)
    except ValueError:
        return content.decode(errors="replace")
    return error_in(body) or body
