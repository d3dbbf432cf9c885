"""Finding one's way in a document, given only its passages: its outline, and its pages and sections."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from ray_agents.core.errors import ToolError
from ray_agents.core.evidence import Passage
from ray_agents.documents.terms import terms

_NUMBERED = re.compile(r"(?:#(?:page|slide)=|^(?:page|slide) )(\d{1,9})$")
_IN_URL = re.compile(r"#(?:pages?|slides?)=([^#&]*)$", re.IGNORECASE)
_RANGE = re.compile(
    r"(?:p\.?|pp\.?|pages?|slides?)?\s*(\d{1,9})\s*(?:(-|–|\.\.|to)\s*(\d{0,9}))?", re.IGNORECASE
)
_MAX_TITLE = 120  # characters


@dataclass(frozen=True)
class Entry:
    """A line of an outline. A table is one level below its heading."""

    level: int
    title: str
    place: str
    is_table: bool = False


def page_number(passage: Passage) -> int | None:
    """Of its page or slide."""
    match = _NUMBERED.search(passage.url) or _NUMBERED.match(passage.place)
    return int(match[1]) if match else None


def split_pages(url: str) -> tuple[str, str]:
    """`a.pdf#page=48-52` as `a.pdf` and `48-52`."""
    match = _IN_URL.search(url)
    return (url[: match.start()], match[1]) if match else (url, "")


def headings_of(passage: Passage) -> list[str]:
    line = passage.context.partition("\n")[0]
    return line.split(" > ") if line and not line.startswith("|") else []


def on_pages(passages: Sequence[Passage], pages: str) -> list[Passage]:
    """`pages` is such as `48`, `48-52` or `3, 7-9`."""
    spans = []
    for part in pages[:1000].replace(";", ",").split(","):
        if not (match := _RANGE.fullmatch(part.strip())):
            raise ToolError(f"{pages[:40]!r} names no pages. Write them as 48, 48-52 or 3,7-9.")
        last = match[3] or (10**9 if match[2] else match[1])
        spans.append(sorted([int(match[1]), int(last)]))
    numbers = [page_number(passage) or 0 for passage in passages]
    if not any(numbers):
        raise ToolError("This document has no page numbers. Ask for a section or a part.")
    found = [p for p, n in zip(passages, numbers, strict=True) if any(a <= n <= b for a, b in spans)]
    if not found:
        raise ToolError(f"There is no text on page {pages}. The last page with text is {max(numbers)}.")
    return found


def in_section(passages: Sequence[Passage], section: str) -> list[Passage]:
    """What stands under each heading of that name or, failing that, under those that hold its words."""
    wanted = [" ".join(terms(part)) for part in section[:1000].split(">") if terms(part)]
    paths = {
        context: [" ".join(terms(heading)) for heading in headings_of(passage)]
        for context, passage in {passage.context: passage for passage in passages}.items()
    }
    for fits in (str.__eq__, _holds_words):
        chosen = {
            context
            for context, path in paths.items()
            if wanted and all(any(fits(heading, name) for heading in path) for name in wanted)
        }
        if chosen:
            return [passage for passage in passages if passage.context in chosen]
    raise ToolError(f"No heading is called {section[:80]!r}. The document's outline lists its headings.")


def _holds_words(heading: str, name: str) -> bool:
    return set(name.split()) <= set(heading.split())


def outline_of(passages: Sequence[Passage]) -> Iterator[Entry]:
    above: list[str] = []
    for passage in passages:
        path = headings_of(passage)
        place = "" if passage.place in path else passage.place
        shared = next((n for n, (a, b) in enumerate(zip(path, above, strict=False)) if a != b), len(above))
        for level, heading in enumerate(path[shared:], shared + 1):
            yield Entry(level, heading[:_MAX_TITLE], place)
        above = path
        if "\n|" not in f"\n{passage.context}":  # which marks the rest of a table that began earlier
            for title in _tables(passage):
                yield Entry(len(path) + 1, title[:_MAX_TITLE], place, is_table=True)


def _tables(passage: Passage) -> Iterator[str]:
    """For each table, the last line of its caption, and its first row."""
    caption = passage.context.splitlines()[1:]
    lines = filter(None, map(str.strip, passage.text.splitlines()))
    for is_table, group in groupby(lines, lambda line: line.startswith("|")):
        run = list(group)
        if not is_table:
            caption = [line for line in run[-1:] if not line.startswith("#")]
        elif len(run) > 1:
            cells = dict.fromkeys(filter(None, map(str.strip, run[0].split("|"))))
            label = [line if len(line) <= 70 else f"…{line[-70:].partition(' ')[2]}" for line in caption[-1:]]
            yield " ".join([*label, " | ".join(cells)])
