"""What an agent hands its parent, and what a run hands its caller."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from ray_agents.core.budget import Usage
from ray_agents.core.evidence import Cited
from ray_agents.core.table import TableFormat, export_table

Status = Literal["completed", "failed", "cancelled"]
StopReason = Literal[
    "answered",
    "max_steps",
    "max_tool_calls",
    "max_cost",
    "timeout",
    "max_output_tokens",
    "context_window",
    "stalled",  # reply after reply was empty, cut off or malformed
    "function_call",  # the model called a function that an HTTP client must run
    "error",
    "cancelled",
]


@dataclass(frozen=True)
class Report:
    agent: str
    status: Status
    stop_reason: StopReason
    answer: Cited
    written: bool = False  # by the model; otherwise code listed the findings so far
    matched: bool = False  # the model cited nothing, and code attached the passages
    error: str | None = None


@dataclass(frozen=True)
class Citation:
    n: int
    url: str
    title: str
    quote: str
    matched: bool = False


@dataclass(frozen=True)
class CitedFinding:
    """A finding after the merge. `agents` are those that agree on it."""

    text: str
    citations: list[Citation]
    agents: list[str]
    unsupported_figures: list[str] = field(default_factory=list)
    key: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Conflict:
    """Findings, by index, that say the same but for a number, date, name or negation."""

    findings: list[int]
    about: str


@dataclass(frozen=True)
class AgentSummary:
    id: str
    parent: str
    role: str
    status: str
    stop_reason: StopReason | None
    error: str | None
    node: str | None
    pid: int | None
    usage: Usage


@dataclass(frozen=True)
class Result:
    run_id: str
    question: str
    status: Status
    stop_reason: StopReason
    answer: str
    citations: list[Citation]  # those in the answer, numbered by first appearance
    findings: list[CitedFinding]
    effort: str
    model: str
    usage: Usage
    agents: list[AgentSummary]
    seconds: float
    conflicts: list[Conflict] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # written by sandboxed code
    output: Any = None  # the answer as data, when a schema was given
    error: str | None = None

    @property
    def table(self) -> list[CitedFinding]:
        """The findings that are rows."""
        return [finding for finding in self.findings if finding.key is not None]

    def export(self, format: TableFormat = "csv") -> str:
        """The table as text: a line for each row, with its key, its fields and the quotes behind it."""
        return export_table(self.table, format)

    def to_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = to_jsonable_python(self)
        return data
