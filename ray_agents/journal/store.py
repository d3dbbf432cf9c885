"""The journal: every run's events in one SQLite file, which many processes may read and write."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ray_agents.core import events as ev
from ray_agents.core.codec import decode, encode
from ray_agents.core.errors import RayAgentsError, UsageError
from ray_agents.core.result import Result
from ray_agents.core.specs import USER, RunSpec

FORMAT = 1

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS events (
    run TEXT, seq INTEGER, agent TEXT, type TEXT, data TEXT, PRIMARY KEY (run, seq)
);
CREATE INDEX IF NOT EXISTS events_by_agent ON events (run, agent);
CREATE TABLE IF NOT EXISTS runs (
    id TEXT PRIMARY KEY, started REAL, question TEXT, effort TEXT, labels TEXT, status TEXT, cost REAL
);
CREATE TABLE IF NOT EXISTS commands (id INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT, data TEXT, reply TEXT);
-- `runs` only indexes the events, so that a listing need not read them.
CREATE TRIGGER IF NOT EXISTS run_started AFTER INSERT ON events WHEN new.type = 'RunStarted' BEGIN
    INSERT INTO runs VALUES (
        new.run,
        json_extract(new.data, '$.at'),
        json_extract(new.data, '$.spec.question'),
        json_extract(new.data, '$.spec.level.name') || '@' || json_extract(new.data, '$.spec.level.version'),
        json_extract(new.data, '$.spec.labels'),
        'running',
        NULL
    );
END;
CREATE TRIGGER IF NOT EXISTS run_changed AFTER INSERT ON events
WHEN new.type IN ('RunFinished', 'RunResumed') BEGIN
    UPDATE runs SET
        status = coalesce(json_extract(new.data, '$.result.status'), 'running'),
        cost = json_extract(new.data, '$.result.usage.cost_usd')
    WHERE id = new.run;
END;
PRAGMA user_version = {FORMAT};
COMMIT;
"""

# One statement for a whole batch: row by row, this thread would wait for the GIL after each.
# It takes a JSON list of rows, and all their data as one blob that each row points into.
_APPEND = """
INSERT INTO events SELECT
    json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]'),
    json_extract(value, '$[3]'),
    CAST(substr(:data, json_extract(value, '$[4]'), json_extract(value, '$[5]')) AS TEXT)
FROM json_each(:rows)
"""


@dataclass(frozen=True)
class RunRecord:
    """A run, as a listing shows it.

    Attributes:
        run_id: Its id.
        started: When, in seconds since the epoch.
        question: What was asked.
        effort: The pin of its level.
        labels: What it was labelled with.
        status: `running`, `interrupted`, `completed`, `failed` or `cancelled`.
        cost_usd: Dollars, once it has ended.
    """

    run_id: str
    started: float
    question: str
    effort: str
    labels: dict[str, str]
    status: str
    cost_usd: float | None


