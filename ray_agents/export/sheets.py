"""A result's tables, as CSV or as an Excel workbook."""

import io
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ray_agents.core.evidence import markers, strip_markers
from ray_agents.core.findings import Citation, CitedFinding
from ray_agents.core.result import Result
from ray_agents.core.table import csv_text
from ray_agents.export import content
from ray_agents.export.tree import ADDED, Node, printable

Grid = list[list[Any]]  # a header, and then rows of JSON values

LONGEST_CELL = 32_767  # characters, in Excel
EXACT_DIGITS = 15  # of a number, in Excel
WIDEST_COLUMN = 60
_OWN_COLUMNS = ("sources", "quotes", "flags")
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,9})(?:\.\d{0,4}[1-9])?", re.ASCII)  # 007 and 3.10 are text


def write_csv(result: Result) -> bytes:
    text = csv_text([[printable(content.as_text(cell)) for cell in row] for row in _tables(result)[0]])
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")  # without its mark, Excel misreads UTF-8


def write_xlsx(result: Result) -> bytes:
    sheets = {"Table" if n == 1 else f"Table {n}": grid for n, grid in enumerate(_tables(result), 1)}
    sheets["Answer"] = [["part", "text"], *_notes(result)]
    cited = content.sources(result, result.findings)
    sheets["Sources"] = [["n", "source", "url", "quote", "flags"]]
    sheets["Sources"] += [
        [c.n, content.name(c), c.url, c.quote, "\n".join(content.caveats(c))] for c in cited
    ]
    return _workbook(sheets)


def _workbook(sheets: dict[str, Grid]) -> bytes:
    from openpyxl import Workbook  # type: ignore[import-untyped]
    from openpyxl.cell import WriteOnlyCell  # type: ignore[import-untyped]
    from openpyxl.styles import Alignment, Font  # type: ignore[import-untyped]
    from openpyxl.utils import get_column_letter  # type: ignore[import-untyped]

    book, wrapped, bold = (
        Workbook(write_only=True),
        Alignment(vertical="top", wrap_text=True),
        Font(bold=True),
    )

    def cell(sheet: Any, value: Any, is_header: bool) -> Any:
        made = WriteOnlyCell(sheet, value := _cell_value(value))
        made.alignment = wrapped
        if isinstance(value, str):  # never a formula, even once the cell has been edited
            made.data_type, made.quotePrefix = "s", True
        if is_header:
            made.font = bold
        return made

    for name, grid in sheets.items():
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        sheet.auto_filter.ref = f"A1:{get_column_letter(len(grid[0]))}{len(grid)}"
        for x, column in enumerate(zip(*grid[:200], strict=True), 1):
            widest = max(len(content.as_text(value)) for value in column)
            sheet.column_dimensions[get_column_letter(x)].width = min(WIDEST_COLUMN, widest + 4)
        for y, row in enumerate(grid):
            sheet.append([cell(sheet, value, y == 0) for value in row])
    book.save(file := io.BytesIO())
    return file.getvalue()


def _cell_value(value: Any) -> Any:
    if isinstance(value, int | float) and abs(value) < (
        10**EXACT_DIGITS if isinstance(value, int) else math.inf
    ):
        return value
    text = re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", printable(content.as_text(value)))  # Excel's escape
    return (
        text or None
        if len(text) <= LONGEST_CELL
        else text[: LONGEST_CELL - 99] + "… (cut: a cell holds no more)"
    )


def _tables(result: Result) -> list[Grid]:
    """The rows that scripts recorded, and the answer's own tables. With neither, its findings."""
    sources = {citation.n: citation for citation in result.citations}
    rows = [({"key": row.key} | _renamed(row.fields, "key"), row) for row in result.table]
    tables = [_of_findings(rows)] if rows else []
    if result.output is not None:
        tables += [_of_records(records, result, sources) for records in _records(result.to_dict()["output"])]
    else:
        found = (each for block in content.answer(result) for each in block.walk() if each.tag == "table")
        tables += [_of_markdown(table, sources) for table in found]
    statements = [({"statement": f.text, "support": f.support}, f) for f in result.findings]
    return tables or [_of_findings(statements) if statements else [["statement", "support", *_OWN_COLUMNS]]]


