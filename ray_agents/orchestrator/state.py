"""The state of one live run. It numbers, applies and journals each event, and reserves money."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable

from ray_agents.core import events as ev
from ray_agents.core.host import Grant, Reserve
from ray_agents.core.progress import Progress
from ray_agents.core.specs import RunSpec
from ray_agents.orchestrator.journal_writer import JournalWriter
from ray_agents.orchestrator.key_budget import KeyBudget
from ray_agents.orchestrator.ledger import Ledger
from ray_agents.orchestrator.plan_state import PlanState
from ray_agents.orchestrator.rate_limits import Throttle
from ray_agents.orchestrator.store import Store


class RunState:
    def __init__(
        self, run: RunSpec, writer: JournalWriter, throttle_of: Callable[[RunSpec, str], Throttle]
    ) -> None:
        self.run = run
        self.progress = Progress(run)
        self.ledger = Ledger(run.level.limits.max_cost)
        self.store = Store()
        self.effects: dict[str, str] = {}  # the agent that each spawn made, or each message went to, by key
        self.spawned: Counter[str] = Counter()  # by role
        self.plan = PlanState()
        self.recovered = False  # from the death of an orchestrator
        self.key_budget: KeyBudget | None = None
        self.draining = False  # its orchestrator is about to stop, so it makes no new call
        self._writer = writer
        self._throttle_of = throttle_of
        self._admitted: dict[str, tuple[Throttle, int]] = {}  # by reservation
        self._queue = asyncio.Lock()  # first come, first served, for reservations that must wait
        self._freed = asyncio.Event()

    def apply(self, event: ev.Event) -> None:
        self.progress.apply(event)
        self.ledger.apply(event)
        self.store.apply(event)
        self.plan.apply(event, self.progress.seconds)
        match event:
            case ev.AgentSpawned():
                self.effects[event.key] = event.spec.id
                self.spawned[event.spec.role] += 1
            case ev.MailSent():
                self.effects[event.mail.id] = event.mail.to
            case ev.RunResumed():
                self.recovered = event.recovered

    def record(self, event: ev.Event) -> None:
        event.seq, event.at = self.progress.seq + 1, time.time()
        self.apply(event)
        self._writer.write(self.run.id, event)

    def warn(self, text: str) -> None:
        if text not in self.progress.warnings:
            self.record(ev.Warned(text))

    def reserve_at_once(self, agent: str, request: Reserve) -> Grant | None:
        """The usual case of `reserve`, in which there is nothing to wait for. Otherwise it does nothing."""
        if self.draining or self.key_budget or not request.model:
            return None
        try:
            throttle = self._throttle_of(self.run, request.model)
            if not (reserved := throttle.is_open and self.ledger.offer(agent, request)):
                return None
        except Exception:  # `reserve` meets it again, and the agent is told
            return None
        throttle.take(request.tokens)
        self._admitted[request.id] = (throttle, request.tokens)
        return self._grant(agent, reserved)

    async def reserve(self, agent: str, request: Reserve) -> Grant:
        if request.model:
            throttle = self._throttle_of(self.run, request.model)
            await throttle.enter(self.run.id, request.tokens)
            self._admitted[request.id] = (throttle, request.tokens)
        try:
            if not (reserved := await self._offer(agent, request)):
                async with self._queue:
                    while not (reserved := await self._offer(agent, request)):
                        self._freed.clear()
                        await self._freed.wait()
        except BaseException:
            self._leave(ev.Settled(request.id, "released"))
            raise
        return self._grant(agent, reserved)

    def _grant(self, agent: str, reserved: ev.Reserved) -> Grant:
        room = self.ledger.room(agent)
        self.record(reserved)
        return Grant(reserved.amount, None if math.isinf(room) else room)

    async def _offer(self, agent: str, request: Reserve) -> ev.Reserved | None:
        if self.draining:
            await asyncio.Event().wait()
        if not (budget := self.key_budget):
            return self.ledger.offer(agent, request)
        try:
            return await budget.offer(agent, request)
        finally:
            budget.changed()
            if budget.ran_out:
                self.warn(f"The key {budget.account!r} reached its spending limit, which cut this run short.")

    def settle(self, settled: ev.Settled) -> None:
        if (reserved := self.ledger.unsettled(settled.agent).get(settled.id)) is None:
            return  # withdrawn before it was granted
        if settled.cost > reserved + 1e-9 and self.run.level.limits.max_cost is not None:
            self.warn(
                "A provider counted more tokens than were sent or allowed, so the cap may have been passed."
            )
        self.record(settled)
        self._leave(settled)
        self._freed.set()
        if self.key_budget:
            self.key_budget.changed()

    def write_off(self, agent: str) -> None:
        """The agent's actor is gone or cut off, so its calls in flight count in full."""
        for id, amount in list(self.ledger.unsettled(agent).items()):
            self.settle(ev.Settled(id, "unknown", amount, agent=agent))
        self.store.release(agent)

    def close(self) -> None:
        if self.key_budget:
            self.key_budget.close()
        while self._admitted:
            self._admitted.popitem()[1][0].leave(0)

    def _leave(self, settled: ev.Settled) -> None:
        if admitted := self._admitted.pop(settled.id, None):
            throttle, expected = admitted
            used = settled.tokens.input + settled.tokens.output if settled.tokens else 0
            throttle.leave(0 if settled.outcome == "unknown" else used - expected, settled.throttled_for)
