"""Files of questions, for a batch."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ray_agents.catalog.files import read_text
from ray_agents.catalog.records import JSON_LINES, TABLES, read_records
from ray_agents.config.options import RESEARCHER_OPTIONS, check_text, configured_options
from ray_agents.core.errors import UsageError

MAX_TEXT_FILE = 64 * 2**20
COLUMNS = ("question", "questions", "query", "prompt", "problem", "task", "input")
_PACE = ("requests_per_minute", "tokens_per_minute", "max_concurrency", "max_cost")


def read_questions(path: Path) -> Iterator[dict[str, Any]]:
    """Each question, with its `id` if the file has one."""
    count = 0
    for line, item in _from_records(path) if path.suffix.lower() in JSON_LINES + TABLES else _from_text(path):
        try:
            yield item | {"question": check_text(item["question"], "question")}
        except UsageError as error:
            raise UsageError(f"{path}, line {line}: {error}") from None
        count += 1
    if not count:
        raise UsageError(f"{path} holds no questions. In a CSV file, put them under a `question` heading.")


def batch_name(path: Path, options: Mapping[str, Any]) -> str:
    """The same file is the same batch, unless a setting that bears on the answers has changed."""
    settings = {
        name: v
        for name, v in (configured_options() | dict(options)).items()
        if name not in (*RESEARCHER_OPTIONS, *_PACE, "extra_headers")
    }
    digest = hashlib.sha256(json.dumps([path.resolve(), settings], sort_keys=True, default=str).encode())
    return f"{path.name}@{digest.hexdigest()[:12]}"


def _from_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, record in read_records(path):
        if not (column := next((name for name in COLUMNS if name in record), None)):
            found = ", ".join(map(repr, list(record)[:10]))
            raise UsageError(
                f"{path}, line {line}: no `question` among the fields {found}. Add that heading."
            )
        yield line, {"question": record[column], "id": record.get("id")}


def _from_text(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    text = read_text(path, MAX_TEXT_FILE)
    if "\0" in text or path.suffix.lower() == ".json":
        raise UsageError(f"{path} is not a list of questions. Save it as UTF-8 .txt, .csv or .jsonl.")
    for line, written in enumerate(text.split("\n"), 1):
        if (
            (question := written.strip())
            and not question.startswith("# ")
            and question.lower() not in COLUMNS
        ):
            yield line, {"question": question}
