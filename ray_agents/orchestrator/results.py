"""A run's result, from its state and its last report."""

import json

from ray_agents.core.findings import CitedFinding, Statement
from ray_agents.core.host import FILES
from ray_agents.core.result import Report, Result
from ray_agents.orchestrator.citing import Citing
from ray_agents.orchestrator.comparison import merged_findings, researchers_of, waves_of
from ray_agents.orchestrator.state import RunState

LISTED_FAILURES = 5
LISTED_FLAGS = 10


def build_result(state: RunState, report: Report) -> Result:
    run, progress = state.run, state.progress
    agents = progress.agents.values()
    findings, conflicts = merged_findings(state)
    citing = Citing(state, report, findings)
    cited = [*map(citing.finding, findings)]
    writer = progress.agents.get(report.agent)
    return Result(
        run_id=run.id,
        question=run.question,
        status=report.status,
        stop_reason=report.stop_reason,
        answer=report.answer.text,
        citations=citing.citations,
        findings=cited,
        statements=citing.statements,
        effort=run.level.pin,
        model=run.models[writer.spec.model if writer else "main"].name,
        usage=progress.usage,
        agents=[agent.summary() for agent in agents],
        seconds=progress.clock(),
        conflicts=conflicts,
        warnings=[*progress.warnings, *_flags(citing, cited), *_doubts(state, report)],
        files=[
            key.removeprefix(FILES) for key, data in state.store.recall(FILES).items() if data is not None
        ],
        output=json.loads(report.answer.text) if report.written and writer and writer.spec.output else None,
        error=report.error,
        waves=waves_of(state, findings),
        contributions=researchers_of(state, findings),
    )


def _flags(citing: Citing, findings: list[CitedFinding]) -> list[str]:
    flagged: list[Statement | CitedFinding] = [each for each in citing.statements if each.flag]
    flagged += [row for row in findings if row.flag and row.key is not None]
    lines = [
        f"{'Unsupported figure' if each.unsupported_figures else 'Flagged'}: "
        f"{each.flag}, in {each.text[:300]!r}"
        for each in flagged[:LISTED_FLAGS]
    ]
    if len(flagged) > LISTED_FLAGS:
        lines.append(f"{len(flagged) - LISTED_FLAGS:,} more statements or rows are flagged.")
    for status, why in (("listed", "were never read"), ("failed", "failed to open")):
        if unread := "".join(f"[{c.n}]" for c in citing.citations if c.source_status == status):
            lines.append(f"The answer rests on a search engine's snippets of pages that {why}: {unread}")
    return lines


def _doubts(state: RunState, report: Report) -> list[str]:
    doubts = []
    if report.written and not report.answer.passages:
        doubts.append("The answer cites no evidence: nothing that this run retrieved is known to support it.")
    failed = [
        r for a in state.progress.agents.values() if (r := a.report) and r.error and r.agent != report.agent
    ]
    doubts += [f"{r.agent} failed: {r.error}" for r in failed[:LISTED_FAILURES]]
    if len(failed) > LISTED_FAILURES:
        doubts.append(f"{len(failed) - LISTED_FAILURES} more agents failed. `agents` says why.")
    return doubts
