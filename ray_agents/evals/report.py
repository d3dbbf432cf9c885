"""The report: one HTML file with no script, which loads nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from html import escape
from pathlib import Path
from string import Template

from ray_agents.core.errors import RayAgentsError
from ray_agents.core.stop_reasons import why_stopped
from ray_agents.core.text import clip
from ray_agents.evals.chart import chart
from ray_agents.evals.conclusion import conclusion, notices
from ray_agents.evals.outcomes import Measurement, Outcome
from ray_agents.evals.suite import Task
from ray_agents.evals.tables import Findings, Table, measurements_of, money, tables_of

PAGE = Path(__file__).with_name("report.html")
LONGEST_TEXT = 4000  # characters of a question or a reply. `ray-agents show RUN` has the whole


def write_report(findings: Findings, path: str | Path, title: str = "Evaluation") -> None:
    """Write a report, as one HTML file.

    Args:
        findings: What `evaluate`, `ablate` or `tune` returned.
        path: Where to write it.
        title: Its heading.

    Raises:
        UsageError: The file cannot be written.
    """
    measurements = measurements_of(findings)
    headline, *reasons = map(escape, conclusion(findings))
    page = Template(PAGE.read_text(encoding="utf-8")).substitute(
        title=escape(title),
        subtitle=escape(", ".join(dict.fromkeys(m.configuration.level.pin for m in measurements))),
        date=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        headline=headline,
        reasons="".join(f"<p>{reason}</p>" for reason in reasons),
        notices="".join(f'<p class="notice">{escape(text)}</p>' for text in _notices(findings, measurements)),
        chart=chart(measurements),
        tables="".join(map(_table, tables_of(findings))),
        tasks="\n".join(_tasks(measurements)),
    )
    try:
        Path(path).write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise RayAgentsError(f"Cannot write the report {path}: {error.strerror}.") from None


def _notices(findings: Findings, measurements: Sequence[Measurement]) -> Iterator[str]:
    yield from notices(findings)
    if any(outcome.task.sealed for m in measurements for outcome in m.outcomes):
        yield "This suite is published encrypted, to keep it out of training data. Do not publish this page."


def _table(table: Table) -> str:
    header = "".join(f"<th>{escape(cell)}</th>" for cell in table.header)
    rows = "".join(
        "<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in table.rows
    )
    scrolling = f'<div class="scroll" tabindex="0"><table><tr>{header}</tr>{rows}</table></div>'
    return f"<h2>{escape(table.title)}</h2>{scrolling}"


def _tasks(measurements: Sequence[Measurement]) -> Iterator[str]:
    by_task: dict[Task, list[tuple[str, Outcome]]] = defaultdict(list)
    for measurement in measurements:
        for outcome in measurement.outcomes:
            by_task[outcome.task].append((measurement.name, outcome))
    for task, outcomes in by_task.items():
        grades = [outcome.grade for _, outcome in outcomes]
        traits = {
            "wrong": any(grade.score < 1 for grade in grades),
            "split": len({grade.score for grade in grades}) > 1,
            "failed": any(grade.error for grade in grades),
        }
        expected = (" and " if task.kind == "set" else " or ").join(task.answers) or f"{task.rows:,} rows"
        yield (
            f'<article class="{" ".join(name for name, holds in traits.items() if holds)}">'
            f"<h3>{escape(clip(task.question, LONGEST_TEXT))}</h3>"
            f"<p>Expected: <b>{escape(expected)}</b> <code>{escape(task.id)}</code></p>"
            f"{''.join(_outcome(name, outcome) for name, outcome in outcomes)}</article>"
        )


def _outcome(name: str, outcome: Outcome) -> str:
    grade, used = outcome.grade, outcome.usage
    kind = "error" if grade.error else "right" if grade.score == 1 else "partly" if grade.score else "wrong"
    mark = f"{grade.score:.0%}" if kind == "partly" else kind
    facts = [
        *(f"{metric} {value:.2f}" for metric, value in grade.metrics.items()),
        f"{used.steps} step{'s' * (used.steps != 1)}",
        f"{outcome.seconds:.1f} s",
        money(used.cost_usd),
        f"its cap was lowered to {money(outcome.lowered_cap)}" if outcome.lowered_cap else "",
    ]
    stopped = f"The run {why_stopped(outcome.stop_reason)}. {grade.error or ''}".strip()
    why = f"<small>{escape(clip(stopped, 600))}</small>" * (
        kind != "right" or outcome.stop_reason != "answered"
    )
    return (
        f'<details><summary><i class="{kind}">{mark}</i>'
        f"<span>{escape(name)}</span><span>{escape(clip(outcome.answer, 300)) or 'No answer'}{why}</span>"
        f"<code>{escape(outcome.run_id)}</code></summary>"
        f"<pre>{escape(clip(outcome.reply, LONGEST_TEXT))}</pre>"
        f"<p>{escape(' · '.join(filter(None, [grade.note, *facts])))}</p></details>"
    )
