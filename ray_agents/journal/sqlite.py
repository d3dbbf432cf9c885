"""The journal's default database: one SQLite file, which the processes of one machine share."""

import errno
import shutil
import sqlite3
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ray_agents.core.errors import RayAgentsError, UsageError
from ray_agents.journal.database import FORMAT, SHARED_SCHEMA, Entries, Query, check_format, pack
from ray_agents.journal.file_locks import FileLocks

FILE = "journal.sqlite"
FULL = 2**20  # bytes: with less room than this, an I/O error is put down to a full disk

# Each takes a file from one format to the next.
_MIGRATIONS = [
    """
CREATE TABLE events (run TEXT, seq INTEGER, agent TEXT, type TEXT, data TEXT, PRIMARY KEY (run, seq));
CREATE INDEX events_by_agent ON events (run, agent);
CREATE TABLE runs (
    id TEXT PRIMARY KEY, started REAL, question TEXT, effort TEXT, labels TEXT, status TEXT, cost REAL
);
CREATE TABLE commands (id INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT, data TEXT, reply TEXT);
""",
    f"""
ALTER TABLE runs ADD COLUMN unconfirmed REAL;
UPDATE runs SET unconfirmed = (
    SELECT json_extract(data, '$.result.usage.unconfirmed_cost_usd') FROM events
    WHERE run = runs.id ORDER BY seq DESC LIMIT 1
);
-- `runs` only indexes the events, so that a listing need not read them.
DROP TRIGGER IF EXISTS run_started;
CREATE TRIGGER run_started AFTER INSERT ON events WHEN new.type = 'RunStarted' BEGIN
    INSERT INTO runs (id, started, question, effort, labels, status) VALUES (
        new.run,
        json_extract(new.data, '$.at'),
        json_extract(new.data, '$.spec.question'),
        json_extract(new.data, '$.spec.level.name') || '@' || json_extract(new.data, '$.spec.level.version'),
        json_extract(new.data, '$.spec.labels'),
        'running'
    );
END;
DROP TRIGGER IF EXISTS run_changed;
CREATE TRIGGER run_changed AFTER INSERT ON events WHEN new.type IN ('RunFinished', 'RunResumed') BEGIN
    UPDATE runs SET
        status = coalesce(json_extract(new.data, '$.result.status'), 'running'),
        cost = json_extract(new.data, '$.result.usage.cost_usd'),
        unconfirmed = json_extract(new.data, '$.result.usage.unconfirmed_cost_usd')
    WHERE id = new.run;
END;
{SHARED_SCHEMA}
""",
]

_APPEND = """
INSERT INTO events SELECT
    json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]'),
    json_extract(value, '$[3]'),
    CAST(substr(?2, json_extract(value, '$[4]'), json_extract(value, '$[5]')) AS TEXT)
FROM json_each(?1)
"""


class SQLite:
    """Its locks are on files, so the system releases them when their process dies, and never before."""

    label = """json_extract(labels, '$."' || ? || '"')"""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._path = home / FILE
        self._idle: list[sqlite3.Connection] = []
        self._writing = threading.Lock()
        self._locks = FileLocks(home / "locks")
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (home / "locks").mkdir(exist_ok=True)
            if self._format() < FORMAT:
                self._migrate()
        except OSError as error:
            raise UsageError(self._unusable(error)) from None

    def query(self, sql: str, /, *values: object) -> list[Any]:
        with self._connection() as db:
            return db.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self, name: str) -> Iterator[Query]:
        with self._writing, self._connection() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield lambda sql, /, *values: db.execute(sql, values).fetchall()

    def append(self, entries: Entries) -> set[str]:
        packed = pack(entries)
        with self._writing:
            self.query(_APPEND, *packed)
        return set()

    def lock(self, name: str, wait: float) -> bool:
        try:
            return self._locks.acquire(name, wait)
        except OSError as error:
            raise RayAgentsError(self._unusable(error)) from None

    def unlock(self, name: str) -> None:
        self._locks.release(name)

    def locked(self, names: Collection[str]) -> set[str]:
        held = set()
        for name in names:
            if not (self._home / "locks" / name).exists():
                continue
            if self.lock(name, 0):
                self.unlock(name)
            else:
                held.add(name)
        return held

    def lost(self, names: Collection[str], query: Query | None = None) -> set[str]:
        return set()

    def shrink(self) -> None:
        # If there is no room to do it in, or a reader is in the way, the space is still used again.
        with self._writing, self._connection() as db, suppress(sqlite3.OperationalError):
            free, pages = (db.execute(f"PRAGMA {n}_count").fetchone()[0] for n in ("freelist", "page"))
            if free > pages / 10:  # a file of format 1, which has to be written anew once
                db.execute("PRAGMA auto_vacuum = FULL")
                db.execute("VACUUM")
            try:
                db.execute("PRAGMA busy_timeout = 1000")
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                db.execute("PRAGMA busy_timeout = 60000")

    def close(self) -> None:
        self._locks.release_all()
        while self._idle:
            self._idle.pop().close()

    def _format(self) -> int:
        [(version,)] = self.query("PRAGMA user_version")
        check_format(self._path, version)
        return int(version)

    def _migrate(self) -> None:
        self.lock("journal", -1)  # switching to WAL does not wait for others
        try:
            if steps := "".join(_MIGRATIONS[self._format() :]):
                with self._connection() as db:
                    db.execute("PRAGMA auto_vacuum = FULL")
                    db.execute("PRAGMA journal_mode = WAL")
                    db.executescript(f"BEGIN IMMEDIATE; {steps} PRAGMA user_version = {FORMAT}; COMMIT;")
        finally:
            self.unlock("journal")

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                db = self._idle.pop()
            except IndexError:
                db = sqlite3.connect(self._path, timeout=60, isolation_level=None, check_same_thread=False)
                db.execute("PRAGMA synchronous = NORMAL")  # with WAL, this survives any process's death
                # Each live run writes to index pages of its own, and a thousand must fit in cache and log.
                db.execute("PRAGMA cache_size = -32768")
                db.execute("PRAGMA wal_autocheckpoint = 16384")
            try:
                yield db
            finally:
                self._idle.append(db)
        except sqlite3.Error as error:
            raise RayAgentsError(f"Cannot use the journal {self._path}: {self._diagnose(error)}") from None

    def _diagnose(self, error: sqlite3.Error) -> str:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        elsewhere = "or set RAY_AGENTS_HOME to another folder."
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return f"it is damaged ({error}). Move it aside, with its -wal and -shm files, {elsewhere}"
        if code not in (
            sqlite3.SQLITE_FULL,
            sqlite3.SQLITE_IOERR,
            sqlite3.SQLITE_CANTOPEN,
            sqlite3.SQLITE_READONLY,
        ):
            return f"{error}."
        with suppress(OSError):
            if code == sqlite3.SQLITE_FULL or shutil.disk_usage(self._home).free < FULL:
                return f"the disk is full. Free some space on it, {elsewhere}"
        return f"{error}. Check that you may write to it and that its disk or quota is not full, {elsewhere}"

    def _unusable(self, error: OSError) -> str:
        advice = "Free some space, or set" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Set"
        return f"Cannot keep runs in {self._home}: {error.strerror}. {advice} RAY_AGENTS_HOME."
