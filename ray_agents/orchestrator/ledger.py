"""The ledger: a tree of accounts, folded from a run's events.

Whatever an agent has spent, reserved or held back is booked to it and to every ancestor, so it can
reserve only what fits under every cap above it. Nothing is moved between accounts: what a child
does not spend was never taken from its parent.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from ray_agents.core import events as ev
from ray_agents.core.errors import OverBudget
from ray_agents.core.host import Reserve
from ray_agents.core.specs import USER

UNITS = 1e12  # per dollar. Sums are whole numbers, so no rounding error builds up.


@dataclass
class _Account:
    parent: "_Account | None"
    cap: float
    holdback: int = 0  # its own
    # These count its descendants too.
    committed: int = 0
    in_flight: int = 0
    running: int = 0

    def lineage(self) -> Iterator["_Account"]:
        account: _Account | None = self
        while account:
            yield account
            account = account.parent

    def book(self, committed: int = 0, in_flight: int = 0, running: int = 0) -> None:
        for account in self.lineage():
            account.committed += committed
            account.in_flight += in_flight
            account.running += running

    def hold(self, amount: int) -> None:
        self.book(amount - self.holdback)
        self.holdback = amount

    def tightest(self) -> "_Account":
        return min(self.lineage(), key=lambda account: account.cap - account.committed)


class Ledger:
    def __init__(self, cap: float | None) -> None:
        self._accounts = {USER: _Account(None, _cap(cap))}
        self._open: dict[str, dict[str, float]] = {USER: {}}

    def room(self, agent: str) -> float:
        """The most that an agent could spend now, its own holdback included. Infinite without a cap."""
        account = self._accounts[agent]
        tightest = account.tightest()
        return max(0.0, tightest.cap - tightest.committed + account.holdback) / UNITS

    def holdback(self, agent: str) -> float:
        return self._accounts[agent].holdback / UNITS

    @property
    def committed(self) -> float:
        """Spent, reserved and held back, by the whole run."""
        return self._accounts[USER].committed / UNITS

    @property
    def in_flight(self) -> bool:
        return bool(self._accounts[USER].in_flight)

    def committed_after(self, reserved: ev.Reserved) -> float:
        return self.committed + reserved.amount + reserved.holdback - self.holdback(reserved.agent)

    def unsettled(self, agent: str) -> dict[str, float]:
        return self._open[agent]

    def offer(self, agent: str, request: Reserve, limit: float = math.inf) -> ev.Reserved | None:
        """The reservation to record, or None to wait for a call in flight. Raises `OverBudget`.

        `limit` stands in for the run's cap, if it is lower.
        """
        root = self._accounts[USER]
        cap, root.cap = root.cap, min(root.cap, limit * UNITS)
        try:
            return self._offer(agent, request)
        finally:
            root.cap = cap

    def _offer(self, agent: str, request: Reserve) -> ev.Reserved | None:
        account, room = self._accounts[agent], self.room(agent)
        tightest = account.tightest()
        holdback = self.holdback(agent) if request.holdback is None else request.holdback
        spare = room - holdback
        if request.most and spare < request.enough and tightest.in_flight:
            return None
        if request.most and spare < request.least:
            raise OverBudget("The budget has no money left for this.")
        # Reserving a fair share, and not all there is, lets other agents call at the same time.
        amount = max(0.0, min(request.most, spare, max(request.enough, spare / max(1, tightest.running))))
        if account.running > 1:  # keep what was set aside for reading its children's reports
            holdback = max(holdback, min(self.holdback(agent), room - amount))
        return ev.Reserved(
            request.id, amount, request.purpose, request.model, min(holdback, room), agent=agent
        )

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Reserved(id=id, amount=amount):
                account = self._accounts[event.agent]
                self._open[event.agent][id] = amount
                account.book(_units(amount), in_flight=amount > 0)
                account.hold(_units(event.holdback))
            case ev.Settled(id=id, cost=cost):
                amount = self._open[event.agent].pop(id)
                self._accounts[event.agent].book(_units(cost) - _units(amount), in_flight=-(amount > 0))
            case ev.HeldBack(amount=amount):
                self._accounts[event.agent].hold(_units(amount))
            case ev.AgentSpawned(spec=spec):
                self._accounts[spec.id] = _Account(self._accounts[spec.parent], _cap(spec.limits.max_cost))
                self._accounts[spec.id].book(running=1)
                self._open[spec.id] = {}
            case ev.AgentReopened():
                self._accounts[event.agent].book(running=1)
            case ev.AgentFinished():
                self._accounts[event.agent].book(running=-1)
                self._accounts[event.agent].hold(0)


def _units(dollars: float) -> int:
    return round(dollars * UNITS)


def _cap(dollars: float | None) -> float:
    return math.inf if dollars is None else _units(dollars)
