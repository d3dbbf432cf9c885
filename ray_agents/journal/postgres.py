"""The journal in PostgreSQL, which any number of machines share.

A lock is a row that names its holder. A holder is alive while it has a session with an advisory lock on its
number, and the server ends a session that falls silent. So the locks of a process that died are free at once,
and those of one that froze or was cut off are free after `SILENCE`. Each append checks the rows, which
fences off a holder that comes back too late.
"""

import json
import os
import secrets
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ray_agents.core import events as ev
from ray_agents.core.errors import RayAgentsError, UsageError
from ray_agents.journal.database import FORMAT, SHARED_SCHEMA, Entries, Query, Unavailable, check_format, pack

Connection = psycopg.Connection[Any]

CONNECTIONS = 4  # at most, besides the holder's session
SILENCE = 15.0  # seconds
HEARTBEAT = 0.5
GRACE = 5.0  # seconds after an outage for which every holder counts as alive, so that it can reconnect

# Unless the URL says otherwise, a server that stops answering is noticed in seconds and not in hours.
_DEFAULTS = {
    "connect_timeout": 10,
    "tcp_user_timeout": 15_000,
    "keepalives_idle": 5,
    "keepalives_interval": 5,
}

# Each takes the schema to the format that is its key.
_MIGRATIONS = {
    2: f"""
CREATE TABLE format (version INTEGER);
INSERT INTO format VALUES (0);
CREATE TABLE events (
    run TEXT COLLATE "C", seq INTEGER, agent TEXT COLLATE "C", type TEXT, data TEXT, PRIMARY KEY (run, seq)
) WITH (toast_tuple_target = 8160);
CREATE INDEX events_by_agent ON events (run, agent);
CREATE TABLE runs (
    id TEXT COLLATE "C" PRIMARY KEY, started DOUBLE PRECISION, question TEXT, effort TEXT, labels TEXT,
    status TEXT, cost DOUBLE PRECISION, unconfirmed DOUBLE PRECISION
);
CREATE INDEX runs_by_age ON runs (started);
CREATE TABLE commands (id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, run TEXT, data TEXT, reply TEXT);
CREATE TABLE locks (name TEXT COLLATE "C" PRIMARY KEY, holder BIGINT);
CREATE FUNCTION instr(whole TEXT, part TEXT) RETURNS INTEGER IMMUTABLE RETURN strpos(whole, part);
{SHARED_SCHEMA}
"""
}

_DEAD = "pg_try_advisory_xact_lock_shared(locks.holder)"
_OURS = "SELECT name FROM locks WHERE name = ANY(?) AND holder = ?"

# It changes nothing if it is repeated, as it is when the reply to a commit was lost.
_APPEND = f"""
WITH ours AS ({_OURS} FOR SHARE),
appended AS (
    INSERT INTO events SELECT
        e->>0, (e->>1)::int, e->>2, e->>3, convert_from(substr(?, (e->>4)::int, (e->>5)::int), 'UTF8')
    FROM jsonb_array_elements(?::jsonb) e WHERE e->>0 IN (SELECT name FROM ours)
    ON CONFLICT DO NOTHING
),
listed AS (
    INSERT INTO runs SELECT * FROM jsonb_populate_recordset(NULL::runs, ?::jsonb)
    WHERE id IN (SELECT name FROM ours)
    ON CONFLICT (id) DO UPDATE SET
        status = excluded.status, cost = excluded.cost, unconfirmed = excluded.unconfirmed
)
SELECT name FROM ours
"""


