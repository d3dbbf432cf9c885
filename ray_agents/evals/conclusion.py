"""What an evaluation comes to, in words: which is best, at what cost, and whether it could be chance."""

from collections.abc import Iterator, Sequence

from ray_agents.evals.ablation import Ablation
from ray_agents.evals.grading import UNLABELLED
from ray_agents.evals.outcomes import Comparison, Measurement, comparable
from ray_agents.evals.selection import Decision
from ray_agents.evals.tables import CHANCE, Findings, measurements_of, money, verdict


def conclusion(findings: Findings) -> list[str]:
    """A headline, and the sentences that bear it out."""
    if isinstance(findings, Decision):
        comparison = findings.checks[0].comparison
        return [verdict(findings), *map(_standing, measurements_of(findings)), _difference(comparison)]
    if isinstance(findings, Ablation):
        return _of_ablation(findings)
    measured = [m for m in comparable(findings) if m.outcomes]
    if not measured:
        return ["There is no result: no task was finished by every configuration."]
    best, *others = sorted(measured, key=lambda m: (-m.quality, m.cost_per_task))
    if not others:
        return [_standing(best)]
    closest = Comparison(others[0], best)
    if not closest.gain:
        headline = f"{best.name} and {others[0].name} did equally well."
    elif closest.p_value <= CHANCE:
        headline = f"{best.name} is best."
    else:
        headline = f"{best.name} did best, but its lead over {others[0].name} could be chance."
    return [headline, *map(_standing, (best, *others)), _difference(closest), *_best_value(measured)]


def notices(findings: Findings) -> Iterator[str]:
    """What a reader must know before trusting the figures."""
    measurements = measurements_of(findings)
    if not_run := sum(m.not_run for m in measurements):
        shared = max(len(m.outcomes) for m in comparable(measurements))
        rest = "The figures cover the rest."
        if isinstance(findings, Ablation):
            rest = "Each comparison is on the tasks that both sides finished."
        elif sum(bool(m.outcomes) for m in measurements) > 1:
            rest = f"The comparison is on the {_tasks(shared)} that each of them finished."
        left_out = ", ".join(m.name for m in measurements if m.not_run and not m.outcomes)
        yield f"The dollar cap left {not_run:,} runs undone. {rest}" + (
            f" No task was finished by {left_out}." if left_out else ""
        )
    for m in measurements:
        if caps := [outcome.lowered_cap for outcome in m.outcomes if outcome.lowered_cap]:
            own = m.configuration.spec.level.limits.max_cost
            yield (
                f"The total gave {len(caps):,} of the runs of {m.name} a lower cap, down to "
                f"{money(min(caps))} from {money(own) if own else 'none'}. An agent is told its cap, and a "
                "low one lowers its limit on output. Runs that it cut short or hurried are not counted."
            )
        if unlabelled := sum(outcome.grade.note == UNLABELLED for outcome in m.outcomes):
            yield (
                f"In {_tasks(unlabelled)}, {m.name} gave an accepted answer inside a longer reply with no "
                '"Answer:" line, which counts as wrong. A judge (--judge) reads the whole reply.'
            )
    if errors := sum(len(m.errors) for m in measurements):
        yield f"{errors:,} of the runs failed or could not be graded, and count as wrong."


def _of_ablation(ablation: Ablation) -> list[str]:
    compared = [comparison for comparison in ablation.comparisons if comparison.pairs]
    clear = [comparison for comparison in compared if comparison.p_value <= CHANCE]
    headline = f"{len(clear) or 'None'} of the {len(compared)} changes made a difference beyond chance."
    return [headline, _standing(ablation.baseline), *map(_difference, clear)]


def _standing(m: Measurement) -> str:
    tasks, right = len(m.outcomes), sum(outcome.grade.score for outcome in m.outcomes)
    if m.accuracy == m.quality:
        score = f"got {right:,.0f} of {_tasks(tasks)} right"
    else:
        score = f"scored {right:,.1f} on {_tasks(tasks)}, counting those that are partly right"
    if not m.priced:
        return f"{m.name} {score}. Its model has no price."
    if m.cost_per_right_answer is None:
        return f"{m.name} {score}, at {money(m.cost_per_task)} a task."
    bound = "at most " * any(outcome.usage.unconfirmed_cost_usd for outcome in m.outcomes)
    return f"{m.name} {score}, at {bound}{money(m.cost_per_right_answer)} per right answer."


def _difference(c: Comparison) -> str:
    if not c.gain:
        return (
            f"So {_tasks(len(c.pairs))} show no difference in quality, though a small one could hide in them."
        )
    side = "ahead of" if c.gain > 0 else "behind"
    gap = f"{c.changed.name} is {100 * abs(c.gain):.0f} points {side} {c.baseline.name}"
    if c.p_value <= CHANCE:
        return f"{gap}, which is unlikely to be chance (p = {c.p_value:.2g})."
    return f"{gap}, but with {_tasks(len(c.pairs))} that could be chance (p = {c.p_value:.2g})."


def _best_value(measurements: Sequence[Measurement]) -> Iterator[str]:
    costs = sorted((cost, m.name) for m in measurements if m.priced and (cost := m.cost_per_right_answer))
    if len(costs) > 1 and costs[0][0] < 0.95 * costs[1][0]:
        yield f"A right answer costs least with {costs[0][1]}."


def _tasks(count: int) -> str:
    return f"{count:,} task{'s' * (count != 1)}"
