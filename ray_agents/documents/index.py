"""Passages in SQLite, with FTS5 over their terms."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from urllib.parse import unquote

from ray_agents.core.errors import UsageError
from ray_agents.core.evidence import Passage
from ray_agents.documents.passages import sections
from ray_agents.documents.ranking import Entry, search, subject_of
from ray_agents.documents.readers import Page
from ray_agents.documents.terms import terms

VERSION = 1  # raise it when the tables, the terms or the cutting of passages change
# How many passages FTS5 hands to the ranker, and how many it may score to find them: for the query's
# own terms, and for the names in each of its best matches.
_CANDIDATES, _SCORED = 60, 10_000
_BY_NAME, _SCORED_BY_NAME = 25, 600

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE files (id INTEGER PRIMARY KEY, url TEXT UNIQUE, stamp TEXT, problem TEXT);
CREATE TABLE passages (
    id INTEGER PRIMARY KEY, file INTEGER, fragment TEXT, title TEXT, text TEXT, subject TEXT
);
CREATE INDEX places ON passages (file);
CREATE INDEX subjects ON passages (subject);
CREATE VIRTUAL TABLE terms USING fts5(title, body, tokenize = ascii);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_PASSAGES = "SELECT url || fragment, title, text FROM passages JOIN files ON file = files.id"


class Index:
    """One connection, for one thread at a time. A file is indexed whole or not at all."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)

    @classmethod
    def create(cls, path: Path) -> "Index":
        """Open for writing. An index is only a cache, so one that is damaged or of another version goes."""
        version = None
        with closing(cls(path)) as old, suppress(sqlite3.DatabaseError):
            old.stamps()
            (version,) = old._db.execute("PRAGMA user_version").fetchone()
        if version != VERSION:
            for suffix in ("", "-wal", "-shm"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
            with closing(cls(path)) as new:
                new._db.executescript(_SCHEMA)
        index = cls(path)
        index._db.execute("PRAGMA synchronous = NORMAL")
        return index

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN")
        with self._db:
            yield

    def stamps(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT url, stamp FROM files"))

    def problems(self) -> list[str]:
        return [
            row[0] for row in self._db.execute("SELECT problem FROM files WHERE problem > '' ORDER BY url")
        ]

    def is_empty(self) -> bool:
        return not self._db.execute("SELECT 1 FROM passages LIMIT 1").fetchone()

    def put(self, url: str, stamp: str, pages: Iterable[Page]) -> None:
        """Replace a file's passages. If it cannot be read, keep the reason instead."""
        try:
            with self.transaction():
                file = self._replace(url, stamp, "")
                for page in pages:
                    self._add(file, page)
        except UsageError as error:
            with self.transaction():
                self._replace(url, stamp, str(error).encode(errors="replace").decode())

    def remove(self, url: str) -> None:
        with self.transaction():
            self._delete(url)

    def _delete(self, url: str) -> None:
        for (file,) in self._db.execute("SELECT id FROM files WHERE url = ?", [url]).fetchall():
            self._db.execute(
                "DELETE FROM terms WHERE rowid IN (SELECT id FROM passages WHERE file = ?)", [file]
            )
            self._db.execute("DELETE FROM passages WHERE file = ?", [file])
            self._db.execute("DELETE FROM files WHERE id = ?", [file])

    def _replace(self, url: str, stamp: str, problem: str) -> int | None:
        self._delete(url)
        return self._db.execute("INSERT INTO files VALUES (NULL, ?, ?, ?)", [url, stamp, problem]).lastrowid

    def _add(self, file: int | None, page: Page) -> None:
        title, subject = " ".join(terms(page.title)), subject_of(page.title)
        for passage, section in zip(page.passages, sections(page.passages), strict=True):
            fragment = "".join(passage.url.partition("#")[1:])
            values = [file, fragment, page.title, passage.text, subject]
            row = self._db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?)", values).lastrowid
            body = " ".join(terms(f"{passage.text}\n{section}"))
            self._db.execute("INSERT INTO terms (rowid, title, body) VALUES (?, ?, ?)", [row, title, body])

    def read(self, url: str, fragment: str) -> list[Passage]:
        rows = self._db.execute(f"{_PASSAGES} WHERE url = ? ORDER BY passages.id", [url])
        return [
            Passage(*row) for row in rows if not fragment or unquote(row[0].partition("#")[2]) == fragment
        ]

    def search(self, query: str, limit: int) -> list[Passage]:
        found: dict[tuple[str, str], Passage] = {}
        for entry in search(query, _Corpus(self._db, max(_CANDIDATES, limit))):  # copies of a file count once
            found.setdefault((entry.passage.title, entry.passage.text), entry.passage)
        return list(found.values())[: max(0, limit)]


class _Corpus:
    """The index as the ranker sees it. Terms hold no quotes, so a quoted phrase is never syntax."""

    def __init__(self, db: sqlite3.Connection, candidates: int) -> None:
        self._db = db
        self._candidates = candidates
        self.size: int = db.execute("SELECT count(*) FROM passages").fetchone()[0]

    def count(self, phrase: str) -> int:
        return int(self._db.execute("SELECT count(*) FROM terms(?)", [f'"{phrase}"']).fetchone()[0])

    def matching(self, counts: dict[str, int]) -> list[Entry]:
        return self._best(_rarest(counts, _SCORED), self._candidates) if counts else []

    def naming(self, counts: dict[str, int]) -> Iterator[Entry]:
        for name in counts:
            yield from self._entries("SELECT id FROM passages WHERE subject = ? LIMIT 3", name)
        if counts and min(counts.values()) <= _SCORED_BY_NAME:
            yield from self._best(_rarest(counts, _SCORED_BY_NAME), _BY_NAME)

    def _best(self, match: str, limit: int) -> list[Entry]:
        return self._entries("SELECT rowid AS id FROM terms(?) ORDER BY bm25(terms, 3) LIMIT ?", match, limit)

    def _entries(self, ids: str, *values: str | int) -> list[Entry]:
        rows = self._db.execute(
            f"""SELECT passages.id, url || fragment, passages.title, text, terms.title, body
            FROM ({ids}) AS chosen CROSS JOIN passages USING (id) CROSS JOIN files ON file = files.id
            CROSS JOIN terms ON terms.rowid = chosen.id""",
            values,
        )
        return [Entry(row[0], Passage(*row[1:4]), *row[4:]) for row in rows]


def _rarest(counts: dict[str, int], budget: int) -> str:
    """Scoring takes time for each passage that matches, and common terms add little. So they are left out."""
    phrases = sorted(counts, key=counts.__getitem__)
    affordable = sum(total <= budget for total in accumulate(map(counts.__getitem__, phrases)))
    return " OR ".join(f'"{phrase}"' for phrase in phrases[: max(1, affordable)])
