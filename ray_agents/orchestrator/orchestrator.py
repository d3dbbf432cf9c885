"""The orchestrator: it drives all the runs of a Researcher, and is the only writer of their events.

It knows nothing of Ray. `runtime` puts it in an actor, or uses it as it is for an inline run.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio

from ray_agents import protocol
from ray_agents.core import events as ev
from ray_agents.core import host
from ray_agents.core.budget import RateLimit
from ray_agents.core.errors import RayAgentsError, ToolError, describe
from ray_agents.core.specs import USER, RunSpec
from ray_agents.journal import Busy, Journal, Lock, patiently
from ray_agents.journal.spending import LABEL
from ray_agents.orchestrator.actor_slots import LOCAL, SLOW, ActorSlots
from ray_agents.orchestrator.commands import serve_commands
from ray_agents.orchestrator.journal_writer import JournalWriter, taken_over
from ray_agents.orchestrator.key_budget import Bookings, KeyBudget
from ray_agents.orchestrator.live_run import LiveRun
from ray_agents.orchestrator.rate_limits import Pacer, Throttle
from ray_agents.orchestrator.scheduler import Placement, Scheduler, Shared
from ray_agents.orchestrator.services import Searchers, Services
from ray_agents.orchestrator.state import RunState
from ray_agents.worker.worker import Worker

WATCH = 0.5  # seconds between checks of deadlines and of workers
LOCK_WAIT = 3.0  # seconds for a process that was just killed to let go of its run
LAST_COMMIT = 5.0  # seconds that stopping waits for a database that is away
LONG_OUTAGE = 60.0  # seconds, after which the wait for it no longer counts against a run's timeout


@dataclass
class _Entry:
    run: LiveRun
    lock: Lock
    task: asyncio.Task[None]


class Orchestrator:
    def __init__(
        self,
        home: Path,
        journal: str | None,
        max_actors: int | None,
        node: str,
        searchers: Searchers | None = None,
    ) -> None:
        self._updates: protocol.Outbox[protocol.ToCaller] = protocol.Outbox()
        self._journal = Journal(home, journal, lazy=True)
        self._writer = JournalWriter(self._journal, self._updates, self)
        self._bookings = Bookings(self._journal, self._writer)
        self._shared = Shared(self._journal, self._writer, ActorSlots(max_actors, self._updates))
        self._services = Services(home, searchers)
        self._pacer = Pacer()
        self._throttles: dict[tuple[str, str, RateLimit | None], Throttle] = {}
        self._runs: dict[str, _Entry] = {}
        self._unopened: set[str] = set()  # runs that wait for their lock or their events
        background = (
            serve_commands(self._journal, self._runs.keys(), self.ask, self.runs_lost),
            self._bookings.serve(),
            self._watch(),
            Worker(self, LOCAL, node, node).serve(),
        )
        self._background = [self._writer.task, *map(asyncio.create_task, background)]

    # For the caller

    async def start(self, spec: RunSpec, objects: protocol.SerializedObjects, warnings: list[str]) -> None:
        with self._opening(spec.id):
            lock = await self._lock(spec.id)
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
        state = RunState(spec, self._writer, self._throttle)
        with self._opening(spec.id), ExitStack() as on_error:
            await self._writer.committed()  # the last events from before it was suspended
            lock = await self._lock(spec.id)
            on_error.callback(lock.release)
            for event in await patiently(self._journal.events, spec.id):
                state.apply(event)
            on_error.pop_all()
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
        await self._writer.committed(run)
        return reply

    async def suspend(self, run: str) -> None:
        """Stop a run's work and leave it to be resumed."""
        with anyio.move_on_after(LAST_COMMIT):
            while run in self._unopened:
                await asyncio.sleep(0.02)
        if run in self._runs:
            entry = self._retire(run)
            with suppress(RayAgentsError), anyio.move_on_after(LAST_COMMIT):
                await self._writer.committed()
            await asyncio.to_thread(entry.lock.release)
            self._updates.put(protocol.Ended(run, protocol.interrupted(run)))

    async def drain(self, seconds: float) -> None:
        """Start no paid call, and give those in flight time to end, so that a resume repeats none."""
        for entry in self._runs.values():
            entry.run.state.draining = True
        with anyio.move_on_after(seconds):
            while any(entry.run.state.ledger.in_flight for entry in self._runs.values()):
                await asyncio.sleep(0.05)
            await asyncio.sleep(0.1 * bool(self._runs))  # a reply is journalled just after its cost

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
        lost = [p for p in lost if p.delivered]  # an actor can die before it has taken an agent up
        agents = {p: self._runs[p.run].run.tree.agents[p.agent] for p in lost}
        return [p for p in lost if agents[p].working_calls] or [p for p in lost if not agents[p].pending]

    async def close(self) -> None:
        """Stop all work. Unfinished runs can be resumed."""
        entries = [self._retire(id) for id in list(self._runs)]
        with suppress(RayAgentsError), anyio.move_on_after(LAST_COMMIT):
            await self._writer.committed()
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, *(entry.task for entry in entries), return_exceptions=True)
        await asyncio.to_thread(self._journal.close)  # which releases the runs
        await self._services.aclose()

    # For workers

    async def pull(self, slot: int, node: str = "") -> list[protocol.ToWorker]:
        batch = await self._shared.slots.by_id[slot].pull(node)
        for item in batch:
            if isinstance(item, protocol.StartAgent) and item.epoch in self._shared.placements:
                self._shared.placements[item.epoch].delivered = True
        return batch

    async def push(self, batch: list[protocol.FromWorker]) -> None:
        for epoch, item in batch:
            if not (placement := self._shared.placements.get(epoch)):
                continue
            run = self._runs[placement.run].run
            match item:
                # Every step makes these two requests, so they are answered without a task.
                case protocol.HostRequest(request=host.Commit()):
                    self._respond(placement, protocol.Response(item.request_id))
                case protocol.HostRequest(request=host.Reserve() as request) if (
                    grant := run.state.reserve_at_once(placement.agent, request)
                ):
                    self._respond(placement, protocol.Response(item.request_id, grant))
                case protocol.HostRequest():
                    placement.serve(item.request_id, self._answer(run, placement, item))
                case protocol.CancelRequest():
                    if task := placement.tasks.get(item.request_id):
                        task.cancel()
                case ev.TextStreamed():
                    item.agent, item.seq = placement.agent, run.state.progress.seq
                    self._writer.send(self._updates, protocol.Streamed(placement.run, item))
                case _:
                    item.agent = placement.agent
                    run.handle_event(item)

    async def _answer(self, run: LiveRun, placement: Placement, question: protocol.HostRequest) -> None:
        answer = protocol.Response(question.request_id)
        try:
            answer.value = await run.answer(placement.agent, question.request)
        except Exception as error:  # only our own errors are sure to survive the trip
            answer.error = error if isinstance(error, RayAgentsError) else ToolError(describe(error))
        self._respond(placement, answer)

    def _respond(self, placement: Placement, answer: protocol.Response) -> None:
        assert placement.slot
        self._writer.send(placement.slot.outbox, answer, placement.run)

    # A run's life

    @contextmanager
    def _opening(self, run: str) -> Iterator[None]:
        self._unopened.add(run)
        try:
            yield
        finally:
            self._unopened.discard(run)

    async def _lock(self, run: str) -> Lock:
        for _ in range(int(LOCK_WAIT / 0.2)):  # not on a thread: many may wait at once
            with suppress(Busy):
                return await patiently(self._journal.lock, run)
            await asyncio.sleep(0.2)
        return await patiently(self._journal.lock, run, 0.01)

    def _launch(self, state: RunState, objects: protocol.SerializedObjects, lock: Lock) -> LiveRun:
        if account := state.run.labels.get(LABEL):
            state.key_budget = KeyBudget(account, self._bookings, state.progress, state.ledger)
        run = LiveRun(state, Scheduler(self._shared, state, objects), self._services, self._pacer)
        self._runs[state.run.id] = _Entry(run, lock, asyncio.create_task(self._run_to_end(run, lock)))
        return run

    async def _run_to_end(self, run: LiveRun, lock: Lock) -> None:
        id = run.state.run.id
        try:
            result = await run.finish()
            if run.state.key_budget:
                await run.state.key_budget.update(ended=True)
            run.state.record(ev.RunFinished(result))
            await self._writer.committed(id)
        except Exception as error:
            self._suspend(id, error)
        else:
            self._retire(id)
            await asyncio.to_thread(lock.release)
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

    # For the journal's writer

    def runs_lost(self, runs: set[str]) -> None:
        for id in runs & self._runs.keys():
            self._retire(id).lock.release()
            self._updates.put(protocol.Ended(id, taken_over(id)))

    def journal_away(self, seconds: float) -> None:
        for run in (entry.run for entry in self._runs.values() if not entry.run.tree.closed):
            if seconds > LONG_OUTAGE:
                run.stop()
            elif not seconds and run.state.progress.stopped:
                run.resume(recovered=False)

    def journal_failed(self, cause: RayAgentsError) -> None:
        """No money is spent without a record."""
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
            now = time.time()
            for entry in self._runs.values():
                entry.run.check(now)
            if self._runs:
                slots.check()
            for slot in [slot for slot in slots.workers if slot.silence > SLOW]:
                for placement in [placements[epoch] for epoch in sorted(slot.epochs)]:
                    # One that was delivered stays: its own imports may be the cause, and would be anywhere.
                    if not placement.delivered and slots.has_better_than(slot):
                        self._runs[placement.run].run.scheduler.start(placement.agent)
