"""Putting one run's agents into actors, and taking them out again."""

import asyncio
import math
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from ray_agents.core.events import Event, Mail
from ray_agents.journal import Journal
from ray_agents.orchestrator.actor_slots import Seat, Seats
from ray_agents.orchestrator.journal_writer import Scribe
from ray_agents.orchestrator.state import Books
from ray_agents.protocol import Brief, Deliver, Forget, Hurry, Packed, Start, Stop

_epochs = count(1)


@dataclass(eq=False)
class Stint:
    """One agent's stay in one actor."""

    run: str
    agent: str
    epoch: int = field(default_factory=lambda: next(_epochs))
    seat: Seat | None = None
    has_slot: bool = False
    tasks: dict[int, asyncio.Task[None]] = field(default_factory=dict)  # its open questions, by ticket

    def serve(self, ticket: int, work: Coroutine[Any, Any, None]) -> None:
        self.tasks[ticket] = task = asyncio.create_task(work)
        task.add_done_callback(lambda _: self.tasks.pop(ticket, None))


@dataclass
class Venue:
    """What all the runs of an orchestrator share."""

    journal: Journal
    scribe: Scribe
    seats: Seats
    stints: dict[int, Stint] = field(default_factory=dict)  # by epoch


class ActorStage:
    def __init__(self, venue: Venue, books: Books, kit: Packed) -> None:
        self._venue = venue
        self._books = books
        self._kit = kit
        self._stints: dict[str, Stint] = {}
        self._slots = asyncio.Semaphore(books.run.level.max_concurrent)

    def start(self, agent: str) -> None:
        self.stop(agent)
        stint = self._stints[agent] = Stint(self._books.run.id, agent)
        self._venue.stints[stint.epoch] = stint
        stint.serve(0, self._seat(stint))

    def deliver(self, mail: Mail) -> None:
        if stint := self._stints.get(mail.to):
            self._tell(stint, Deliver(stint.epoch, mail))

    def hurry(self, agent: str) -> None:
        if stint := self._stints.get(agent):
            self._tell(stint, Hurry(stint.epoch))

    def stop(self, agent: str) -> None:
        if stint := self._stints.pop(agent, None):
            del self._venue.stints[stint.epoch]
            self._tell(stint, Stop(stint.epoch))
            self._free_slot(stint)
            for task in stint.tasks.values():
                task.cancel()
            if stint.seat:
                stint.seat.epochs.discard(stint.epoch)

    def close(self) -> None:
        for agent in list(self._stints):
            self.stop(agent)
        for seat in self._venue.seats.by_id.values():
            if self._books.run.id in seat.runs:
                seat.runs.remove(self._books.run.id)
                self._venue.scribe.send(seat.outbox, Forget(self._books.run.id))

    @asynccontextmanager
    async def resting(self, agent: str) -> AsyncIterator[None]:
        """An agent that waits holds no slot, or a full tree of waiting parents would never move."""
        if stint := self._stints.get(agent):
            self._free_slot(stint)
        yield
        if stint:
            await self._take_slot(stint)

    async def _seat(self, stint: Stint) -> None:
        venue, books = self._venue, self._books
        await self._take_slot(stint)
        agent = books.progress.agents[stint.agent]
        past: list[Event] = []
        if agent.pid:
            await venue.scribe.committed()
            past = await asyncio.to_thread(venue.journal.events_of, stint.run, stint.agent)
        stint.seat = seat = venue.seats.choose(agent.spec, suspect=bool(agent.pid) and books.recovered)
        seat.epochs.add(stint.epoch)
        if stint.run not in seat.runs:
            seat.runs.add(stint.run)
            venue.scribe.send(seat.outbox, Brief(books.run, self._kit))
        seconds = math.inf if agent.spec.deadline is None else agent.spec.deadline - books.progress.clock()
        self._tell(
            stint, Start(stint.epoch, stint.run, agent.spec, past, list(agent.unread.values()), seconds)
        )

    def _tell(self, stint: Stint, item: Start | Deliver | Hurry | Stop) -> None:
        if stint.seat:
            self._venue.scribe.send(stint.seat.outbox, item)

    async def _take_slot(self, stint: Stint) -> None:
        await self._slots.acquire()
        self._free_slot(stint)  # two waits in one step share one slot
        stint.has_slot = True

    def _free_slot(self, stint: Stint) -> None:
        if stint.has_slot:
            stint.has_slot = False
            self._slots.release()