class PostgreSQL:
    label = "(labels::json ->> ?::text)"

    def __init__(self, url: str) -> None:
        self._settings = _parse(url)
        self._name = "postgresql://{host}:{port}/{dbname}".format_map(
            {"host": "", "port": 5432, "dbname": ""} | self._settings
        )
        self._idle: list[Connection] = []
        self._turns = threading.Semaphore(CONNECTIONS)
        self._migrated = False
        self._doubt_until = 0.0
        self._holder = secrets.randbits(63)
        self._held: set[str] = set()
        self._leftovers = False  # rows of locks that we could not release
        self._guard = threading.Lock()  # of `_held` and `_session`
        self._session: tuple[threading.Thread, threading.Event] | None = None

    def query(self, sql: str, /, *values: object) -> list[Any]:
        with self._connection() as db:
            return _execute(db, sql, *values)

    @contextmanager
    def transaction(self, name: str) -> Iterator[Query]:
        with self._connection() as db, db.transaction():
            _take_turn(db, name)
            yield partial(_execute, db)

    def append(self, entries: Entries) -> set[str]:
        runs, (rows, data) = {run for run, _ in entries}, pack(entries)
        kept = self.query(_APPEND, list(runs), self._holder, data, rows, _listing(entries))
        return runs - {name for (name,) in kept}

    def lock(self, name: str, wait: float) -> bool:
        deadline = time.monotonic() + wait
        while not self._try_lock(name):
            if not wait or time.monotonic() > max(deadline, self._doubt_until + HEARTBEAT):
                return False
            time.sleep(min(wait, 0.1))
        return True

    def unlock(self, name: str) -> None:
        try:
            self.query("DELETE FROM locks WHERE name = ? AND holder = ?", name, self._holder)
        except RayAgentsError:
            self._held.discard(name)
            self._leftovers = True
        else:
            self._held.discard(name)

    def locked(self, names: Collection[str]) -> set[str]:
        rows = (
            self.query(f"SELECT name, {_DEAD} FROM locks WHERE name = ANY(?)", list(names)) if names else []
        )
        return {name for name, dead in rows if not dead or name in self._held or self._in_doubt()}

    def lost(self, names: Collection[str], query: Query | None = None) -> set[str]:
        return set(names) - {name for (name,) in (query or self.query)(_OURS, list(names), self._holder)}

    def shrink(self) -> None:
        """The server's autovacuum does it."""

    def close(self) -> None:
        with self._guard:
            session, self._session = self._session, None
            self._held.clear()
        if session:
            session[1].set()
            session[0].join(2 * HEARTBEAT)
        self._close_idle()

    # Locks

    def _try_lock(self, name: str) -> bool:
        with self._guard:
            if name in self._held:
                return False
            if not self._session:
                closed = threading.Event()
                thread = threading.Thread(target=self._keep_alive, args=(self._hold(), closed), daemon=True)
                thread.start()
                self._session = (thread, closed)
            self._held.add(name)
        taken = []
        try:
            with self._connection() as db:
                sql = f"""INSERT INTO locks VALUES (?, ?)
                    ON CONFLICT (name) DO UPDATE SET holder = excluded.holder
                    WHERE locks.holder = excluded.holder OR (? AND {_DEAD}) RETURNING name"""
                taken = _execute(db, sql, name, self._holder, not self._in_doubt())
        finally:
            if not taken:
                self._held.discard(name)
        return bool(taken)

    def _in_doubt(self) -> bool:
        return time.monotonic() < self._doubt_until

    def _hold(self) -> Connection:
        """Open the session that shows this process to be alive."""
        with self._translated():
            db = self._connect()
            try:
                db.execute(f"SET idle_session_timeout = {SILENCE * 1000:.0f}")
                db.execute("SELECT pg_advisory_lock(%s)", [self._holder])
            except psycopg.Error:
                db.close()
                raise
            return db

    def _keep_alive(self, db: Connection, closed: threading.Event) -> None:
        while not closed.wait(HEARTBEAT):
            with suppress(psycopg.Error, RayAgentsError):
                if db.closed:
                    db, self._leftovers = self._hold(), True
                if self._leftovers:
                    self._forget_leftovers(db)
                db.execute("SELECT")
        with suppress(psycopg.Error):
            self._forget_leftovers(db)
        db.close()

    def _forget_leftovers(self, db: Connection) -> None:
        with self._guard:
            self._leftovers = False
            _execute(
                db, "DELETE FROM locks WHERE holder = ? AND name <> ALL(?)", self._holder, list(self._held)
            )

    # Connections

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        with self._turns, self._translated():
            db = self._reuse() or self._connect()
            try:
                yield db
            except psycopg.Error:
                db.close()  # after a failover it may lead to a standby
                raise
            finally:
                if not db.closed:
                    self._idle.append(db)

    def _reuse(self) -> Connection | None:
        """An idle connection, unless the server has ended it."""
        try:
            db = self._idle.pop()
        except IndexError:
            return None
        try:
            for _ in range(2):  # first its last words, then the end of the stream
                db.pgconn.consume_input()
        except psycopg.OperationalError:
            db.close()
            self._note_outage()
            return None
        return db

    def _connect(self) -> Connection:
        db = psycopg.connect(autocommit=True, client_encoding="UTF8", **self._settings)
        try:
            # A process that freezes in a transaction must not hold the others up for ever.
            timeout = f"SET idle_in_transaction_session_timeout = {SILENCE * 1000:.0f}"
            db.execute(f"SET search_path = ray_agents; SET jit = off; {timeout}")
            if not self._migrated:
                self._migrate(db)
        except BaseException:
            db.close()
            raise
        return db

    def _migrate(self, db: Connection) -> None:
        if db.info.server_version < 140000 or db.info.parameter_status("server_encoding") != "UTF8":
            raise UsageError(f"The journal {self._name} needs PostgreSQL 14 or later, and the UTF8 encoding.")
        with db.transaction():
            _take_turn(db, "format")
            sql = (
                "SELECT current_schema, EXISTS (SELECT FROM pg_tables WHERE (schemaname, tablename) = (?, ?))"
            )
            [(schema, made)] = _execute(db, sql, "ray_agents", "format")
            if not schema:
                db.execute("CREATE SCHEMA ray_agents")
            version = _execute(db, "SELECT version FROM ray_agents.format")[0][0] if made else 0
            check_format(f"The journal {self._name}", version)
            if steps := "".join(step for format, step in _MIGRATIONS.items() if format > version):
                db.execute(f"{steps} UPDATE format SET version = {FORMAT}")
        self._migrated = True

    def _note_outage(self) -> None:
        self._doubt_until = time.monotonic() + GRACE
        self._close_idle()

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = str(error).strip().partition("\n")[0].removeprefix("connection failed: ").rstrip(".")
            if password := self._settings.get("password") or os.environ.get("PGPASSWORD"):
                cause = cause.replace(password, "(password removed)")
            state = error.sqlstate or ""  # 25: a standby, or a transaction that timed out; 54: too large
            if state[:2] == "25" or (isinstance(error, psycopg.OperationalError) and state[:2] != "54"):
                self._note_outage()
                raise Unavailable(f"Cannot reach the journal {self._name}: {cause}.") from None
            raise RayAgentsError(f"Cannot use the journal {self._name}: {cause}.") from None


