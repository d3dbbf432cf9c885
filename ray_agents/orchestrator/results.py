"""A run's result, from its state and its last report."""

import json

from ray_agents.core.citations import findings_in, unsupported_figures
from ray_agents.core.evidence import Evidence, Passage
from ray_agents.core.findings import Citation, CitedFinding
from ray_agents.core.host import FILES
from ray_agents.core.result import Report, Result
from ray_agents.orchestrator.comparison import merged_findings, researchers_of, waves_of
from ray_agents.orchestrator.state import RunState

LISTED_FAILURES = 5


def build_result(state: RunState, report: Report) -> Result:
    run, progress = state.run, state.progress
    agents = progress.agents.values()
    findings, conflicts = merged_findings(state)
    table = Evidence(report.answer.passages)
    reports = [report, *(a.report for a in agents if a.report and a.spec.role != "merger")]
    matched = {p for r in reports if r.matched for p in r.answer.passages}
    matched -= {p for r in reports[1:] if not r.matched for p in r.answer.passages}

    def cite(passage: Passage) -> Citation:
        guessed = passage in matched or (report.matched and passage in report.answer.passages)
        return Citation(table.number(passage), passage.url, passage.title, passage.text, guessed)

    writer = progress.agents.get(report.agent)
    return Result(
        run_id=run.id,
        question=run.question,
        status=report.status,
        stop_reason=report.stop_reason,
        answer=report.answer.text,
        citations=[cite(passage) for passage in report.answer.passages],
        findings=[
            CitedFinding(
                f.text, [*map(cite, f.passages)], [*f.agents], unsupported_figures(f), f.key, f.fields
            )
            for f in findings
        ],
        effort=run.level.pin,
        model=run.models[writer.spec.model if writer else "main"].name,
        usage=progress.usage,
        agents=[agent.summary() for agent in agents],
        seconds=progress.clock(),
        conflicts=conflicts,
        warnings=[*progress.warnings, *_doubts(state, report)],
        files=[
            key.removeprefix(FILES) for key, data in state.store.recall(FILES).items() if data is not None
        ],
        output=json.loads(report.answer.text) if report.written and writer and writer.spec.output else None,
        error=report.error,
        waves=waves_of(state, findings),
        contributions=researchers_of(state, findings),
    )


def _doubts(state: RunState, report: Report) -> list[str]:
    doubts = [
        f"Unsupported figure: the cited passages do not contain {', '.join(figures)} in {claim.text!r}"
        for claim in findings_in(report.answer, report.agent)
        if (figures := unsupported_figures(claim))
    ]
    if report.written and not report.answer.passages:
        doubts.append("The answer cites no evidence: nothing that this run retrieved is known to support it.")
    failed = [
        r for a in state.progress.agents.values() if (r := a.report) and r.error and r.agent != report.agent
    ]
    doubts += [f"{r.agent} failed: {r.error}" for r in failed[:LISTED_FAILURES]]
    if len(failed) > LISTED_FAILURES:
        doubts.append(f"{len(failed) - LISTED_FAILURES} more agents failed. `agents` says why.")
    return doubts
