"""A worker runs agents, any number at once, and carries their traffic with the orchestrator in batches."""

import asyncio
import os
import time
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol, TypeVar

import anyio

from ray_agents import protocol
from ray_agents.core import events as ev
from ray_agents.core.agent import Agent
from ray_agents.core.errors import describe
from ray_agents.core.evidence import Cited
from ray_agents.core.host import Ask, Finish
from ray_agents.core.log import log, log_context
from ray_agents.core.loop import run_agent
from ray_agents.core.resources import Resources
from ray_agents.core.result import Report
from ray_agents.worker.build import AgentBuilder
from ray_agents.worker.jobs import run_job

T = TypeVar("T")


class OrchestratorChannel(Protocol):
    """The orchestrator, as a worker sees it."""

    async def pull(self, slot: int) -> list[protocol.ToWorker]: ...
    async def push(self, batch: list[protocol.FromWorker]) -> None: ...


class WorkerChannel:
    """A worker's end of the connection."""

    def __init__(self) -> None:
        self.outbox: protocol.Outbox[protocol.FromWorker] = protocol.Outbox()
        self.waiting: dict[int, asyncio.Future[Any]] = {}
        self.request_ids = count(1)


@dataclass
class AgentChannel:
    """One agent's `Host`."""

    channel: WorkerChannel
    epoch: int

    def emit(self, event: ev.Event) -> None:
        self.channel.outbox.put((self.epoch, event))

    async def ask(self, request: Ask[T]) -> T:
        channel, request_id = self.channel, next(self.channel.request_ids)
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        channel.waiting[request_id] = answer
        channel.outbox.put((self.epoch, protocol.HostRequest(request_id, request)))
        try:
            return await answer
        finally:
            if channel.waiting.pop(request_id, None):
                channel.outbox.put((self.epoch, protocol.CancelRequest(request_id)))


@dataclass
class _Job:
    inbox: list[ev.Mail]
    scope: anyio.CancelScope
    agent: Agent | None = None


class Worker:
    def __init__(self, orchestrator: OrchestratorChannel, slot: int, node: str, callers_node: str) -> None:
        self._orchestrator = orchestrator
        self._slot = slot
        self._node = node
        self._on_callers_node = node == callers_node
        self._channel = WorkerChannel()
        self._shared = Resources()
        self._runs: dict[str, AgentBuilder] = {}
        self._jobs: dict[int, _Job] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def serve(self) -> None:
        """Work until cancelled, or until the orchestrator is gone."""
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._send)
                while True:
                    for item in await self._orchestrator.pull(self._slot):
                        self._receive(item)
        finally:
            self._receive(protocol.UnloadRun(None))
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=5)
            await self._shared.aclose()

    async def _send(self) -> None:
        while True:
            await self._orchestrator.push(await self._channel.outbox.take())

    def _receive(self, item: protocol.ToWorker) -> None:
        match item:
            case protocol.Response():
                if (answer := self._channel.waiting.pop(item.request_id, None)) and not answer.done():
                    answer.set_exception(item.error) if item.error else answer.set_result(item.value)
            case protocol.StartAgent():
                job = self._jobs[item.epoch] = _Job(item.inbox, anyio.CancelScope())
                self._tasks.add(task := asyncio.create_task(self._run(item, job, self._runs[item.run])))
                task.add_done_callback(self._tasks.discard)
            case protocol.LoadRun():
                self._runs[item.run.id] = AgentBuilder(
                    item.run, item.objects, self._shared, self._on_callers_node
                )
            case protocol.UnloadRun(run=None):
                self._runs.clear()
                for job in self._jobs.values():
                    job.scope.cancel()
            case protocol.UnloadRun(run=str(run)):
                self._runs.pop(run, None)
            case protocol.DeliverMail() if item.epoch in self._jobs:
                self._jobs[item.epoch].inbox.append(item.mail)
            case protocol.WrapUp() if item.epoch in self._jobs:
                if agent := self._jobs[item.epoch].agent:
                    agent.researching.cancel()
            case protocol.StopAgent() if item.epoch in self._jobs:
                self._jobs[item.epoch].scope.cancel()

    async def _run(self, start: protocol.StartAgent, job: _Job, builder: AgentBuilder) -> None:
        id, host = start.spec.id, AgentChannel(self._channel, start.epoch)
        log_context.set({"run_id": start.run, "agent_id": id})
        host.emit(ev.AgentStarted(self._node, os.getpid()))
        log.info("agent started", resumed=bool(start.past))
        with job.scope:
            try:
                agent = job.agent = await builder.build(start.spec, host)
                agent.inbox, agent.ends_at = job.inbox, time.monotonic() + start.seconds_left
                for event in start.past:
                    agent.state.apply(event)
                await (run_job if start.spec.job else run_agent)(agent)
            except Exception as error:
                await host.ask(Finish(Report(id, "failed", "error", Cited(""), error=describe(error))))
        del self._jobs[start.epoch]
        if job.agent:
            await job.agent.own.aclose()
