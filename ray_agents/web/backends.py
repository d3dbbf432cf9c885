"""What a search back end is, and which ones a run uses. Cheap to import."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Protocol
from urllib.parse import urlsplit

from ray_agents.core.errors import ToolError, UsageError
from ray_agents.core.specs import Filters

KEY_NAMES = {  # in order of preference
    "perplexity": "PERPLEXITY_API_KEY",
    "perplexity-fast": "PERPLEXITY_API_KEY",
    "brave": "BRAVE_API_KEY",
    "tavily": "TAVILY_API_KEY",
    "exa": "EXA_API_KEY",
}
NAMES = (*KEY_NAMES, "searxng", "ddgs")
_OTHER_SPELLINGS = {"BRAVE_API_KEY": "BRAVE_SEARCH_API_KEY"}  # Brave's own guides use both


@dataclass(frozen=True)
class Query:
    """A search, as a back end gets it.

    Attributes:
        text: What to search for.
        limit: How many hits are wanted.
        filters: A recency or dates, never both. A back end may ignore them, since its hits are checked.
        people: Look for people's profiles.
        today: The day from which a recency counts.
    """

    text: str
    limit: int = 10
    filters: Filters = field(default_factory=Filters)
    people: bool = False
    today: date = field(default_factory=date.today)


@dataclass(frozen=True)
class Hit:
    """One result of a search.

    Attributes:
        url: Where it is.
        title: Its name.
        text: The snippet, which can be cited.
        published: Its date, if known.
    """

    url: str
    title: str
    text: str
    published: date | None = None


class SearchError(ToolError):
    """A search failed.

    Args:
        message: The cause.
        retry_after: It may work after these seconds.
        throttled: The cause is a rate limit, so agents must take turns to try again.
        billed: It may have been charged all the same.
    """

    def __init__(
        self, message: str, *, retry_after: float | None = None, throttled: bool = False, billed: bool = False
    ) -> None:
        super().__init__(message)
        self.throttled = throttled
        self.retry_after = retry_after
        self.billed = billed


class SearchBackend(Protocol):
    """A search service of your own. It may also have a `price` per search, and an `interval` in seconds."""

    @property
    def name(self) -> str:
        """Names it in the journal and in warnings."""

    async def search(self, query: Query) -> Sequence[Hit]:
        """Return the hits for `query`, best first. On any failure raise, as `SearchError` if you can."""


def choose_backends(
    requested: Sequence[str], search_urls: Mapping[str, str]
) -> tuple[tuple[str, ...], dict[str, str], dict[str, str]]:
    """The built-in back ends to use, in order; their base URLs; and their keys, by variable."""
    urls = {_known(name): url for name, url in search_urls.items()}
    if own_server := _setting("SEARXNG_URL"):
        urls.setdefault("searxng", own_server)
    chosen = []
    for entry in filter(None, map(str.strip, requested)):
        is_url = entry.lower().startswith(("http://", "https://"))
        name, _, url = ("searxng", "", entry) if is_url else entry.partition("=")
        chosen.append(_known(name))
        if url:
            urls[chosen[-1]] = url
    names = tuple(dict.fromkeys(chosen)) or _available(urls)
    if "searxng" in names and "searxng" not in urls:
        raise UsageError("SearXNG needs your server's address: use --search searxng=URL, or set SEARXNG_URL.")
    if "ddgs" in urls:
        raise UsageError("ddgs has no base URL. To search through your own server, use --search searxng=URL.")
    keys = {KEY_NAMES[name]: _key(name) for name in names if name in KEY_NAMES}
    return names, {name: _base_url(name, urls[name]) for name in names if name in urls}, keys


def _available(urls: Mapping[str, str]) -> tuple[str, ...]:
    """All that the user has set up. ddgs is nobody's fallback: who has a key did not choose scraping."""
    names = [name for name, key in KEY_NAMES.items() if _setting(key) and name != "perplexity-fast"]
    if "searxng" in urls:
        names.append("searxng")
    return tuple(names) or ("ddgs",)


def _setting(variable: str) -> str:
    spellings = (variable, _OTHER_SPELLINGS.get(variable, variable))
    return next(filter(None, (os.environ.get(name, "").strip() for name in spellings)), "")


def _known(name: str) -> str:
    if (known := name.strip().lower()) not in NAMES:
        raise UsageError(f"There is no search back end {name!r}. Choose from {', '.join(NAMES)}.")
    return known


def _key(name: str) -> str:
    variable = KEY_NAMES[name]
    if not (key := _setting(variable)):
        raise UsageError(f"Searching with {name} needs a key: set {variable}.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds a line break or another character that no key has: set it again.")
    return key


def _base_url(name: str, url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise UsageError(f"The address of {name} must look like http://HOST:PORT or https://HOST.")
    if "@" in parts.netloc:
        raise UsageError(f"The address of {name} is saved with the run, so it cannot hold a password.")
    # People paste the address of a search page, or of the endpoint.
    path = parts.path.rstrip("/").removesuffix("/res/v1/web/search").removesuffix("/search")
    return f"{parts.scheme}://{parts.netloc}{path}"
