"""Telling when two addresses, or two passages, are one."""

from collections.abc import Iterable
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from ray_agents.core.evidence import Passage

_TRACKING = ("utm_", "fbclid", "gclid", "msclkid", "mc_cid", "mc_eid", "igshid")


def canonical_url(url: str) -> str:
    """A key for comparing addresses. The fragment stays: it may name a page or a record."""
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return url
    if parts.scheme not in ("http", "https"):
        return url
    default_port = ":443" if parts.scheme == "https" else ":80"
    host = parts.netloc.lower().removeprefix("www.").removesuffix(default_port)
    query = [(k, v) for k, v in parse_qsl(parts.query, True) if not k.lower().startswith(_TRACKING)]
    path = unquote(parts.path).rstrip("/")
    fragment = parts.fragment.partition(":~:")[0]  # a browser's link to highlighted text
    return f"//{host}{path}?{urlencode(sorted(query))}#{fragment}"


def distinct(passages: Iterable[Passage]) -> tuple[Passage, ...]:
    """Each passage once, under the first spelling of its address."""
    unique = tuple(dict.fromkeys(passages))
    if len(unique) < 2:
        return unique
    first: dict[tuple[str, str], Passage] = {}
    for passage in unique:
        first.setdefault((canonical_url(passage.url), " ".join(passage.text.split())), passage)
    return tuple(first.values())
