"""PowerPoint presentations: each slide's title, shapes and tables, and the speaker's notes."""

from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import pptx
from pptx.enum.shapes import PP_PLACEHOLDER

from ray_agents.documents import watchdog
from ray_agents.documents.blocks import Block
from ray_agents.documents.document import Document
from ray_agents.documents.formats.archive import attribute, integer, open_archive
from ray_agents.documents.formats.common import contents, first_heading, on_slide
from ray_agents.documents.formats.grid import Cell, grid_of, table_of
from ray_agents.documents.formats.office.drawings import graphic_blocks, paragraph_text
from ray_agents.documents.formats.office.package import mended, properties
from ray_agents.documents.formats.pictures import embedded_scan
from ray_agents.documents.notation import numeral

_RUNNING = (PP_PLACEHOLDER.SLIDE_NUMBER, PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.DATE, PP_PLACEHOLDER.HEADER)
_STYLES = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}


def read_slides(file: BinaryIO, name: str) -> Document:
    archive = open_archive(contents(file, name), name)
    deck: Any = pptx.Presentation(mended(archive))
    area = (deck.slide_width or 9_144_000) * (deck.slide_height or 6_858_000)
    blocks: list[Block] = []
    warnings: list[str] = []
    for number, slide in enumerate(deck.slides, 1):
        for choice in slide.element.findall(".//{*}spTree/{*}AlternateContent/{*}Choice"):
            for shape in list(choice):  # one with an equation is wrapped, and python-pptx passes it over
                choice.getparent().addprevious(shape)
        found = list(_slide(slide))
        if sum(len(block.text) for block in found) < 200:
            for shape in slide.shapes:
                link = slide.part.rels.get(attribute(shape.element.find("{*}blipFill/{*}blip"), "embed"))
                if link and not link.is_external and (shape.width or 0) * (shape.height or 0) > 0.4 * area:
                    found += embedded_scan(link.target_part.blob, name, warnings)
        blocks += on_slide(found, number, hidden=slide.element.get("show") in ("0", "false"))
        watchdog.progress()
    title, metadata = properties(archive)
    return Document(blocks, title or first_heading(blocks), metadata, list(dict.fromkeys(warnings)))


def _slide(slide: Any) -> Iterator[Block]:
    title = slide.shapes.title
    if title is not None:
        yield Block.heading(_flat(title.element))
    yield from _shapes([shape for shape in slide.shapes if shape != title], slide.part)
    notes = _shapes(slide.notes_slide.shapes, slide.notes_slide.part) if slide.has_notes_slide else ()
    if said := "\n".join(block.text for block in notes).strip():
        yield Block(f"Speaker's notes: {said}", "note")


def _shapes(shapes: Iterable[Any], part: Any) -> Iterator[Block]:
    """From the top left. The order in the file is only that in which they were drawn."""
    for shape in sorted(shapes, key=_position):
        element = shape.element
        hidden = attribute(element.find("*/{*}cNvPr"), "hidden") in ("1", "true")
        if hidden or (shape.is_placeholder and shape.placeholder_format.type in _RUNNING):
            continue
        if hasattr(shape, "shapes"):
            yield from _shapes(shape.shapes, part)
        elif getattr(shape, "has_table", False):
            cells = [[cell for cell in row.cells if not cell.is_spanned] for row in shape.table.rows]
            spans = [[Cell(_flat(c._tc), c.span_width, c.span_height) for c in row] for row in cells]
            yield table_of(grid_of(spans))
        elif shape.has_text_frame:
            yield _text(element)
        else:
            yield from graphic_blocks(element, part)


def _position(shape: Any) -> tuple[int, int]:
    try:
        return round((shape.top or 0) / 200_000), shape.left or 0
    except KeyError:  # it is where its layout says, and that is missing
        return 0, 0


def _flat(element: Any) -> str:
    return " ".join(map(paragraph_text, element.iterfind("{*}txBody/{*}p")))


def _text(shape: Any) -> Block:
    lines: list[str] = []
    counts: dict[int, int] = {}
    for paragraph in shape.iterfind("{*}txBody/{*}p"):
        if not (text := paragraph_text(paragraph)):
            continue
        level, label = min(integer(attribute(paragraph.find("{*}pPr"), "lvl")), 8), ""
        numbered = paragraph.find("{*}pPr/{*}buAutoNum")
        counts = {n: count for n, count in counts.items() if n < level + (numbered is not None)}
        if numbered is not None:
            kind, counts[level] = (
                numbered.get("type", ""),
                counts.get(level, integer(numbered.get("startAt"), 1) - 1) + 1,
            )
            number = numeral(counts[level], _STYLES.get(kind[:7], "1"))
            label = (
                f"({number}) " if "ParenBoth" in kind else f"{number}) " if "Paren" in kind else f"{number}. "
            )
        lines.append("  " * level + label + text)
    return Block("\n".join(lines), "list" if lines[1:] else "paragraph")
