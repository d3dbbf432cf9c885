"""The one reader of CSV, TSV and JSON Lines, as people and spreadsheets save them."""

import csv
import json
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, dropwhile, islice, pairwise
from pathlib import Path
from typing import Any, TextIO

from ray_agents.core.errors import UsageError

JSON_LINES = (".jsonl", ".ndjson")
TABLES = (".csv", ".tsv")
MAX_RECORD = 10_000_000  # characters in a line or a cell; a file is streamed, so it may be any size
_SAMPLE = 50  # lines from which a table's separator and header are worked out
_BLANK = re.compile(r"\s*+(?:```\w*)?\s*")  # or the fence around a table pasted from a chat

Row = tuple[int, list[str]]
Skip = Callable[[str], None]  # is told what is wrong with a line


def _refuse(fault: str) -> None:
    raise UsageError(fault) from None


def read_records(path: str | Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each record with the line it starts on. Field names are normalised: `Max Cost` is `max_cost`."""
    path = Path(path)
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from parse_records(file, path)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text: save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None


def parse_records(file: TextIO, path: Path, skip: Skip = _refuse) -> Iterator[tuple[int, dict[str, Any]]]:
    """As `read_records`, from an open file. With `skip`, a bad line costs only its own record."""
    if (suffix := path.suffix.lower()) not in JSON_LINES + TABLES:
        raise UsageError(f"{path} is not a file of records: give an unpacked .csv, .tsv or .jsonl file.")
    return (_objects if suffix in JSON_LINES else _table)(_lines(file, path, skip), path, skip)


def _lines(file: TextIO, path: Path, skip: Skip) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD + 1), ""), 1):
        if len(line) > MAX_RECORD:
            skip(f"{path}, line {number}: over {MAX_RECORD:,} characters; split the record.")
            while line and not line.endswith("\n"):
                line = file.readline(MAX_RECORD)
            line = "\n"
        if "\0" in line:
            raise UsageError(f"{path} is not UTF-8 text: save it as UTF-8.")
        yield line


def _objects(lines: Iterator[str], path: Path, skip: Skip) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        if _BLANK.fullmatch(line := line.lstrip("\ufeff")):  # files that were joined keep their marks
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "too large or too deep"
            skip(f"{path}, line {number}: bad JSON ({cause}); write one object a line.")
            continue
        if not isinstance(record, dict):
            skip(f"{path}, line {number}: not a JSON object; write one object a line.")
            continue
        yield number, dict(zip(_names(record), record.values(), strict=True))


def _table(lines: Iterator[str], path: Path, skip: Skip) -> Iterator[tuple[int, dict[str, Any]]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    sample = list(islice(lines, _SAMPLE))
    if sample and (hint := re.fullmatch(r'"?sep=([,;|\t])"?\s*', sample[0])):  # Excel's own convention
        sample[0], separators = "\n", hint[1]
    else:
        separators = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    separator = max(separators, key=lambda separator: _layout(sample, separator, path)[0])
    fit, start = _layout(sample, separator, path)
    if not any(fit):  # a plain list, in which nobody quotes a comma
        separator = "\x1f"
    rows = (row for row in _rows(chain(sample, lines), separator, path, skip) if row[0] >= start)
    _, header = next(rows, (0, []))
    names = _names(header)
    for number, cells in rows:
        if any(cell.strip() for cell in cells[len(header) :]):
            skip(
                f"{path}, line {number}: {len(cells)} cells under {len(header)} headings; "
                f"put double quotes around a cell that holds {separator!r}."
            )
            continue
        if len(header) > 1 and cells == header:  # tables that were joined repeat it
            continue
        columns = zip(names, header, chain(map(str.strip, cells), [""] * len(header)), strict=False)
        yield number, {name: cell for name, heading, cell in columns if cell or heading.strip()}


def _rows(lines: Iterable[str], separator: str, path: Path, skip: Skip = _refuse) -> Iterator[Row]:
    """The rows that are not blank. The lines that an open quote has swallowed are read again."""
    end = "\0"  # which no line holds: it comes back alone, unless an open quote has swallowed it
    rest, again, taken = iter(lines), deque[str](), list[str]()

    def take() -> str:
        taken.append(again.popleft() if again else next(rest, end))
        return taken[-1]

    number = 1
    while True:
        taken.clear()
        feed = iter(lambda: None if taken[-1:] == [end] else take(), None)
        try:
            cells = next(csv.reader(feed, delimiter=separator, skipinitialspace=True))
            if len(taken) > 1:  # a later cell's opening quote must not pass for this one's closing quote
                trimmed = (re.sub(r'" +(?=[,;|\t\n])', '"', line) for line in taken)
                next(csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            skip(f'{path}, line {number}: a quote is never closed; write a quote inside a cell as "".')
            again.extendleft(reversed(taken[1:]))
            number += 1
            continue
        if cells == [end]:
            return
        if not _BLANK.fullmatch("".join(cells)):
            yield number, cells
        number += len(taken)


def _layout(sample: list[str], separator: str, path: Path) -> tuple[tuple[int, int], int]:
    """How well a separator fits (rows of one width, then that width), and the header's line under it."""
    rows: list[Row] = []
    with suppress(UsageError):  # the sample may end inside a quoted cell
        rows.extend(_rows(sample, separator, path))
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    if not widths or _is_list(rows):
        return (0, 0), _list_start(rows)
    width, count = max(widths.items(), key=lambda pair: (pair[1], -pair[0]))
    filled = {number: sum(bool(cell.strip()) for cell in cells) for number, cells in rows}
    full = min(width, max(filled.values()))
    # A title fills few cells, or stands apart. A header may leave a column unnamed.
    header = next(
        number for number, n in filled.items() if n >= full or (n > full / 2 and number + 1 in filled)
    )
    return (count, width), header


def _is_list(rows: list[Row]) -> bool:
    """Whether this is one column, in which the separator is only punctuation."""
    if len(rows[0][1]) > 1:
        return False
    first, *rest = dropwhile(lambda cells: len(cells) == 1, (cells for _, cells in rows))
    prose = first[-1].rstrip().endswith(("?", ".", "!")) or len(first[0].split()) > 4
    uneven = sum(len(cells) != len(first) for cells in rest)
    return not rest or uneven > len(rest) / 2 or (prose and (uneven > 0 or len(rows[0][1][0].split()) == 1))


def _list_start(rows: list[Row]) -> int:
    """A lone column's header is its first row, unless that is a comment, or a title that stands apart."""
    rows = list(dropwhile(lambda row: row[1][0].startswith("#"), rows))
    if rows and len(rows[0][1][0].split()) > 1:
        for (above, _), (number, cells) in pairwise(rows[:4]):
            if number > above + 1 and " ".join(cells).strip().isidentifier():
                return number
    return rows[0][0] if rows else 0


def _names(headings: Iterable[str]) -> list[str]:
    names: dict[str, None] = {}
    for column, heading in enumerate(headings, 1):
        name = "_".join(heading.lower().replace("-", " ").split()) or f"column_{column}"
        while name in names:
            name = f"{name}_{column}"
        names[name] = None
    return list(names)
