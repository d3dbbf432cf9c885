"""The HTTP client for models. It is aiohttp with nothing on top: httpx would add half to a call's CPU."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from yarl import URL

from ray_agents.models.network import UnusableProxy, proxy_for, trusted_certificates

if TYPE_CHECKING:  # it is slow to import, and an actor may never call a model over HTTP
    import aiohttp

CONNECT_TIMEOUT = 30.0
SILENCE_TIMEOUT = 600.0  # a model may think for minutes before its first byte

_SOCKETS = 10_240  # the most that macOS grants
_NOT_SENT = frozenset({"User-Agent", "Accept", "Accept-Encoding", "Content-Type"})  # unless they are given


class NoReply(Exception):
    """A request that got no whole reply."""

    def __init__(self, cause: Exception) -> None:
        import aiohttp

        super().__init__(str(cause))
        unreachable = aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError
        self.name = type(cause).__name__
        self.unsent = isinstance(cause, (*unreachable, aiohttp.ClientHttpProxyError, UnusableProxy))
        self.silent = isinstance(cause, aiohttp.ServerTimeoutError)
        self.untrusted = isinstance(cause, aiohttp.ClientConnectorCertificateError)


class HttpClient:
    """It keeps no cookies, follows no redirects, and sets no limit on how many calls run at once."""

    def __init__(self, silence: float) -> None:
        self._silence = silence
        self._session: aiohttp.ClientSession | None = None
        self._proxies: dict[tuple[str, str], URL | None] = {}  # by origin
        self._keeps_alive: set[tuple[str, str]] = set()

    @asynccontextmanager
    async def send(
        self, url: str, headers: Mapping[str, str], body: bytes | None = None, patient: bool = False
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """POST the `body`, or GET without one. A `patient` request bears any silence. Raises `NoReply`."""
        import aiohttp

        if self._session is None:
            pool = aiohttp.TCPConnector(limit=0, keepalive_timeout=30)
            self._session = aiohttp.ClientSession(
                connector=pool, cookie_jar=aiohttp.DummyCookieJar(), skip_auto_headers=_NOT_SENT
            )
        target = _parsed(url)
        origin = target.scheme, target.raw_authority
        # llama.cpp offers to keep a connection and drops it after a stream, losing the next request.
        if doubted := origin not in self._keeps_alive and target.scheme != "https":
            headers = {**headers, "connection": "close"}
        try:
            if origin not in self._proxies:
                self._proxies[origin] = proxy_for(target)
            proxy = self._proxies[origin]
            encrypted = "https" in (target.scheme, proxy and proxy.scheme)  # the store is slow to load
            async with self._session.request(
                "GET" if body is None else "POST",
                target,
                headers=headers,
                data=body,
                allow_redirects=False,
                ssl=trusted_certificates() if encrypted else True,
                proxy=proxy,
                timeout=_timeout(None if patient else self._silence),
            ) as response:
                if doubted and response.headers.get("server") != "llama.cpp":
                    self._keeps_alive.add(origin)
                yield response
        except (aiohttp.ClientError, UnusableProxy) as error:
            raise NoReply(error) from None

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()


@asynccontextmanager
async def http_client(silence: float = SILENCE_TIMEOUT) -> AsyncIterator[HttpClient]:
    """One client for all the model calls of a process."""
    _allow_many_sockets()
    client = HttpClient(silence)
    try:
        yield client
    finally:
        await client.aclose()


@lru_cache(maxsize=64)
def _parsed(url: str) -> URL:
    return URL(url, encoded="%" in url)  # a signature covers the escapes as they are written


@lru_cache
def _timeout(silence: float | None) -> aiohttp.ClientTimeout:
    import aiohttp

    return aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT, sock_connect=CONNECT_TIMEOUT, sock_read=silence)


def _allow_many_sockets() -> None:
    """Each call in flight holds one, and the usual allowance is only 256 or 1,024 open files."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _SOCKETS:  # no limit is written as -1
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < _SOCKETS else _SOCKETS, hard))
