"""A result as a document: the answer, then its table, conflicts, warnings and sources."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from ray_agents.core.findings import Citation, CitedFinding
from ray_agents.core.result import Result
from ray_agents.export import content
from ray_agents.export.tree import Content, Node, flag, lines, link, node, parse, printable, table

LONGEST_TITLE = 200  # characters
MOST_ROWS = 500  # a longer table is for a spreadsheet
MOST_CONFLICTS = 100


def blocks(result: Result) -> list[Node]:
    """The first is the title."""
    answer, rows = content.answer(result), result.table[:MOST_ROWS]
    disputed = [
        result.findings[i] for conflict in result.conflicts[:MOST_CONFLICTS] for i in conflict.findings
    ]
    spans: dict[int, list[str]] = {}
    uses = [result.citations, *(s.citations for s in result.statements), *(row.citations for row in rows)]
    for citation in chain(*uses):
        spans.setdefault(citation.n, []).append(citation.span)
    sections = {
        "Table": [*_table(rows, len(result.table))],
        "Flags": _list([*_other_flags(result, answer)]),
        "Conflicts": [*_conflicts(result)],
        "Warnings": _list([lines(warning) for warning in result.warnings]),
        "Sources": [
            block
            for source in content.sources(result, rows + disputed)
            for block in _source(source, spans.get(source.n, [source.span]))
        ],
    }
    found = [*_opening(result, answer)]
    for title, section in sections.items():
        found += [node("h2", title), *section] if section else []
    return [*found, Node("hr"), node("p", node("em", content.about(result)))]


def _opening(result: Result, answer: list[Node]) -> Iterator[Node]:
    """A title, which is the answer's own or else the question, and the answer with its headings below it."""
    question = " ".join(result.question.split())
    levels = [int(block.tag[1]) for block in answer if _is_heading(block)]
    has_title = answer and answer[0].tag == "h1" and levels.count(1) == 1
    if has_title:
        title, *answer = answer
        levels = levels[1:]
    else:
        title = node("h1", question if len(question) <= LONGEST_TITLE else "Research report")
    yield title
    if has_title or len(question) > LONGEST_TITLE:
        yield node("p", node("strong", "Question:"), " ", *lines(result.question))
    if notice := content.notice(result):
        yield node("p", flag(notice))
    shift = 2 - min(levels, default=2)
    yield from (replace(b, tag=f"h{min(6, int(b.tag[1]) + shift)}") if _is_heading(b) else b for b in answer)


def _is_heading(block: Node) -> bool:
    return block.tag[1:].isdecimal()


def _table(rows: list[CitedFinding], total: int) -> Iterator[Node]:
    if total > len(rows):
        yield node(
            "p", f"These are the first {len(rows):,} of {total:,} rows. Save as .xlsx or .csv for all."
        )
    if rows:
        names = content.columns(row.fields for row in rows)
        cells = (
            [*(lines(content.as_text(v)) for v in (row.key, *map(row.fields.get, names))), _checks(row)]
            for row in rows
        )
        yield table(["key", *names, "sources"], cells)


def _checks(finding: CitedFinding) -> list[Content]:
    """A finding's markers, and its flag."""
    markers: list[Content] = [node("cite", f"[{c.n}]", value=str(c.n)) for c in finding.citations]
    return [*markers, " ", flag(reason)] if (reason := content.flag_of(finding)) else markers


def _other_flags(result: Result, answer: list[Node]) -> Iterator[list[Content]]:
    """Those that have no place beside their statement, as in data."""
    placed = {each.value for block in answer for each in block.walk() if each.tag == "mark"}
    for number, statement in enumerate(s for s in result.statements if s.flag):
        if str(number) not in placed:
            yield [*lines(statement.text), " ", flag(statement.flag)]


def _conflicts(result: Result) -> Iterator[Node]:
    for conflict in result.conflicts[:MOST_CONFLICTS]:
        yield node("p", node("strong", content.heading(conflict)))
        findings = [result.findings[i] for i in conflict.findings]
        yield from _list([[*lines(finding.text), " ", *_checks(finding)] for finding in findings])
        yield from parse(conflict.reason, {citation.n for citation in result.citations})
    if (more := len(result.conflicts) - MOST_CONFLICTS) > 0:
        yield node("p", f"The result's JSON has {more:,} more.")


def _list(items: list[list[Content]]) -> list[Node]:
    return [node("ul", *(node("li", node("p", *item)) for item in items))] if items else []


def _source(citation: Citation, spans: list[str]) -> Iterator[Node]:
    """Its name, its address and its whole quote, in which the words that give support are bold."""
    name = content.name(citation)
    address = [Node("br"), link(citation.url)] if citation.url and citation.url != name else []
    caveats = [part for caveat in content.caveats(citation) for part in (Node("br"), flag(caveat))]
    yield node(
        "p",
        node("span", f"[{citation.n}]"),
        " ",
        node("strong", name),
        *address,
        *caveats,
        value=str(citation.n),
    )
    pieces = dict.fromkeys(piece for span in spans for piece in lines(span) if isinstance(piece, str))
    header = [piece for piece in pieces if piece not in printable(citation.quote)]  # of a table that was cut
    if not pieces or " ".join(citation.quote.split()) in pieces:
        quote = lines(citation.quote)
    else:
        wanted = "|".join(map(re.escape, sorted(pieces, key=len, reverse=True)))
        quote = [
            node("b", part) if i % 2 else part
            for line in lines(citation.quote)
            for i, part in enumerate(re.split(f"({wanted})", line) if isinstance(line, str) else [line])
        ]
    yield node("blockquote", *([node("p", *lines("\n".join(header)))] if header else []), node("p", *quote))
