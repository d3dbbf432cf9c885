"""The journal: every run's events, in a database that many processes may read and write."""

import json
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

from ray_agents.core import events as ev
from ray_agents.core.codec import decode
from ray_agents.core.errors import UsageError
from ray_agents.core.input import InputRequest
from ray_agents.core.result import Result
from ray_agents.core.specs import USER, RunSpec
from ray_agents.journal.database import Database, Entries
from ray_agents.journal.spending import Spending
from ray_agents.journal.sqlite import SQLite

_ALL = 2**62
_INPUT = "type IN ('InputRequested', 'InputGiven')"
_RUNS = f"""
SELECT id, started, question, effort, labels, status, cost, coalesce(unconfirmed, 0), CASE status
    WHEN 'running' THEN (
        SELECT coalesce(sum(CASE type WHEN 'InputRequested' THEN 1 ELSE -1 END), 0)
        FROM events WHERE run = runs.id AND {_INPUT}
    ) ELSE 0 END
FROM runs WHERE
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
        unconfirmed_cost_usd: The part of that which is an upper bound, for calls whose replies were lost.
        waiting: How many approvals and questions wait for a person.
    """

    run_id: str
    started: float
    question: str
    effort: str
    labels: dict[str, str]
    status: str
    cost_usd: float | None
    unconfirmed_cost_usd: float = 0.0
    waiting: int = 0


class Busy(UsageError):
    """Another process holds the lock."""


@dataclass(frozen=True)
class Lock:
    release: Callable[[], None]


