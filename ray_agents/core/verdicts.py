"""What a check says of a statement."""

from dataclasses import dataclass
from typing import Literal, get_args

Support = Literal["supported", "partial", "unsupported", "contradicted", "unchecked"]


@dataclass(frozen=True)
class Verdict:
    """How far its evidence bears a statement out.

    Attributes:
        support: `supported`, `partial`, `unsupported`, `contradicted`, or `unchecked` if it cannot be told.
        score: From 0 to 1. Higher is better supported.
        flag: Why a reader should doubt the statement, in a few words. Empty if it is not flagged.
        unsupported_figures: Its figures that are neither in the evidence nor worked out from it.

    Raises:
        ValueError: `support` is none of those, or `score` is not from 0 to 1.
    """

    support: Support = "unchecked"
    score: float = 0.0
    flag: str = ""
    unsupported_figures: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.support not in get_args(Support):
            raise ValueError(f"Support is one of {', '.join(get_args(Support))}, not {self.support!r:.40}.")
        if not 0 <= self.score <= 1:
            raise ValueError(f"A score is from 0 to 1, not {self.score!r}.")
        object.__setattr__(self, "score", round(float(self.score), 4))
        object.__setattr__(self, "unsupported_figures", tuple(self.unsupported_figures))
