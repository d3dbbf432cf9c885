"""A quote in its source. Pages come from the journal and documents from their index: nothing is fetched."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ray_agents.catalog.paths import home
from ray_agents.core.errors import RayAgentsError
from ray_agents.core.evidence import Passage
from ray_agents.core.specs import RunSpec
from ray_agents.documents.collection import Documents
from ray_agents.journal import Journal
from ray_agents.server.page import Json

NEAR, FAR = 600, 20_000  # characters on each side
CHANGED = "This file has changed since the run, so the quote is shown as it was then, with nothing around it."
GONE = "This file has been moved or deleted since the run. The quote is shown as it was then."
BARRED = "This file is not among the documents that you can search here, so only the quote is shown."
REPEATED = "These words occur more than once in this part of the source, so nothing is shown around them."


@dataclass(frozen=True)
class Quote:
    """A passage that the page asks about. `span` has the lines to mark, if not all of it."""

    url: str
    quote: str
    context: str = ""
    place: str = ""
    span: str = ""


class Sources:
    """What one run read. Only files that are also among `docs` are opened. Everything here blocks."""

    def __init__(self, run: RunSpec, journal: Journal, docs: Sequence[str]) -> None:
        self._run, self._journal = run, journal
        self._indexes = [Documents(paths, home()) for paths in (run.sources.docs, docs)]
        self._read = cache(self._indexes[0].read)

    def close(self) -> None:
        for index in self._indexes:
            index.close()

    def file(self, url: str) -> Path | None:
        """The document at this address, if it may be opened."""
        address = url.partition("#")[0]
        return Path(url2pathname(urlsplit(address).path)) if address in self._files else None

    def around(self, quote: Quote, reach: int = NEAR) -> Json:
        """The text `before` and `after` a quote, or a `notice` that says why there is none."""
        if not quote.url.startswith("file:"):
            return _around(quote, self._web[quote.url.partition("#")[0]], reach)
        if not (path := self.file(quote.url)):
            return {"notice": BARRED}
        if notice := self._change(path):
            return {"notice": notice, "file": notice != GONE and path.name}
        passages = []
        for url in (quote.url, quote.url.partition("#")[0]):  # a page or a record, and then its whole file
            with suppress(RayAgentsError):
                if passages := self._read(url):
                    break
        return _around(quote, passages, reach) | {"file": path.name}

    def printed(self, quote: Quote, page: int | None = None) -> Json | None:
        """A picture of the PDF's page that has the quote, or of another `page` of that file."""
        own, path = re.search(r"#page=(\d{1,6})$", quote.url), self.file(quote.url)
        if not (own and path) or self._change(path):
            return None
        from ray_agents.server.page.pdf import picture

        if page is None or page == int(own[1]):
            return picture(path, int(own[1]), quote.quote, quote.span or quote.quote)
        return picture(path, page)

    def _change(self, path: Path) -> str:
        try:
            status = path.stat()
        except OSError:
            return GONE
        # The second time moves when a copy that keeps its modification time replaces the file.
        return CHANGED * (max(status.st_mtime, status.st_ctime) > self._started)

    @cached_property
    def _started(self) -> float:
        return self._journal.find(self._run.id).started

    @cached_property
    def _files(self) -> set[str]:
        with suppress(RayAgentsError):  # there is no index
            own, allowed = ({file.url for file in index.files()} for index in self._indexes)
            return own & allowed
        return set()

    @cached_property
    def _web(self) -> defaultdict[str, list[Passage]]:
        pages = defaultdict(list)
        for page in self._journal.stored(self._run.id, "page/1:").values():
            places = page.get("places") or [()] * len(page["passages"])
            pairs = zip(page["passages"], places, strict=True)
            pages[page["url"].partition("#")[0]] = [
                Passage(page["url"] + at, "", text, *place) for (at, text), place in pairs
            ]
        for hits in self._journal.stored(self._run.id, "search/1:").values():
            for hit in hits:
                if not pages[url := hit["url"].partition("#")[0]]:
                    pages[url] = [Passage(hit["url"], "", hit["text"])]
        return pages


def _around(quote: Quote, passages: Sequence[Passage], reach: int) -> Json:
    """The same words may stand elsewhere too, so the passage's address, place and headings decide."""

    def likeness(passage: Passage) -> tuple[bool, ...]:
        headings = passage.context.partition("\n")[0] == quote.context.partition("\n")[0]
        return passage.url == quote.url, passage.place == quote.place, headings, passage.text == quote.quote

    holding = {index: likeness(p) for index, p in enumerate(passages) if quote.quote in p.text}
    if not (holding and quote.quote):
        return {}
    best = max(holding.values())
    index, *others = (index for index, alike in holding.items() if alike == best)
    if others or passages[index].text.count(quote.quote) > 1:
        return {"notice": REPEATED}
    texts = [passage.text for passage in passages]
    head, tail = texts[index].split(quote.quote)
    before, after = "\n\n".join([*texts[:index], head]), "\n\n".join([tail, *texts[index + 1 :]])
    more = max(len(before), len(after)) > reach
    return {"before": _trimmed(before[::-1], reach)[::-1], "after": _trimmed(after, reach), "more": more}


def _trimmed(text: str, reach: int) -> str:
    """Cut at the end of a line if there is one, since half of a table's row would shift its cells."""
    if len(text) <= reach:
        return text
    if (end := text.rfind("\n", reach // 4, reach)) > 0:
        return text[:end]
    return re.sub(r"\s\S{0,40}$", " ", text[:reach]) + "…"
