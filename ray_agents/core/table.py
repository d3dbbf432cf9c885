"""The rows that scripts record: one as a line of text, and all of them as CSV, JSON Lines or Markdown."""

import csv
import io
import json
import re
from typing import Any, Literal
from urllib.parse import quote

from ray_agents.core.errors import UsageError
from ray_agents.core.findings import CitedFinding

TableFormat = Literal["csv", "jsonl", "markdown"]

_OWN_COLUMNS = ("key", "sources", "quotes")
# Control characters may be dropped on the way to a spreadsheet, so they hide no formula.
_FORMULA = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufeff]*[=+\-@＝＋－＠]|[\t\r\n]")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[+-]?\d+)?")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$]")


def row_text(key: str, fields: dict[str, Any]) -> str:
    facts = "; ".join(
        f"{name}: {cell_text(value)}" for name, value in fields.items() if value not in (None, "")
    )
    return f"{key} — {facts}" if facts else key


def export_table(rows: list[CitedFinding], format: TableFormat) -> str:
    match format:
        case "csv":
            return csv_text(_grid(rows))
        case "jsonl":
            return "".join(json.dumps(_record(row)) + "\n" for row in rows)
        case "markdown":
            return _markdown(rows)
    raise UsageError(f"A table's format is csv, jsonl or markdown, not {format!r}.")


def _record(row: CitedFinding) -> dict[str, Any]:
    citations = [{"url": c.url, "title": c.title, "quote": c.quote} for c in row.citations]
    flagged = {"flag": row.flag, "support": row.support, "unsupported_figures": row.unsupported_figures}
    record = {"key": row.key, "fields": row.fields, "citations": citations, "agents": row.agents}
    return record | flagged if row.flag else record


def csv_text(grid: list[list[str]]) -> str:
    text, cells = io.StringIO(), (map(_inert, line) for line in grid)
    # Everything is quoted, so that a spreadsheet that splits at semicolons too cannot find a new cell.
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(cells)
    return text.getvalue()


def _markdown(rows: list[CitedFinding]) -> str:
    header, *lines = ([*map(_escape, line)] for line in _grid(rows))
    for line, row in zip(lines, rows, strict=True):
        line[-2] = " ".join(map(_link, _urls(row)))
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, ["---"] * len(header), *lines])


def _grid(rows: list[CitedFinding]) -> list[list[str]]:
    """The header, then each row's key, fields, flag (if any row has one), sources and quotes."""
    names = list(dict.fromkeys(name for row in rows for name in row.fields))
    flag = ["flag"] * any(row.flag for row in rows)
    own = (*_OWN_COLUMNS, *flag)
    lines = [["key", *(f"fields.{n}" if n in own else n for n in names), *flag, "sources", "quotes"]]
    for row in rows:
        values = map(cell_text, (row.key, *map(row.fields.get, names), *[row.flag] * len(flag)))
        lines.append([*values, "\n".join(_urls(row)), "\n".join(c.quote for c in row.citations)])
    return [[*map(_inert, line)] for line in lines]


def _urls(row: CitedFinding) -> list[str]:
    return list(dict.fromkeys(citation.url for citation in row.citations))


def cell_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _inert(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula. After an apostrophe it is text."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _escape(cell: str) -> str:
    return "<br>".join(_MARKUP.sub(r"\\\g<0>", cell).splitlines())


def _link(url: str) -> str:
    if not url.startswith(("http://", "https://", "file://")):
        return _escape(_inert(url))
    return f"<{quote(url, safe='%/:?#@!$&()*+,;=')}>"
