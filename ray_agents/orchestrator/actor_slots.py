"""Which actor takes which agent. A slot stands for one actor, whether or not it has started yet."""

import time
from dataclasses import dataclass, field
from itertools import count

from ray_agents.core.specs import AgentSpec
from ray_agents.protocol import CreateWorker, Needs, Outbox, Ping, RemoveWorker, ToCaller, ToWorker

LOCAL = 0  # the worker inside the orchestrator's own actor
SLOW = 2.0  # seconds of silence, after which a worker gets no new agent if there is another
STUCK = 5.0  # seconds of silence, after which another worker is started in its place


@dataclass(eq=False)
class ActorSlot:
    id: int
    needs: Needs
    outbox: Outbox[ToWorker] = field(default_factory=Outbox)
    epochs: set[int] = field(default_factory=set)
    runs: set[str] = field(default_factory=set)  # that its worker has loaded
    node: str | None = None  # once it has started
    isolated: bool = False  # it holds one agent that may crash it, and takes no other
    _busy_since: float | None = None

    async def pull(self, node: str) -> list[ToWorker]:
        self.node, self._busy_since = node, None
        batch = await self.outbox.take()
        self._busy_since = time.monotonic()
        return batch

    @property
    def silence(self) -> float:
        """Seconds since its worker took a batch and did not come back: it is blocked, or its node froze."""
        return 0.0 if self._busy_since is None else time.monotonic() - self._busy_since


class ActorSlots:
    """An agent gets an actor of its own until there are `max_actors`. After that, agents share.

    With no `max_actors` there is no Ray, and every agent runs in this process.
    """

    def __init__(self, max_actors: int | None, updates: Outbox[ToCaller]) -> None:
        self.by_id = {LOCAL: ActorSlot(LOCAL, Needs())}
        self.max_workers = max(1, (max_actors or 1) - 1)
        self._max_actors = max_actors
        self._updates = updates
        self._ids = count(LOCAL + 1)
        self._full: list[Needs] = []  # that the cluster cannot meet once more

    @property
    def workers(self) -> list[ActorSlot]:
        return [slot for slot in self.by_id.values() if slot.id != LOCAL]

    def choose(self, spec: AgentSpec, trusted: bool, isolated: bool = False) -> ActorSlot:
        """Only a `trusted` agent may run in the orchestrator's actor, which must never block or crash."""
        home, needs = self.by_id[LOCAL], Needs(spec.resources, spec.runtime_env)
        if self._max_actors is None:
            return home
        if trusted and not needs and (self._max_actors == 1 or (spec.answers and not home.epochs)):
            return home
        best = self._best(needs)
        if not best or ((best.epochs or best.silence > SLOW) and (isolated or self._may_add(best))):
            best = self._add(needs)
        best.isolated = isolated
        return best

    def has_better_than(self, slot: ActorSlot) -> bool:
        """Whether an agent that waits for this silent worker would start sooner elsewhere."""
        best = self._best(slot.needs)
        return not best or best.silence <= SLOW or self._may_add(best)

    def fill(self) -> None:
        while len(self.by_id) < (self._max_actors or 1):
            self._add(Needs())

    def check(self) -> None:
        """Ping every worker. Give up idle ones that are stuck, or that were started beyond the limit."""
        for slot in self.workers:
            surplus = not slot.needs and sum(not s.needs for s in self.workers) > self.max_workers
            if not slot.epochs and (slot.silence > STUCK or (surplus and not self._silent())):
                del self.by_id[slot.id]
                self._updates.put(RemoveWorker(slot.id))
            elif slot.node and not slot.silence:
                slot.outbox.put(Ping())

    def remove(self, id: int, placed: bool) -> tuple[ActorSlot, bool]:
        """Drop a slot, and say whether its agents can go elsewhere. An unplaced one never had an actor."""
        slot = self.by_id.pop(id)
        if placed:
            self._full.clear()
            return slot, True
        self._full.append(slot.needs)
        return slot, any(other.needs == slot.needs for other in self.workers)

    def _best(self, needs: Needs) -> ActorSlot | None:
        fitting = (s for s in self.workers if s.needs == needs and not (s.isolated and s.epochs))
        return min(fitting, key=lambda s: (s.silence > SLOW, len(s.epochs), s.silence), default=None)

    def _may_add(self, best: ActorSlot) -> bool:
        spare = best.silence > STUCK  # every worker is, so one more may stand in for them
        return len(self.workers) < self.max_workers + spare and best.needs not in self._full

    def _silent(self) -> list[ActorSlot]:
        return [slot for slot in self.workers if slot.silence > SLOW]

    def _add(self, needs: Needs) -> ActorSlot:
        slot = ActorSlot(next(self._ids), needs)
        self.by_id[slot.id] = slot
        self._updates.put(CreateWorker(slot.id, needs, {s.node for s in self._silent() if s.node}))
        return slot
