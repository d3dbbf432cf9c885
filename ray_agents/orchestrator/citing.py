"""The statements, findings and citations of a result, each with what the checks made of it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from ray_agents.core.evidence import Evidence, Finding, Passage
from ray_agents.core.findings import Citation, CitedFinding, SourceStatus, Statement
from ray_agents.core.result import Report
from ray_agents.core.statements import Stated, stated_in, stated_in_json
from ray_agents.core.verdicts import Verdict
from ray_agents.findings.checks import Known, check_finding, check_statements
from ray_agents.findings.sources import independent_sources, labels
from ray_agents.findings.spans import Piece, narrowest, span_text
from ray_agents.orchestrator.state import RunState


class Citing:
    """Agents check what they state. What none of them did, such as a note on the way, is checked here."""

    def __init__(self, state: RunState, report: Report, findings: Sequence[Finding]) -> None:
        self._state, self._report = state, report
        self._agents = state.progress.agents.values()
        self._numbers = Evidence(report.answer.passages)
        self._labels = labels([*report.answer.passages, *(p for f in findings for p in f.passages)])
        self._known = Known([state.run.question])
        self._pieces: dict[Passage, list[Piece]] = {}  # that support the answer
        self._checked: dict[str, list[tuple[Finding, Verdict]]] = {}
        for finding in (finding for agent in self._agents for finding in agent.findings):
            if finding.verdict:
                self._checked.setdefault(finding.text, []).append((finding, finding.verdict))
        reports = [report, *(a.report for a in self._agents if a.report and state.run.gives_evidence(a.spec))]
        self._matched = {p for r in reports if r.matched for p in r.answer.passages}
        self._matched -= {p for r in reports[1:] if not r.matched for p in r.answer.passages}
        self._matched |= {*report.answer.passages} if report.matched else set()

    @cached_property
    def statements(self) -> list[Statement]:
        stated = [each for each in _stated(self._report) if each.passages or self._report.written]
        result = []
        for each, verdict in zip(stated, self._verdicts(stated), strict=True):
            citations = []
            for passage in each.passages:
                self._pieces.setdefault(passage, []).extend(pieces := narrowest(each.text, passage))
                citations.append(self._cite(passage, pieces))
            figures = [*verdict.unsupported_figures]
            result.append(
                Statement(
                    each.text,
                    each.start,
                    each.end,
                    citations,
                    verdict.support,
                    verdict.score,
                    verdict.flag,
                    figures,
                )
            )
        return result

    @cached_property
    def citations(self) -> list[Citation]:
        """Those of the answer. Each span is that of all the statements that cite it."""
        pieces = self._pieces if self.statements else {}
        return [self._cite(passage, pieces.get(passage, [])) for passage in self._report.answer.passages]

    def finding(self, finding: Finding) -> CitedFinding:
        verdict = (
            self._recorded(finding.text, finding.passages) or check_finding(finding, self._known).verdict
        )
        return CitedFinding(
            finding.text,
            [self._cite(passage, narrowest(finding.text, passage)) for passage in finding.passages],
            [*finding.agents],
            [*verdict.unsupported_figures],
            finding.key,
            finding.fields,
            support=verdict.support,
            score=verdict.score,
            flag=verdict.flag,
            sources=independent_sources(finding.passages),
        )

    def _verdicts(self, stated: list[Stated]) -> list[Verdict]:
        """Code may have joined the answer from several agents' reports, or from their findings."""
        reports = [agent.report for agent in self._agents if agent.report and agent.report.verdicts]
        if own := next((r for r in reports if r.answer == self._report.answer), None):
            return [*own.verdicts]
        given = {
            (each.text, each.passages): verdict
            for report in reports
            for each, verdict in zip(_stated(report), report.verdicts, strict=True)
        }
        return [
            given.get((each.text, each.passages)) or self._recorded(each.text, each.passages) or fresh.verdict
            for each, fresh in zip(stated, check_statements(stated, self._known), strict=True)
        ]

    def _recorded(self, text: str, passages: tuple[Passage, ...]) -> Verdict | None:
        """The best verdict on these words. A flag does not hold if a merge has added passages since."""
        verdicts = [
            verdict
            for finding, verdict in self._checked.get(text, ())
            if passages
            and (
                {*finding.passages} == {*passages} or ({*finding.passages} < {*passages} and not verdict.flag)
            )
        ]
        return max(verdicts, key=lambda verdict: verdict.score, default=None)

    def _cite(self, passage: Passage, pieces: Sequence[Piece]) -> Citation:
        citation = Citation(self._numbers.number(passage), passage.url, passage.title, passage.text)
        return replace(
            citation,
            matched=passage in self._matched,
            span=span_text(passage, pieces) or passage.text,
            label=self._labels[passage],
            source_status=self._statuses.get(passage.url.partition("#")[0], "listed")
            if passage.listed
            else "read",
        )

    @cached_property
    def _statuses(self) -> dict[str, SourceStatus]:
        """Of the pages that an agent tried to open."""
        store, statuses = self._state.store, dict[str, SourceStatus]()
        statuses.update((key.partition(":")[2], "failed") for key in store.recall("unread/"))
        statuses.update((key.partition(":")[2], "read") for key in store.recall("page/"))
        return statuses


def _stated(report: Report) -> list[Stated]:
    return stated_in(report.answer) if report.output is None else stated_in_json(report.answer)