def _parse(url: str) -> dict[str, Any]:
    """No message quotes the URL: in one that is malformed, any part may be the password."""
    try:
        settings: dict[str, Any] = conninfo_to_dict(url)
    except (psycopg.Error, ValueError):
        settings = {}
    place = [str(settings.get(name, "")) for name in ("host", "dbname")]
    if not settings or "@" in "".join(place) or str(settings.get("port", "")).strip("0123456789,"):
        raise UsageError(
            "The journal's URL should be postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
            "In the password, write @ as %40, / as %2F and % as %25."
        )
    return _DEFAULTS | {"application_name": "ray-agents"} | settings


def _execute(db: Connection, sql: str, /, *values: object) -> list[Any]:
    texts = [value.replace("\0", "") if isinstance(value, str) else value for value in values]
    cursor = db.execute(sql.replace("?", "%s"), texts)
    return cursor.fetchall() if cursor.description else []


def _take_turn(db: Connection, name: str) -> None:
    db.execute("SELECT pg_advisory_xact_lock(hashtext('ray_agents'), hashtext(%s))", [name])


def _listing(entries: Entries) -> str:
    """The rows of `runs` that these events change, as JSON. PostgreSQL's text cannot hold a NUL."""

    def text(value: str) -> str:
        return value.replace("\0", "").encode(errors="replace").decode()

    rows: dict[str, dict[str, object]] = {}
    for run, event in entries:
        match event:
            case ev.RunStarted(spec=spec):
                labels = json.dumps({text(name): text(value) for name, value in spec.labels.items()})
                rows[run] = {"started": event.at, "question": text(spec.question), "labels": labels}
                rows[run] |= {"effort": spec.level.pin, "status": "running"}
            case ev.RunResumed():
                rows.setdefault(run, {}).update(status="running", cost=None, unconfirmed=None)
            case ev.RunFinished(result=result):
                cost = {"cost": result.usage.cost_usd, "unconfirmed": result.usage.unconfirmed_cost_usd}
                rows.setdefault(run, {}).update(cost, status=result.status)
    return json.dumps([row | {"id": run} for run, row in rows.items()])
