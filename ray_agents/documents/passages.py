"""Cutting a document into passages. Each is an unbroken piece of its text, so it can be quoted as it is."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ray_agents.core.evidence import Passage
from ray_agents.core.text import byte_size
from ray_agents.documents.blocks import Block
from ray_agents.documents.markdown import HEADING as _HEADING
from ray_agents.documents.markdown import markdown_blocks

MAX_BYTES = 1600  # about 400 tokens, in any script
_SHORT = 200  # a block of fewer bytes says little alone, and joins its neighbour
_MAX_HEADING, _MAX_CAPTION, _MAX_HEADER = 200, 300, 1200  # characters that go into a context

_SENTENCE_END = re.compile(r"(?<!\b[A-Z])[.!?][\"”’)]* +(?![a-z ])|[。！？।؟][」”]?")
_PARAGRAPH_END = re.compile(
    r"[.!?。！？][\"”’)]*[^\S\n]*\n|\n(?= *(?:[|*•-]|\d+\.) )"
)  # or a row's, or an item's
_STOP = re.compile(rf"{_SENTENCE_END.pattern}|{_PARAGRAPH_END.pattern}|\n\n|\Z")
# Where to cut a block that is too long, best first.
_CUTS = (re.compile(r"\n\s*\n"), _PARAGRAPH_END, _SENTENCE_END, re.compile(r"\n"), re.compile(r"[\s，、；]"))


@dataclass(frozen=True)
class OutlineEntry:
    """A heading or a table of a document.

    Attributes:
        kind: `heading` or `table`.
        title: The heading's words, or the table's caption and header.
        level: From 1. A table is one level below the heading above it.
        place: Such as "page 48".
        passage: The index, among the document's passages, of the one in which it starts.
    """

    kind: Literal["heading", "table"]
    title: str
    level: int
    place: str
    passage: int


class Cut(NamedTuple):
    passages: tuple[Passage, ...]
    outline: tuple[OutlineEntry, ...]


def split(text: str) -> list[str]:
    """The passages of plain text or Markdown."""
    return [passage.text for passage in cut(list(markdown_blocks(text)), "", "").passages]


def cut(blocks: Sequence[Block], url: str, title: str) -> Cut:
    """A passage's context is its headings on one line, and then what it lacks of a table's top."""
    passages: list[Passage] = []
    outline: list[OutlineEntry] = []
    above: dict[int, str] = {}
    position = 0
    for group in _groups(blocks):
        first, text = group[0], ""
        tables: list[tuple[int, int, Block, list[str]]] = []
        for block in group:
            text += block.gap * bool(text) + block.text
            if block.kind == "heading":
                words = block.words[:_MAX_HEADING]
                above = {n: kept for n, kept in above.items() if n < block.level} | {block.level: words}
                outline.append(OutlineEntry("heading", words, block.level, block.place, len(passages)))
            elif block.kind == "table":
                top = [*caption(blocks, position), *block.header[:_MAX_HEADER].splitlines()]
                tables.append((len(text) - len(block.text), len(text), block, top))
                name = " ".join(top)[:_MAX_HEADING]
                outline.append(
                    OutlineEntry("table", name, max(above, default=0) + 1, block.place, len(passages))
                )
            position += 1
        address = f"{url.partition('#')[0]}#{first.fragment}" if first.fragment else url
        for start, end in _cut(text, 0, len(text), MAX_BYTES):
            piece, place = text[start:end], first.place or next(reversed(above.values()), "")
            context = [" > ".join(above.values())]
            for opens, closes, table, top in tables:
                if opens < end and start < closes:
                    context += [line for line in top if line not in piece]
                    place += _row_range(table, start - opens, end - opens)
            passages.append(Passage(address, title, piece, "\n".join(context).strip(), place, first.ocr))
    return Cut(tuple(passages), tuple(outline))


def _groups(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    """The blocks that are cut as one. A heading stays with what follows it, as does a short block."""
    group: list[Block] = []
    size = 0
    for block in blocks:
        more = byte_size(block.text) + len(block.gap)
        if group and not _belongs(block, group[-1], size, more):
            yield group
            group, size = [], 0
        group.append(block)
        size += more
    if group:
        yield group


def _belongs(block: Block, last: Block, size: int, more: int) -> bool:
    if (block.place, block.fragment, block.ocr) != (last.place, last.fragment, last.ocr):
        return False
    if last.kind == "heading":
        return size < MAX_BYTES
    if block.kind == "heading" or last.rows:
        return False
    return (size < _SHORT or last.text.endswith((":", "："))) and size + more <= MAX_BYTES


def caption(blocks: Sequence[Block], table: int) -> list[str]:
    """The short paragraphs just above a table, which say what it is and give its units."""
    lines: list[str] = []
    for block in reversed(blocks[max(0, table - 4) : table]):
        if block.kind != "paragraph" or block.place != blocks[table].place:
            break
        text = " ".join(block.text.split())
        if len(text) > _MAX_CAPTION:
            last = text[max((end.end() for end in _SENTENCE_END.finditer(text)), default=0) :]
            return [last, *lines] if len(last) <= _MAX_CAPTION and last.endswith((":", "：")) else lines
        lines.insert(0, text)
    return lines


def _row_range(table: Block, start: int, end: int) -> str:
    if not table.rows:
        return ""
    first, last = (table.rows[table.text.count("\n", 0, max(0, at))] for at in (start, end))
    return f", row {first}" if first == last else f", rows {first}–{last}"


def sentences(text: str, size: int) -> Iterator[tuple[int, int]]:
    """Where each sentence starts and ends. One of over `size` bytes comes in parts."""
    start = 0
    for stop in _STOP.finditer(text):
        yield from _cut(text, start, stop.end(), size)
        start = stop.end()


def _cut(text: str, start: int, stop: int, size: int) -> Iterator[tuple[int, int]]:
    """Spans of at most `size` bytes, cut at the most natural places and without space around them."""
    while start < stop:
        window = text[start : min(stop, start + size)].encode(errors="replace")[:size].decode(errors="ignore")
        end = len(window) or 1
        if start + end < stop:
            places = (cut.end() for cuts in _CUTS for cut in reversed([*cuts.finditer(window, end // 3)]))
            end = next(places, end)
        if (piece := window[:end]).strip():
            yield start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())
        start += end


def headings(text: str) -> Iterator[tuple[int, str]]:
    """The level and words of each heading that opens `text`."""
    while match := _HEADING.match(text):
        yield (len(match[1]), match[2].strip("# ")) if match[1] else (1 + ("-" in match[4]), match[3].strip())
        text = text[match.end() :].lstrip()


def sections(passages: Iterable[Passage]) -> Iterator[str]:
    """For each of a page's passages in turn, the headings that it stands under."""
    path: dict[int, str] = {}
    for passage in passages:
        for level, heading in headings(passage.text):
            path = {above: words for above, words in path.items() if above < level} | {level: heading[:200]}
        yield "\n".join(path.values())
