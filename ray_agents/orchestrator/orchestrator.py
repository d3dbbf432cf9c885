"""The orchestrator: the one place where the runs of a Researcher meet, and the only writer of their events.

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
from ray_agents.orchestrator.actor_slots import HOME, Seats
from ray_agents.orchestrator.journal_writer import Scribe
from ray_agents.orchestrator.live_run import LiveRun
from ray_agents.orchestrator.rate_limits import Pacer, Throttle
from ray_agents.orchestrator.scheduler import ActorStage, Stint, Venue
from ray_agents.orchestrator.services import Services
from ray_agents.orchestrator.state import Books
from ray_agents.worker.worker import Worker

COMMAND_POLL = 0.2  # seconds between looks for what other processes have left for our runs
LOCK_WAIT = 3.0  # seconds for a process that was just killed to let go of its run


@dataclass
class _Entry:
    run: LiveRun
    lock: FileLock
    task: asyncio.Task[None]


class Orchestrator:
    def __init__(self, home: Path, max_actors: int, node: str) -> None:
        self._news: protocol.Outbox[protocol.News] = protocol.Outbox()
        self._journal = Journal(home)
        self._scribe = Scribe(self._journal, self._news, self._suspend_all)
        self._venue = Venue(self._journal, self._scribe, Seats(max_actors, self._news))
        self._services = Services(home)
        self._pacer = Pacer()
        self._throttles: dict[tuple[str, str, RateLimit | None], Throttle] = {}
        self._runs: dict[str, _Entry] = {}
        chores = (self._scribe.serve(), self._obey_commands(), Worker(self, HOME, node, node).serve())
        self._chores = [asyncio.create_task(chore) for chore in chores]

    # For the caller

    async def start(self, spec: RunSpec, kit: protocol.Packed, warnings: list[str]) -> None:
        lock = self._journal.lock(spec.id, LOCK_WAIT)
        books = Books(spec, self._scribe, self._throttle)
        books.record(ev.RunStarted(spec))
        for text in warnings:
            books.warn(text)
        self._launch(books, kit, lock)
        await self._scribe.committed()

    async def resume(
        self, spec: RunSpec, kit: protocol.Packed, recovered: bool = False, cancel: bool = False
    ) -> None:
        lock = await asyncio.to_thread(self._journal.lock, spec.id, LOCK_WAIT)
        books = Books(spec, self._scribe, self._throttle)
        for event in await asyncio.to_thread(self._journal.events, spec.id):
            books.apply(event)
        if (result := books.progress.result) and (result.status != "failed" or recovered):
            lock.release()
            self._news.put(protocol.Ended(spec.id, result))
            return
        run = self._launch(books, kit, lock)
        run.pick_up(recovered)
        if cancel:
            run.cancel()
        await self._scribe.committed()

    async def ask(self, run: str, request: host.Ask[Any]) -> Any:
        """A request from the user, who is the root of the run's tree."""
        if run not in self._runs or self._runs[run].run.team.closed:
            raise ToolError(f"Run {run} has ended.")
        reply = await self._runs[run].run.answer(USER, request)
        await self._scribe.committed()
        return reply

    async def suspend(self, run: str) -> None:
        """Stop a run's work and leave it to be resumed."""
        if run in self._runs:
            entry = self._retire(run)
            with suppress(RayAgentsError):
                await self._scribe.committed()
            entry.lock.release()
            self._news.put(protocol.Ended(run, protocol.interrupted(run)))

    async def warm(self) -> None:
        self._venue.seats.fill()

    async def news(self) -> list[protocol.News]:
        return await self._news.take()

    async def seat_lost(self, id: int, unplaced: str | None) -> None:
        """A worker died or, with `unplaced` as the reason, could never start."""
        seat, movable = self._venue.seats.remove(id, placed=unplaced is None)
        for epoch in sorted(seat.epochs):
            if stint := self._venue.stints.get(epoch):
                team = self._runs[stint.run].run.team
                if movable:
                    team.restart(stint.agent)
                else:
                    team.abort(stint.agent, unplaced)

    async def close(self) -> None:
        """Stop all work. Unfinished runs can be resumed."""
        entries = [self._retire(id) for id in list(self._runs)]
        with suppress(RayAgentsError):
            await self._scribe.committed()
        for task in self._chores:
            task.cancel()
        await asyncio.gather(*self._chores, *(entry.task for entry in entries), return_exceptions=True)
        for entry in entries:
            entry.lock.release()
        await self._services.aclose()
        self._journal.close()

    # For workers

    async def pull(self, seat: int) -> list[protocol.Down]:
        return await self._venue.seats.by_id[seat].outbox.take()

    async def push(self, batch: list[protocol.Up]) -> None:
        for epoch, item in batch:
            if not (stint := self._venue.stints.get(epoch)):
                continue
            run = self._runs[stint.run].run
            match item:
                case protocol.Question(
                    request=host.Commit()
                ):  # every other question is one, and needs no task
                    assert stint.seat
                    self._scribe.send(stint.seat.outbox, protocol.Answer(item.ticket))
                case protocol.Question():
                    stint.serve(item.ticket, self._answer(run, stint, item))
                case protocol.Withdrawn():
                    if task := stint.tasks.get(item.ticket):
                        task.cancel()
                case ev.TextStreamed():
                    item.agent, item.seq = stint.agent, run.books.progress.seq
                    self._scribe.send(self._news, protocol.Streamed(stint.run, item))
                case _:
                    item.agent = stint.agent
                    run.hear(item)

    async def _answer(self, run: LiveRun, stint: Stint, question: protocol.Question) -> None:
        answer = protocol.Answer(question.ticket)
        try:
            answer.value = await run.answer(stint.agent, question.request)
        except Exception as error:  # only our own errors are sure to survive the trip
            answer.error = error if isinstance(error, RayAgentsError) else ToolError(describe(error))
        assert stint.seat
        self._scribe.send(stint.seat.outbox, answer)

    # A run's life

    def _launch(self, books: Books, kit: protocol.Packed, lock: FileLock) -> LiveRun:
        run = LiveRun(books, ActorStage(self._venue, books, kit), self._services, self._pacer)
        self._runs[books.run.id] = _Entry(run, lock, asyncio.create_task(self._see_through(run, lock)))
        return run

    async def _see_through(self, run: LiveRun, lock: FileLock) -> None:
        id = run.books.run.id
        try:
            run.books.record(ev.RunFinished(result := await run.finish()))
            await self._scribe.committed()
        except Exception as error:
            self._suspend(id, error)
        else:
            self._retire(id)
            discard(lock)
            self._news.put(protocol.Ended(id, result))

    def _retire(self, id: str) -> _Entry:
        entry = self._runs.pop(id)
        entry.run.stage.close()
        entry.run.books.close()
        if entry.task is not asyncio.current_task():
            entry.task.cancel()
        return entry

    def _suspend(self, id: str, cause: Exception) -> None:
        self._retire(id).lock.release()
        advice = f"Spending has stopped. Once that is mended, `ray-agents resume {id}` carries on."
        self._news.put(protocol.Ended(id, RayAgentsError(f"{describe(cause)} {advice}")))

    def _suspend_all(self, cause: RayAgentsError) -> None:
        """The journal cannot be written, and no money is spent without a record."""
        for id in list(self._runs):
            self._suspend(id, cause)
        for seat in self._venue.seats.by_id.values():  # earlier orders to stop were lost with the batch
            seat.runs.clear()
            seat.outbox.put(protocol.Forget(None))

    def _throttle(self, run: RunSpec, name: str) -> Throttle:
        model = next(model for model in run.models.values() if model.name == name)
        # A stated limit covers all of a provider's models that state the same one.
        key = (model.base_url, model.provider if model.rate_limit else name, model.rate_limit)
        if key not in self._throttles:
            self._throttles[key] = Throttle(model.rate_limit or RateLimit())
        return self._throttles[key]

    async def _obey_commands(self) -> None:
        while True:
            await asyncio.sleep(COMMAND_POLL)
            with suppress(RayAgentsError):
                for id, run, command in await asyncio.to_thread(self._journal.commands) if self._runs else ():
                    if run in self._runs:
                        await asyncio.to_thread(self._journal.reply, id, await self._obey(id, run, command))

    async def _obey(self, id: int, run: str, command: dict[str, str]) -> str:
        try:
            if "text" in command:
                return str(
                    await self.ask(run, host.Send(f"command/{id}", command["to"], Cited(command["text"])))
                )
            await self.ask(run, host.Cancel(USER))
        except ToolError as error:
            return f"Undelivered: {error}"
        return "Cancelled."
