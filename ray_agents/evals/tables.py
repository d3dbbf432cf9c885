"""Results as tables of plain text, which the terminal and the HTML report both show."""

from collections.abc import Sequence
from dataclasses import dataclass

from ray_agents.evals.ablation import Ablation
from ray_agents.evals.outcomes import Comparison, Measurement, comparable
from ray_agents.evals.selection import Decision

Findings = Sequence[Measurement] | Ablation | Decision

CHANCE = 0.05  # a difference with a higher p-value could be chance

_METRICS = {"f1": "F1", "precision": "Precision", "recall": "Recall", "attempted": "Attempted"}
_CITATIONS = {
    "cited": "Cited",
    "cited_by_model": "By the model",
    "support_recall": "Support recall",
    "supported": "Statements supported",
    "flagged": "Flagged",
    "unsupported_figure": "Unsupported figure",
    "invented": "Invented",
}


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]


def tables_of(findings: Findings) -> list[Table]:
    match findings:
        case Decision():
            tables = _decision(findings)
        case Ablation():
            rates = [[name, percent(rate)] for name, rate in findings.load_rates.items()]
            tables = [
                _quality([findings.baseline]),
                _against(f"Against {findings.baseline.name}", findings.comparisons),
                Table("Skills", ["Skill", "Tasks that loaded it"], rates),
            ]
        case _:
            first, *others = findings = comparable(findings)
            against = _against(f"Against {first.name}", [Comparison(first, other) for other in others])
            tables = [_quality(findings), _usage(findings), _citations(findings), against]
    return [table for table in tables if table.rows]


def measurements_of(findings: Findings) -> list[Measurement]:
    """Of a decision, the last comparison on the public tasks."""
    if isinstance(findings, Decision):
        comparison = findings.checks[0].comparison
        return [comparison.baseline, comparison.changed]
    return findings.measurements if isinstance(findings, Ablation) else list(findings)


def verdict(decision: Decision) -> str:
    name = decision.candidate.name
    if decision.promoted:
        return f"Promoted {name} as {decision.promoted}."
    if decision.passed:
        return f"{name} passed the gate. Nothing is promoted without --promote."
    failed = dict.fromkeys(check.name for check in decision.checks if not check.passed)
    return f"Refused {name} ({', '.join(failed)}). {decision.incumbent.level.pin} stays."


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def money(amount: float) -> str:
    """With two digits that count, however small it is."""
    places = max(2, 1 - int(f"{amount:e}".partition("e")[2]))
    return f"${amount:,.{places}f}"


def with_interval(measurement: Measurement) -> str:
    low, high = measurement.quality_interval
    return f"{measurement.quality:.1%} ({100 * low:.1f} to {100 * high:.1f})" if measurement.outcomes else "-"


def _quality(measurements: Sequence[Measurement]) -> Table:
    metrics = [m.summary()["metrics"] for m in measurements]
    names = [name for name in _METRICS if any(name in found for found in metrics)]
    partial = any(m.accuracy != m.quality for m in measurements)
    header = ["Configuration", "Model", "Tasks", "Failed", "Quality (95%)", *["Fully right"] * partial]
    rows = [
        [
            m.name,
            m.configuration.model,
            f"{len(m.outcomes)} of {len(m.outcomes) + m.not_run}" if m.not_run else str(len(m.outcomes)),
            str(len(m.errors)),
            with_interval(m),
            *[percent(m.accuracy)] * partial,
            *(percent(found.get(name)) for name in names),
        ]
        for m, found in zip(measurements, metrics, strict=True)
    ]
    return Table("Quality", [*header, *(_METRICS[name] for name in names)], rows)


def _usage(measurements: Sequence[Measurement]) -> Table:
    header = ["Configuration", "Cost", "Per right answer", "Tokens in", "Tokens out", "Steps", "Tool calls"]
    header += ["Seconds p50", "p95"]
    rows = [
        [
            s["name"],
            money(s["cost_per_task_usd"]) if s["priced"] else "unpriced",
            money(cost) if s["priced"] and (cost := s["cost_per_right_answer_usd"]) is not None else "-",
            *(f"{s[f'{name}_tokens_per_task']:,.0f}" for name in ("input", "output")),
            *(
                f"{s[name]:.1f}"
                for name in ("steps_per_task", "tool_calls_per_task", "seconds_p50", "seconds_p95")
            ),
        ]
        for s in map(Measurement.summary, measurements)
    ]
    return Table("Per task", header, rows)


def _citations(measurements: Sequence[Measurement]) -> Table:
    found = [m.summary()["citations"] for m in measurements]
    names = [name for name in _CITATIONS if any(name in checks for checks in found)]
    rows = [
        [m.name, *(percent(c.get(name)) for name in names)] for m, c in zip(measurements, found, strict=True)
    ]
    return Table("Citations", ["Configuration", *(_CITATIONS[name] for name in names)], rows if names else [])


def _against(title: str, comparisons: Sequence[Comparison]) -> Table:
    rows = [
        [
            c.changed.name,
            str(len(c.pairs)),
            c.points,
            c.times if c.changed.priced else "unpriced",
            _reading(c),
        ]
        for c in comparisons
        if c.pairs
    ]
    return Table(title, ["Configuration", "Tasks", "Quality (95%)", "Cost", "Reading"], rows)


def _reading(comparison: Comparison) -> str:
    p = comparison.p_value
    return f"{'within noise' if p > CHANCE else 'better' if comparison.gain > 0 else 'worse'}, p = {p:.2g}"


def _decision(decision: Decision) -> list[Table]:
    incumbent = f"{decision.incumbent.level.pin} with {decision.incumbent.model}"
    sweep = [
        [
            e.configuration.name,
            str(len(e.comparison.pairs)),
            e.comparison.points,
            e.comparison.times,
            e.dropped or "-",
        ]
        for e in decision.sweep
    ]
    proposals = [
        [p.run_id, ", ".join(f"{key}={value}" for key, value in p.settings.items()) or "nothing", p.diagnosis]
        for p in decision.proposals
    ]
    checks = [[check.name, "pass" if check.passed else "FAIL", check.detail] for check in decision.checks]
    return [
        Table(
            f"Sweep, against {incumbent}", ["Candidate", "Tasks", "Quality (95%)", "Cost", "Dropped"], sweep
        ),
        Table("Investigator", ["Run", "Proposed", "Diagnosis"], proposals),
        Table(f"Gate, for {decision.candidate.name}", ["Check", "Result", "Detail"], checks),
    ]
