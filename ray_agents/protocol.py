"""What passes between the orchestrator, its workers and the caller, always in ordered batches."""

import asyncio
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from ray_agents.core.caller_objects import CallerObjects
from ray_agents.core.errors import RayAgentsError
from ray_agents.core.events import Event, Mail, TextStreamed
from ray_agents.core.host import Ask
from ray_agents.core.result import Result
from ray_agents.core.specs import AgentSpec, RunSpec

T = TypeVar("T")

SerializedObjects = CallerObjects | bytes  # pickled, when it has to cross processes


class Outbox(Generic[T]):
    """Whatever piles up during one round trip travels in the next, so load makes batches larger."""

    def __init__(self) -> None:
        self._items: list[T] = []
        self._filled = asyncio.Event()

    def put(self, item: T) -> None:
        self._items.append(item)
        self._filled.set()

    async def take(self) -> list[T]:
        await self._filled.wait()
        self._filled.clear()
        items, self._items = self._items, []
        return items


# From a worker. Each item is paired with an epoch: one placement of one agent in one actor.
# The orchestrator ignores an epoch that it has ended, which fences off a replaced actor.


@dataclass
class HostRequest:
    request_id: int
    request: Ask[Any]


@dataclass
class CancelRequest:
    request_id: int


FromWorker = tuple[int, Event | HostRequest | CancelRequest]

# To a worker


@dataclass
class LoadRun:
    run: RunSpec
    objects: SerializedObjects


@dataclass
class UnloadRun:
    run: str | None  # None: stop every agent, and forget every run


@dataclass
class StartAgent:
    epoch: int
    run: str
    spec: AgentSpec
    past: list[Event]
    inbox: list[Mail]
    seconds_left: float


@dataclass
class Response:
    request_id: int
    value: Any = None
    error: RayAgentsError | None = None


@dataclass
class DeliverMail:
    epoch: int
    mail: Mail


@dataclass
class WrapUp:
    epoch: int


@dataclass
class StopAgent:
    epoch: int


@dataclass
class Ping:
    """Needs no reply. A worker that does not come back for its next batch is blocked."""


ToWorker = LoadRun | UnloadRun | StartAgent | Response | DeliverMail | WrapUp | StopAgent | Ping

# To the caller


@dataclass
class Committed:
    """These runs have new events in the journal, up to this `seq` each."""

    runs: dict[str, int]


@dataclass
class Streamed:
    run: str
    event: TextStreamed


@dataclass
class Ended:
    run: str
    outcome: Result | RayAgentsError


@dataclass(frozen=True)
class Needs:
    """What a role asks of its actor. Only agents with the same needs share one."""

    resources: dict[str, float] = field(default_factory=dict)
    runtime_env: dict[str, Any] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.resources or self.runtime_env)


@dataclass
class CreateWorker:
    """Ray kills an actor with its creator, so the orchestrator asks the caller to create each worker."""

    slot: int
    needs: Needs
    avoid: set[str] = field(default_factory=set)  # nodes on which a worker does not answer


@dataclass
class RemoveWorker:
    slot: int


ToCaller = Committed | Streamed | Ended | CreateWorker | RemoveWorker


class OrchestratorClient(Protocol):
    """The orchestrator as its caller sees it, whether it is in this process or in an actor."""

    async def start(self, spec: RunSpec, objects: SerializedObjects, warnings: list[str]) -> None: ...
    async def resume(self, spec: RunSpec, objects: SerializedObjects, warnings: list[str]) -> None: ...
    async def ask(self, run: str, request: Ask[Any]) -> Any: ...
    async def suspend(self, run: str) -> None: ...
    async def drain(self, seconds: float) -> None: ...
    async def warm(self) -> None: ...
    async def updates(self) -> list[ToCaller]: ...
    async def close(self) -> None: ...


def interrupted(run: str) -> RayAgentsError:
    return RayAgentsError(f"Run {run} was interrupted. `ray-agents resume {run}` carries on.")
