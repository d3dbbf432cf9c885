"""An HTML tree as blocks. All of its text is kept, wherever it stands."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree  # type: ignore[import-untyped]

from ray_agents.documents.blocks import Block
from ray_agents.documents.formats.archive import integer
from ray_agents.documents.formats.grid import Cell, cell_text, grid_of, table_of
from ray_agents.documents.notation import numeral

Placed = tuple[Block, Any]  # with the element that it came from

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = frozenset(
    """address article aside blockquote body caption center dd details dialog div dl dt fieldset figcaption
    figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr html legend li main menu nav ol p pre section
    summary table tbody td tfoot th thead tr ul""".split()  # noqa: SIM905
)
_INLINE = (
    "a",
    "abbr",
    "b",
    "cite",
    "code",
    "em",
    "font",
    "i",
    "kbd",
    "small",
    "span",
    "strong",
    "tt",
    "u",
    "var",
)
_BREAK = "\u2028"


def blocks_of(root: Any) -> list[Placed]:
    for mark in root.xpath(".//a[text()='¶' or text()='#' or text()='§'][starts-with(@href, '#')]"):
        mark.text = None  # a link to the heading itself, which shows only under the mouse
    etree.strip_tags(root, *_INLINE)
    return list(_inside(root))


def _inside(parent: Any) -> Iterator[Placed]:
    """The text between two block elements is a paragraph too."""
    loose = [parent.text or ""]
    for child in parent:
        if child.tag in _BLOCKS or (len(child) and next(child.iter(*_BLOCKS), None) is not None):
            yield from _paragraphs(loose, parent)
            yield from _block(child)
            loose = []
        else:
            loose.append(_inline(child))
        loose.append(child.tail or "")
    yield from _paragraphs(loose, parent)


def _inline(element: Any) -> str:
    if element.tag == "br":
        return _BREAK
    text = (element.text or "") + "".join(_inline(child) + (child.tail or "") for child in element)
    return f"({text})" if element.tag == "rt" else f"“{text}”" if element.tag == "q" else text


def _paragraphs(pieces: list[str], element: Any) -> Iterator[Placed]:
    if text := "".join(pieces).strip():
        lines = "\n".join(" ".join(line.split()) for line in text.replace("~~~~", "").split(_BREAK))
        for paragraph in re.split(r"\n\n+", lines) if "\n\n" in lines else [lines]:
            yield Block(paragraph), element


def _block(element: Any) -> Iterator[Placed]:
    tag = element.tag
    if tag in _HEADINGS and len(words := _flat(element)) < 300:
        yield Block.heading(words, _HEADINGS[tag]), element
    elif tag == "pre":
        yield Block.code(_inline(element).replace(_BREAK, "\n")), element
    elif tag in ("ul", "ol", "menu"):
        yield from _list(element)
    elif tag == "table":
        yield from _table(element)
    elif tag == "dt" and element.get("id") and len(words := _flat(element)) < 300:
        yield Block.heading(words, 6), element  # an entry of a reference manual, which links can point at
    else:
        yield from _inside(element)


def _flat(element: Any) -> str:
    """On one line, as a table's cell must be."""
    if not len(element):
        return " ".join((element.text or "").split())
    return cell_text(block for block, _ in _inside(element))


def _list(element: Any) -> Iterator[Placed]:
    """Items that are only text make one block. A table or code inside an item stands on its own."""
    style = element.get("type", "1") if element.tag == "ol" else "none"
    step = -1 if element.get("reversed") is not None else 1
    number = integer(element.get("start"), len(element.findall("li")) if step < 0 else 1)
    lines = [element.text.strip()] if element.text and element.text.strip() else []
    for item in element:
        marker = "  "
        if item.tag == "li":
            number = integer(item.get("value"), number)
            marker, number = "- " if style == "none" else f"{numeral(number, style)}. ", number + step
        for block, source in _block(item) if item.tag in _BLOCKS else _inside(item):
            if block.kind in ("paragraph", "list"):
                lines.append(marker + block.text.replace("\n", "\n  "))
            else:
                yield from [(Block("\n".join(lines), "list"), element)] if lines else []
                lines = []
                numbered = block.level and marker[0].isalnum()
                yield Block.heading(marker + block.words, block.level) if numbered else block, source
            marker = "  "
        lines += [item.tail.strip()] if item.tail and item.tail.strip() else []
    if lines:
        yield Block("\n".join(lines), "list"), element


def _table(table: Any) -> Iterator[Placed]:
    rows = table.xpath("thead/tr") + table.xpath("tr | tbody/tr | form/tr") + table.xpath("tfoot/tr")
    cells = [[cell for cell in row if cell.tag in ("td", "th")] for row in rows]
    if _is_layout(table, cells):
        yield from _inside(table)
        return
    for caption in table.findall("caption"):
        yield Block(_flat(caption)), table
    spans = [
        [Cell(_flat(c), integer(c.get("colspan"), 1), integer(c.get("rowspan"), 1) or len(rows)) for c in row]
        for row in cells
    ]
    heads = [row.getparent().tag == "thead" or row.find("td") is None for row in rows]
    yield table_of(grid_of(spans), heads.index(False) if False in heads else None), table


def _is_layout(table: Any, cells: list[list[Any]]) -> bool:
    """Whether a table only arranges the page."""
    if table.get("role") == "presentation" or max(map(len, cells), default=0) < 2:
        return True
    if any(cell.tag == "th" for row in cells for cell in row):
        return False
    holds_page = table.xpath(".//h1 | .//h2 | .//pre | .//td[count(p) > 3 or count(br) > 8]")
    return bool(holds_page) or (len(cells) < 3 and table.find(".//table") is not None)
