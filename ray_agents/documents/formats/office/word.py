"""Word documents. python-docx opens them; its paragraphs leave out too much, so we go by their XML."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from typing import Any, BinaryIO

import docx
from lxml import etree  # type: ignore[import-untyped]

from ray_agents.documents import watchdog
from ray_agents.documents.blocks import Block
from ray_agents.documents.document import Document
from ray_agents.documents.formats.archive import attribute, integer, local_name, open_archive
from ray_agents.documents.formats.common import contents, first_heading
from ray_agents.documents.formats.equations import office_math
from ray_agents.documents.formats.grid import Cell, Grid, cell_text, table_of
from ray_agents.documents.formats.office.drawings import graphic_blocks
from ray_agents.documents.formats.office.numbering import Numbering, setting
from ray_agents.documents.formats.office.package import mended, properties, related_xml
from ray_agents.documents.formats.pictures import embedded_scan
from ray_agents.documents.notation import PLAIN, Format, Run, checkbox, in_font, spelled

_OFF = ("", "0", "false", "off")
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_GONE = ("del", "moveFrom", "Fallback", "pPr", "sdtPr", "sectPr", "tcPr", "rt")
_SCAN_AREA = 30 * 914_400**2  # 30 square inches

Settings = dict[str, Any]  # the elements that set a run's look, by name


def read_word(file: BinaryIO, name: str) -> Document:
    archive = open_archive(contents(file, name), name)
    reading = _Reading(docx.Document(mended(archive)).part, name)
    blocks = list(reading.blocks(reading.part.element.find("{*}body")))
    title, metadata = properties(archive)
    return Document(blocks, title or first_heading(blocks), metadata, list(dict.fromkeys(reading.warnings)))


class _Reading:
    def __init__(self, part: Any, name: str) -> None:
        self.part, self._name = part, name
        self.warnings: list[str] = []
        self._styles = {
            attribute(style, "styleId"): style for style in self._xml("styles").iterfind("{*}style")
        }
        self._numbering = Numbering(self._xml("numbering"))
        self._notes = {
            (f"{kind}Reference", attribute(note, "id")): note
            for kind in ("footnote", "endnote", "comment")
            for note in self._xml(f"{kind}s")
        }
        self._marks = {"footnoteReference": 0, "endnoteReference": 0}
        self._after: list[
            Block
        ] = []  # notes and text boxes, which follow the paragraph or table that has them
        self._fields: list[bool] = []  # for each open field, whether we are still in its code
        self._lineage = cache(self._lineage_of)
        self._style_settings = cache(self._settings_of)

    def _xml(self, kind: str) -> Any:
        links = (link for link, found in self.part.rels.items() if found.reltype.endswith(f"/{kind}"))
        found = related_xml(self.part, next(links, ""))
        return etree.Element("none") if found is None else found

    def blocks(self, parent: Any) -> Iterator[Block]:
        for child in _contents(parent, "p", "tbl", "altChunk"):
            outer, self._after = self._after, []
            yield from self._blocks(child)
            yield from self._after
            self._after = outer
            watchdog.progress()

    def _blocks(self, element: Any) -> Iterator[Block]:
        if (name := local_name(element)) == "p":
            yield self._paragraph(element)
        elif name == "tbl":
            yield from self._table(element)
        else:
            self.warnings.append(
                f"{self._name} has an inserted file that was not read: save it again in Word."
            )

    def _lineage_of(self, style_id: str) -> list[Any]:
        """A style, and then those that it is based on."""
        styles: list[Any] = []
        while (style := self._styles.get(style_id)) is not None and style not in styles:
            styles.append(style)
            style_id = setting(style, "basedOn")
        return styles

    def _settings_of(self, style_id: str) -> Settings:
        return {
            name: one for style in reversed(self._lineage(style_id)) for name, one in _settings(style).items()
        }

    def _paragraph(self, paragraph: Any) -> Block:
        style = setting(paragraph, "pPr/pStyle")
        text = spelled(self._runs(paragraph, self._style_settings(style))).strip()
        owners = [paragraph, *self._lineage(style)]

        def inherited(path: str) -> str:
            return next(filter(None, (setting(owner, path) for owner in owners)), "")

        label, depth = "", 0
        gone = not text and any(
            setting(paragraph, f"pPr/rPr/{name}") for name in ("del", "moveFrom", "vanish")
        )
        if (list_id := inherited("pPr/numPr/numId")) and not gone:
            level = inherited("pPr/numPr/ilvl")
            label, depth = self._numbering.next(list_id, integer(level) if level else None, style)
        text = text and f"{label} {text}".lstrip()
        named = re.fullmatch(r"title|heading ?([1-9])", (inherited("name") or style).lower())
        level = named[1] or "1" if named else str(integer(inherited("pPr/outlineLvl"), 9) + 1)
        if int(level) < 10 and len(text) < 200:
            return Block.heading(text, int(level))
        return Block("  " * depth * (label == "-") + text, "list" if label else "paragraph")

    def _runs(self, parent: Any, inherited: Settings) -> Iterator[Run]:
        for child in _contents(parent, "r", "oMath"):
            if local_name(child) == "oMath":
                follows = child.getnext() is not None and local_name(child.getnext()) == "oMath"
                yield office_math(child).strip() + "; " * follows, PLAIN
                continue
            own = _settings(child)
            settings = inherited | self._style_settings(attribute(own.get("rStyle"), "val")) | own
            look = _format(settings, child)
            for piece in _contents(child):
                if (name := local_name(piece)) == "t":
                    yield "" if any(self._fields) else piece.text or "", look
                elif name in _CHARACTERS:
                    yield _CHARACTERS[name], look._replace(font="")
                elif name == "sym":
                    letter = chr(int(attribute(piece, "char", "20"), 16))
                    yield in_font(letter, attribute(piece, "font")), look._replace(font="")
                elif name == "ruby":
                    yield from self._runs(piece, settings)
                elif name != "rPr" and not look.hidden:
                    yield self._other(name, piece), PLAIN

    def _other(self, name: str, piece: Any) -> str:
        """What stands in the text for a field, a note or a drawing."""
        if name == "fldChar":
            kind = attribute(piece, "fldCharType")
            self._fields = (
                [*self._fields, True]
                if kind == "begin"
                else self._fields[:-1] + [False] * (kind == "separate")
            )
            return _form_value(piece.find("{*}ffData"))
        if (note := self._notes.pop((name, attribute(piece, "id")), None)) is not None:
            if name in self._marks:
                self._marks[name] += 1
            mark = (
                f"[^{'e' * (name == 'endnoteReference')}{self._marks[name]}]" if name in self._marks else ""
            )
            said = cell_text(self.blocks(note))
            self._after.append(Block(f"{mark or 'Comment by ' + attribute(note, 'author')}: {said}", "note"))
            return mark
        for box in list(_contents(piece, "txbxContent")):
            self._after += list(self.blocks(box))
        self._after += graphic_blocks(piece, self.part)
        size, picture = (
            piece.find(".//{*}extent"),
            self.part.rels.get(attribute(piece.find(".//{*}blip"), "embed")),
        )
        if (
            picture
            and not picture.is_external
            and integer(attribute(size, "cx")) * integer(attribute(size, "cy")) > _SCAN_AREA
        ):
            self._after += embedded_scan(picture.target_part.blob, self._name, self.warnings)
        if (program := attribute(piece.find("{*}OLEObject"), "ProgID")) != "":
            self.warnings.append(f"{self._name} has an embedded object that was not read ({program:.40}).")
            return "[object]"
        return ""

    def _table(self, table: Any) -> Iterator[Block]:
        rows = [row for row in _contents(table, "tr") if not setting(row, "trPr/del")]
        cells = [list(_contents(row, "tc")) for row in rows]
        if all(len(row) == 1 for row in cells):  # a frame around some paragraphs
            yield from (block for (cell,) in cells for block in self.blocks(cell))
            return
        grid: Grid = []
        for row, held in zip(rows, cells, strict=True):
            line: list[Cell | None] = [None] * min(integer(setting(row, "trPr/gridBefore")), 63)
            for cell in held:
                parts = (block for child in _contents(cell, "p", "tbl") for block in self._blocks(child))
                made: Cell | None = Cell(cell_text(parts))
                if (
                    setting(cell, "tcPr/vMerge", "restart") != "restart"
                    and grid
                    and len(line) < len(grid[-1])
                ):
                    made = grid[-1][len(line)]
                elif setting(cell, "tcPr/hMerge", "restart") != "restart" and line:
                    made = line[-1]
                line += [made] * min(max(integer(setting(cell, "tcPr/gridSpan")), 1), 63)
            grid.append(line)
        repeated = takewhile(lambda row: setting(row, "trPr/tblHeader") not in _OFF, rows[:-1])
        yield table_of(grid, len(list(repeated)))


def _contents(parent: Any, *names: str) -> Iterator[Any]:
    """The nearest elements of these names, or the children, through any wrapper, with changes accepted."""
    for child in parent:
        name = local_name(child)
        if name in names or (not names and name not in ("AlternateContent", "Choice", "Fallback")):
            yield child
        elif name not in _GONE:
            yield from _contents(child, *names)


def _settings(owner: Any) -> Settings:
    look = owner.find("{*}rPr")
    return {} if look is None else {local_name(one): one for one in look}


def _format(settings: Settings, run: Any) -> Format:
    if not settings:
        return PLAIN

    def value(name: str) -> str:
        return attribute(settings[name], "val", "on") if name in settings else ""

    shift = {"superscript": 1, "subscript": -1}.get(value("vertAlign"), 0)
    if abs(moved := integer(value("position"))) >= 4 and len(run.findtext("{*}t") or "") < 12:  # half points
        shift = shift or (1 if moved > 0 else -1)
    hidden = value("vanish") not in _OFF or (
        value("color").upper() == "FFFFFF" and _is_on_white(run, settings)
    )
    hidden, fonts = hidden or value("sz") in ("1", "2"), settings.get("rFonts")
    crossed = value("strike") not in _OFF or value("dstrike") not in _OFF
    return Format(shift, crossed, hidden, attribute(fonts, "ascii") or attribute(fonts, "hAnsi"))


def _is_on_white(run: Any, settings: Settings) -> bool:
    """Only where that is certain: in a plain paragraph of the body, with nothing behind it."""
    paragraph = run.getparent()
    backed = any(paragraph.find(f"{{*}}pPr/{{*}}{name}") is not None for name in ("shd", "pStyle", "framePr"))
    if backed or {"shd", "highlight"} & settings.keys() or local_name(paragraph.getparent()) != "body":
        return False
    return next(run.getroottree().iter("{*}background", "{*}anchor"), None) is None


def _form_value(field: Any) -> str:
    """Of a check box or a drop-down list, which have no text of their own."""
    if field is None:
        return ""
    if (box := field.find("{*}checkBox")) is not None:
        return checkbox((setting(box, "checked") or setting(box, "default")) not in _OFF)
    entries = [attribute(entry, "val") for entry in field.iter("{*}listEntry")]
    return "".join(
        entries[integer(setting(field, "ddList/result") or setting(field, "ddList/default")) :][:1]
    )
