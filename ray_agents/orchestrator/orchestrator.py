"""The orchestrator: it drives all the runs of a Researcher, and is the only writer of their events.

It knows nothing of Ray. `runtime` puts it in an actor, or uses it as it is for an inline run.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from ray_agents import protocol
from ray_agents.core import events as ev
from ray_agents.core import host
from ray_agents.core.budget import RateLimit
from ray_agents.core.errors import RayAgentsError, ToolError, describe
from ray_agents.core.evidence import Cited
from ray_agents.core.specs import USER, RunSpec
from ray_agents.journal import Journal, discard
from ray_agents.orchestrator.actor_slots import LOCAL, SLOW, ActorSlots
from ray_agents.orchestrator.journal_writer import JournalWriter
from ray_agents.orchestrator.live_run import LiveRun
from ray_agents.orchestrator.rate_limits import Pacer, Throttle
from ray_agents.orchestrator.scheduler import Placement, Scheduler, Shared
from ray_agents.orchestrator.services import Searchers, Services
from ray_agents.orchestrator.state import RunState
from ray_agents.worker.worker import Worker

COMMAND_POLL = 0.2  # seconds between looks for what other processes have left for our runs
WATCH = 0.5  # seconds between checks of deadlines and of workers
LOCK_WAIT = 3.0  # seconds for a process that was just killed to let go of its run


@dataclass
class _Entry:
    run: LiveRun
    lock: FileLock
    task: asyncio.Task[None]


class Orchestrator:
    def __init__(
        self, home: Path, max_actors: int | None, node: str, searchers: Searchers | None = None
    ) -> None:
        self._updates: protocol.Outbox[protocol.ToCaller] = protocol.Outbox()
        self._journal = Journal(home)
        self._writer = JournalWriter(self._journal, self._updates, self._suspend_all)
        self._shared = Shared(self._journal, self._writer, ActorSlots(max_actors, self._updates))
        self._services = Services(home, searchers)
        self._pacer = Pacer()
        self._throttles: dict[tuple[str, str, RateLimit | None], Throttle] = {}
        self._runs: dict[str, _Entry] = {}
        background = (self._poll_commands(), self._watch(), Worker(self, LOCAL, node, node).serve())
        self._background = [self._writer.task, *map(asyncio.create_task, background)]

    # For the caller

    async def start(self, spec: RunSpec, objects: protocol.SerializedObjects, warnings: list[str]) -> None:
        lock = self._journal.lock(spec.id, LOCK_WAIT)
        state = RunState(spec, self._writer, self._throttle)
        state.record(ev.RunStarted(spec))
        for text in warnings:
            state.warn(text)
        self._launch(state, objects, lock)
        await self._writer.committed()

    async def resume(
        self,
        spec: RunSpec,
        objects: protocol.SerializedObjects,
        warnings: list[str],
        recovered: bool = False,
        cancel: bool = False,
    ) -> None:
        lock = await asyncio.to_thread(self._journal.lock, spec.id, LOCK_WAIT)
        state = RunState(spec, self._writer, self._throttle)
        for event in await asyncio.to_thread(self._journal.events, spec.id):
            state.apply(event)
        if (result := state.progress.result) and (result.status != "failed" or recovered):
            lock.release()
            self._updates.put(protocol.Ended(spec.id, result))
            return
        run = self._launch(state, objects, lock)
        run.resume(recovered)
        for text in warnings:
            state.warn(text)
        if cancel:
            run.cancel()
        await self._writer.committed()

    async def ask(self, run: str, request: host.Ask[Any]) -> Any:
        """A request from the user, who is the root of the run's tree."""
        if run not in self._runs or self._runs[run].run.tree.closed:
            raise ToolError(f"Run {run} has ended.")
        reply = await self._runs[run].run.answer(USER, request)
        await self._writer.committed()
        return reply

    async def suspend(self, run: str) -> None:
        """Stop a run's work and leave it to be resumed."""
        if run in self._runs:
            entry = self._retire(run)
            with suppress(RayAgentsError):
                await self._writer.committed()
            entry.lock.release()
            self._updates.put(protocol.Ended(run, protocol.interrupted(run)))

    async def warm(self) -> None:
        self._shared.slots.fill()

    async def updates(self) -> list[protocol.ToCaller]:
        return await self._updates.take()

    async def slot_lost(self, id: int, unplaced: str | None) -> None:
        """A worker died or, with `unplaced` as the reason, could never start."""
        if id not in self._shared.slots.by_id:
            return
        slot, movable = self._shared.slots.remove(id, placed=unplaced is None)
        lost = [self._shared.placements[epoch] for epoch in sorted(slot.epochs)]
        for placement in self._suspects(lost):
            self._runs[placement.run].run.tree.blame(placement.agent)
        for placement in lost:
            if placement.epoch in self._shared.placements:  # unless it has just ended with its parent
                tree = self._runs[placement.run].run.tree
                if movable:
                    tree.restart(placement.agent)
                else:
                    tree.abort(placement.agent, unplaced)

    def _suspects(self, lost: list[Placement]) -> list[Placement]:
        """Of the agents of a dead actor: those in a tool, or else all that did more than wait."""
        agents = {p: self._runs[p.run].run.tree.agents[p.agent] for p in lost}
        return [p for p in lost if agents[p].working_calls] or [p for p in lost if not agents[p].pending]

    async def close(self) -> None:
        """Stop all work. Unfinished runs can be resumed."""
        entries = [self._retire(id) for id in list(self._runs)]
        with suppress(RayAgentsError):
            await self._writer.committed()
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, *(entry.task for entry in entries), return_exceptions=True)
        for entry in entries:
            entry.lock.release()
        await self._services.aclose()
        self._journal.close()

    # For workers

    async def pull(self, slot: int, node: str = "") -> list[protocol.ToWorker]:
        return await self._shared.slots.by_id[slot].pull(node)

    async def push(self, batch: list[protocol.FromWorker]) -> None:
        for epoch, item in batch:
            if not (placement := self._shared.placements.get(epoch)):
                continue
            run = self._runs[placement.run].run
            match item:
                case protocol.HostRequest(request=host.Commit()):  # answered with no task, as it is frequent
                    assert placement.slot
                    self._writer.send(placement.slot.outbox, protocol.Response(item.request_id))
                case protocol.HostRequest():
                    placement.serve(item.request_id, self._answer(run, placement, item))
                case protocol.CancelRequest():
                    if task := placement.tasks.get(item.request_id):
                        task.cancel()
                case ev.TextStreamed():
                    item.agent, item.seq = placement.agent, run.state.progress.seq
                    self._writer.send(self._updates, protocol.Streamed(placement.run, item))
                case _:
                    item.agent, placement.started = placement.agent, True
                    run.handle_event(item)

    async def _answer(self, run: LiveRun, placement: Placement, question: protocol.HostRequest) -> None:
        answer = protocol.Response(question.request_id)
        try:
            answer.value = await run.answer(placement.agent, question.request)
        except Exception as error:  # only our own errors are sure to survive the trip
            answer.error = error if isinstance(error, RayAgentsError) else ToolError(describe(error))
        assert placement.slot
        self._writer.send(placement.slot.outbox, answer)

    # A run's life

    def _launch(self, state: RunState, objects: protocol.SerializedObjects, lock: FileLock) -> LiveRun:
        run = LiveRun(state, Scheduler(self._shared, state, objects), self._services, self._pacer)
        self._runs[state.run.id] = _Entry(run, lock, asyncio.create_task(self._run_to_end(run, lock)))
        return run

    async def _run_to_end(self, run: LiveRun, lock: FileLock) -> None:
        id = run.state.run.id
        try:
            run.state.record(ev.RunFinished(result := await run.finish()))
            await self._writer.committed()
        except Exception as error:
            self._suspend(id, error)
        else:
            self._retire(id)
            discard(lock)
            self._updates.put(protocol.Ended(id, result))

    def _retire(self, id: str) -> _Entry:
        entry = self._runs.pop(id)
        entry.run.scheduler.close()
        entry.run.state.close()
        if entry.task is not asyncio.current_task():
            entry.task.cancel()
        return entry

    def _suspend(self, id: str, cause: Exception) -> None:
        self._retire(id).lock.release()
        advice = f"Spending has stopped. Once that is mended, `ray-agents resume {id}` carries on."
        self._updates.put(protocol.Ended(id, RayAgentsError(f"{describe(cause)} {advice}")))

    def _suspend_all(self, cause: RayAgentsError) -> None:
        """The journal cannot be written, and no money is spent without a record."""
        for id in list(self._runs):
            self._suspend(id, cause)
        for slot in self._shared.slots.by_id.values():  # earlier orders to stop were lost with the batch
            slot.runs.clear()
            slot.outbox.put(protocol.UnloadRun(None))

    def _throttle(self, run: RunSpec, name: str) -> Throttle:
        model = next(model for model in run.models.values() if model.name == name)
        # A stated limit covers all of a provider's models that state the same one.
        key = (model.base_url, model.provider if model.rate_limit else name, model.rate_limit)
        if key not in self._throttles:
            self._throttles[key] = Throttle(model.rate_limit or RateLimit())
        return self._throttles[key]

    async def _watch(self) -> None:
        slots, placements = self._shared.slots, self._shared.placements
        while True:
            await asyncio.sleep(WATCH)
            for entry in self._runs.values():
                entry.run.check_deadlines()
            if self._runs:
                slots.check()
            for slot in [slot for slot in slots.workers if slot.silence > SLOW]:
                for placement in [placements[epoch] for epoch in sorted(slot.epochs)]:
                    if not placement.started and slots.has_better_than(slot):
                        self._runs[placement.run].run.scheduler.start(placement.agent)

    async def _poll_commands(self) -> None:
        while True:
            await asyncio.sleep(COMMAND_POLL)
            with suppress(RayAgentsError):
                for id, run, command in await asyncio.to_thread(self._journal.commands) if self._runs else ():
                    if run in self._runs:
                        await asyncio.to_thread(
                            self._journal.reply, id, await self._run_command(id, run, command)
                        )

    async def _run_command(self, id: int, run: str, command: dict[str, str]) -> str:
        try:
            if "text" in command:
                return str(
                    await self.ask(run, host.Send(f"command/{id}", command["to"], Cited(command["text"])))
                )
            await self.ask(run, host.Cancel(USER))
        except ToolError as error:
            return f"Undelivered: {error}"
        return "Cancelled."
