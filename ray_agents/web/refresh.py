"""A page that redirects by a `Refresh` header or a <meta> tag."""

import re
from contextlib import suppress
from html.parser import HTMLParser

from ray_agents.web.download import Download

LONGEST_DELAY = 10  # seconds. A page that waits longer is meant to be read first
HEAD_BYTES = 16_384

_REFRESH = re.compile(r"\s*(\d{1,9})[\d.]*\s*[;,\s]\s*(?:url\s*=\s*)?(['\"]?)(.+?)\2?\s*", re.IGNORECASE)


def refresh_target(download: Download) -> str | None:
    if download.status != 200 or download.kind not in ("text/html", "application/xhtml+xml"):
        return None
    head, finder = download.body[:HEAD_BYTES], _Finder()
    if b"refresh" in head.lower():
        with suppress(AssertionError):  # the parser's way to reject a broken declaration
            finder.feed(head.decode(errors="replace"))
    match = _REFRESH.fullmatch((download.headers.get("refresh") or finder.content)[:5000])
    return match[3] if match and int(match[1]) <= LONGEST_DELAY else None


class _Finder(HTMLParser):
    content = ""
    _in_noscript = False  # there, the tag mostly leads from a whole page to "please enable JavaScript"

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._in_noscript |= tag == "noscript"
        fields = {name: value or "" for name, value in attrs}
        if tag == "meta" and not self._in_noscript and fields.get("http-equiv", "").lower() == "refresh":
            self.content = self.content or fields.get("content", "")

    def handle_endtag(self, tag: str) -> None:
        self._in_noscript &= tag != "noscript"
