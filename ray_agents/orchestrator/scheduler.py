"""Places one run's agents on actors, up to its limit of agents at once, and stops them."""

import asyncio
import math
from collections import Counter
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from ray_agents.core.events import Event, Mail
from ray_agents.core.specs import AgentSpec, RunSpec
from ray_agents.journal import Journal, patiently
from ray_agents.orchestrator.actor_slots import SLOW, ActorSlot, ActorSlots
from ray_agents.orchestrator.journal_writer import JournalWriter
from ray_agents.orchestrator.state import RunState
from ray_agents.protocol import (
    DeliverMail,
    LoadRun,
    SerializedObjects,
    StartAgent,
    StopAgent,
    UnloadRun,
    WrapUp,
)

ISOLATE_AFTER = 2  # crashes in a row. One may have nothing to do with the agent

_epochs = count(1)


@dataclass(eq=False)
class Placement:
    """One agent on one actor. A restart makes a new placement, with a new epoch."""

    run: str
    agent: str
    epoch: int = field(default_factory=lambda: next(_epochs))
    slot: ActorSlot | None = None
    delivered: bool = False  # to its worker
    has_permit: bool = False
    isolated: bool = False
    tasks: dict[int, asyncio.Task[None]] = field(default_factory=dict)  # its open requests, by id

    def serve(self, request_id: int, work: Coroutine[Any, Any, None]) -> None:
        self.tasks[request_id] = task = asyncio.create_task(work)
        task.add_done_callback(lambda _: self.tasks.pop(request_id, None))


@dataclass
class Shared:
    """What all the runs of an orchestrator share."""

    journal: Journal
    writer: JournalWriter
    slots: ActorSlots
    placements: dict[int, Placement] = field(default_factory=dict)  # by epoch

    def __post_init__(self) -> None:
        self.isolation = asyncio.Semaphore(self.slots.max_workers)  # agents with an actor kept for them


class Scheduler:
    def __init__(self, shared: Shared, state: RunState, objects: SerializedObjects) -> None:
        self.crashes: Counter[str] = Counter()  # in a row, for which each agent may be to blame
        self._shared = shared
        self._state = state
        self._objects = objects
        self._placements: dict[str, Placement] = {}
        self._permits = asyncio.Semaphore(state.run.level.max_concurrent)

    def start(self, agent: str) -> None:
        self.stop(agent)
        placement = self._placements[agent] = Placement(self._state.run.id, agent)
        self._shared.placements[placement.epoch] = placement
        placement.serve(0, self._place(placement))

    def clear(self, agent: str) -> None:
        """The agent got past what it was doing when its actor died, and may share one again."""
        if self.crashes.pop(agent, 0) >= ISOLATE_AFTER:
            self.start(agent)

    def is_placed(self, agent: str) -> bool:
        return agent in self._placements

    def is_silent(self, agent: str) -> bool:
        placement = self._placements.get(agent)
        return bool(placement and placement.slot and placement.slot.silence > SLOW)

    def deliver(self, mail: Mail) -> None:
        if placement := self._placements.get(mail.to):
            self._tell(placement, DeliverMail(placement.epoch, mail))

    def wrap_up(self, agent: str) -> None:
        if placement := self._placements.get(agent):
            self._tell(placement, WrapUp(placement.epoch))

    def stop(self, agent: str) -> None:
        if placement := self._placements.pop(agent, None):
            del self._shared.placements[placement.epoch]
            self._tell(placement, StopAgent(placement.epoch))
            self._release_permit(placement)
            if placement.isolated:
                self._shared.isolation.release()
            for task in placement.tasks.values():
                task.cancel()
            if placement.slot:
                placement.slot.epochs.discard(placement.epoch)

    def close(self) -> None:
        for agent in list(self._placements):
            self.stop(agent)
        for slot in self._shared.slots.by_id.values():
            if self._state.run.id in slot.runs:
                slot.runs.remove(self._state.run.id)
                self._shared.writer.send(slot.outbox, UnloadRun(self._state.run.id))

    @asynccontextmanager
    async def waiting(self, agent: str) -> AsyncIterator[None]:
        """An agent that waits holds no permit, or a full tree of waiting parents would never move."""
        if placement := self._placements.get(agent):
            self._release_permit(placement)
        yield
        if placement:
            await self._acquire_permit(placement)

    async def _place(self, placement: Placement) -> None:
        shared, state = self._shared, self._state
        await self._acquire_permit(placement)
        if self.crashes[placement.agent] >= ISOLATE_AFTER:
            await shared.isolation.acquire()
            placement.isolated = True
        agent = state.progress.agents[placement.agent]
        past: list[Event] = []
        if agent.pid:
            await shared.writer.committed()
            past = await patiently(shared.journal.events_of, placement.run, placement.agent)
        suspect = placement.isolated or bool(agent.pid and state.recovered)
        trusted = not suspect and not _has_user_code(state.run, agent.spec)
        placement.slot = slot = shared.slots.choose(agent.spec, trusted, placement.isolated)
        slot.epochs.add(placement.epoch)
        if placement.run not in slot.runs:
            slot.runs.add(placement.run)
            shared.writer.send(slot.outbox, LoadRun(state.run, self._objects))
        seconds = math.inf if agent.spec.deadline is None else agent.spec.deadline - state.progress.clock()
        self._tell(
            placement,
            StartAgent(
                placement.epoch, placement.run, agent.spec, past, list(agent.unread.values()), seconds
            ),
        )

    def _tell(self, placement: Placement, item: StartAgent | DeliverMail | WrapUp | StopAgent) -> None:
        if placement.slot:
            self._shared.writer.send(placement.slot.outbox, item)

    async def _acquire_permit(self, placement: Placement) -> None:
        await self._permits.acquire()
        self._release_permit(placement)  # two waits in one step share one permit
        placement.has_permit = True

    def _release_permit(self, placement: Placement) -> None:
        if placement.has_permit:
            placement.has_permit = False
            self._permits.release()


def _has_user_code(run: RunSpec, agent: AgentSpec) -> bool:
    imported = [name for name in agent.middleware if ":" in name and not name.startswith("ray_agents.")]
    return bool(run.needs or imported)
