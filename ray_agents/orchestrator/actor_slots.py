"""Which actor takes which agent. A slot stands for one actor, whether or not it has started yet."""

from dataclasses import dataclass, field
from itertools import count

from ray_agents.core.specs import AgentSpec
from ray_agents.protocol import CreateWorker, Outbox, ToCaller, ToWorker

LOCAL = 0  # the worker inside the orchestrator's own actor


@dataclass(eq=False)
class ActorSlot:
    id: int
    resources: dict[str, float]
    outbox: Outbox[ToWorker] = field(default_factory=Outbox)
    epochs: set[int] = field(default_factory=set)
    runs: set[str] = field(default_factory=set)  # that its worker has loaded


class ActorSlots:
    """An agent gets an actor of its own until there are `max_actors`. After that, agents share."""

    def __init__(self, max_actors: int, updates: Outbox[ToCaller]) -> None:
        self.by_id = {LOCAL: ActorSlot(LOCAL, {})}
        self._max_workers = max_actors - 1
        self._updates = updates
        self._ids = count(LOCAL + 1)
        self._full: list[dict[str, float]] = []  # resources of which the cluster has no more

    def choose(self, spec: AgentSpec, suspect: bool) -> ActorSlot:
        """A `suspect` agent was running when an actor died, and so is kept out of the orchestrator's."""
        home = self.by_id[LOCAL]
        if not spec.resources and (
            not self._max_workers or (spec.answers and not home.epochs and not suspect)
        ):
            return home
        fitting = [
            slot for slot in self.by_id.values() if slot is not home and slot.resources == spec.resources
        ]
        quietest = min(fitting, key=lambda slot: len(slot.epochs), default=None)
        full = len(self.by_id) > self._max_workers or spec.resources in self._full
        if quietest and (full or not quietest.epochs):
            return quietest
        return self._add(spec.resources)

    def fill(self) -> None:
        while len(self.by_id) <= self._max_workers:
            self._add({})

    def remove(self, id: int, placed: bool) -> tuple[ActorSlot, bool]:
        """Drop a slot, and say whether its agents can go elsewhere. An unplaced one never had an actor."""
        slot = self.by_id.pop(id)
        if placed:
            self._full.clear()
            return slot, True
        self._full.append(slot.resources)
        return slot, any(
            other.id != LOCAL and other.resources == slot.resources for other in self.by_id.values()
        )

    def _add(self, resources: dict[str, float]) -> ActorSlot:
        slot = ActorSlot(next(self._ids), resources)
        self.by_id[slot.id] = slot
        self._updates.put(CreateWorker(slot.id, resources))
        return slot
