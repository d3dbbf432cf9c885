"""Writes events in groups, and holds back each outgoing message until the events before it are on disk."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

from ray_agents.core.errors import RayAgentsError, describe
from ray_agents.core.events import Event
from ray_agents.core.log import log
from ray_agents.journal import Journal, Unavailable
from ray_agents.journal.database import RETRY
from ray_agents.protocol import Committed, Outbox, ToCaller

T = TypeVar("T")


class Listener(Protocol):
    def journal_failed(self, cause: RayAgentsError) -> None:
        """Nothing more can be written."""

    def journal_away(self, seconds: float) -> None:
        """A commit has waited this long for the database. It is 0 once the commit has gone through."""

    def runs_lost(self, runs: set[str]) -> None:
        """Other processes have taken these over, so nothing of theirs is written or sent."""


class JournalWriter:
    def __init__(self, journal: Journal, updates: Outbox[ToCaller], listener: Listener) -> None:
        self._journal = journal
        self._updates = updates
        self._listener = listener
        self._entries: list[tuple[str, Event]] = []
        self._held: list[tuple[str, Outbox[Any], Any]] = []
        self._waiters: list[tuple[str, asyncio.Future[None]]] = []
        self._due = asyncio.Event()
        self.task = asyncio.create_task(self._serve())

    def write(self, run: str, event: Event) -> None:
        self._entries.append((run, event))
        self._due.set()

    def send(self, outbox: Outbox[T], item: T, run: str = "") -> None:
        """Put `item` in `outbox` once everything written so far is committed, unless `run` is lost."""
        self._held.append((run, outbox, item))
        self._due.set()

    async def committed(self, run: str = "") -> None:
        """Wait for everything written so far. Raises if that fails, or if `run` is lost."""
        if self.task.done() or self.task.cancelling():  # as when the event loop ends
            raise RayAgentsError("The journal is closed.")
        self._waiters.append((run, waiter := asyncio.get_running_loop().create_future()))
        self._due.set()
        await waiter

    async def _serve(self) -> None:
        with ThreadPoolExecutor(1, "journal") as thread:
            while True:
                await self._due.wait()
                await asyncio.sleep(0)  # lets the requests of the same batch share the commit
                self._due.clear()
                await self._commit(thread)

    async def _commit(self, thread: ThreadPoolExecutor) -> None:
        entries, held, waiters = self._entries, self._held, self._waiters
        self._entries, self._held, self._waiters = [], [], []
        try:
            lost = await self._append(thread, entries) if entries else set()
        except Exception as cause:
            # All that came since rests on what was lost, so it goes too.
            error = RayAgentsError(describe(cause))
            waiters += self._waiters
            self._entries, self._held, self._waiters = [], [], []
            for _, waiter in waiters:
                if not waiter.done():
                    waiter.set_exception(error)
            self._listener.journal_failed(error)
            return
        if lost:
            self._entries = [entry for entry in self._entries if entry[0] not in lost]
            self._held = [entry for entry in self._held if entry[0] not in lost]
            for run, waiter in (*waiters, *self._waiters):
                if run in lost and not waiter.done():
                    waiter.set_exception(taken_over(run))
            self._listener.runs_lost(lost)
        if entries:
            self._updates.put(Committed({run: event.seq for run, event in entries if run not in lost}))
        for run, outbox, item in held:
            if run not in lost:
                outbox.put(item)
        for _, waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def _append(self, thread: ThreadPoolExecutor, entries: list[tuple[str, Event]]) -> set[str]:
        """While the database is away no message goes out, and so no call is granted its money."""
        since = None
        while True:
            try:
                lost = await asyncio.get_running_loop().run_in_executor(thread, self._journal.append, entries)
                break
            except Unavailable as error:
                if since is None:
                    log.warning("spending has stopped until the journal is back", error=str(error))
                    since = time.monotonic()
            await asyncio.sleep(RETRY)
            self._listener.journal_away(time.monotonic() - since)
        if since is not None:
            log.warning("the journal is back")
            self._listener.journal_away(0)
        return lost


def taken_over(run: str) -> RayAgentsError:
    return RayAgentsError(f"Another process has taken over run {run}. `ray-agents show {run}` follows it.")
