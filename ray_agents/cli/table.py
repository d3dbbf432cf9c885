"""A run's table as CSV, JSON Lines or Markdown."""

import csv
import io
import json
import re
from typing import Any, Literal
from urllib.parse import quote

from ray_agents.core.result import CitedFinding, Result

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[+-]?\d+)?")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$]")


def export_table(result: Result, format: Literal["csv", "jsonl", "markdown"]) -> str:
    """One line per row: its key, its fields, and the quotes behind it."""
    rows = result.table
    if format == "jsonl":
        return "".join(json.dumps(_record(row)) + "\n" for row in rows)
    names = list(dict.fromkeys(name for row in rows for name in row.fields))
    header = [
        "key",
        *(f"fields.{n}" if n in ("key", "sources", "quotes") else n for n in names),
        "sources",
        "quotes",
    ]
    lines = [header, *(_cells(row, names) for row in rows)]
    if format == "csv":
        text = io.StringIO()
        # Everything is quoted, so that a spreadsheet that splits at semicolons too cannot find a new cell.
        csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(
            map(_inert, line) for line in lines
        )
        return text.getvalue()
    marked = [[_escape(_inert(cell)) for cell in line] for line in lines]
    for line, row in zip(marked[1:], rows, strict=True):
        line[-2] = " ".join(map(_link, _urls(row)))
    marked.insert(1, ["---"] * len(header))
    return "".join(f"| {' | '.join(line)} |\n" for line in marked)


def _record(row: CitedFinding) -> dict[str, Any]:
    citations = [{"url": c.url, "title": c.title, "quote": c.quote} for c in row.citations]
    return {"key": row.key, "fields": row.fields, "citations": citations, "agents": row.agents}


def _cells(row: CitedFinding, names: list[str]) -> list[str]:
    values = [_text(value) for value in (row.key, *map(row.fields.get, names))]
    return [*values, "\n".join(_urls(row)), "\n".join(citation.quote for citation in row.citations)]


def _urls(row: CitedFinding) -> list[str]:
    return list(dict.fromkeys(citation.url for citation in row.citations))


def _text(value: Any) -> str:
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
