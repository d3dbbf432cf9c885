"""Writes events in groups, and holds back each outgoing message until the events before it are on disk."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from ray_agents.core.errors import RayAgentsError, describe
from ray_agents.core.events import Event
from ray_agents.journal import Journal
from ray_agents.protocol import Committed, Outbox, ToCaller

T = TypeVar("T")


class JournalWriter:
    def __init__(
        self, journal: Journal, updates: Outbox[ToCaller], on_failure: Callable[[RayAgentsError], None]
    ) -> None:
        self._journal = journal
        self._updates = updates
        self._on_failure = on_failure
        self._entries: list[tuple[str, Event]] = []
        self._held: list[tuple[Outbox[Any], Any]] = []
        self._waiters: list[asyncio.Future[None]] = []
        self._due = asyncio.Event()
        self.task = asyncio.create_task(self._serve())

    def write(self, run: str, event: Event) -> None:
        self._entries.append((run, event))
        self._due.set()

    def send(self, outbox: Outbox[T], item: T) -> None:
        """Put `item` in `outbox` once everything written so far is committed."""
        self._held.append((outbox, item))
        self._due.set()

    async def committed(self) -> None:
        if self.task.done() or self.task.cancelling():  # as when the event loop ends
            raise RayAgentsError("The journal is closed.")
        self._waiters.append(waiter := asyncio.get_running_loop().create_future())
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
            if entries:
                await asyncio.get_running_loop().run_in_executor(thread, self._journal.append, entries)
        except Exception as cause:
            # All that came since rests on what was lost, so it goes too.
            error = RayAgentsError(describe(cause))
            waiters += self._waiters
            self._entries, self._held, self._waiters = [], [], []
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_exception(error)
            self._on_failure(error)
            return
        if entries:
            self._updates.put(Committed({run: event.seq for run, event in entries}))
        for outbox, item in held:
            outbox.put(item)
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)
