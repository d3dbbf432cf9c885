"""A document for Word, with real headings, lists and tables, and markers that jump to their sources."""

import io
import unicodedata
from datetime import UTC, datetime
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_COLOR_INDEX
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt, RGBColor

from ray_agents.export.tree import Node

LIST_LEVELS = 3  # that the template has styles for
_FONT = {"strong": "bold", "b": "bold", "th": "bold", "em": "italic", "s": "strike"}
_RUN_STYLES = {"a": "Hyperlink", "cite": "Citation", "mark": "Flag", "code": "Code", "pre": "Code"}


def write(blocks: list[Node]) -> bytes:
    writer = _Writer(blocks[0].text())
    writer.add(blocks)
    writer.document.save(file := io.BytesIO())
    return file.getvalue()


class _Writer:
    def __init__(self, title: str) -> None:
        self.document: Any = docx.Document()
        about, styles = self.document.core_properties, self.document.styles
        about.title, about.author, about.comments = title[:255], "", ""
        about.created = about.modified = datetime.now(UTC)
        page = self.document.sections[0]
        page.left_margin = page.right_margin = Inches(1)
        fonts = {
            n: styles.add_style(n, WD_STYLE_TYPE.CHARACTER).font for n in sorted({*_RUN_STYLES.values()})
        }
        fonts["Hyperlink"].color.rgb = fonts["Citation"].color.rgb = RGBColor(0x05, 0x63, 0xC1)
        fonts["Hyperlink"].underline = True
        fonts["Code"].name = "Consolas"
        fonts["Flag"].bold = True
        styles["Title"].font.size = Pt(20)
        styles["Quote"].font.italic = False
        styles["Quote"].paragraph_format.left_indent = Inches(0.4)
        self._ids = {style.name: style.style_id for style in styles}  # looking one up by name is slow

    def add(self, blocks: list[Node], style: str = "Normal", depth: int = 0) -> None:
        for block in blocks:
            match block.tag:
                case "p" | "pre":
                    self._paragraph(block, style)
                case "blockquote":
                    self.add(block.nodes, "Quote", depth)
                case "ul" | "ol":
                    self._list(block, depth + 1)
                case "table":
                    self._table(block)
                case "hr":
                    self.document.add_paragraph()
                case heading:
                    self._paragraph(block, "Title" if heading == "h1" else f"Heading {int(heading[1]) - 1}")

    def _paragraph(self, block: Node, style: str) -> Any:
        paragraph = self.document.add_paragraph()
        paragraph._p.style = self._ids[style]
        if block.value:
            paragraph.paragraph_format.keep_with_next = True
            paragraph._p.append(_element("bookmarkStart", id=block.value, name=f"source_{block.value}"))
            paragraph._p.append(_element("bookmarkEnd", id=block.value))
        self._fill(paragraph, block)
        return paragraph

    def _list(self, block: Node, depth: int) -> None:
        level = f" {min(depth, LIST_LEVELS)}" if depth > 1 else ""
        style = f"List {'Number' if block.tag == 'ol' else 'Bullet'}{level}"
        # A numbering of its own, or Word would count on from the list before.
        numbering = self.document.part.numbering_part.element
        shared = numbering.num_having_numId(self.document.styles[style].element.pPr.numPr.numId.val)
        own = numbering.add_num(shared.abstractNumId.val)
        own.add_lvlOverride(0).add_startOverride(int(block.value or 1))
        for item in block.nodes:
            opens_with_text = item.nodes and item.nodes[0].tag == "p"
            first, *rest = item.nodes if opens_with_text else [Node("p"), *item.nodes]
            self._paragraph(first, style)._p.pPr.get_or_add_numPr().get_or_add_numId().val = own.numId
            self.add(rest, f"List Continue{level}", depth)

    def _table(self, block: Node) -> None:
        table = self.document.add_table(len(block.nodes), len(block.nodes[0].nodes), "Table Grid")
        for row, written in zip(block.nodes, rows := list(table.rows), strict=True):
            for cell, target in zip(row.nodes, written.cells, strict=True):
                self._fill(paragraph := target.paragraphs[0], cell)
                if cell.value:
                    paragraph.alignment = WD_ALIGN_PARAGRAPH.from_xml(cell.value)
        rows[0]._tr.get_or_add_trPr().append(_element("tblHeader"))  # repeats on each page
        self.document.add_paragraph()

    def _fill(self, paragraph: Any, block: Node) -> None:
        if _is_right_to_left(block.text()):
            paragraph._p.get_or_add_pPr().append(_element("bidi"))
        self._runs(paragraph, paragraph._p, block, ())

    def _runs(self, paragraph: Any, parent: Any, node: Node, tags: tuple[str, ...]) -> None:
        tags = (*tags, node.tag)
        if node.tag == "cite":
            paragraph._p.append(parent := _element("hyperlink", anchor=f"source_{node.value}"))
        elif node.tag == "a":
            paragraph._p.append(parent := _element("hyperlink"))
            parent.set(qn("r:id"), paragraph.part.relate_to(node.value, RELATIONSHIP_TYPE.HYPERLINK, True))
        for child in node.children or [node.text()]:
            if isinstance(child, Node):
                self._runs(paragraph, parent, child, tags)
                continue
            run = paragraph.add_run(child)
            for tag in tags:
                if tag in _FONT:
                    setattr(run.font, _FONT[tag], True)
                elif tag in _RUN_STYLES:
                    run._r.style = self._ids[_RUN_STYLES[tag]]
            if "mark" in tags:
                run.font.highlight_color = WD_COLOR_INDEX.YELLOW
            if _is_right_to_left(child):
                run.font.rtl = True
            parent.append(run._r)


def _element(name: str, /, **attributes: str) -> Any:
    return OxmlElement(f"w:{name}", {qn(f"w:{key}"): value for key, value in attributes.items()})


def _is_right_to_left(text: str) -> bool:
    return next((d for d in map(unicodedata.bidirectional, text) if d in ("L", "R", "AL")), "L") != "L"
