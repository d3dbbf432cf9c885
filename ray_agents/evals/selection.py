"""The selection loop: sweep, look into a regression, and send the one best candidate to the gate."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ray_agents.evals.configuration import Configuration
from ray_agents.evals.gate import COST_TOLERANCE, Check, Split, gate
from ray_agents.evals.sweep import Entry, Measure, race
from ray_agents.evals.variants import distinct

INVESTIGATIONS = 2


@dataclass(frozen=True)
class Proposal:
    """What the investigator made of a regression. With no `settings`, it saw nothing worth trying."""

    diagnosis: str
    settings: dict[str, Any] = field(default_factory=dict)
    run_id: str = ""


Investigate = Callable[[Sequence[Entry]], Awaitable[Proposal]]  # is given the sweep, the best first


@dataclass(frozen=True)
class Decision:
    """What `tune` found.

    Attributes:
        incumbent: The configuration to beat.
        sweep: Every candidate that was tried, the best first.
        proposals: What the investigator suggested.
        checks: The gate's tests of the best candidate.
        spent_usd: Dollars, for all of it.
        promoted: The new pin, if the candidate was saved.
    """

    incumbent: Configuration
    sweep: list[Entry]
    proposals: list[Proposal]
    checks: list[Check]
    spent_usd: float = 0.0
    promoted: str | None = None

    @property
    def candidate(self) -> Configuration:
        """The best candidate."""
        return self.sweep[0].configuration

    @property
    def passed(self) -> bool:
        """Whether it passed every check."""
        return all(check.passed for check in self.checks)

    def to_dict(self) -> dict[str, Any]:
        """It holds no question or answer, so it may be shared even if the suites may not."""
        return {
            "incumbent": {"effort": self.incumbent.level.pin, "model": self.incumbent.model},
            "candidate": {"model": self.candidate.model, "changes": self.candidate.changes},
            "passed": self.passed,
            "promoted": self.promoted,
            "spent_usd": self.spent_usd,
            "checks": [
                check.comparison.to_dict()
                | {"name": check.name, "passed": check.passed, "detail": check.detail}
                for check in self.checks
            ],
            "sweep": [entry.comparison.to_dict() | {"dropped": entry.dropped} for entry in self.sweep],
            "investigations": [{"run_id": p.run_id, "settings": p.settings} for p in self.proposals],
        }


async def select(
    incumbent: Configuration,
    candidates: Sequence[Configuration],
    split: Split,
    measure: Measure,
    investigate: Investigate,
    investigations: int = INVESTIGATIONS,
    tolerance: float = COST_TOLERANCE,
) -> Decision:
    """Whatever is tried and retried happens on the sweep's tasks, so the gate's test keeps its meaning."""
    entries = await race(incumbent, candidates, split.sweep, measure, tolerance)
    proposals: list[Proposal] = []
    while len(proposals) < investigations and _has_regressed(entries[0], tolerance):
        proposals.append(proposal := await investigate(entries))
        retry = entries[0].configuration.with_settings(proposal.settings)
        if not distinct([retry], incumbent, *candidates):
            break
        candidates = [*candidates, retry]
        entries = await race(incumbent, candidates, split.sweep, measure, tolerance)  # only it is paid for

    if (best := entries[0]).dropped:
        seen = best.comparison
        detail = f"{seen.points} at {seen.times} the cost on {len(seen.pairs)} tasks, {best.dropped}"
        return Decision(incumbent, entries, proposals, [Check("sweep", False, detail, seen)])
    return Decision(
        incumbent, entries, proposals, await gate(incumbent, best.configuration, split, measure, tolerance)
    )


def _has_regressed(entry: Entry, tolerance: float) -> bool:
    if len(entry.measurement.errors) == len(entry.measurement.outcomes):
        return False  # it never ran, and no setting mends that
    return entry.comparison.gain < 0 or not entry.comparison.costs_no_more(tolerance)
