"""What a merger reads: code's table of conflicts and findings, and the reports themselves where they fit."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ray_agents.core.citations import findings_in, statements
from ray_agents.core.evidence import Cited, Evidence, Finding, escape_markers, markers
from ray_agents.core.findings import Conflict
from ray_agents.core.result import Report
from ray_agents.core.text import byte_size, words
from ray_agents.findings.merge import merge, sides
from ray_agents.findings.sources import independent_sources
from ray_agents.orchestrator.comparison import evidence_of, verdicts_of
from ray_agents.orchestrator.state import RunState

PASSAGES_PER_FINDING = 3  # that the merger sees; `findings` keeps them all
TASK_CHARACTERS = 300  # that head a report

# A heading, a line that is all emphasis, and a table's header with the rule under it.
_MARKUP = re.compile(r"^ *(?:#.*|([*_]{2})[^*_\n]+\1:? *|.*\|.*\n[ :|]*-[ :|-]*)$", re.MULTILINE)


def merge_input(state: RunState, reports: Sequence[Report], size: int) -> list[Cited]:
    """Items of up to `size` bytes each, the most important first."""
    # Data that cites nothing, such as a list of tasks, is a plan and not evidence.
    written = [r for r in reports if r.written and (r.output is None or r.answer.passages)]
    fits = {r.agent: state.run.level.whole_reports and byte_size(r.answer.text) < size * 0.9 for r in written}
    whole = [report for report in written if fits[report.agent]]
    remarks = _remarks(report for report in written if not fits[report.agent] and report.output is None)
    findings, conflicts = merge([*evidence_of(state), *remarks], verdicts_of(state))
    texts = _whole_reports(state, whole)
    items = [*_table(findings, conflicts, omit=set()), *texts]
    if whole and sum(byte_size(item.text) + 1 for item in items) > size:
        told = {finding.text for report in whole for finding in findings_in(report.answer, report.agent)}
        items = [*_table(findings, conflicts, omit=told), *texts]
    return items


def _remarks(reports: Iterable[Report]) -> list[Finding]:
    """Conclusions and doubts are seldom cited, but a merger that cannot read the report needs them too."""
    return [
        Finding(statement, (), (report.agent,))
        for report in reports
        for statement in statements(_MARKUP.sub("", report.answer.text))
        if words(statement) and not markers(statement)
    ]


def _whole_reports(state: RunState, reports: Sequence[Report]) -> list[Cited]:
    """Reports that are the same word for word are shown once."""
    run, same = state.run, dict[Cited, list[Report]]()
    for report in reports:
        same.setdefault(report.answer, []).append(report)
    items = []
    for answer, (first, *others) in same.items():
        # What follows the question in its task is what set this researcher apart.
        task = " ".join(state.progress.agents[first.agent].spec.task.text.split(run.question)[-1].split())
        text = run.prompt(
            "merge_report",
            agent=first.agent + f" and {len(others)} more" * bool(others),
            task=escape_markers(task[-TASK_CHARACTERS:]) or "the whole request",
            ending=first.stop_reason,
            text=answer.text,
        )
        items.append(Cited(f"\n{text}", answer.passages))
    return items


def _table(findings: list[Finding], conflicts: list[Conflict], omit: set[str]) -> list[Cited]:
    """The conflicts, and then a line for each other finding, best supported first.

    A finding in `omit` is left out, unless agents agree on it.
    """
    items = []
    for conflict in conflicts:
        table = Evidence()
        stated = [_side(table, [findings[i] for i in side], True) for side in sides(findings, conflict)]
        text = f"- CONFLICT over a {conflict.about}: {' VERSUS '.join(stated)}"
        items.append(Cited(text, tuple(table.passages)))
    disputed = {index for conflict in conflicts for index in conflict.findings}
    rest = [f for i, f in enumerate(findings) if i not in disputed and (f.agents[1:] or f.text not in omit)]
    for finding in sorted(rest, key=lambda f: -len(f.agents) - bool(f.passages)):
        table = Evidence()
        items.append(Cited(f"- {_side(table, [finding], False)}", tuple(table.passages)))
    return items


def _side(table: Evidence, alike: list[Finding], disputed: bool) -> str:
    """Findings that state one thing. Others may state it in words that code does not know for the same."""
    stated = " / ".join(table.state(replace(f, passages=f.passages[:PASSAGES_PER_FINDING])) for f in alike)
    count = len({agent for finding in alike for agent in finding.agents})
    sources = independent_sources(passage for finding in alike for passage in finding.passages)
    notes = [
        f"{'at least ' * disputed}{count} agent{'s' * (count > 1)}",
        f"{sources} source{'s' * (sources > 1)}" if sources else "no source",
        *{f"flagged: {f.verdict.flag}": None for f in alike if f.verdict and f.verdict.flag},
    ]
    return f"{stated} ({', '.join(notes)})"
