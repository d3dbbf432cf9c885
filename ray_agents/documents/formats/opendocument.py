"""OpenDocument text, spreadsheets and presentations, whose XML holds each value as it is displayed."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any, BinaryIO

from ray_agents.core.errors import UsageError
from ray_agents.documents.blocks import Block
from ray_agents.documents.document import Document
from ray_agents.documents.formats.archive import attribute, integer, local_name, open_archive, parse_xml
from ray_agents.documents.formats.common import contents, first_heading, metadata, on_slide, own_title
from ray_agents.documents.formats.equations import mathml
from ray_agents.documents.formats.grid import MAX_COLUMNS, Cell, cell_text, grid_of, table_of
from ray_agents.documents.formats.sheets import Sheet, Workbook
from ray_agents.documents.notation import PLAIN, Format, Run, numeral, spelled

_UNSEEN = ("tracked-changes", "forms", "sequence-decls", "desc", "title", "ruby-text", "number", "image")
_RUNNING = ("page-number", "footer", "header", "date-time")


def read_opendocument(file: BinaryIO, name: str) -> Document:
    archive = open_archive(contents(file, name), name)
    names = archive.namelist()
    if "META-INF/manifest.xml" in names and b"encryption-data" in archive.read("META-INF/manifest.xml"):
        raise UsageError(f"{name} is encrypted: save a copy without a password.")
    parts = [parse_xml(archive.read(part)) for part in ("meta.xml", "styles.xml") if part in names]
    parts.append(parse_xml(archive.read("content.xml")))
    said = {local_name(one): one.text for part in parts for one in part.iterfind("{*}meta/*")}
    title = own_title(said.get("title"))
    known = metadata(
        said.get("date") or said.get("creation-date"), said.get("initial-creator") or said.get("creator")
    )
    reading, body = _Reading(archive, parts), parts[-1].find("{*}body/*")
    if local_name(body) == "spreadsheet":
        return reading.workbook(body, name).document(title, known)
    slides = [on_slide(reading.blocks(page), n) for n, page in enumerate(body.iterfind("{*}page"), 1)]
    blocks = [block for slide in slides for block in slide] if slides else list(reading.blocks(body))
    return Document(blocks, title or first_heading(blocks), known)


class _Reading:
    def __init__(self, archive: zipfile.ZipFile, parts: list[Any]) -> None:
        self._archive = archive
        self._styles = {attribute(s, "name"): s for part in parts for s in part.iterfind("*/{*}style")}
        self._lists = {attribute(s, "name"): s for part in parts for s in part.iterfind("*/{*}list-style")}
        self._outline = next((s for part in parts for s in part.iterfind("*/{*}outline-style")), None)
        self._counts: dict[Any, Counter[int]] = {}  # by list style
        self._after: list[Block] = []  # notes and frames, which follow the paragraph or table that has them
        self._said = cache(self._said_by)

    def _said_by(self, style: str, depth: int = 20) -> dict[str, str]:
        """A style's properties, with those that it inherits."""
        if (found := self._styles.get(style)) is None or not depth:
            return {}
        own = {key.rpartition("}")[2]: value for one in (found, *found) for key, value in one.items()}
        return self._said_by(attribute(found, "parent-style-name"), depth - 1) | own

    def blocks(self, parent: Any) -> Iterator[Block]:
        outer, self._after = self._after, []
        for child in parent:
            yield from self._blocks(child)
            yield from self._after
            self._after = []
        self._after = outer

    def _blocks(self, element: Any, label: str = "") -> Iterator[Block]:
        name, role = local_name(element), attribute(element, "class")
        if name in _UNSEEN or role in _RUNNING or attribute(element, "display") == "none":
            return
        if name in ("p", "h"):
            text = spelled(self._runs(element, self._format(element.getparent(), PLAIN))).strip()
            level = integer(attribute(element, "outline-level"), 1) if name == "h" else 0
            if level and not label and attribute(element, "is-list-header") != "true":
                label = self._label(self._outline, level, element)
            text = text and f"{label} {text}".lstrip()
            yield Block.heading(text, level) if level else Block(text, "list" if label else "paragraph")
        elif name == "list":
            yield from self._list(element, None, 1)
        elif name == "table":
            rows = [
                [
                    self._cell(cell)
                    for cell, times in _cells(row)
                    if local_name(cell) == "table-cell"
                    for _ in range(min(times, 64))
                ]
                for row in _rows(element)
            ]
            yield table_of(grid_of(rows), len(element.findall("{*}table-header-rows/*")))
        elif role == "title":
            yield Block.heading(cell_text(self.blocks(element)))
        elif name == "notes":
            said = cell_text(self.blocks(element))
            yield Block(said and f"Speaker's notes: {said}", "note")
        elif name == "annotation":
            said = cell_text(block for p in element.iterfind("{*}p") for block in self._blocks(p))
            self._after.append(Block(f"Comment: {said}", "note"))
        else:
            for child in element:
                yield from self._blocks(child)

    def _cell(self, cell: Any) -> Cell:
        text = cell_text(block for child in cell for block in self._blocks(child))
        spans = (integer(attribute(cell, f"number-{kind}-spanned"), 1) for kind in ("columns", "rows"))
        return Cell(text if len(cell) else attribute(cell, "value") or attribute(cell, "date-value"), *spans)

    def _list(self, element: Any, style: Any, level: int) -> Iterator[Block]:
        inherited = self._said(attribute(element.find("*/{*}p"), "style-name")).get("list-style-name", "")
        style = self._lists.get(attribute(element, "style-name") or inherited * (level == 1), style)
        if (
            level == 1
            and attribute(element, "continue-numbering") != "true"
            and not attribute(element, "continue-list")
        ):
            self._counts.pop(style, None)
        for item in element:
            for n, child in enumerate(item):
                if local_name(child) == "list":
                    yield from self._list(child, style, level + 1)
                else:
                    numbered = not n and local_name(item) == "list-item"
                    yield from self._blocks(
                        child, (self._label(style, level, item) or "-") if numbered else ""
                    )

    def _label(self, style: Any, level: int, item: Any) -> str:
        levels = {integer(attribute(one, "level")): one for one in (() if style is None else style)}
        counts = self._counts.setdefault(style, Counter())

        def count(n: int) -> int:
            return counts[n] or integer(attribute(levels.get(n), "start-value"), 1)

        counts[level] = integer(attribute(item, "start-value"), count(level) + bool(counts[level]))
        for n in range(1, 11):
            counts[n] = count(n) if n <= level else 0
        if not attribute(own := levels.get(level), "num-format"):
            return ""
        shown = range(max(1, level + 1 - integer(attribute(own, "display-levels"), 1)), min(level, 10) + 1)
        numbers = ".".join(numeral(counts[n], attribute(levels.get(n), "num-format")) for n in shown)
        return attribute(own, "num-prefix") + numbers + attribute(own, "num-suffix")

    def _format(self, element: Any, outer: Format) -> Format:
        if not (said := self._said(attribute(element, "style-name"))):
            return outer
        position = said.get("text-position", "").partition(" ")[0]
        shift = {"super": 1, "sub": -1}.get(position) or integer(re.split(r"[.%]", position)[0])
        return Format(
            (shift > 0) - (shift < 0) if position else outer.shift,
            said.get("text-line-through-style", "solid" if outer.struck else "none") != "none",
            outer.hidden or said.get("display") == "none",
            said.get("font-name", said.get("font-family", outer.font)).rstrip("0123456789"),
        )

    def _runs(self, parent: Any, outer: Format) -> Iterator[Run]:
        look = self._format(parent, outer)
        yield re.sub(r"[ \t\r\n]+", " ", parent.text or ""), look
        for child in parent:
            name = local_name(child)
            if name in ("s", "tab", "line-break"):
                yield {"s": " ", "tab": "\t"}.get(name, "\n"), look
            elif name == "note" and not look.hidden:
                mark = f"[^{child.findtext('{*}note-citation')}]"
                said = cell_text(self.blocks(child.find("{*}note-body")))
                self._after.append(Block(f"{mark}: {said}", "note"))
                yield mark, PLAIN
            elif name == "frame" and (formula := self._formula(child)):
                yield formula, look._replace(shift=0, font="")
            elif name in ("frame", "custom-shape", "g", "annotation"):
                self._after += list(self._blocks(child))
            elif name not in _UNSEEN and attribute(child, "is-hidden") != "true":
                yield from self._runs(child, look)
            yield re.sub(r"[ \t\r\n]+", " ", child.tail or ""), look

    def _formula(self, frame: Any) -> str:
        math = frame.find("{*}object/{*}math")
        path = f"{attribute(frame.find('{*}object'), 'href').removeprefix('./').rstrip('/')}/content.xml"
        if math is None and path in self._archive.namelist():
            math = parse_xml(self._archive.read(path))
        return mathml(math).strip() if math is not None and local_name(math) == "math" else ""

    def workbook(self, body: Any, name: str) -> Workbook:
        workbook = Workbook(name)
        for table in body.iterfind("{*}table"):
            hidden = self._said(attribute(table, "style-name")).get("display") == "false"
            sheet, self._after, number = Sheet(attribute(table, "name"), hidden), [], 1
            columns = [one for one, times in _repeated(table.iter("{*}table-column")) for _ in range(times)]
            sheet.hidden_columns = {
                n for n, one in enumerate(columns, 1) if attribute(one, "visibility", "visible") != "visible"
            }
            for row in _rows(table):
                texts, column = dict[int, str](), 1
                for source, times in _cells(row):
                    if local_name(source) == "table-cell" and (cell := self._cell(source)).text:
                        texts |= dict.fromkeys(range(column, column + times), cell.text)
                        if cell.columns > 1 or cell.rows > 1:
                            sheet.merged.append(
                                (column, number, column + cell.columns - 1, number + cell.rows - 1)
                            )
                    column += times
                times = integer(attribute(row, "number-rows-repeated"), 1)
                for n in range(number, number + times) if texts else ():
                    workbook.put(sheet, n, texts)
                    if attribute(row, "visibility", "visible") != "visible":
                        sheet.hidden_rows.add(n)
                number += times
            sheet.notes = [block.text for block in self._after]
            workbook.add(sheet)
        return workbook


def _rows(parent: Any) -> Iterator[Any]:
    for child in parent:
        if local_name(child) == "table-row":
            yield child
        elif "row" in local_name(child):  # a group of them
            yield from _rows(child)


def _cells(row: Any) -> Iterator[tuple[Any, int]]:
    return _repeated(iter(row))


def _repeated(elements: Iterator[Any]) -> Iterator[tuple[Any, int]]:
    for element in elements:
        yield element, min(integer(attribute(element, "number-columns-repeated"), 1), 16 * MAX_COLUMNS)
