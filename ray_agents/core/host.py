"""What an agent can ask of the orchestrator. Each request is plain data, typed by its reply."""

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, TypeVar

from ray_agents.core.budget import Limits
from ray_agents.core.events import Event, Stored
from ray_agents.core.evidence import Cited, Finding
from ray_agents.core.input import InputReply
from ray_agents.core.messages import JsonSchema, Reply, Request, ToolCall
from ray_agents.core.result import AgentSummary, Report
from ray_agents.core.specs import ModelSpec

T = TypeVar("T")


class Ask(Generic[T]):
    """A request whose reply is a `T`."""


class Host(Protocol):
    def emit(self, event: Event) -> None:
        """Hand over an event, without waiting."""

    async def ask(self, request: Ask[T]) -> T:
        """Get a reply. By then, every event emitted before is on disk."""


@dataclass
class Commit(Ask[None]):
    """Asks for nothing, and so only waits for the disk."""


@dataclass
class Finish(Ask[bool]):
    """End the agent. Refused when mail has come that it can still act on."""

    report: Report


# Money and rate limits


@dataclass(frozen=True)
class Grant:
    amount: float
    left: float | None  # what the agent could spend before this; None without a cap


@dataclass
class Reserve(Ask[Grant]):
    """Set dollars aside: up to `most`, waiting on calls in flight for `enough`, failing below `least`."""

    id: str
    purpose: str
    least: float
    enough: float
    most: float
    holdback: float | None = None  # what the agent's last call needs from now on; None leaves it as is
    model: str = ""
    tokens: int = 0


@dataclass
class Pace(Ask[None]):
    """Wait for a turn, so that all agents together use `key` at most once per `interval` seconds."""

    key: str
    interval: float


# The run's store


@dataclass
class Claim(Ask[Stored | None]):
    """The value under `key`, or None: now you must store it, and other askers wait for you."""

    key: str


@dataclass
class Recall(Ask[dict[str, Any]]):
    """The values whose keys start with `prefix`, oldest first."""

    prefix: str


FILES = "file:"  # the prefix under which the store holds files for the user, as base64 text

# What only the caller's node has


@dataclass
class LookUp(Ask[Any]):
    """Use the index of the run's files, or a small local model. `retrieval.service` has the methods."""

    method: str
    arguments: tuple[Any, ...]


@dataclass
class Entail(Ask[list[Any]]):
    """Judge (premise, hypothesis) pairs with a local model, which only the orchestrator's process loads."""

    model: str
    pairs: list[tuple[str, str]]


@dataclass
class Relay(Ask[Reply]):
    """Call a model that listens on the caller's loopback address."""

    model: ModelSpec
    request: Request


@dataclass
class Sign(Ask[dict[str, str]]):
    """The headers that authorise one request, made from the caller's credentials for a cloud."""

    model: ModelSpec
    url: str
    digest: str  # of the body: SHA-256, in hex
    environment: dict[str, str] = field(repr=False)  # the caller's variables for that cloud
    afresh: bool = False  # the last ones were refused


# A person in the loop


@dataclass
class RequestInput(Ask[InputReply]):
    """Wait for the call's approval or, with a `question`, for the answer."""

    call: ToolCall
    parameters: JsonSchema = field(default_factory=dict)
    question: str | None = None


@dataclass
class GiveInput(Ask[None]):
    reply: InputReply


# The team


@dataclass
class Spawn(Ask[str]):
    key: str
    task: Cited
    role: str | None = None
    instructions: str = ""
    model: str | None = None
    tools: tuple[str, ...] | None = None
    limits: Limits = field(default_factory=Limits)
    output: dict[str, Any] | None = None
    keep: float | None = None  # the share of the run's time that it must leave for later stages
    job: str = ""  # code to run in place of the loop


@dataclass
class Send(Ask[str]):
    """The reply says what became of the message."""

    key: str
    to: str | None  # None: every agent that the sender leads
    body: Cited


@dataclass
class Wait(Ask[list[Report]]):
    """Sleep until children report or a message comes. The reply has the reports of those that ended."""

    until: Literal["first", "all"] = "all"
    agents: tuple[str, ...] = ()
    timeout: float | None = None
    run_clock: bool = False  # count `timeout` on the run's clock, which stops while a person is asked


@dataclass
class ListAgents(Ask[list[AgentSummary]]):
    pass


@dataclass
class ListFindings(Ask[list[Finding]]):
    agents: tuple[str, ...]


@dataclass
class Cancel(Ask[None]):
    agent: str


@dataclass
class Merge(Ask[None]):
    """From the code that drives a team: wait for its agents, then merge what they found."""