class Journal:
    """In PostgreSQL if there is a `url`, and otherwise in `home`. Blocking, and safe to call from any thread.

    Any call can raise `Unavailable`, and so can opening it unless that is `lazy`.
    """

    def __init__(self, home: Path, url: str | None = None, lazy: bool = False) -> None:
        self._db = _postgres(url) if url else SQLite(home)
        self.spending = Spending(self._db)
        if not lazy:
            self.ping()

    def ping(self) -> None:
        self._db.query("SELECT 1")

    def close(self) -> None:
        self._db.close()

    def append(self, entries: Entries) -> set[str]:
        """Commit events together. Returns the runs that were left out, since others have taken them over."""
        return self._db.append(entries)

    def events(self, run: str, after: int = 0, limit: int = _ALL) -> list[ev.Event]:
        return self._events("run = ? AND seq > ? ORDER BY seq LIMIT ?", run, after, limit)

    def events_of(self, run: str, agent: str) -> list[ev.Event]:
        # With a bare `seq`, the database would read the whole run in order, and not the agent's index.
        return self._events("run = ? AND agent = ? ORDER BY seq + 0", run, agent)

    def last_event(self, run: str) -> ev.Event | None:
        return next(iter(self._events("run = ? ORDER BY seq DESC LIMIT 1", run)), None)

    def input_requests(self, run: str) -> list[InputRequest]:
        """Those that have no reply yet, oldest first."""
        events = self.input_events(run)
        closed = {event.reply.request for event in events if isinstance(event, ev.InputGiven)}
        return [e.request for e in events if isinstance(e, ev.InputRequested) and e.request.id not in closed]

    def input_events(self, run: str) -> list[ev.Event]:
        return self._events(f"run = ? AND {_INPUT} ORDER BY seq + 0", run)

    def spec(self, run: str) -> RunSpec:
        """With the cap of the latest resume."""
        where = "run = ? AND agent = ? AND type IN ('RunStarted', 'RunResumed') ORDER BY seq + 0"
        match self._events(where, run, USER):
            case [ev.RunStarted(spec=spec), *_, ev.RunResumed(max_cost=float(cap))]:
                return spec.with_cap(cap)
            case [ev.RunStarted(spec=spec), *_]:
                return spec
        raise _no_such_run(run)

    def result(self, run: str) -> Result | None:
        """None until the run has ended."""
        return last.result if isinstance(last := self.last_event(run), ev.RunFinished) else None

    def stored(self, run: str, prefix: str) -> dict[str, Any]:
        """The values in a run's store whose keys start with `prefix`, by the rest of their keys."""
        where = "run = ? AND type = 'Stored' AND instr(data, ?) > 0 ORDER BY seq"
        found = self._events(where, run, json.dumps(prefix, ensure_ascii=False)[:-1])
        stored = (e for e in found if isinstance(e, ev.Stored) and e.key.startswith(prefix))
        return {e.key.removeprefix(prefix): e.value for e in stored}

    def runs(self, limit: int = -1, **labels: str) -> list[RunRecord]:
        """The newest runs that have all these labels."""
        where = f"true{f' AND {self._db.label} = ?' * len(labels)} ORDER BY started DESC LIMIT ?"
        return self._runs(where, *chain(*labels.items()), _ALL if limit < 0 else limit)

    def unfinished(self, label: str, value: str) -> list[RunRecord]:
        """The running and the interrupted runs that have this label, oldest first."""
        return self._runs(f"status = 'running' AND {self._db.label} = ? ORDER BY started", label, value)

    def find(self, prefix: str) -> RunRecord:
        """The one run whose id starts with `prefix`."""
        found = self._runs("id >= ? AND id < ? LIMIT 2", prefix, prefix + "\U0010ffff") if prefix else []
        if len(found) > 1:
            raise UsageError(f"More than one run starts with {prefix!r}. Give more of the id.")
        if not found:
            raise _no_such_run(prefix)
        return found[0]

    def delete(self, *runs: str) -> None:
        """What they spent stays booked to their keys."""
        try:
            for run in runs:
                self._delete(run)
        finally:
            self._db.shrink()

    def delete_older(self, before: float) -> int:
        """Delete the runs that started before a time, apart from live ones, and say how many."""
        deleted = 0
        for (run,) in self._db.query("SELECT id FROM runs WHERE started < ?", before):
            with suppress(Busy):
                self._delete(run, wait=0)
                deleted += 1
        if deleted:
            self._db.shrink()
        return deleted

    def _delete(self, run: str, wait: float = 0.2) -> None:
        lock = self.lock(run, wait)  # a listing takes a lock for a moment, to see whether it is free
        try:
            with self._db.transaction(run) as query:
                for table, column in (("events", "run"), ("commands", "run"), ("runs", "id")):
                    query(f"DELETE FROM {table} WHERE {column} = ?", run)
        finally:
            lock.release()

    def copy_from(self, source: "Journal", run: str) -> bool:
        """Copy a run whole, unless it is here already. Raises `Busy` if it is live."""
        with ExitStack() as locks:
            for journal in (source, self):
                locks.callback(journal.lock(run).release)
            if self.last_event(run):
                return False
            return not self.append([(run, event) for event in source.events(run)])

    # One process at a time drives a run: the one that holds its lock.

    def lock(self, run: str, wait: float = 0, what: str = "") -> Lock:
        if not self._db.lock(run, wait):
            raise Busy(f"{what or f'Run {run}'} is running in another process. Wait for it, or cancel it.")
        return Lock(partial(self._db.unlock, run))

    def is_live(self, run: str) -> bool:
        return bool(self._db.locked([run]))

    def lost(self, runs: Collection[str]) -> set[str]:
        """Those of our runs that others have taken over."""
        return self._db.lost(runs)

    # Other processes reach a live run by leaving it a command.

    def post(self, run: str, command: dict[str, Any]) -> int:
        sql = "INSERT INTO commands (run, data) VALUES (?, ?) RETURNING id"
        return int(self._db.query(sql, run, json.dumps(command))[0][0])

    def commands(self) -> list[tuple[int, str, dict[str, Any]]]:
        rows = self._db.query("SELECT id, run, data FROM commands WHERE reply IS NULL ORDER BY id")
        return [(id, run, json.loads(data)) for id, run, data in rows]

    def reply(self, command: int, text: str) -> None:
        self._db.query("UPDATE commands SET reply = ? WHERE id = ?", text, command)

    def take_reply(self, command: int, give_up: bool = False) -> str | None:
        sql = "DELETE FROM commands WHERE id = ? AND (reply IS NOT NULL OR ?) RETURNING reply"
        rows = self._db.query(sql, command, give_up)
        return rows[0][0] if rows else None

    def _events(self, where: str, *values: object) -> list[ev.Event]:
        return [
            decode(*row) for row in self._db.query(f"SELECT type, data FROM events WHERE {where}", *values)
        ]

    def _runs(self, where: str, *values: object) -> list[RunRecord]:
        records = self._records(where, *values)
        running = {record.run_id for record in records if record.status == "running"}
        stopped = running - self._db.locked(running)
        for index, record in enumerate(records):
            if record.run_id in stopped:
                [now, *_] = *self._records("id = ?", record.run_id), record  # it may just have ended
                records[index] = replace(now, status="interrupted") if now.status == "running" else now
        return records

    def _records(self, where: str, *values: object) -> list[RunRecord]:
        return [
            RunRecord(id, started, question, effort, json.loads(labels), *rest)
            for id, started, question, effort, labels, *rest in self._db.query(f"{_RUNS} {where}", *values)
        ]


def _postgres(url: str) -> Database:
    if not url.startswith(("postgresql://", "postgres://")):
        raise UsageError("`journal` takes a postgresql:// URL. To move the SQLite file, set RAY_AGENTS_HOME.")
    if not find_spec("psycopg"):
        raise UsageError("A journal in PostgreSQL needs an extra: pip install 'ray-agents[postgres]'")
    from ray_agents.journal.postgres import PostgreSQL

    return PostgreSQL(url)


def _no_such_run(run: str) -> UsageError:
    return UsageError(f"There is no run {run!r}. `ray-agents runs` lists them.")
