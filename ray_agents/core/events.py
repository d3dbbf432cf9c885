"""A run is an append-only list of these. Contexts, the ledger, progress and the result are folds over it."""

from dataclasses import dataclass
from typing import Any, Literal

from ray_agents.core.budget import Tokens
from ray_agents.core.evidence import Cited, Finding, Passage
from ray_agents.core.messages import Message, ToolCall
from ray_agents.core.result import Report, Result, StopReason
from ray_agents.core.specs import USER, AgentSpec, RunSpec

Outcome = Literal[
    "paid",
    "estimated",  # the reply had no token counts
    "released",  # refused or never sent, so free
    "unknown",  # the reply was lost, so the whole reservation counts
]


@dataclass(frozen=True)
class Mail:
    id: str
    sender: str
    to: str
    body: Cited
    kind: Literal["message", "report", "notice"] = "message"


@dataclass(kw_only=True)
class Event:
    """The orchestrator stamps each event with its place in the run and the time."""

    agent: str = USER
    seq: int = 0
    at: float = 0.0


# The run


@dataclass
class RunStarted(Event):
    spec: RunSpec


@dataclass
class RunResumed(Event):
    recovered: bool = False  # by the Researcher itself, after its orchestrator died


@dataclass
class MergeRequested(Event):
    pass


@dataclass
class RunFinished(Event):
    result: Result


@dataclass
class Warned(Event):
    text: str


# The team


@dataclass
class AgentSpawned(Event):
    spec: AgentSpec
    key: str  # names the effect, so that a replayed spawn finds this agent


@dataclass
class AgentStarted(Event):
    """An actor took the agent up: at first, after a crash, or for a follow-up."""

    node: str
    pid: int


@dataclass
class AgentClosing(Event):
    reason: StopReason


@dataclass
class AgentFinished(Event):
    report: Report


@dataclass
class AgentReopened(Event):
    pass


@dataclass
class MailSent(Event):
    mail: Mail


@dataclass
class MailReturned(Event):
    """The agent ended without reading this."""

    mail_id: str


# One agent's context


@dataclass
class MessageAdded(Event):
    """A task, mail or reminder. Mail is marked as read by the event that adds it, so exactly once."""

    message: Message
    mail_ids: tuple[str, ...] = ()


@dataclass
class ModelReplied(Event):
    message: Message
    truncated: bool = False
    closing: bool = False
    model: str = ""
    context_tokens: int | None = None  # of the history up to here, as that model counted


@dataclass
class ToolStarted(Event):
    call: ToolCall


@dataclass
class ToolFinished(MessageAdded):
    pass


@dataclass
class ContextRewritten(Event):
    history: tuple[Message, ...]


@dataclass
class PassagesNumbered(Event):
    passages: tuple[Passage, ...]


@dataclass
class SkillLoaded(Event):
    name: str


@dataclass
class Found(Event):
    findings: tuple[Finding, ...]


@dataclass
class Stored(Event):
    """A JSON value in the run's store: a fetched page, a checkpoint's item, a file."""

    key: str
    value: Any


# Money


@dataclass
class Reserved(Event):
    id: str
    amount: float
    purpose: str
    model: str = ""
    holdback: float = 0.0  # what is kept for the agent's last call from now on


@dataclass
class Settled(Event):
    id: str
    outcome: Outcome
    cost: float = 0.0
    tokens: Tokens | None = None
    throttled_for: float | None = None  # the provider said to slow down, for these seconds


@dataclass
class HeldBack(Event):
    """Dollars that the agent's children may not touch."""

    amount: float


# Never journalled


@dataclass
class TextStreamed(Event):
    """Provisional text of the answer. `fresh` starts it over. Its markers are not yet renumbered."""

    text: str
    fresh: bool = False


@dataclass
class Unclaimed(Event):
    key: str
