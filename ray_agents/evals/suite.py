"""Suites of tasks: our own JSON Lines or CSV, and the published benchmarks as they are downloaded."""

import ast
import base64
import hashlib
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any, Literal

from ray_agents.catalog.records import read_records
from ray_agents.config.options import check_text
from ray_agents.core.errors import UsageError
from ray_agents.driver.questions import COLUMNS as QUESTIONS

MAX_TASKS = 100_000
MAX_ANSWER = 20_000  # characters in a task's expected answers
ANSWERS = ("answers", "answer", "expected", "expected_answer", "gold", "ground_truth", "target", "reference")

Record = dict[str, Any]


@dataclass(frozen=True)
class Task:
    id: str
    question: str
    answers: tuple[str, ...] = ()  # any one of them is right; of a set, all are wanted
    kind: Literal["single", "set", "wide"] = "single"
    rows: int = 0  # that a wide task asks for
    supporting_ids: tuple[str, ...] = ()  # of the records that hold the answer
    sealed: bool = False  # its publisher encrypted it, to keep it off the web


@dataclass(frozen=True)
class Suite:
    path: Path
    tasks: tuple[Task, ...]
    withheld: int = 0  # rows that the publisher left without an instruction, or unscored

    @property
    def name(self) -> str:
        return str(self.path)


def load_suite(path: str | Path, limit: int | None = None) -> Suite:
    """The first `limit` tasks. Every row is checked, so that a bad one is found before any spending."""
    path, withheld = Path(path).expanduser(), 0
    tasks: list[Task] = []
    lines: dict[str, int] = {}
    for line, record in read_records(path):
        try:
            if _is_withheld(record):
                withheld += 1
                continue
            task = _task(record, default_id=str(len(tasks) + 1))
            if (first := lines.setdefault(task.id, line)) != line:
                raise UsageError(f"the id {task.id[:60]!r} is on line {first} too. Give each task its own.")
            if len(tasks) == MAX_TASKS:
                raise UsageError(f"a suite holds at most {MAX_TASKS:,} tasks. Split the file.")
        except UsageError as error:
            raise UsageError(f"{path}, line {line}: {error}") from None
        tasks.append(task)
    if not tasks:
        raise UsageError(f"{path} holds no tasks. Each row needs a `question` and an `answer`.")
    return Suite(path, tuple(tasks[:limit]), withheld)


def split_items(text: str) -> list[str]:
    """The items of a list in prose. Commas part them only if nothing stronger does."""
    separator = r"[;\n|]" if re.search(r"[;\n|]", text.strip()) else r",(?!\d{3}\b)"
    items = (re.sub(r"^\s*(?:[-*•]|\d+[.)]|and)\s+", "", item).strip() for item in re.split(separator, text))
    return [item for item in items if item]


def _task(record: Record, default_id: str) -> Task:
    id = str(_first(record, "id", "task_id", default=default_id)).strip()
    if "task_tree_json" in record:  # WANDR
        question = check_text(record.get("instruction", ""), "instruction")
        return Task(id, question, kind="wide", rows=_rows_in_tree(record["task_tree_json"]))
    question, answer = _first(record, *QUESTIONS), _first(record, *ANSWERS)
    if question is None:
        raise _missing("question", QUESTIONS, record)
    if sealed := bool(record.get("canary")) and "problem" in record:  # BrowseComp
        question, answer = (_decrypt(text, str(record["canary"])) for text in (question, answer))
    question = check_text(question, "question")
    if (rows := _first(record, "rows")) is not None:
        return Task(id, question, kind="wide", rows=_count(rows))

    items = _first(record, "items")
    is_set = items is not None or str(record.get("answer_type", "")).strip().lower().startswith("set")
    if is_set:
        answers = _texts(answer if items is None else items, split=True)
    else:
        answers = _texts(answer) + _texts(_first(record, "aliases", "answer_aliases"))
    if not answers:
        raise _missing("answer", (*ANSWERS, "items"), record)
    supporting = _texts(record.get("supporting_ids"), split=True)
    return Task(id, question, answers, "set" if is_set else "single", 0, supporting, sealed)


def _first(record: Record, *names: str, default: Any = None) -> Any:
    return next((record[name] for name in names if record.get(name) not in (None, "")), default)


def _missing(what: str, headings: tuple[str, ...], record: Record) -> UsageError:
    if record.keys() & headings:
        return UsageError(f"the {what} is empty. Fill it in, or remove the row.")
    return UsageError(f"no `{what}` among the fields {', '.join(map(repr, list(record)[:10]))}. Add it.")


def _texts(value: Any, split: bool = False) -> tuple[str, ...]:
    """A value or a list of them. In a table's cell, a list is written as in JSON or Python."""
    if len(str(value)) > MAX_ANSWER:
        raise UsageError(f"an answer may be {MAX_ANSWER:,} characters long. Shorten it.")
    if isinstance(value, str) and re.fullmatch(r"""\[\s*(?:["'].*)?\]""", value.strip(), re.DOTALL):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            value = json.loads(value) if re.match(r'\s*\[\s*"[^\']*$', value) else ast.literal_eval(value)
    if isinstance(value, str) and split:
        value = split_items(value)
    values = [] if value is None else value if isinstance(value, list) else [value]
    if not all(isinstance(item, str | int | float) for item in values):
        raise UsageError(f"{value!r:.60} should be text, a number, or a list of those.")
    texts = (("yes" if item else "no") if isinstance(item, bool) else str(item).strip() for item in values)
    return tuple(dict.fromkeys(text.encode(errors="replace").decode() for text in texts if text))


def _count(value: Any) -> int:
    if not re.fullmatch(r"[1-9]\d{0,8}(?:\.0+)?", str(value).strip()):
        raise UsageError(f"the number of rows is {value!r:.40}. It should be a whole number above 0.")
    return int(float(value))


def _decrypt(text: Any, canary: str) -> str:
    try:
        data = base64.b64decode(text, validate=True)
        return bytes(a ^ b for a, b in zip(data, cycle(hashlib.sha256(canary.encode()).digest()))).decode()
    except (ValueError, TypeError):
        raise UsageError(
            "this row does not decrypt with its `canary`. If the file is plain text, remove that column."
        ) from None


def _is_withheld(record: Record) -> bool:
    unscored = str(record.get("scored")).lower() == "false"
    return "task_tree_json" in record and (unscored or not record.get("instruction"))


def _rows_in_tree(tree: Any) -> int:
    """Each node wants so many of its first key, so many of the second for each of those, and so on."""

    def hierarchies(node: Any) -> Iterator[list[Record]]:
        if isinstance(node, dict) and node.get("key_hierarchy"):
            yield node["key_hierarchy"]
        for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            yield from hierarchies(child)

    try:
        found = hierarchies(json.loads(tree) if isinstance(tree, str) else tree)
        rows = sum(math.prod(_count(key.get("required") or 1) for key in keys) for keys in found)
    except (json.JSONDecodeError, TypeError, AttributeError, RecursionError):
        rows = 0
    if not rows:
        raise UsageError("`task_tree_json` holds no `key_hierarchy` with required counts.")
    return rows
