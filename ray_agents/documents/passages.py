"""Cutting a document into passages. Each is an unbroken piece of its text, so it can be quoted as it is."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ray_agents.core.evidence import Passage
from ray_agents.core.text import byte_size
from ray_agents.documents.blocks import Block
from ray_agents.documents.markdown import markdown_blocks

MAX_BYTES = 1600  # about 400 tokens, in any script
_SHORT = 200  # a block of fewer bytes says little alone, and joins its neighbour
_MAX_HEADING, _MAX_CAPTION, _MAX_HEADER = 200, 300, 1200  # characters that go into a context

_LABEL = re.compile(r"[^\W\d]+ \d+(?:\.\d+)*[:.] ")
_LINE_END = re.compile(r"$", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])[.!?][\"”’)]* +(?![a-z ])|[。！？।؟][」”]?")
_PARAGRAPH_END = re.compile(
    r"[.!?。！？][\"”’)]*[^\S\n]*\n|\n(?= *(?:[|*•-]|\d+\.) )"
)  # or a row's, or an item's
_STOP = re.compile(rf"{_SENTENCE_END.pattern}|{_PARAGRAPH_END.pattern}|\n\n|\Z")
# Where to cut a block that is too long, best first.
_CUTS = (re.compile(r"\n\s*\n"), _PARAGRAPH_END, _SENTENCE_END, re.compile(r"\n"), re.compile(r"[\s，、；]"))
_ROW = re.compile(r"\|[^|\n]*\n")  # a row is cut only if it is too long on its own
_ROW_CUTS = (_ROW, *_CUTS)


def split(text: str) -> list[str]:
    """The passages of plain text or Markdown."""
    return [passage.text for passage in cut(list(markdown_blocks(text)), "", "")]


def cut(blocks: Sequence[Block], url: str, title: str) -> Iterator[Passage]:
    """A passage's context is its headings on one line, and then what it lacks of a table's top."""
    above: dict[int, str] = {}
    position = 0
    for group in _groups(blocks):
        first, text = group[0], ""
        tables: list[tuple[int, int, list[str]]] = []  # where each starts and ends, and its top
        numbered: list[tuple[int, int]] = []  # where each row or line of code ends, and its number
        for block in group:
            text += block.gap * bool(text)
            if block.kind == "heading":
                words = block.words[:_MAX_HEADING]
                above = {n: kept for n, kept in above.items() if n < block.level} | {block.level: words}
            elif block.kind == "table":
                top = [
                    *_with_label(caption(blocks, position), blocks[position + 1 : position + 2]),
                    *block.header[:_MAX_HEADER].splitlines(),
                ]
                tables.append((len(text), len(text) + len(block.text), top))
            if block.rows:
                ends = (len(text) + end.start() for end in _LINE_END.finditer(block.text))
                numbered += zip(ends, block.rows, strict=False)
            text += block.text
            position += 1
        address = f"{url.partition('#')[0]}#{first.fragment}" if first.fragment else url
        place = first.place or next(reversed(above.values()), "")
        for start, end in _cut(text, 0, len(text), MAX_BYTES, _ROW_CUTS if tables else _CUTS):
            piece = text[start:end]
            tops = (line for opens, closes, top in tables if opens < end and start < closes for line in top)
            context = "\n".join([" > ".join(above.values()), *(line for line in tops if line not in piece)])
            rows = _numbers(numbered, start, end, "line" if first.kind == "code" else "row")
            where = ", ".join(filter(None, (place, rows)))
            yield Passage(address, title, piece, context.strip(), where, first.ocr)


def narrowed(passage: Passage, piece: str) -> Passage:
    """The passage cut down to `piece`. If that starts inside a table, the table's top joins its context."""
    above = passage.text[: passage.text.find(piece)].split("\n\n")
    top = []
    if piece.startswith("|") and (len(above) > 1 or "\n|" not in f"\n{passage.context}"):
        *paragraphs, rows = above
        top = [
            text for text in paragraphs[-2:] if len(text) <= _MAX_CAPTION and not text.startswith(("#", "|"))
        ]
        top += [row for row in rows.splitlines() if row.startswith("|")][:1]
    known = passage.context.split("\n")
    context = "\n".join([*known, *(line for line in top if line not in known)])
    return replace(passage, text=piece, context=context.strip())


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
    if block.kind == "heading":
        return False
    if block.kind == "table" and size < _SHORT:
        return True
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


def _with_label(lines: list[str], below: Sequence[Block]) -> list[str]:
    """Papers put "Table 2: Costs" under the table."""
    labels = [
        b.text
        for b in below
        if b.kind == "paragraph" and len(b.text) <= _MAX_CAPTION and _LABEL.match(b.text)
    ]
    return lines if any(map(_LABEL.match, lines)) else [*lines, *labels]


def _numbers(numbered: list[tuple[int, int]], start: int, end: int, noun: str) -> str:
    if not numbered:
        return ""
    first, last = (numbered[min(bisect_left(numbered, (at,)), len(numbered) - 1)][1] for at in (start, end))
    return f"{noun} {first}" if first == last else f"{noun}s {first}–{last}"


def sentences(text: str, size: int) -> Iterator[tuple[int, int]]:
    """Where each sentence starts and ends. One of over `size` bytes comes in parts."""
    start = 0
    for stop in _STOP.finditer(text):
        yield from _cut(text, start, stop.end(), size)
        start = stop.end()


def _cut(
    text: str, start: int, stop: int, size: int, where: Sequence[re.Pattern[str]] = _CUTS
) -> Iterator[tuple[int, int]]:
    """Spans of at most `size` bytes, cut at the most natural places and without space around them."""
    while start < stop:
        window = text[start : min(stop, start + size)].encode(errors="replace")[:size].decode(errors="ignore")
        end = len(window) or 1
        if start + end < stop:
            places = (
                cut.end()
                for cuts in where
                for cut in reversed([*cuts.finditer(window, 0 if cuts is _ROW else end // 3)])
            )
            end = next(places, end)
        if (piece := window[:end]).strip():
            yield start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())
        start += end
