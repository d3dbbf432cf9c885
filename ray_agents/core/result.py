"""What an agent hands its parent, and what a run hands its caller."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from ray_agents.core.budget import Usage
from ray_agents.core.contribution import Contribution
from ray_agents.core.evidence import Cited
from ray_agents.core.findings import Citation, CitedFinding, Conflict, Statement
from ray_agents.core.table import TableFormat, export_table
from ray_agents.core.verdicts import Verdict

Status = Literal["completed", "failed", "cancelled"]
StopReason = Literal[
    "answered",
    "max_steps",
    "max_tool_calls",
    "max_cost",
    "timeout",
    "max_output_tokens",
    "context_window",
    "stalled",  # reply after reply was empty, cut off, malformed or a repeat
    "refused",  # the model declined, or its provider's filter stopped it
    "function_call",  # the model called a function that an HTTP client must run
    "error",
    "cancelled",
]


@dataclass(frozen=True)
class Report:
    """What an agent hands its parent when it ends.

    Attributes:
        agent: Its id.
        status: Whether it completed, failed or was cancelled.
        stop_reason: `answered`, or what ended its research.
        answer: Its text, with the passages that it cites.
        written: The model wrote the answer. Otherwise code listed the findings so far.
        matched: The model cited nothing, and code attached the passages.
        error: Why it failed.
        output: The answer as JSON data, if the agent had a schema.
        verdicts: What the checks made of each statement of the answer, in order.
    """

    agent: str
    status: Status
    stop_reason: StopReason
    answer: Cited
    written: bool = False
    matched: bool = False
    error: str | None = None
    output: Any = None
    verdicts: tuple[Verdict, ...] = ()


@dataclass(frozen=True)
class AgentSummary:
    """Where one agent stands.

    Attributes:
        id: Its name within the run.
        parent: The id of the agent that spawned it, or "user".
        role: The name of its role.
        status: `queued`, `running`, `waiting` (for a person), `completed`, `failed` or `cancelled`.
        stop_reason: What ended it, once it has ended.
        error: Why it failed.
        node: Where it last ran.
        pid: The process in which it last ran.
        usage: What it used, without its children.
    """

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
    """What a run came to.

    Attributes:
        run_id: Names the run in the journal.
        question: What was asked.
        status: `completed`, `failed` or `cancelled`.
        stop_reason: `answered`, or what ended the research.
        answer: The text, in which `[n]` points at a citation.
        citations: Those in the answer, numbered by first appearance.
        findings: Every agent's cited statements and rows, merged.
        effort: The pin of the level.
        model: The model that wrote the answer.
        usage: What all its agents used together.
        agents: Each agent, with its own usage.
        seconds: How long it ran, without interruptions.
        conflicts: Findings that disagree.
        warnings: What you should know, such as a skipped file.
        files: The names of what sandboxed code wrote. `Run.files` has their contents.
        output: The answer as data, when a schema was given.
        error: Why it failed.
        waves: What each wave of researchers brought, in order.
        contributions: What each researcher of a team brought, with those that worked for it.
        statements: Each sentence, list item and table row of the answer, with its support and any flag.
    """

    run_id: str
    question: str
    status: Status
    stop_reason: StopReason
    answer: str
    citations: list[Citation]
    findings: list[CitedFinding]
    effort: str
    model: str
    usage: Usage
    agents: list[AgentSummary]
    seconds: float
    conflicts: list[Conflict] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    output: Any = None
    error: str | None = None
    waves: list[Contribution] = field(default_factory=list)
    contributions: list[Contribution] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)

    @property
    def table(self) -> list[CitedFinding]:
        """The findings that are rows."""
        return [finding for finding in self.findings if finding.key is not None]

    def export(self, format: TableFormat = "csv") -> str:
        """Return the table as text: a line for each row, with its key, its fields and the quotes behind it.

        Args:
            format: "csv", "jsonl" or "markdown".

        Raises:
            UsageError: There is no such format.
        """
        return export_table(self.table, format)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as JSON data, which is what `--json` prints."""
        data: dict[str, Any] = to_jsonable_python(self)
        return data
