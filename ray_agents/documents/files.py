"""The files of an index, and the ways in which people and models name them."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import accumulate
from pathlib import PurePosixPath
from unicodedata import normalize
from urllib.parse import unquote

from ray_agents.core.text import byte_size
from ray_agents.documents.retriever import DocumentInfo

_FIELDS_SHOWN = 20
_TITLE_SHOWN = 80  # characters


@dataclass(frozen=True)
class File:
    id: int
    url: str
    name: str  # its path within the collection
    title: str
    date: str
    pages: int
    records: int
    fields: str  # its records' names for them, as JSON
    passages: int
    undated: int  # of its documents

    @cached_property
    def path(self) -> str:
        return _plain(self.url)

    @cached_property
    def key(self) -> str:
        return _folded(self.name)

    @property
    def kind(self) -> str:
        return PurePosixPath(self.name.lower().removesuffix(".gz")).suffix or "with no ending"

    @property
    def info(self) -> DocumentInfo:
        details = [self.date, counted(self.pages, "page") * bool(self.pages)]
        if self.records:
            details.append(counted(self.records, "record"))
            if fields := json.loads(self.fields):
                details.append(
                    f"fields: {', '.join(fields[:_FIELDS_SHOWN])}{', …' * bool(fields[_FIELDS_SHOWN:])}"
                )
        title = "" if self.title == self.name.rpartition("/")[2] else self.title
        return DocumentInfo(self.name, title, "; ".join(filter(None, details)))


Match = Callable[[Sequence[File], str], list[File]]


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def line_of(info: DocumentInfo) -> str:
    title = info.title if len(info.title) <= _TITLE_SHOWN else f"{info.title[:_TITLE_SHOWN]}…"
    line = f"- {info.url}{f': {title}' * bool(title)}{f' ({info.details})' * bool(info.details)}"
    return " ".join(line.split())


def called(files: Sequence[File], typed: str) -> list[File]:
    """The files that have this URL, path, name or title. Each way is tried only if the stricter ones fail."""
    return _first(files, _names(typed))


def within(files: Sequence[File], typed: str) -> list[File]:
    """As `called`, or else those in a folder, those that fit a pattern, or those with it in their path."""
    key = _folded(_plain(typed)).strip("/")
    *exact, stem, title = _names(typed)
    return _first(
        files,
        [
            *exact,
            lambda file: file.path.startswith(f"{_plain(typed).rstrip('/')}/") or key in ("", "."),
            lambda file: file.key.startswith(f"{key}/"),
            lambda file: f"/{key}/" in file.key,
            stem,
            lambda file: fits(file.name, key, loosely=False),
            lambda file: f"/{key}/" in _folded(file.path),
            lambda file: fits(file.path, key, loosely=False),
            lambda file: fits(file.name, key),
            title,
        ],
    )


def fits(name: str, pattern: str, loosely: bool = True) -> bool:
    """Whether a path or its end fits a pattern such as `2023/*.pdf` or, `loosely`, holds it."""
    name, pattern = _folded(name), re.sub(r"\*+/?(?<=\*\*/)|\*+", "*", _folded(pattern))
    if fnmatchcase(name, pattern) or fnmatchcase(name, f"*/{pattern}"):
        return True
    return loosely and _letters(pattern) != "" and "*" not in pattern and _letters(pattern) in _letters(name)


def _names(typed: str) -> list[Callable[[File], bool]]:
    path = _plain(typed)
    key = _folded(path)
    return [
        lambda file: path in (file.path, file.name) or typed == file.name,
        lambda file: f"/{_folded(file.path)}".endswith(f"/{key}"),
        lambda file: re.sub(r"\.\w+(\.gz)?$", "", f"/{file.key}").endswith(f"/{key}"),
        lambda file: _folded(file.title) == _folded(typed.strip()),
    ]


def _first(files: Sequence[File], tests: Sequence[Callable[[File], bool]]) -> list[File]:
    return next(filter(None, ([file for file in files if test(file)] for test in tests)), [])


def _plain(typed: str) -> str:
    """A URL as a path, however it was escaped."""
    text = typed.strip().strip("<>\"'")
    if text.lower().startswith("file:"):
        return "/" + unquote(text[5:].removeprefix("//localhost"), errors="surrogateescape").lstrip("/")
    return text.replace("\\", "/").removeprefix("./")


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else normalize("NFC", text).casefold()


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text)


def totals(files: Sequence[File]) -> str:
    """Such as `44 files (42 .pdf, 2 .csv), 4,310 pages, 200 records`."""
    kinds = Counter(file.kind for file in files).most_common()
    named = ", ".join(f"{n:,} {kind}" for kind, n in kinds[:8]) + ", …" * bool(kinds[8:])
    sizes = {"page": sum(file.pages for file in files), "record": sum(file.records for file in files)}
    more = "".join(f", {counted(n, noun)}" for noun, n in sizes.items() if n)
    return f"{counted(len(files), 'file')} ({named}){more}"


def overview(files: Sequence[File], tokens: int) -> str:
    """The collection's size and kinds, and as much of its files or folders as `tokens` hold."""
    head = f"{totals(files)}:"
    room = 4 * tokens - byte_size(head) - len("\n… and 1,000,000 more")
    for lines in _views(files):
        kept = sum(size <= room for size in accumulate(byte_size(line) + 1 for line in lines))
        if kept == len(lines):
            break
    return "\n".join([head, *lines[:kept], *[f"… and {len(lines) - kept:,} more"] * (kept < len(lines))])


def _views(files: Sequence[File]) -> Iterator[list[str]]:
    """From the fullest to the shortest."""
    yield [line_of(file.info) for file in files]
    yield [line_of(replace(file.info, title="")) for file in files]
    for depth in (3, 2, 1):
        folders: dict[str, list[File]] = {}
        for file in files:
            folders.setdefault("/".join(file.name.split("/")[:-1][:depth]), []).append(file)
        loose = folders.pop("", [])
        yield [
            *(line_of(DocumentInfo(f"{name}/", "", totals(held))) for name, held in folders.items()),
            *(line_of(file.info if file.records else DocumentInfo(file.name)) for file in loose),
        ]
