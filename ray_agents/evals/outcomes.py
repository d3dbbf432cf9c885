"""What was measured: each task's outcome, a configuration's figures, and two configurations compared."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any, Self

from ray_agents.core.budget import Usage
from ray_agents.evals.configuration import Configuration
from ray_agents.evals.grading import Grade
from ray_agents.evals.stats import interval, p_greater, paired_interval
from ray_agents.evals.suite import Task


@dataclass(frozen=True)
class Outcome:
    """One task under one configuration."""

    task: Task
    grade: Grade
    usage: Usage
    run_id: str = ""
    answer: str = ""  # the short one
    reply: str = ""
    stop_reason: str = "answered"
    seconds: float = 0.0
    citations: dict[str, float] = field(default_factory=dict)
    judge_cost_usd: float = 0.0
    lowered_cap: float | None = None  # its dollar cap, if the total left it less than its own

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.task.id,
            "run_id": self.run_id,
            "answer": self.answer,
            **vars(self.grade),
            "stop_reason": self.stop_reason,
            "cost_usd": self.usage.cost_usd,
            "lowered_cap_usd": self.lowered_cap,
            "seconds": self.seconds,
        }


@dataclass(frozen=True)
class Measurement:
    """One configuration on some tasks.

    Attributes:
        configuration: Its name and options.
        outcomes: Each task's answer, grade and usage.
        not_run: Tasks that the total cap did not cover.
        discarded_cost_usd: Spent on attempts that failed and were repeated, or that the cap cut short.
    """

    configuration: Configuration
    outcomes: list[Outcome]
    not_run: int = 0
    discarded_cost_usd: float = 0.0

    @property
    def name(self) -> str:
        """The configuration's name."""
        return self.configuration.name

    @property
    def quality(self) -> float:
        """The mean score, from 0 to 1."""
        return mean(outcome.grade.score for outcome in self.outcomes)

    @property
    def quality_interval(self) -> tuple[float, float]:
        """The 95% interval of `quality`."""
        return interval([outcome.grade.score for outcome in self.outcomes])

    @property
    def accuracy(self) -> float:
        """The share of tasks with a full score."""
        return mean(outcome.grade.score == 1 for outcome in self.outcomes)

    @property
    def cost_per_task(self) -> float:
        """The mean, in dollars."""
        return mean(outcome.usage.cost_usd for outcome in self.outcomes)

    @property
    def cost_per_right_answer(self) -> float | None:
        """Dollars, with a partly right answer counted in part. None if no answer is right."""
        return self.cost_per_task / self.quality if self.quality else None

    @property
    def priced(self) -> bool:
        """Whether every model's price is known."""
        return all(model.price is not None for model in self.configuration.spec.models.values())

    @property
    def errors(self) -> list[Outcome]:
        """Failed runs, and answers that the judge did not grade. They count as wrong."""
        return [outcome for outcome in self.outcomes if outcome.grade.error]

    def on(self, tasks: Collection[Task]) -> Self:
        """Return the same measurement, on these `tasks` alone."""
        wanted = set(tasks)
        return replace(self, outcomes=[outcome for outcome in self.outcomes if outcome.task in wanted])

    def summary(self) -> dict[str, Any]:
        """Return its figures as JSON data."""
        outcomes, usages = self.outcomes, [outcome.usage for outcome in self.outcomes]
        seconds = sorted(outcome.seconds for outcome in outcomes) or [0.0]
        return {
            "name": self.name,
            "effort": self.configuration.level.pin,
            "model": self.configuration.model,
            "changes": self.configuration.changes,
            "tasks": len(outcomes),
            "not_run": self.not_run,
            "accuracy": self.accuracy,
            "accuracy_interval": interval([outcome.grade.score == 1 for outcome in outcomes]),
            "quality": self.quality,
            "quality_interval": self.quality_interval,
            "metrics": _means(outcome.grade.metrics for outcome in outcomes),
            "priced": self.priced,
            "cost_usd": sum(usage.cost_usd for usage in usages) + self.discarded_cost_usd,
            "cost_per_task_usd": self.cost_per_task,
            "cost_per_right_answer_usd": self.cost_per_right_answer,
            "judge_cost_usd": sum(outcome.judge_cost_usd for outcome in outcomes),
            "input_tokens_per_task": mean(usage.input_tokens for usage in usages),
            "output_tokens_per_task": mean(usage.output_tokens for usage in usages),
            "steps_per_task": mean(usage.steps for usage in usages),
            "tool_calls_per_task": mean(usage.tool_calls for usage in usages),
            "seconds_p50": seconds[(len(seconds) - 1) // 2],
            "seconds_p95": seconds[int(0.95 * len(seconds))],
            "citations": _means(outcome.citations for outcome in outcomes),
            "failed": [{"id": o.task.id, "run_id": o.run_id, "error": o.grade.error} for o in self.errors],
        }

    def to_dict(self) -> dict[str, Any]:
        """Return its figures and each task's outcome as JSON data."""
        return self.summary() | {"results": [outcome.to_dict() for outcome in self.outcomes]}


@dataclass(frozen=True)
class Comparison:
    """`changed` against `baseline`, on the tasks that both have done."""

    baseline: Measurement
    changed: Measurement

    @cached_property
    def pairs(self) -> list[tuple[Outcome, Outcome]]:
        before = {outcome.task: outcome for outcome in self.baseline.outcomes}
        return [(before[after.task], after) for after in self.changed.outcomes if after.task in before]

    @cached_property
    def differences(self) -> list[float]:
        return [after.grade.score - before.grade.score for before, after in self.pairs]

    @property
    def gain(self) -> float:
        return round(mean(self.differences), 12)  # so that a tie is 0

    @property
    def gain_interval(self) -> tuple[float, float]:
        return paired_interval(self.differences)

    @cached_property
    def p_better(self) -> float:
        return p_greater(self.differences)

    @cached_property
    def p_worse(self) -> float:
        return p_greater([-difference for difference in self.differences])

    @property
    def p_value(self) -> float:
        """For a difference in either direction."""
        return min(1.0, 2 * min(self.p_better, self.p_worse))

    @property
    def cost_ratio(self) -> float | None:
        """None if the baseline was free and the other was not."""
        before = sum(outcome.usage.cost_usd for outcome, _ in self.pairs)
        after = sum(outcome.usage.cost_usd for _, outcome in self.pairs)
        return after / before if before else None if after else 1.0

    def costs_no_more(self, tolerance: float) -> bool:
        return self.cost_ratio is not None and self.cost_ratio <= 1 + tolerance + 1e-9

    @property
    def points(self) -> str:
        low, high = self.gain_interval
        return f"{100 * self.gain:+.1f} points ({100 * low:+.1f} to {100 * high:+.1f})"

    @property
    def times(self) -> str:
        return "∞×" if self.cost_ratio is None else f"{self.cost_ratio:.2f}×"

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.changed.name,
            "tasks": len(self.pairs),
            "baseline_quality": mean(before.grade.score for before, _ in self.pairs),
            "quality": mean(after.grade.score for _, after in self.pairs),
            "gain": self.gain,
            "gain_interval": self.gain_interval,
            "p_better": self.p_better,
            "p_worse": self.p_worse,
            "cost_ratio": self.cost_ratio,
        }


