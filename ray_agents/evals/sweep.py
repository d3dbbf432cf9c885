"""The sweep: candidates race on more and more tasks, and each leaves once it clearly cannot win."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from ray_agents.evals.configuration import Configuration
from ray_agents.evals.harness import Plan
from ray_agents.evals.outcomes import Comparison, Measurement
from ray_agents.evals.stats import surely_positive
from ray_agents.evals.suite import Task

FIRST_ROUND = 12  # tasks. Each later round has twice as many
CLEARLY = 0.05  # the p-value at which a candidate is dropped
EARNED = 0.1  # the p-value at which a change of settings wins over the same model unchanged

Measure = Callable[[str, Plan], Awaitable[list[Measurement]]]


@dataclass(frozen=True)
class Entry:
    """A candidate against the incumbent, on as many tasks as it lasted."""

    comparison: Comparison
    dropped: str | None = None  # why

    @property
    def measurement(self) -> Measurement:
        return self.comparison.changed

    @property
    def configuration(self) -> Configuration:
        return self.measurement.configuration


async def race(
    incumbent: Configuration,
    candidates: Sequence[Configuration],
    tasks: Sequence[Task],
    measure: Measure,
    tolerance: float,
) -> list[Entry]:
    """Every candidate's entry, the best first."""
    entries: dict[Configuration, Entry] = {}
    size, running = FIRST_ROUND, list(candidates)
    while running:
        plan = [(configuration, tasks[:size]) for configuration in (incumbent, *running)]
        baseline, *measured = await measure("sweep", plan)
        for entry in _thin([Comparison(baseline, measurement) for measurement in measured], tolerance):
            entries[entry.configuration] = entry
        running = [c for c in running if not entries[c].dropped] if size < len(tasks) else []
        size *= 2
    return _ranked(list(entries.values()), tolerance)


def _thin(comparisons: list[Comparison], tolerance: float) -> list[Entry]:
    entries = [Entry(comparison, _fault(comparison, tolerance)) for comparison in comparisons]
    # Only one that could pass the gate may push others out.
    able = [e.measurement for e in entries if not e.dropped and e.comparison.costs_no_more(tolerance)]
    if not able:
        return entries
    leader = max(able, key=lambda measurement: measurement.quality)
    return [
        replace(entry, dropped=f"clearly behind {leader.name}")
        if not entry.dropped and Comparison(leader, entry.measurement).p_worse <= CLEARLY
        else entry
        for entry in entries
    ]


def _fault(comparison: Comparison, tolerance: float) -> str | None:
    if len(errors := comparison.changed.errors) == len(comparison.pairs):
        return f"every task failed: {errors[0].grade.error}"
    if comparison.p_worse <= CLEARLY:
        return "clearly worse than the incumbent"
    excess = [new.usage.cost_usd - (1 + tolerance) * old.usage.cost_usd for old, new in comparison.pairs]
    return "clearly dearer than the incumbent" if surely_positive(excess) else None


def _ranked(entries: list[Entry], tolerance: float) -> list[Entry]:
    def standing(entry: Entry) -> tuple[bool, bool, bool]:
        ran = len(entry.measurement.errors) < len(entry.measurement.outcomes)
        return ran, not entry.dropped, entry.comparison.costs_no_more(tolerance)

    entries.sort(key=lambda e: (standing(e), e.comparison.gain, -e.measurement.cost_per_task), reverse=True)
    # The best of many is often only the luckiest, so changed settings have to earn their place.
    best = entries[0]
    for entry in entries:
        unchanged = entry.configuration.name == best.configuration.stem and standing(entry) == standing(best)
        if unchanged and Comparison(entry.measurement, best.measurement).p_better > EARNED:
            return [entry, *(other for other in entries if other is not entry)]
    return entries
