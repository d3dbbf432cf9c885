"""Passages in SQLite, with FTS5 over their terms."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

from ray_agents.core.errors import UsageError
from ray_agents.core.evidence import Passage
from ray_agents.sources.passages import sections
from ray_agents.sources.readers import Page
from ray_agents.sources.terms import keywords, terms

VERSION = 1  # raise it when the tables, the terms or the cutting of passages change

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE files (id INTEGER PRIMARY KEY, url TEXT UNIQUE, stamp TEXT, problem TEXT);
CREATE TABLE passages (id INTEGER PRIMARY KEY, file INTEGER, fragment TEXT, title TEXT, text TEXT);
CREATE INDEX places ON passages (file, fragment);
CREATE VIRTUAL TABLE terms USING fts5(title, body, tokenize = ascii);
CREATE VIRTUAL TABLE vocabulary USING fts5vocab(terms, row);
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
        title = " ".join(terms(page.title))
        for passage, section in zip(page.passages, sections(p.text for p in page.passages), strict=True):
            fragment = "".join(passage.url.partition("#")[1:])
            row = self._db.execute(
                "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)", [file, fragment, page.title, passage.text]
            ).lastrowid
            body = " ".join(terms(f"{section}\n{passage.text}"))
            self._db.execute("INSERT INTO terms (rowid, title, body) VALUES (?, ?, ?)", [row, title, body])

    def read(self, url: str, fragment: str) -> list[Passage]:
        rows = self._db.execute(f"{_PASSAGES} WHERE url = ? ORDER BY passages.id", [url])
        return [
            Passage(*row) for row in rows if not fragment or unquote(row[0].partition("#")[2]) == fragment
        ]

    def search(self, query: str, limit: int) -> list[Passage]:
        match = " OR ".join(f'"{term}"' for term in keywords(query)[:64]) or '""'
        rows = self._db.execute("SELECT rowid FROM terms(?) ORDER BY rank LIMIT ?", [match, limit]).fetchall()
        return [Passage(*self._db.execute(f"{_PASSAGES} WHERE passages.id = ?", r).fetchone()) for r in rows]
