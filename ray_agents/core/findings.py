"""Citations, findings and conflicts, as a result holds them."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Citation:
    """An exact quote from something that the run retrieved.

    Attributes:
        n: The number that points at it, as `[n]`.
        url: Where it is from.
        title: The source's name.
        quote: The passage, word for word.
        matched: The model cited nothing, and code attached this as the best match.
    """

    n: int
    url: str
    title: str
    quote: str
    matched: bool = False


@dataclass(frozen=True)
class CitedFinding:
    """A statement or a row, after the merge.

    Attributes:
        text: What it states.
        citations: The quotes behind it.
        agents: The ids of those that agree on it.
        unsupported_figures: The figures in it that its quotes lack.
        key: Names a row. None for a statement.
        fields: A row's values.
    """

    text: str
    citations: list[Citation]
    agents: list[str]
    unsupported_figures: list[str] = field(default_factory=list)
    key: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)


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
