"""What the journal needs from a database. Its queries are in the SQL that SQLite and PostgreSQL share."""

import asyncio
import json
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from ray_agents.core.codec import encode
from ray_agents.core.errors import RayAgentsError, UsageError
from ray_agents.core.events import Event
from ray_agents.core.log import log

T = TypeVar("T")

FORMAT = 2
RETRY = 0.5  # seconds between tries while the database is away

Entries = Sequence[tuple[str, Event]]  # each event with its run's id

# Both databases have these, on top of `events`, `runs` and `commands`.
SHARED_SCHEMA = """
CREATE INDEX input_events ON events (run, type) WHERE type IN ('InputRequested', 'InputGiven');
CREATE INDEX unfinished_runs ON runs (started) WHERE status = 'running';
CREATE TABLE limits (account TEXT PRIMARY KEY, per_day DOUBLE PRECISION, per_month DOUBLE PRECISION);
CREATE TABLE spend (
    account TEXT, day TEXT, run TEXT, dollars DOUBLE PRECISION, reserved DOUBLE PRECISION, calling INTEGER,
    PRIMARY KEY (account, day, run)
);
CREATE INDEX spend_by_run ON spend (run);
CREATE INDEX open_spend ON spend (account) WHERE reserved > 0;
"""


class Unavailable(RayAgentsError):
    """The database is away, and may come back."""


class Query(Protocol):
    def __call__(self, sql: str, /, *values: object) -> list[Any]:
        """The rows of a statement, in which each `?` stands for a value."""


class Database(Protocol):
    """Blocking, and safe to call from any thread. It can be used again after `close`."""

    label: str  # SQL for the value of the label that `?` names

    def query(self, sql: str, /, *values: object) -> list[Any]: ...

    def transaction(self, name: str) -> AbstractContextManager[Query]:
        """Transactions of the same name take turns."""

    def append(self, entries: Entries) -> set[str]:
        """Commit the events together, apart from those of runs whose locks were lost. Returns these runs."""

    def lock(self, name: str, wait: float) -> bool:
        """Take a lock, which lasts until it is released or this process dies."""

    def unlock(self, name: str) -> None: ...

    def locked(self, names: Collection[str]) -> set[str]:
        """Those of the locks that any process holds."""

    def lost(self, names: Collection[str], query: Query | None = None) -> set[str]:
        """Those of our locks that another process took, since it thought that this one had died."""

    def shrink(self) -> None:
        """Give back the space of deleted rows."""

    def close(self) -> None:
        """Release every lock and connection."""


def pack(entries: Entries) -> tuple[str, bytearray]:
    """Events for one statement: row by row, the writer's thread would wait for the GIL after each.

    That is a JSON list of rows (run, seq, agent, type, start, length), and the data that they point into.
    """
    rows, data = [], bytearray()
    for run, event in entries:
        encoded = encode(event)
        rows.append((run, event.seq, event.agent, type(event).__name__, len(data) + 1, len(encoded)))
        data += encoded
    return json.dumps(rows), data


def marks(values: Collection[object]) -> str:
    """A parenthesised `?` for each value."""
    return f"({', '.join('?' * len(values))})"


def check_format(name: object, version: int) -> None:
    if version > FORMAT:
        raise UsageError(f"{name} was written by a newer ray-agents (format {version}). Upgrade.")


async def patiently(call: Callable[..., T], *args: Any) -> T:
    """Make a call to the journal on a thread, and again for as long as its database is away."""
    told = False
    while True:
        try:
            return await asyncio.to_thread(call, *args)
        except Unavailable as error:
            if not told:
                log.info("waiting for the journal", error=str(error))
            told = True
        await asyncio.sleep(RETRY)
