"""Citations, findings and conflicts, as a result holds them."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ray_agents.core.verdicts import Support

SourceStatus = Literal["read", "listed", "failed"]


@dataclass(frozen=True)
class Citation:
    """An exact quote from something that the run retrieved.

    Attributes:
        n: The number that points at it, as `[n]`.
        url: Where it is from.
        title: The source's name.
        quote: The passage, word for word.
        matched: The model cited nothing, and code attached this as the best match.
        span: The sentences of the quote that support the statement, or a table's rows under their header.
        label: Tells the source from its neighbours: its file or title, and the page or heading.
        source_status: The source was `read`, only `listed` by a search engine, or `failed` to open.
    """

    n: int
    url: str
    title: str
    quote: str
    matched: bool = False
    span: str = ""
    label: str = ""
    source_status: SourceStatus = "read"


@dataclass(frozen=True)
class Statement:
    """A sentence, list item or table row of the answer, and how far its sources bear it out.

    Attributes:
        text: Its words, without markers.
        start: Where it starts in `Result.answer`.
        end: Where it ends, after its markers.
        citations: What it cites, each with the span that supports this statement.
        support: `supported`, `partial`, `unsupported`, `contradicted`, or `unchecked` if it cannot be told.
        score: From 0 to 1. Higher is better supported.
        flag: Why a reader should doubt it. Empty if it is not flagged.
        unsupported_figures: Its figures that are neither in its sources nor worked out from them.
    """

    text: str
    start: int
    end: int
    citations: list[Citation]
    support: Support = "unchecked"
    score: float = 0.0
    flag: str = ""
    unsupported_figures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CitedFinding:
    """A statement or a row, after the merge.

    Attributes:
        text: What it states.
        citations: The quotes behind it.
        agents: The ids of those that agree on it.
        unsupported_figures: Its figures that are neither in its quotes nor worked out from them.
        key: Names a row. None for a statement.
        fields: A row's values.
        support: `supported`, `partial`, `unsupported`, `contradicted`, or `unchecked` if it cannot be told.
        score: From 0 to 1. Higher is better supported.
        flag: Why a reader should doubt it. Empty if it is not flagged.
        sources: How many independent sources it cites. The pages of a file, or of a site, are one.
    """

    text: str
    citations: list[Citation]
    agents: list[str]
    unsupported_figures: list[str] = field(default_factory=list)
    key: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    support: Support = "unchecked"
    score: float = 0.0
    flag: str = ""
    sources: int = 0


@dataclass(frozen=True)
class Conflict:
    """Findings that say the same but for one thing.

    Attributes:
        findings: Their indexes in `Result.findings`.
        about: What differs: a `number`, `date`, `name` or `negation`.
        settled: The answer decides between them, or shows that both hold. Otherwise the conflict is open.
        reason: The answer's own words that settle it, with their `[n]`.
    """

    findings: list[int]
    about: str
    settled: bool = False
    reason: str = ""