def _renamed(fields: dict[str, Any], *taken: str) -> dict[str, Any]:
    return {f"fields.{name}" if name in (*taken, *_OWN_COLUMNS) else name: v for name, v in fields.items()}


def _of_findings(rows: list[tuple[dict[str, Any], CitedFinding]]) -> Grid:
    names = content.columns(record for record, _ in rows)
    lines = ([*map(record.get, names), *_evidence(f.citations, [content.flag_of(f)])] for record, f in rows)
    return [[*names, *_OWN_COLUMNS], *lines]


def _of_markdown(table: Node, sources: dict[int, Citation]) -> Grid:
    def value(cell: Node) -> Any:
        text = cell.text(without=ADDED).strip()
        return text if not _PLAIN_NUMBER.fullmatch(text) else float(text) if "." in text else int(text)

    header, *rows = table.nodes
    grid: Grid = [[*(cell.text(without=ADDED).strip() for cell in header.nodes), *_OWN_COLUMNS]]
    for row in rows:
        added = [*row.walk(), *header.walk()]  # a column may be cited once, in its header
        cited = [sources[int(each.value)] for each in added if each.tag == "cite"]
        flags = [each.text().removeprefix("⚠ ") for each in added if each.tag == "mark"]
        grid.append([*map(value, row.nodes), *_evidence(cited, flags)])
    return grid


def _records(data: Any) -> Iterator[list[dict[str, Any]]]:
    """Data's tables: itself if it is a list, or its lists of objects, or else itself as one row."""
    if isinstance(data, list):
        yield [item if isinstance(item, dict) else {"value": item} for item in data]
    elif isinstance(data, dict):
        lists = [
            v for v in data.values() if v and isinstance(v, list) and all(isinstance(i, dict) for i in v)
        ]
        yield from lists or [[data]]


def _of_records(records: list[dict[str, Any]], result: Result, sources: dict[int, Citation]) -> Grid:
    names = content.columns(records := [_renamed(record) for record in records])
    flagged = [statement for statement in result.statements if statement.flag]
    grid: Grid = [[*names, *_OWN_COLUMNS]]
    for record in records:
        texts = [*_strings(record)]
        cited = [sources[n] for text in texts for n in markers(text) if n in sources]
        cells = [strip_markers(v) if isinstance(v, str) else v for v in map(record.get, names)]
        flags = [s.flag for s in flagged if any(s.text in strip_markers(text) for text in texts)]
        grid.append([*cells, *_evidence(cited, flags)])
    return grid


def _strings(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _strings(item)


def _evidence(citations: list[Citation], flags: Iterable[str]) -> list[str]:
    """A row's sources, quotes and flags, with one to a line."""
    caveats = (caveat for citation in citations for caveat in content.caveats(citation))
    columns = ((c.url for c in citations), (c.quote for c in citations), [*flags, *caveats])
    return ["\n".join(dict.fromkeys(filter(None, column))) for column in columns]


def _notes(result: Result) -> Iterator[list[str]]:
    yield ["question", result.question]
    if notice := content.notice(result):
        yield ["warning", notice]
    yield from (["answer", part] for part in re.split(r"\n\s*\n", result.answer.strip()))
    yield from (["flag", f"{s.text}\n⚠ {s.flag}"] for s in result.statements if s.flag)
    for conflict in result.conflicts:
        findings = (result.findings[i] for i in conflict.findings)
        sides = (f"{f.text} {''.join(f'[{c.n}]' for c in f.citations)}" for f in findings)
        yield ["conflict", "\n".join([content.heading(conflict), *sides, conflict.reason]).strip()]
    yield from (["warning", warning] for warning in result.warnings)
    yield ["run", content.about(result)]