class Journal:
    """Blocking, and safe to call from any thread."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._path = home / "journal.sqlite"
        self._idle: list[sqlite3.Connection] = []
        self._writing = threading.Lock()
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (home / "locks").mkdir(exist_ok=True)
            with self._connection() as db:
                if not (version := db.execute("PRAGMA user_version").fetchone()[0]):
                    with FileLock(home / "locks" / "journal"):  # switching to WAL does not wait for others
                        db.execute("PRAGMA journal_mode = WAL")
                        db.executescript(_SCHEMA)
        except OSError as error:
            raise UsageError(f"Cannot keep runs in {home}: {error.strerror}. Set RAY_AGENTS_HOME.") from None
        if version > FORMAT:
            raise UsageError(f"{self._path} was written by a newer ray-agents (format {version}). Upgrade.")

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def append(self, entries: Sequence[tuple[str, ev.Event]]) -> None:
        """Commit events, each with its run's id: all of them or none."""
        rows, data = [], bytearray()
        for run, event in entries:
            encoded = encode(event)
            rows.append((run, event.seq, event.agent, type(event).__name__, len(data) + 1, len(encoded)))
            data += encoded
        with self._writing, self._connection() as db:
            db.execute(_APPEND, {"rows": json.dumps(rows), "data": data})

    def events(self, run: str, after: int = 0, limit: int = -1) -> list[ev.Event]:
        return self._events("run = ? AND seq > ? ORDER BY seq LIMIT ?", run, after, limit)

    def events_of(self, run: str, agent: str) -> list[ev.Event]:
        return self._events("run = ? AND agent = ? ORDER BY rowid", run, agent)

    def spec(self, run: str) -> RunSpec:
        """With the cap of the latest resume."""
        where = "run = ? AND agent = ? AND type IN ('RunStarted', 'RunResumed') ORDER BY rowid"
        match self._events(where, run, USER):
            case [ev.RunStarted(spec=spec), *_, ev.RunResumed(max_cost=float(cap))]:
                return spec.with_cap(cap)
            case [ev.RunStarted(spec=spec), *_]:
                return spec
        raise _no_such_run(run)

    def result(self, run: str) -> Result | None:
        """None until the run has ended."""
        match self._events("run = ? ORDER BY seq DESC LIMIT 1", run):
            case [ev.RunFinished(result=result)]:
                return result
        return None

    def stored(self, run: str, prefix: str) -> dict[str, Any]:
        """The values in a run's store whose keys start with `prefix`, by the rest of their keys."""
        where = "run = ? AND type = 'Stored' AND instr(json_extract(data, '$.key'), ?) = 1 ORDER BY seq"
        found = self._events(where, run, prefix)
        return {e.key.removeprefix(prefix): e.value for e in found if isinstance(e, ev.Stored)}

    def runs(self, limit: int = -1, **labels: str) -> list[RunRecord]:
        """The newest runs that have all these labels."""
        where = "".join(" AND json_extract(labels, ?) = ?" for _ in labels)
        values = [part for name, value in labels.items() for part in (f'$."{name}"', value)]
        return self._runs(f"1{where} ORDER BY started DESC LIMIT ?", *values, limit)

    def find(self, prefix: str) -> RunRecord:
        """The one run whose id starts with `prefix`."""
        found = self._runs("id >= ? AND id < ? LIMIT 2", prefix, prefix + "\U0010ffff") if prefix else []
        if len(found) > 1:
            raise UsageError(f"More than one run starts with {prefix!r}. Give more of the id.")
        if not found:
            raise _no_such_run(prefix)
        return found[0]

    def delete(self, run: str) -> None:
        lock = self.lock(run)
        try:
            with self._connection() as db, db:
                db.execute("BEGIN IMMEDIATE")
                for table, column in (("events", "run"), ("commands", "run"), ("runs", "id")):
                    db.execute(f"DELETE FROM {table} WHERE {column} = ?", (run,))
        finally:
            discard(lock)

    # One process at a time drives a run. The system drops its lock when that process dies.

    def lock(self, run: str, wait: float = 0, what: str = "") -> FileLock:
        lock = FileLock(self._home / "locks" / run, thread_local=False)
        try:
            lock.acquire(timeout=wait)
        except Timeout:
            raise UsageError(
                f"{what or f'Run {run}'} is running in another process. Wait for it, or cancel it."
            ) from None
        return lock

    def is_live(self, run: str) -> bool:
        try:
            discard(self.lock(run))
        except UsageError:
            return True
        return False

    # Other processes reach a live run by leaving it a command.

    def post(self, run: str, command: dict[str, str | None]) -> int:
        [(id,)] = self._query(
            "INSERT INTO commands VALUES (NULL, ?, ?, NULL) RETURNING id", run, json.dumps(command)
        )
        return int(id)

    def commands(self) -> list[tuple[int, str, dict[str, str]]]:
        rows = self._query("SELECT id, run, data FROM commands WHERE reply IS NULL ORDER BY id")
        return [(id, run, json.loads(data)) for id, run, data in rows]

    def reply(self, command: int, text: str) -> None:
        self._query("UPDATE commands SET reply = ? WHERE id = ?", text, command)

    def take_reply(self, command: int, give_up: bool = False) -> str | None:
        rows = self._query(
            "DELETE FROM commands WHERE id = ? AND (reply NOT NULL OR ?) RETURNING reply", command, give_up
        )
        return rows[0][0] if rows else None

    def _events(self, where: str, *values: object) -> list[ev.Event]:
        return [decode(*row) for row in self._query(f"SELECT type, data FROM events WHERE {where}", *values)]

    def _runs(self, where: str, *values: object) -> list[RunRecord]:
        records = []
        for id, started, question, effort, labels, status, cost in self._query(
            f"SELECT * FROM runs WHERE {where}", *values
        ):
            if status == "running" and not self.is_live(id):
                [(status,)] = self._query(
                    "SELECT status FROM runs WHERE id = ?", id
                )  # it may just have ended
                status = "interrupted" if status == "running" else status
            records.append(RunRecord(id, started, question, effort, json.loads(labels), status, cost))
        return records

    def _query(self, sql: str, *values: object) -> list[Any]:
        with self._connection() as db:
            return db.execute(sql, values).fetchall()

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
            raise RayAgentsError(f"Cannot use the journal {self._path}: {error}.") from None


def discard(lock: FileLock) -> None:
    """Release a lock and leave no file. Whoever was waiting on that file sees it go, and makes another."""
    with suppress(OSError):
        Path(lock.lock_file).unlink()
    lock.release()


def _no_such_run(run: str) -> UsageError:
    return UsageError(f"There is no run {run!r}. `ray-agents runs` lists them.")
