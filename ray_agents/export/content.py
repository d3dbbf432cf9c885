"""What every format takes from a result: its answer, tables, sources and notes."""

import json
from collections.abc import Iterable
from typing import Any

from ray_agents.core.findings import Citation, CitedFinding, Conflict
from ray_agents.core.result import Result
from ray_agents.export.tree import Node, node, parse

_STATUS = {
    "listed": "from a search engine's snippet: the page was not read",
    "failed": "from a search engine's snippet: the page failed to open",
}


def answer(result: Result) -> list[Node]:
    """The answer's blocks, with each flag beside its statement."""
    if result.output is not None:
        return [node("pre", result.answer)]
    flags = [(statement.end, statement.flag) for statement in result.statements if statement.flag]
    return parse(result.answer, {citation.n for citation in result.citations}, flags)


def sources(result: Result, findings: Iterable[CitedFinding]) -> list[Citation]:
    """Those of the answer and of `findings`, by number."""
    cited = [*(citation for finding in findings for citation in finding.citations), *result.citations]
    return [citation for _, citation in sorted({c.n: c for c in cited}.items())]


def name(citation: Citation) -> str:
    return " ".join((citation.label or citation.title or citation.url).split())


def caveats(citation: Citation) -> list[str]:
    matched = "matched by code: the model cited nothing" * citation.matched
    return [text for text in (_STATUS.get(citation.source_status), matched) if text]


def flag_of(finding: CitedFinding) -> str:
    figures = ", ".join(finding.unsupported_figures)  # all that a result of the first release has
    return finding.flag or (figures and f"not in the sources: {figures}")


def heading(conflict: Conflict) -> str:
    return f"{'Settled' if conflict.settled else 'Open'} conflict over a {conflict.about}"


def notice(result: Result) -> str:
    """Says so if the research was cut short."""
    if result.status != "completed":
        ending = "failed" if result.status == "failed" else "was cancelled"
        return f"The run {ending}. {result.error or ''}".strip()
    return f"The research ended early ({result.stop_reason})." * (result.stop_reason != "answered")


def about(result: Result) -> str:
    return f"Run {result.run_id}, at {result.effort} with {result.model}."


def columns(records: Iterable[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for record in records for name in record))


def as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
