"""A run is an append-only list of these. Contexts, the ledger, progress and the result are folds over it."""

from dataclasses import dataclass
from typing import Any, Literal

from ray_agents.core.budget import Tokens
from ray_agents.core.evidence import Cited, Finding, Passage
from ray_agents.core.input import InputReply, InputRequest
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
    """The first event of every run."""

    spec: RunSpec


@dataclass
class RunResumed(Event):
    """The run carries on after an interruption or a failure."""

    recovered: bool = False  # by the Researcher itself, after its orchestrator died
    max_cost: float | None = None  # the run's cap from here on


@dataclass
class MergeRequested(Event):
    """The code that leads a team asked for its answer."""


@dataclass
class WaveStarted(Event):
    """The code that leads a team started these agents together."""

    key: str
    agents: tuple[str, ...]
    keep: float  # the share of the run's dollars and time that they may not use


@dataclass
class PlanEnded(Event):
    """The code that leads a team gave this answer. With none, the findings are merged."""

    report: Report | None


@dataclass
class RunFinished(Event):
    """The last event of a run, unless it failed and is resumed."""

    result: Result


@dataclass
class Warned(Event):
    """A warning for the result."""

    text: str


# The team


@dataclass
class AgentSpawned(Event):
    """`agent` is the parent, and `spec` describes the child."""

    spec: AgentSpec
    key: str  # names the effect, so that a replayed spawn finds this agent


@dataclass
class AgentStarted(Event):
    """An actor took the agent up: at first, after a crash, or for a follow-up."""

    node: str
    pid: int


@dataclass
class AgentClosing(Event):
    """The agent reached a limit, and makes its last call."""

    reason: StopReason


@dataclass
class AgentFinished(Event):
    """The agent ended, with this report."""

    report: Report


@dataclass
class AgentReopened(Event):
    """A finished agent took up a follow-up task."""


@dataclass
class MailSent(Event):
    """A message, a child's report or a notice is on its way."""

    mail: Mail


@dataclass
class MailReturned(Event):
    """The agent ended without reading this."""

    mail_id: str


# A person in the loop


@dataclass
class InputRequested(Event):
    """The agent waits for a person to approve a call or to answer a question."""

    request: InputRequest


@dataclass
class InputGiven(Event):
    """A request got its reply, or was closed without one."""

    reply: InputReply


# One agent's context


@dataclass
class MessageAdded(Event):
    """A task, mail or reminder. Mail is marked as read by the event that adds it, so exactly once."""

    message: Message
    mail_ids: tuple[str, ...] = ()


@dataclass
class ModelReplied(Event):
    """A model's reply joined the agent's history."""

    message: Message
    truncated: bool = False
    closing: bool = False
    model: str = ""
    context_tokens: int | None = None  # of the history up to here, as that model counted


@dataclass
class ToolStarted(Event):
    """A tool call is about to run."""

    call: ToolCall


@dataclass
class ToolFinished(MessageAdded):
    """A tool's result joined the agent's history."""


@dataclass
class ContextRewritten(Event):
    """Middleware, such as compaction, replaced the agent's history."""

    history: tuple[Message, ...]


@dataclass
class PassagesNumbered(Event):
    """These passages got the agent's next citation numbers."""

    passages: tuple[Passage, ...]


@dataclass
class SkillLoaded(Event):
    """The agent loaded a skill."""

    name: str


@dataclass
class Found(Event):
    """The agent recorded findings."""

    findings: tuple[Finding, ...]


@dataclass
class Stored(Event):
    """A JSON value in the run's store: a fetched page, a checkpoint's item, a file."""

    key: str
    value: Any


# Money


@dataclass
class Reserved(Event):
    """Dollars were set aside for a paid call: its worst case."""

    id: str
    amount: float
    purpose: str
    model: str = ""
    holdback: float = 0.0  # what is kept for the agent's last call from now on


@dataclass
class Settled(Event):
    """A paid call ended, and its reservation gave way to its cost."""

    id: str
    outcome: Outcome
    cost: float = 0.0
    tokens: Tokens | None = None
    throttled_for: float | None = None  # the provider said to slow down, for these seconds
    unconfirmed: float = 0.0  # the part of an estimated cost that is a worst case
    error: str = ""  # why a model's call failed. It may be tried again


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
    """The agent gave up making the value under `key`, so another may try."""

    key: str


# What an agent's tools and middleware may emit. The rest belong to the meter and the orchestrator.
AGENT_EVENTS = frozenset(
    {Warned, AgentClosing, ModelReplied, ToolStarted, ToolFinished, SkillLoaded, TextStreamed}
    | {MessageAdded, ContextRewritten, PassagesNumbered, Found, Stored}
)
