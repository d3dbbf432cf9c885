"""CSV, TSV and JSON Lines, where each record is a document."""

import json
from collections.abc import Iterator
from dataclasses import replace
from io import TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO

from ray_agents.catalog.records import parse_records
from ray_agents.core.errors import UsageError
from ray_agents.documents.document import Document, clean
from ray_agents.documents.formats.common import MAX_BYTES, encoding_of, iso_date
from ray_agents.documents.markdown import markdown_blocks

_TITLE_FIELDS = ("title", "name", "subject", "headline")
_TEXT_FIELDS = ("text", "content", "contents", "body")
_DATE_FIELDS = ("date", "published", "published_at", "created", "created_at", "timestamp", "updated_at")
_NAMED = 5  # bad lines; the rest are counted


def read_records(file: BinaryIO, name: str) -> Iterator[Document]:
    faults: list[str] = []
    skipped = 0

    def skip(fault: str) -> None:
        nonlocal skipped
        if (skipped := skipped + 1) <= _NAMED:
            faults.append(fault)

    last = None
    encoding = _encoding(file, name)
    lines = TextIOWrapper(file, encoding, errors="replace")
    for count, (line, record) in enumerate(parse_records(lines, Path(name), skip), 1):
        if last:
            yield last
        last = record_document(record, count + skipped, f"line {line}")
    if not last:
        raise UsageError(faults[0] if faults else f"{name} holds no records.")
    warnings = [f"Skipped a record: {fault}" for fault in faults]
    if skipped > _NAMED:
        warnings.append(f"Skipped {skipped - _NAMED:,} more bad records of {name}.")
    yield replace(last, warnings=warnings)


def _encoding(file: BinaryIO, name: str) -> str:
    start = file.read(MAX_BYTES)
    file.seek(0)
    return "utf-8" if len(start) == MAX_BYTES and start.isascii() else encoding_of(start, name)


def record_document(record: dict[str, Any], number: int, place: str) -> Document:
    fields = {clean(name): text for name, value in record.items() if (text := clean(_written(value)).strip())}
    title = next((name for name in _TITLE_FIELDS if name in fields), "")
    body = next((name for name in _TEXT_FIELDS if name in fields), "")
    shown_elsewhere = ("id", "_id", title, body) if body else ()
    rest = "\n".join(f"{name}: {text}" for name, text in fields.items() if name not in shown_elsewhere)
    blocks = markdown_blocks(f"{fields.get(body, '')}\n\n{rest}".strip(), place)
    metadata = {name: text for name, text in fields.items() if name not in (body, "date")}
    if day := next(filter(None, (iso_date(fields[name]) for name in _DATE_FIELDS if name in fields)), ""):
        metadata["date"] = day
    key = fields.get("id") or fields.get("_id") or str(number)
    return Document(list(blocks), fields.get(title, ""), metadata, id=key)


def _written(value: Any) -> str:
    if value in (None, [], {}):
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
