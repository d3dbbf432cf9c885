"""Cutting text into passages. Each is a contiguous piece of the text, so it can be quoted as it is."""

import re
from collections.abc import Iterable, Iterator

from ray_agents.core.evidence import Passage
from ray_agents.core.text import byte_size

MAX_BYTES = 1600  # about 400 tokens, in any script
_SHORT = 200  # a block of fewer bytes says little alone, and joins its neighbour

_HEADING = re.compile(r"(#{1,6}) +(\S.*)|(\w.*)\n(={3,}|-{3,}) *$", re.MULTILINE)
_BLOCK = re.compile(
    r"^ *(?P<fence>`{3,}+|~{3,}+)[^`\n]*\n(?s:.*?)(?:^ *(?P=fence)[`~]* *$|\Z)"  # code, blank lines and all
    r"|^#{1,6} .*"
    r"|^[^\S\n]*\S.*(?:\n(?!#{1,6} | *(?:```|~~~))[^\S\n]*\S.*)*",
    re.MULTILINE,
)
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])[.!?][\"”’)]* +(?![a-z ])|[。！？।؟][」”]?")
_PARAGRAPH_END = re.compile(
    r"[.!?。！？][\"”’)]*[^\S\n]*\n|\n(?= *(?:[|*•-]|\d+\.) )"
)  # or a row's, or an item's
_STOP = re.compile(rf"{_SENTENCE_END.pattern}|{_PARAGRAPH_END.pattern}|\n\n|\Z")
# Where to cut a block that is too long, best first.
_CUTS = (re.compile(r"\n\s*\n"), _PARAGRAPH_END, _SENTENCE_END, re.compile(r"\n"), re.compile(r"[\s，、；]"))


def split(text: str) -> list[str]:
    """Paragraphs, tables and code blocks. A heading stays with what follows it, as does a short block."""
    spans: list[tuple[int, int]] = []
    bare = False  # the last span holds nothing but headings
    for block in _BLOCK.finditer(text):
        start, end = block.span()
        heading = bool(_HEADING.fullmatch(block[0]))
        if spans and (bare or (not _HEADING.match(block[0]) and _belongs(text, spans[-1], end))):
            start = spans.pop()[0]
            heading = heading and bare
        spans.append((start, end))
        bare = heading
    return [text[start:end] for span in spans for start, end in _cut(text, *span, MAX_BYTES)]


def _belongs(text: str, last: tuple[int, int], end: int) -> bool:
    before = text[last[0] : last[1]]
    unfinished = byte_size(before) < _SHORT or before.endswith((":", "："))
    return unfinished and byte_size(text[last[0] : end]) <= MAX_BYTES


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
