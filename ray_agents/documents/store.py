"""An index's folder, and writing to it: passages go into SQLite, and their terms into Tantivy."""

import hashlib
import json
import os
import secrets
import shutil
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from ray_agents.core.errors import UsageError
from ray_agents.documents.names import file_names
from ray_agents.documents.rows import DocumentRows
from ray_agents.documents.scoring import subject_of
from ray_agents.documents.terms import terms
from ray_agents.documents.words import Words, WordWriter, create_words

VERSION = 3  # raise it when the tables, the terms or the joining of passages change
DATABASE, WORDS, REVISION = "passages.sqlite", "words", "revision"
COMMIT_SECONDS = 3.0  # the most work that a crash loses

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, url TEXT UNIQUE, name TEXT, stamp TEXT, problem TEXT, warnings TEXT,
    title TEXT, date TEXT, pages INTEGER, records INTEGER, fields TEXT, passages INTEGER, undated INTEGER
);
CREATE TABLE names (file INTEGER, term TEXT, weight REAL, PRIMARY KEY (term, file)) WITHOUT ROWID;
CREATE TABLE documents (
    id INTEGER PRIMARY KEY AUTOINCREMENT, file INTEGER, record TEXT, title TEXT, date TEXT,
    passages INTEGER, title_terms TEXT, subject TEXT
);
CREATE TABLE fields (
    document INTEGER, name TEXT, value TEXT, number REAL, PRIMARY KEY (document, name)
) WITHOUT ROWID;
CREATE TABLE passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, document INTEGER, fragment TEXT, text TEXT, context TEXT,
    place TEXT, ocr INTEGER, key INTEGER, context_terms TEXT, text_terms TEXT
);
CREATE INDEX names_by_file ON names (file);
CREATE INDEX documents_by_file ON documents (file, record);
CREATE INDEX documents_by_subject ON documents (subject);
CREATE INDEX fields_by_value ON fields (name, value);
CREATE INDEX passages_by_document ON passages (document, key);
CREATE INDEX passages_by_key ON passages (key);
PRAGMA user_version = {VERSION};
COMMIT;
"""


def index_folder(paths: Sequence[str], home: Path) -> Path:
    """Each set of paths has an index of its own, which processes may share."""
    name = hashlib.sha256(b"\0".join(map(os.fsencode, resolved(paths)))).hexdigest()[:16]
    return home.resolve() / "indexes" / name


def resolved(paths: Sequence[str]) -> list[Path]:
    return sorted({Path(path).expanduser().resolve() for path in paths})


def connect(folder: Path) -> sqlite3.Connection:
    return sqlite3.connect(folder / DATABASE, timeout=60, isolation_level=None, check_same_thread=False)


def lock_of(folder: Path) -> Path:
    """Whoever writes to an index, or copies it, holds this."""
    return folder.with_suffix(".lock")


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(lock_of(folder)):
            yield
    except (OSError, sqlite3.Error, ValueError) as error:  # Tantivy's is ValueError
        raise UsageError(
            f"Cannot write the index {folder} ({error}): delete it, or set RAY_AGENTS_HOME elsewhere."
        ) from None


def revision(folder: Path) -> str:
    """Changes whenever the index does. Empty if there is none."""
    with suppress(OSError):
        return (folder / REVISION).read_text()
    return ""


def revise(folder: Path) -> None:
    (partial := folder / f"{REVISION}.part").write_text(secrets.token_hex(8))
    partial.replace(folder / REVISION)


class Writer:
    """A file is indexed whole or not at all.

    Tantivy commits first and SQLite second. After a crash between the two, SQLite has the old stamps, so the
    same files are read again, and their terms are known by ids that SQLite has not yet given out.
    """

    def __init__(self, folder: Path) -> None:
        if not _is_usable(folder):  # it is only a cache
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(mode=0o700)
            create_words(folder / WORDS)
            with closing(connect(folder)) as new:
                new.executescript(_SCHEMA)
            revise(folder)
        self._folder, self._db = folder, connect(folder)
        self._db.executescript("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -64000")
        self._committed = time.monotonic()

    @cached_property
    def _words(self) -> WordWriter:
        words = WordWriter(self._folder / WORDS)
        last = self._db.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = 'passages'").fetchone()
        words.remove_after(last[0] or 0)
        return words

    def close(self) -> None:
        """What is not committed is lost."""
        self._db.close()
        if words := vars(self).pop("_words", None):
            words.close()

    def stamps(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT url, stamp FROM files"))

    def commit(self) -> None:
        if self._db.in_transaction:
            self._words.commit()
            self._db.commit()
            revise(self._folder)
        self._committed = time.monotonic()

    def remove(self, url: str) -> None:
        words, db = self._words, self._db
        if not db.in_transaction:
            db.execute("BEGIN")
        for (file,) in db.execute("DELETE FROM files WHERE url = ? RETURNING id", [url]).fetchall():
            words.remove_file(file)
            for table in ("passages", "fields"):
                db.execute(
                    f"DELETE FROM {table} WHERE document IN (SELECT id FROM documents WHERE file = ?)", [file]
                )
            for table in ("documents", "names"):
                db.execute(f"DELETE FROM {table} WHERE file = ?", [file])

    def put(
        self,
        url: str,
        name: str,
        stamp: str,
        documents: Iterable[DocumentRows],
        warnings: Sequence[str] = (),
        problem: str = "",
    ) -> None:
        """Replace a file. `name` is its path within the collection."""
        self.remove(url)
        file = self._insert("files (url, name, stamp, problem)", url, name, stamp, problem)
        whole, records, passages, undated, fields = None, 0, 0, 0, dict[str, None]()
        for rows in documents:
            self._add(file, name, rows)
            whole = whole or (None if rows.id else rows)
            records, passages = records + bool(rows.id), passages + len(rows.passages)
            undated += not rows.date
            fields |= dict.fromkeys(field[0] for field in rows.fields if rows.id)
        title, day, pages, cover = (
            (whole.title, whole.date, whole.pages, whole.cover) if whole else ("", "", 0, "")
        )
        self._db.execute(
            """UPDATE files SET (warnings, title, date, pages, records, fields, passages, undated)
            = (?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?""",
            [
                json.dumps(warnings),
                title,
                day,
                pages,
                records,
                json.dumps([*fields]),
                passages,
                undated,
                file,
            ],
        )
        names = file_names(name, title, cover, passages) if passages else {}
        self._db.executemany("INSERT INTO names VALUES (?, ?, ?)", [(file, *pair) for pair in names.items()])
        if time.monotonic() - self._committed > COMMIT_SECONDS:
            self.commit()

    def _add(self, file: int, name: str, rows: DocumentRows) -> None:
        title = " ".join(terms(rows.title))
        if not rows.id and (
            more := [t for t in terms(name.rpartition(".")[0] or name) if t not in title.split()]
        ):
            title += f" | {' '.join(more)}"
        values = rows.id, rows.title, rows.date, len(rows.passages), title, subject_of(rows.title)
        document = self._insert("documents", None, file, *values)
        self._db.executemany(
            "INSERT OR IGNORE INTO fields VALUES (?, ?, ?, ?)", [(document, *field) for field in rows.fields]
        )
        for row in rows.passages:
            id = self._insert("passages", None, document, *row)
            self._words.add((id, document, file), title, row.context_terms, row.text_terms)

    def _insert(self, table: str, *values: object) -> int:
        marks = ", ".join("?" * len(values))
        return self._db.execute(f"INSERT INTO {table} VALUES ({marks})", values).lastrowid or 0


def _is_usable(folder: Path) -> bool:
    with (
        suppress(sqlite3.DatabaseError, ValueError),
        closing(connect(folder)) as db,
    ):  # Tantivy's is ValueError
        db.execute("SELECT count(*) FROM files")
        Words(folder / WORDS)
        return bool(revision(folder)) and db.execute("PRAGMA user_version").fetchone() == (VERSION,)
    return False
