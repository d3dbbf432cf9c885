"""A result as the page shows it: the answer as a tree, each quote once, and who backs each finding."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from ray_agents.core.evidence import Finding, Passage, strip_markers
from ray_agents.core.findings import Citation, CitedFinding, Statement
from ray_agents.core.progress import Progress
from ray_agents.core.result import Result
from ray_agents.core.stop_reasons import why_stopped
from ray_agents.export import content
from ray_agents.export.tree import Content, parse
from ray_agents.findings.merge import sides
from ray_agents.findings.sources import labels
from ray_agents.server.page import Json


def prose(markdown: str, cited: Container[int] = (), statements: Sequence[Statement] = ()) -> list[Any]:
    """Each node is text, or [tag, value, *children]. A `mark` ends the statement that its value numbers."""

    def plain(node: Content) -> Any:
        if isinstance(node, str):
            return node
        return [node.tag, node.value, *(() if node.tag == "mark" else map(plain, node.children))]

    return [*map(plain, parse(markdown, cited, [(statement.end, "") for statement in statements]))]


def quote_of(passage: Passage, label: str) -> Json:
    return {
        "label": label,
        "url": passage.url,
        "quote": passage.text,
        "context": passage.context,
        "place": passage.place,
        "caveats": ["read from a picture, so it may hold mistakes"] * passage.ocr,
    }


def outcome_of(result: Result, progress: Progress, passages: Mapping[Passage, Passage]) -> Json:
    cited = [citation.n for citation in result.citations]
    is_data, backers = result.output is not None, _backers(result, progress)
    # Each flag is shown in its place, and so not among the warnings.
    flags = {stated.flag for stated in result.statements} | {row.flag for row in result.table}
    outcome = {
        "stopped": why_stopped(result.stop_reason) * (result.stop_reason != "answered"),
        "error": result.error,
        "warnings": [text for text in result.warnings if not any(f": {flag}, in " in text for flag in flags)],
        "files": result.files,
        "answer": [["pre", "", result.answer]] if is_data else prose(result.answer, cited, result.statements),
        "cited": cited,
        "citations": _citations(content.sources(result, result.findings), passages),
        "statements": [_claim(statement, statement.flag) for statement in result.statements],
        "findings": [
            _claim(f, content.flag_of(f)) | {"key": f.key, "fields": f.fields, "agents": f.agents} | backing
            for f, backing in zip(result.findings, backers, strict=True)
        ],
        "conflicts": [
            {"heading": content.heading(c), "findings": c.findings, "reason": prose(c.reason, cited)}
            for c in result.conflicts
        ],
        "contributions": {c.agents[0]: c for c in result.contributions},
        "waves": result.waves,
    }
    data: Json = to_jsonable_python(outcome)
    return data


def _citations(citations: Sequence[Citation], known: Mapping[Passage, Passage]) -> dict[int, Json]:
    """Many findings quote one passage, so each is sent once and they name it by its number."""
    passages = [known.get(bare := Passage(c.url, c.title, c.quote), bare) for c in citations]
    named = labels(passages)  # a result of the first release has none
    quotes = {}
    for citation, passage in zip(citations, passages, strict=True):
        quote = quotes[citation.n] = quote_of(passage, citation.label or named[passage])
        quote["caveats"] += content.caveats(citation)
        quote |= {"n": citation.n, "span": _span(citation)}
    return quotes


def _claim(claim: Statement | CitedFinding, flag: str) -> Json:
    spans = [{"n": citation.n, "span": _span(citation)} for citation in claim.citations]
    text = strip_markers(claim.text)
    if getattr(claim, "key", None) is None and "*" in text:
        text = " ".join(block.text() for block in parse(text, ()))
    return {"text": text, "support": claim.support, "flag": flag, "citations": spans}


def _span(citation: Citation) -> str:
    """Empty for the whole quote."""
    return "" if citation.span == citation.quote else citation.span


def _backers(result: Result, progress: Progress) -> list[Json]:
    """For each finding, how many agents state it independently, and how many state something against it.

    An agent does not back a finding by repeating its child, by giving both sides of a conflict, or by
    having a passage listed for it because it stopped without a report.
    """
    findings = result.findings
    rivals: dict[int, set[int]] = defaultdict(set)
    stated = [Finding(finding.text, (), key=finding.key) for finding in findings]
    for conflict in result.conflicts:
        for side in sides(stated, conflict):
            for index in side:
                rivals[index].update({*conflict.findings}.difference(side))

    def independent(agents: Iterable[str]) -> set[str]:
        known = progress.agents.keys() & agents
        return known.difference(*map(progress.ancestors, known))

    def wrote(agent: str) -> bool:
        return bool((report := progress.agents[agent].report) and report.written)

    backers = []
    for index, finding in enumerate(findings):
        own = independent(finding.agents)
        if any(" ".join(citation.quote.split()) == finding.text for citation in finding.citations):
            own = {*filter(wrote, own)}
        others = independent(agent for rival in rivals.get(index, ()) for agent in findings[rival].agents)
        backers.append({"agree": len(own - others), "differ": len(others - own), "disputed": index in rivals})
    return backers