def comparable(measurements: Sequence[Measurement]) -> list[Measurement]:
    """Each on the tasks that all of them finished, since a cap may have left some with the easier ones.

    One that finished nothing, or that was given only a part of the suite, narrows no other.
    """
    whole = max((len(m.outcomes) + m.not_run for m in measurements), default=0)
    rivals = [m for m in measurements if m.outcomes and len(m.outcomes) + m.not_run == whole]
    shared = set.intersection(*({o.task for o in m.outcomes} for m in rivals)) if rivals else set()
    return [
        replace(m.on(shared), not_run=whole - len(shared)) if any(m is rival for rival in rivals) else m
        for m in measurements
    ]


def frontier(measurements: Iterable[Measurement]) -> list[Measurement]:
    """From the cheapest up, those that no other matches in quality for less, or beats for the same."""
    best: list[Measurement] = []
    known = (m for m in measurements if m.outcomes and m.priced)
    for m in sorted(known, key=lambda m: (m.cost_per_task, -m.quality)):
        last = best[-1] if best else None
        if (
            not last
            or m.quality > last.quality
            or (m.quality, m.cost_per_task) == (last.quality, last.cost_per_task)
        ):
            best.append(m)
    return best


def mean(values: Iterable[float]) -> float:
    return fmean(found) if (found := list(values)) else 0.0


def _means(tables: Iterable[Mapping[str, float]]) -> dict[str, float]:
    columns = defaultdict(list)
    for table in tables:
        for name, value in table.items():
            columns[name].append(value)
    return {name: mean(values) for name, values in columns.items()}
