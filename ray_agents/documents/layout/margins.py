"""Running heads, feet and page numbers: what comes again and again at the edge of the page."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ray_agents.documents.blocks import is_figure
from ray_agents.documents.layout.lines import Line

_DEPTH = 3  # rows from the top and from the bottom
_MARGIN = 0.13  # of the page's height
_NUMBER = re.compile(r"(?<![\d.,])\d{1,4}(?![.,]?\d)")
_ROMAN = re.compile(r"\W*[ivx]{1,6}\W*")


class _Edge(NamedTuple):
    page: int
    line: Line
    in_margin: bool


def running_lines(pages: Sequence[tuple[int, float, float, list[Line]]], body_size: float) -> set[int]:
    """The `id` of each such line. A page is its number, its top, its bottom and its lines."""
    edges = [edge for page in pages for edge in _edges(*page)]
    texts: dict[str, list[_Edge]] = defaultdict(list)
    numbered: dict[tuple[str, int], list[_Edge]] = defaultdict(list)
    for edge in edges:
        if edge.in_margin:
            texts[edge.line.text].append(edge)
        for key in _page_numbers(edge):
            numbered[key].append(edge)

    def often(line: Line) -> float:  # a title in bold is often said again on a table's second page
        return max(2, min(6, (0.7 if line.type.bold else 0.4) * len(pages)))

    found = [
        edge
        for group in texts.values()
        if len({edge.page for edge in group}) >= often(group[0].line)
        and _are_close(group)
        and len(group[0].line.cells) < 4
        for edge in group
    ]
    for group in numbered.values():
        sure = all(edge.in_margin or (len(edge.line.text) < 12 and not edge.line.type.bold) for edge in group)
        if len({edge.page for edge in group}) >= (max(2, min(4, 0.4 * len(pages))) if sure else 10):
            found += group
    # A head that names its section may be on one page only, but is where the others are.
    places = Counter((round(e.line.base), offset) for e in found for _, offset in _page_numbers(e))
    for edge in edges:
        usual = any(places[round(edge.line.base), offset] > 2 for _, offset in _page_numbers(edge))
        if edge.in_margin and (usual or _ROMAN.fullmatch(edge.line.text)):
            found.append(edge)
    return {id(edge.line) for edge in found if edge.line.type.size < 1.3 * body_size}


def _edges(page: int, top: float, bottom: float, lines: list[Line]) -> Iterator[_Edge]:
    """The outermost lines, if white space parts them from the rest."""
    for sign in (1, -1):
        rows = sorted(lines, key=lambda line: sign * line.base)[: _DEPTH + 1]
        gaps = [
            abs(b.base - a.base) > 1.7 * min(a.type.size, b.type.size) for a, b in itertools.pairwise(rows)
        ]
        for line in rows[: max((n + 1 for n, wide in enumerate(gaps) if wide), default=0)]:
            share = (line.base - top) / (bottom - top or 1)
            units = line.text[0] == "(" and any(len(row.cells) > 1 for row in rows)  # those of a table
            if not units and sum(is_figure(cell.text) for cell in line.cells) < 2:
                yield _Edge(page, line, (share if sign > 0 else 1 - share) < _MARGIN)


def _page_numbers(edge: _Edge) -> list[tuple[str, int]]:
    """For each number in the line: the rest of the line, and how far the number is from the page's."""
    text = edge.line.text
    if len(text) > 150:
        return []
    return [(f"{text[: n.start()]}#{text[n.end() :]}", int(n[0]) - edge.page) for n in _NUMBER.finditer(text)]


def _are_close(group: list[_Edge]) -> bool:
    """Whether it is mostly on the next page too, or the one after that."""
    return sum(b.page - a.page <= 2 for a, b in itertools.pairwise(group)) >= len(group) / 2
