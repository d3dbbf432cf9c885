"""One guarded, bounded HTTP request.

This uses aiohttp itself and not httpx, for two things that only it offers: a hook between resolving
a name and connecting, and decompression in bounded steps.
"""

import asyncio
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import aiohttp
import anyio
from yarl import URL

from ray_agents.core.errors import ToolError
from ray_agents.models.network import UNTRUSTED, proxy_for, trusted_certificates
from ray_agents.web.guard import Guard

USER_AGENT = "ray-agents"
_PROXY_UNUSED = "Pages do not go through the proxy unless the user sets fetch_proxy."
_HEADERS = {
    "User-Agent": f"Mozilla/5.0 (compatible; {USER_AGENT})",
    "Accept": "text/html, application/xhtml+xml, application/pdf, text/*;q=0.9, */*;q=0.8",
}


@dataclass(frozen=True)
class Download:
    url: URL
    status: int
    headers: Mapping[str, str]  # in any letter case
    kind: str  # the content type, without its parameters
    charset: str | None
    body: bytes  # empty unless the status is 2xx
    whole: bool


class _NotAllowed(OSError):
    pass


@dataclass(frozen=True)
class Downloader:
    guard: Guard
    _guarded: aiohttp.ClientSession
    _trusted: aiohttp.ClientSession  # for the hosts that the user has listed, and their proxy
    _use_proxy: bool

    def check(self, url: URL) -> None:
        """Refuse what can be refused without even looking the name up."""
        if url.scheme not in ("http", "https") or not url.raw_host:
            raise ToolError(f"Cannot fetch {str(url)[:200]}: only http and https pages are fetched.")
        if url.raw_user or url.raw_password:
            raise ToolError(f"Cannot fetch {url.with_user(None)} with a user name or password in its URL.")
        if not (self.guard.public or self.guard.networks or self.guard.lists(url.raw_host)):
            raise self._refusal(url)

    async def get(self, url: URL, max_bytes: int, seconds: float, cookies: aiohttp.CookieJar) -> Download:
        """Follows no redirect. `max_bytes` counts the body after decompression."""
        listed, proxy, body = self.guard.lists(url.raw_host or ""), _proxy(url), bytearray()
        via = proxy if self._use_proxy else None
        hint = _PROXY_UNUSED if proxy and not via else ""
        session = self._trusted if listed or via else self._guarded
        try:
            with anyio.fail_after(seconds):
                if via and not listed:
                    await self._check_for_proxy(url)
                jar = "; ".join(f"{name}={c.coded_value}" for name, c in cookies.filter_cookies(url).items())
                headers = {"Cookie": jar} if jar else {}  # as they came: `cookies=` would add quotes
                async with session.get(url, allow_redirects=False, headers=headers, proxy=via) as reply:
                    cookies.update_cookies(reply.cookies, url)
                    wanted = 200 <= reply.status < 300
                    while wanted and len(body) <= max_bytes and (chunk := await reply.content.read(2**16)):
                        body += chunk
        except TimeoutError:
            raise ToolError(
                f"Cannot fetch {url}: it took too long. {hint or 'Try another source.'}"
            ) from None
        except (aiohttp.ClientError, UnicodeError) as error:
            if isinstance(getattr(error, "os_error", None), _NotAllowed):
                raise self._refusal(url) from None
            reason = " ".join(str(error).split())[:200] or type(error).__name__
            if isinstance(error, aiohttp.ClientHttpProxyError):  # its text has the proxy's password
                reason = f"the proxy answered HTTP {error.status}"
            if isinstance(error, aiohttp.ClientConnectorCertificateError):
                hint = UNTRUSTED
            raise ToolError(f"Cannot fetch {url}: {reason}{hint and f'. {hint}'}") from None
        whole = len(body) <= max_bytes
        return Download(
            url, reply.status, reply.headers, reply.content_type, reply.charset, bytes(body), whole
        )

    async def _check_for_proxy(self, url: URL) -> None:
        """A proxy makes the connection, so every address that the name has here must be allowed."""
        try:
            found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, url.port)
        except OSError:
            # Some networks resolve no outside name. Then a certificate must show who has answered.
            if not (self.guard.public and url.scheme == "https" and "." in (url.raw_host or "").strip(".")):
                raise ToolError(
                    f"Refused {url}: {url.host} has no address here that could be checked. Try it with https."
                ) from None
        else:
            if not all(self.guard.admits(str(address[0])) for *_, address in found):
                raise self._refusal(url)

    def _refusal(self, url: URL) -> ToolError:
        why = "has a private or local address" if self.guard.public else "is outside this run's documents"
        return ToolError(f"Refused {url}: {url.host} {why}. Only the user can allow it, with allow_hosts.")


def _proxy(url: URL) -> URL | None:
    with suppress(ValueError):  # such as a SOCKS proxy
        return proxy_for(url)
    return None


@asynccontextmanager
async def open_downloader(guard: Guard, use_proxy: bool = False) -> AsyncIterator[Downloader]:
    def guarded_socket(target: aiohttp.AddrInfoType) -> socket.socket:
        # The socket connects to exactly this address, so no spelling or second lookup can get round it.
        family, kind, protocol, _, address = target
        if not guard.admits(address[0]):
            raise _NotAllowed("the address is not allowed")
        return socket.socket(family, kind, protocol)

    certificates = trusted_certificates()

    def session(sockets: aiohttp.SocketFactoryType | None) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                ssl=certificates, resolver=aiohttp.ThreadedResolver(), socket_factory=sockets
            ),
            headers=_HEADERS,
            cookie_jar=aiohttp.DummyCookieJar(),
            max_field_size=2**16,  # real sites send security policies longer than the default
        )

    async with session(guarded_socket) as guarded, session(None) as trusted:
        yield Downloader(guard, guarded, trusted, use_proxy)
