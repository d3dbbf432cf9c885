"""The pool: which actor takes which agent."""

from dataclasses import dataclass, field
from itertools import count

from ray_agents.core.specs import AgentSpec
from ray_agents.protocol import Down, Hire, News, Outbox

HOME = 0  # the worker inside the orchestrator's own actor


@dataclass(eq=False)
class Seat:
    id: int
    resources: dict[str, float]
    outbox: Outbox[Down] = field(default_factory=Outbox)
    epochs: set[int] = field(default_factory=set)
    runs: set[str] = field(default_factory=set)  # that its worker has been briefed on


class Seats:
    """An agent gets an actor of its own until there are `max_actors`. After that, agents share."""

    def __init__(self, max_actors: int, news: Outbox[News]) -> None:
        self.by_id = {HOME: Seat(HOME, {})}
        self._max_workers = max_actors - 1
        self._news = news
        self._ids = count(HOME + 1)
        self._full: list[dict[str, float]] = []  # resources of which the cluster has no more

    def choose(self, spec: AgentSpec, suspect: bool) -> Seat:
        """A `suspect` agent was running when an actor died, and so is kept out of the orchestrator's."""
        home = self.by_id[HOME]
        if not spec.resources and (
            not self._max_workers or (spec.answers and not home.epochs and not suspect)
        ):
            return home
        fitting = [
            seat for seat in self.by_id.values() if seat is not home and seat.resources == spec.resources
        ]
        quietest = min(fitting, key=lambda seat: len(seat.epochs), default=None)
        full = len(self.by_id) > self._max_workers or spec.resources in self._full
        if quietest and (full or not quietest.epochs):
            return quietest
        return self._add(spec.resources)

    def fill(self) -> None:
        while len(self.by_id) <= self._max_workers:
            self._add({})

    def remove(self, id: int, placed: bool) -> tuple[Seat, bool]:
        """Drop a seat, and say whether its agents can go elsewhere. An unplaced one never had an actor."""
        seat = self.by_id.pop(id)
        if placed:
            self._full.clear()
            return seat, True
        self._full.append(seat.resources)
        return seat, any(
            other.id != HOME and other.resources == seat.resources for other in self.by_id.values()
        )

    def _add(self, resources: dict[str, float]) -> Seat:
        seat = Seat(next(self._ids), resources)
        self.by_id[seat.id] = seat
        self._news.put(Hire(seat.id, resources))
        return seat
