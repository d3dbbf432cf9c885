"""The promotion gate. One candidate faces it once, on tasks that played no part in choosing it."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from ray_agents.core.errors import UsageError
from ray_agents.core.text import words
from ray_agents.evals.configuration import Configuration
from ray_agents.evals.outcomes import Comparison
from ray_agents.evals.suite import Task
from ray_agents.evals.sweep import Measure

ALPHA = 0.025
COST_TOLERANCE = 0.05
SWEEP_SHARE = 0.25
MOST_ERRORS = 0.1  # of the incumbent's tasks. Past that, an outage could be what makes a candidate look good
LEAST_HELD_OUT = math.ceil(-math.log2(ALPHA))  # winning fewer than this cannot be told from luck


@dataclass(frozen=True)
class Split:
    sweep: Sequence[Task]
    held_out: Sequence[Task]
    private: Mapping[str, Sequence[Task]] = field(default_factory=dict)

    @classmethod
    def of(cls, tasks: Sequence[Task], private: Mapping[str, Sequence[Task]]) -> Self:
        """A question's own words settle its side, so it stays there when the suite is reordered or grows."""
        placed = sorted({_place(task): task for task in tasks}.items())  # a repeat would count twice
        sweep = [task for place, task in placed if place < SWEEP_SHARE]
        held_out = [task for place, task in placed if place >= SWEEP_SHARE]
        if not sweep or len(held_out) < LEAST_HELD_OUT:
            raise UsageError(
                f"{len(placed)} different questions are too few to tune on: {len(sweep)} fall to the sweep "
                f"and {len(held_out)} to the gate. Add tasks; 300 can show a gain of 15 points."
            )
        return cls(sweep, held_out, private)


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str
    comparison: Comparison


async def gate(
    incumbent: Configuration, candidate: Configuration, split: Split, measure: Measure, tolerance: float
) -> list[Check]:
    """The checks that were made. Nothing more is spent once one has failed."""

    async def compare(stage: str, tasks: Sequence[Task]) -> Comparison:
        return Comparison(*await measure(stage, [(incumbent, tasks), (candidate, tasks)]))

    held = await compare("gate", split.held_out)
    checks = [
        Check(
            "quality",
            held.p_better <= ALPHA,
            f"{held.points} on {len(held.pairs)} held-out tasks: p = {held.p_better:.3g}, of at most {ALPHA}",
            held,
        ),
        Check(
            "cost",
            held.costs_no_more(tolerance),
            f"{held.times} the incumbent's, and {1 + tolerance:g}× is the most",
            held,
        ),
        *_outage(held),
    ]
    for name, tasks in split.private.items():
        if all(check.passed for check in checks):
            own = await compare("private", tasks)
            detail = f"{own.points} on its {len(tasks)} tasks, and no loss is allowed"
            checks += [Check(f"private {name}", own.gain >= 0, detail, own), *_outage(own)]
    return checks


def _outage(comparison: Comparison) -> Iterator[Check]:
    if len(errors := comparison.baseline.errors) > MOST_ERRORS * len(comparison.pairs):
        detail = f"the incumbent has no grade on {len(errors)} of {len(comparison.pairs)} tasks"
        yield Check("errors", False, f"{detail}, so run it again: {errors[0].grade.error}", comparison)


def _place(task: Task) -> float:
    """From 0 to 1."""
    text = " ".join(words(task.question)) or task.question
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6]) / 2**48
