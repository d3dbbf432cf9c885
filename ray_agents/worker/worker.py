"""A worker runs agents, any number at once, and carries their traffic with the orchestrator in batches."""

import asyncio
import os
import time
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol, TypeVar

import anyio
import structlog

from ray_agents import protocol
from ray_agents.core import events as ev
from ray_agents.core.agent import Agent
from ray_agents.core.caller_objects import Resources
from ray_agents.core.errors import describe
from ray_agents.core.evidence import Cited
from ray_agents.core.host import Ask, Finish
from ray_agents.core.log import log
from ray_agents.core.loop import run_agent
from ray_agents.core.result import Report
from ray_agents.worker.build import Outfitter

T = TypeVar("T")


class Exchange(Protocol):
    """The orchestrator, as a worker sees it."""

    async def pull(self, seat: int) -> list[protocol.Down]: ...
    async def push(self, batch: list[protocol.Up]) -> None: ...


class Line:
    """A worker's end of the connection."""

    def __init__(self) -> None:
        self.outbox: protocol.Outbox[protocol.Up] = protocol.Outbox()
        self.waiting: dict[int, asyncio.Future[Any]] = {}
        self.tickets = count(1)


@dataclass
class Link:
    """One agent's `Host`."""

    line: Line
    epoch: int

    def emit(self, event: ev.Event) -> None:
        self.line.outbox.put((self.epoch, event))

    async def ask(self, request: Ask[T]) -> T:
        line, ticket = self.line, next(self.line.tickets)
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        line.waiting[ticket] = answer
        line.outbox.put((self.epoch, protocol.Question(ticket, request)))
        try:
            return await answer
        finally:
            if line.waiting.pop(ticket, None):
                line.outbox.put((self.epoch, protocol.Withdrawn(ticket)))


@dataclass
class _Job:
    inbox: list[ev.Mail]
    scope: anyio.CancelScope
    agent: Agent | None = None


class Worker:
    def __init__(self, exchange: Exchange, seat: int, node: str, home_node: str) -> None:
        self._exchange = exchange
        self._seat = seat
        self._node = node
        self._at_home = node == home_node
        self._line = Line()
        self._shared = Resources()
        self._runs: dict[str, Outfitter] = {}
        self._jobs: dict[int, _Job] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def serve(self) -> None:
        """Work until cancelled, or until the orchestrator is gone."""
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._send)
                while True:
                    for item in await self._exchange.pull(self._seat):
                        self._receive(item)
        finally:
            self._receive(protocol.Forget(None))
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=5)
            await self._shared.aclose()

    async def _send(self) -> None:
        while True:
            await self._exchange.push(await self._line.outbox.take())

    def _receive(self, item: protocol.Down) -> None:
        match item:
            case protocol.Answer():
                if (answer := self._line.waiting.pop(item.ticket, None)) and not answer.done():
                    answer.set_exception(item.error) if item.error else answer.set_result(item.value)
            case protocol.Start():
                job = self._jobs[item.epoch] = _Job(item.inbox, anyio.CancelScope())
                self._tasks.add(task := asyncio.create_task(self._run(item, job, self._runs[item.run])))
                task.add_done_callback(self._tasks.discard)
            case protocol.Brief():
                self._runs[item.run.id] = Outfitter(item.run, item.kit, self._shared, self._at_home)
            case protocol.Forget(run=None):
                self._runs.clear()
                for job in self._jobs.values():
                    job.scope.cancel()
            case protocol.Forget(run=str(run)):
                self._runs.pop(run, None)
            case protocol.Deliver() if item.epoch in self._jobs:
                self._jobs[item.epoch].inbox.append(item.mail)
            case protocol.Hurry() if item.epoch in self._jobs:
                if agent := self._jobs[item.epoch].agent:
                    agent.researching.cancel()
            case protocol.Stop() if item.epoch in self._jobs:
                self._jobs[item.epoch].scope.cancel()

    async def _run(self, start: protocol.Start, job: _Job, outfitter: Outfitter) -> None:
        id, link = start.spec.id, Link(self._line, start.epoch)
        structlog.contextvars.bind_contextvars(run_id=start.run, agent_id=id)
        link.emit(ev.AgentStarted(self._node, os.getpid()))
        log.info("agent started", resumed=bool(start.past))
        with job.scope:
            try:
                agent = job.agent = await outfitter.equip(start.spec, link)
                agent.inbox, agent.ends_at = job.inbox, time.monotonic() + start.seconds_left
                for event in start.past:
                    agent.state.apply(event)
                await run_agent(agent)
            except Exception as error:
                await link.ask(Finish(Report(id, "failed", "error", Cited(""), error=describe(error))))
        del self._jobs[start.epoch]
        if job.agent:
            await job.agent.own.aclose()
