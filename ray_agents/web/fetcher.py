"""Fetching a web page politely: robots.txt, a pace for each host, and limits on redirects and time."""

import re
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial

import aiohttp
import anyio
from protego import Protego
from yarl import URL

from ray_agents.core.errors import ToolError
from ray_agents.documents.document import Document
from ray_agents.web.content import read_download
from ray_agents.web.download import USER_AGENT, Download, Downloader, open_downloader
from ray_agents.web.guard import Guard
from ray_agents.web.refresh import refresh_target

MAX_BYTES = 25 * 2**20
MAX_ROBOTS_BYTES = 500 * 2**10  # what RFC 9309 asks a crawler to read
MAX_REDIRECTS = 10
MAX_URL = 4096
TIMEOUT = 30.0  # for all of a page's requests together; waiting for a turn is not counted
INTERVAL = 0.5  # seconds between requests to one host, unless the user has listed it
LONGEST_INTERVAL = 10.0  # that a Crawl-delay can ask for

_REDIRECTS = (301, 302, 303, 307, 308)
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:/|$))", re.IGNORECASE)  # but not host:port
_parse_robots = lru_cache(maxsize=64)(Protego.parse)


def parse_url(typed: str) -> URL:
    """A URL as people and models write it, without its fragment."""
    text = typed.strip().strip("<>")
    if len(text) > MAX_URL:
        raise ToolError(f"That URL is over {MAX_URL:,} characters long.")
    try:
        url = URL(text if _SCHEME.match(text) else f"https://{text.removeprefix('//')}")
        if url.host and not re.fullmatch(r"[\w.:%-]+", url.raw_host or ""):
            raise ValueError(url.host)
    except ValueError:
        raise ToolError(f"{typed[:200]!r} is not a URL. Give one such as https://example.org/page.") from None
    return url.with_fragment(None) if url.raw_path != "/" or url.query_string else url.with_path("/")


@dataclass(frozen=True)
class Fetcher:
    """`once(key, produce)` and `pace(key, interval)` are shared by all who fetch for one run."""

    downloader: Downloader
    once: Callable[[str, Callable[[], Awaitable[str]]], Awaitable[str]]
    pace: Callable[[str, float], Awaitable[None]]

    async def read(self, url: URL) -> Document:
        download = await self._follow(url, MAX_BYTES, self._wait_turn)
        if "cf-mitigated" in download.headers or "x-amzn-waf-action" in download.headers:
            raise ToolError(f"Cannot read {download.url}: blocked by a bot check. Try another source.")
        if download.status not in (200, 203):
            raise ToolError(f"Cannot fetch {download.url}: HTTP {download.status}. Try another source.")
        if not download.whole:
            raise ToolError(f"Cannot fetch {download.url}: it is over {MAX_BYTES >> 20} MiB.")
        return await anyio.to_thread.run_sync(read_download, download, abandon_on_cancel=True)

    async def _follow(
        self, first: URL, max_bytes: int, before: Callable[[URL], Awaitable[None]] | None = None
    ) -> Download:
        url, seconds_left = first, TIMEOUT
        cookies = aiohttp.CookieJar(unsafe=True, quote_cookie=False)  # they last for this one fetch
        for _ in range(MAX_REDIRECTS + 1):
            self.downloader.check(url)
            if before:
                await before(url)
            started = time.monotonic()
            download = await self.downloader.get(url, max_bytes, seconds_left, cookies)
            seconds_left -= time.monotonic() - started
            moved = download.status in _REDIRECTS
            if not (location := download.headers.get("location") if moved else refresh_target(download)):
                return download
            try:
                url = parse_url(str(url.join(URL(location))))
                if not moved and url == download.url:  # a page that only reloads itself
                    return download
            except ValueError:
                raise ToolError(f"Cannot fetch {url}: it redirects to something that is not a URL.") from None
        raise ToolError(f"Cannot fetch {first}: it redirects more than {MAX_REDIRECTS} times.")

    async def _wait_turn(self, url: URL) -> None:
        text = await self.once(f"robots/1:{url.origin()}", partial(self._robots, url.origin()))
        rules = await anyio.to_thread.run_sync(_parse_robots, text) if text else None
        if rules and not rules.can_fetch(str(url), USER_AGENT):
            raise ToolError(f"Refused {url}: the site's robots.txt forbids it. Try another source.")
        usual = 0.0 if self.downloader.guard.lists(url.raw_host or "") else INTERVAL
        asked = (rules and rules.crawl_delay(USER_AGENT)) or 0.0
        if interval := max(usual, min(asked, LONGEST_INTERVAL)):
            await self.pace(f"fetch:{url.host}", interval)

    async def _robots(self, origin: URL) -> str:
        """As RFC 9309 has it: a missing file allows everything, and a server in trouble allows nothing."""
        try:
            download = await self._follow(origin.with_path("/robots.txt"), MAX_ROBOTS_BYTES)
        except ToolError as error:  # the fault is the site's, so name that and not this file
            raise ToolError(str(error).replace(f"{origin}/robots.txt", str(origin))) from None
        if download.status >= 500 or download.status == 429:
            raise ToolError(f"Cannot fetch from {origin}: HTTP {download.status} for its robots.txt.")
        return download.body[:MAX_ROBOTS_BYTES].decode("utf-8-sig", errors="replace")


async def read_url(url: str, allow_hosts: Iterable[str] = (), use_proxy: bool = False) -> Document:
    """One page as an agent would get it. Raises `ToolError`, or `UsageError` for bad `allow_hosts`."""
    robots: dict[str, str] = {}

    async def once(key: str, produce: Callable[[], Awaitable[str]]) -> str:
        if key not in robots:
            robots[key] = await produce()
        return robots[key]

    async def pace(key: str, interval: float) -> None:
        """A single page has nobody to take turns with."""

    async with open_downloader(Guard.of(allow_hosts), use_proxy) as downloader:
        return await Fetcher(downloader, once, pace).read(parse_url(url))
