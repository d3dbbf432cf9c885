"""The protocol for judging whether evidence bears out a claim. The built-in checkers implement it too."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ray_agents.core.evidence import Passage
from ray_agents.core.verdicts import Verdict


@dataclass(frozen=True)
class Claim:
    """A statement to check.

    Attributes:
        text: What it states, without citation markers.
        evidence: The passages that should bear it out.
    """

    text: str
    evidence: tuple[Passage, ...]


class Checker(Protocol):
    """Judges claims. Give one as `check_model`. Figures are checked in code, whatever it says."""

    async def check(self, claims: Sequence[Claim]) -> Sequence[Verdict]:
        """Return a verdict for each of the `claims`, in order. A plain `def` works too."""
