"""Excel workbooks: XLSX by openpyxl, and XLS by xlrd."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime
from typing import Any, BinaryIO

from lxml import etree  # type: ignore[import-untyped]

from ray_agents.core.errors import UsageError
from ray_agents.documents.document import Document
from ray_agents.documents.formats.archive import attribute, integer, open_archive, parse_xml
from ray_agents.documents.formats.common import contents
from ray_agents.documents.formats.office.numbering import setting
from ray_agents.documents.formats.office.numbers import displayed
from ray_agents.documents.formats.office.package import mended, properties
from ray_agents.documents.formats.sheets import MAX_XML_BYTES, Sheet, Workbook
from ray_agents.documents.notation import Format, Run, spelled

_SHIFTS = {"superscript": 1, "subscript": -1}
_RICH = re.compile(rb"<(si|is)>(?=\s*<r>).*?</\1>", re.DOTALL)
_LAYOUT = re.compile(rb"<(?:\w+:)?(mergeCell|(?:row|col)(?= [^>]*hidden=.[1t])) ([^>]*)>")
_NEVER_CALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_EMPTY_TEXT = re.compile(rb't="str"[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def read_xlsx(file: BinaryIO, name: str) -> Document:
    import openpyxl  # type: ignore[import-untyped]

    archive, workbook = open_archive(contents(file, name), name, MAX_XML_BYTES), Workbook(name)
    package = mended(archive, lambda xml: _RICH.sub(_without_runs, xml))
    with warnings.catch_warnings(action="ignore"):  # of features that it would lose on saving
        book = openpyxl.load_workbook(package, read_only=True, data_only=True, keep_links=False)
        for source in book.worksheets:
            sheet = Sheet(source.title, source.sheet_state != "visible")
            _add_layout(sheet, zipfile.ZipFile(package), source._worksheet_path, workbook, name)
            source.reset_dimensions()  # which some programs write wrongly
            for number, row in enumerate(source.iter_rows(), 1):
                workbook.put(
                    sheet, number, {c.column: _xlsx_text(c, book.epoch) for c in row if c.value is not None}
                )
            workbook.add(sheet)
    return workbook.document(*properties(archive))


def _xlsx_text(cell: Any, epoch: datetime) -> str:
    text, font = displayed(cell.value, cell.number_format, epoch), cell.font
    if font.strike or font.vertAlign or font.name in ("Symbol", "Wingdings", "Wingdings 2"):
        return spelled(
            [(text, Format(_SHIFTS.get(font.vertAlign, 0), bool(font.strike), font=font.name or ""))]
        )
    return text


def _without_runs(match: re.Match[bytes]) -> bytes:
    """Text whose parts look different, written out. openpyxl keeps them only if it loads the whole file."""
    source, plain = parse_xml(match[0]), etree.Element(match[1].decode())
    etree.SubElement(plain, "t").text = spelled(
        (
            run.findtext("t") or "",
            Format(
                _SHIFTS.get(setting(run, "rPr/vertAlign"), 0),
                setting(run, "rPr/strike") in ("on", "1", "true"),
                font=setting(run, "rPr/rFont"),
            ),
        )
        for run in source.iterfind("r")
    )
    return bytes(etree.tostring(plain))


def _add_layout(sheet: Sheet, package: zipfile.ZipFile, path: str, workbook: Workbook, name: str) -> None:
    """What openpyxl does not tell when it streams a sheet: what is merged or hidden, and the comments."""
    from openpyxl.utils import range_boundaries  # type: ignore[import-untyped]

    xml = package.read(path)
    for tag, attributes in _LAYOUT.findall(xml):
        said = dict(re.findall(r"(\w+)=[\"']([^\"']*)", attributes.decode()))
        if tag == b"mergeCell":
            sheet.merged.append(range_boundaries(said["ref"]))
        elif tag == b"row":
            sheet.hidden_rows.add(integer(said.get("r")))
        else:
            sheet.hidden_columns.update(
                range(integer(said.get("min")), min(integer(said.get("max")), 2**14) + 1)
            )
    if count := len(_NEVER_CALCULATED.findall(xml)) - len(_EMPTY_TEXT.findall(xml)):
        workbook.warnings.append(
            f"{name} has formulas with no stored value ({count:,} in {sheet.name}): save it in Excel."
        )
    links = "{}/_rels/{}.rels".format(*path.rsplit("/", 1))
    for link in parse_xml(package.read(links)) if links in package.namelist() else ():
        if link.get("Type", "").endswith("/comments"):
            for note in parse_xml(package.read(link.get("Target").lstrip("/"))).iter("{*}comment"):
                sheet.notes.append(
                    f"Comment on {attribute(note, 'ref')}: {' '.join(''.join(note.itertext()).split())}"
                )


def read_xls(file: BinaryIO, name: str) -> Document:
    import xlrd  # type: ignore[import-untyped]

    try:
        book = xlrd.open_workbook(
            file_contents=contents(file, name), formatting_info=True, logfile=io.StringIO(), ragged_rows=True
        )
    except xlrd.XLRDError as error:
        advice = "save it as XLSX, DOCX or PPTX, without a password"
        raise UsageError(f"{name} is encrypted, or is no workbook ({error}): {advice}.") from None
    workbook = Workbook(name)
    for source in book.sheets():
        sheet = Sheet(source.name, bool(source.visibility))
        sheet.merged = [
            (left + 1, top + 1, right, bottom) for top, bottom, left, right in source.merged_cells
        ]
        sheet.hidden_rows = {n + 1 for n, row in source.rowinfo_map.items() if row.hidden}
        sheet.hidden_columns = {n + 1 for n, column in source.colinfo_map.items() if column.hidden}
        sheet.notes = [
            f"Comment on {xlrd.cellname(*at)}: {note.text}" for at, note in source.cell_note_map.items()
        ]
        for row in range(source.nrows):
            workbook.put(
                sheet,
                row + 1,
                {n + 1: spelled(_xls_runs(book, source, row, n)) for n in range(source.row_len(row))},
            )
        workbook.add(sheet)
    return workbook.document("", {})


def _xls_runs(book: Any, sheet: Any, row: int, column: int) -> Iterator[Run]:
    import xlrd

    cell = sheet.cell(row, column)
    style = book.xf_list[cell.xf_index]
    value = bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value
    if cell.ctype == xlrd.XL_CELL_ERROR:
        value = xlrd.error_text_from_code.get(value, "#ERROR")
    epoch = datetime(1904, 1, 1) if book.datemode else datetime(1899, 12, 30)
    text = displayed(value, getattr(book.format_map.get(style.format_key), "format_str", None), epoch)
    starts = [(0, style.font_index), *sheet.rich_text_runlist_map.get((row, column), ())]
    for (start, index), (end, _) in zip(starts, [*starts[1:], (None, 0)], strict=True):
        font = book.font_list[index]
        yield (
            text[start:end],
            Format({1: 1, 2: -1}.get(font.escapement, 0), bool(font.struck_out), font=font.name),
        )
