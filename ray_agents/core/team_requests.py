"""What the code that leads a team can ask of the orchestrator, beyond what an agent can."""

from dataclasses import dataclass
from typing import Any

from ray_agents.core.contribution import Contribution
from ray_agents.core.evidence import Cited
from ray_agents.core.host import Ask, Spawn, T, Wait
from ray_agents.core.result import Report

REMEMBERED = "plan/"  # the prefix under which the run's store holds the replies to `AskOnce`


class TeamAsk(Ask[T]):
    """A request that only the root of the tree makes."""


@dataclass
class AskOnce(TeamAsk[T]):
    """A replay gets the same reply for the same key, and so takes the same path."""

    key: str


@dataclass
class Gather(AskOnce[list[Report]]):
    """Start a wave of agents, and wait for them all."""

    spawns: tuple[Spawn, ...]
    keep: float
    wrap_up_stragglers: bool


@dataclass
class WaitOnce(AskOnce[list[Report]]):
    wait: Wait


@dataclass
class Afford(AskOnce[int]):
    count: int
    keep: float
    steps: int


@dataclass
class ListWaves(AskOnce[list[Contribution]]):
    pass


@dataclass
class DropRepeats(AskOnce[list[Cited]]):
    texts: tuple[Cited, ...]


@dataclass
class Remember(AskOnce[Any]):
    """Store `value`, unless there is one already. The reply is the one that is stored."""

    value: Any


@dataclass
class Warn(TeamAsk[None]):
    text: str


@dataclass
class EndPlan(TeamAsk[None]):
    """End the run with this report. With none, wait for the agents and merge what they found."""

    report: Report | None
