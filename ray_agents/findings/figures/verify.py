"""Verifying the figures of an answer: each is found in a source, worked out, or flagged."""

import calendar
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice

from ray_agents.core.evidence import Passage
from ray_agents.core.statements import Stated
from ray_agents.documents.terms import keywords
from ray_agents.findings.figures.audit import Audit, read
from ray_agents.findings.figures.matching import (
    Mention,
    Notation,
    Quantity,
    Source,
    passage_source,
    source_of,
    with_notation,
)
from ray_agents.findings.figures.numbers import decimal_mark
from ray_agents.findings.figures.parse import Figure
from ray_agents.findings.figures.placement import misplaced, words_around
from ray_agents.findings.figures.recompute import recompute
from ray_agents.findings.figures.worked import Worked

SMALL = 12  # up to here a whole number may be the writer's own count: "three reasons"

_SCALES: dict[object, str] = {10**3: " thousand", 10**6: " million", 10**9: " billion"}


def audit_figures(
    stated: Sequence[Stated],
    given: Sequence[str] = (),
    retrieved: Sequence[Passage] = (),
    told: Sequence[str] = (),
) -> list[Audit]:
    """Figures in `given` are known. An uncited one may also be in what was `retrieved` or `told`."""
    whole = "\n".join(f"{each.header}\n{each.text}" for each in stated)
    mark = decimal_mark(whole)
    audits = [read(each, mark) for each in stated]
    if not any(audit.mentions for audit in audits):
        return audits
    notation = Notation.of("\n".join([whole, *given[:1]]))
    cited = list(dict.fromkeys(passage for each in stated for passage in each.passages))
    for audit in audits:
        audit.mentions = [replace(m, figure=with_notation(m.figure, notation)) for m in audit.mentions]
        _look_up(audit, map(passage_source, audit.stated.passages or cited), own=True)
        _look_up(audit, map(source_of, given))
        _look_up(audit, map(passage_source, cited), only=_borrowed(audit))
    worked: list[Worked] = []
    recompute(audits, worked)
    for audit in audits:
        uncited = None if not audit.stated.passages else {i for e in audit.expressions for i in e.operands}
        _look_up(audit, chain(map(source_of, told), map(passage_source, retrieved)), only=uncited)
    recompute(audits, worked)
    divisors = {audit.mentions[i].figure.number for audit in audits for i in audit.excused}
    for audit in audits:
        _explain(audit, divisors)
        _check_places(audit)
    return audits


def _borrowed(audit: Audit) -> set[int]:
    """Operands, and figures that are set beside one of the same kind, may be cited by another statement."""
    kinds = {(f.kind, f.is_year) for i, f in enumerate(audit.figures) if i in audit.copied}
    compared = {i for i, f in enumerate(audit.figures) if (f.kind, f.is_year) in kinds}
    return compared | {i for expression in audit.expressions for i in expression.operands}


def _look_up(
    audit: Audit, sources: Iterable[Source], own: bool = False, only: set[int] | None = None
) -> None:
    bare = bool(audit.expressions) or "=" in audit.stated.text  # a calculation often leaves out the scale
    wanted = [i for i in audit.open if only is None or i in only]
    for source in sources if wanted else ():
        for index in wanted:
            if found := _find(audit.mentions[index], source, bare):
                audit.values[index] = found[1]
                if own:
                    audit.copied[index] = found[0]
        if not (wanted := [i for i in wanted if i not in audit.values]):
            return


def _find(stated: Mention, source: Source, bare: bool) -> tuple[Mention, Quantity] | None:
    figure, found = stated.figure, []
    for known, value in islice(source.find(stated, bare), 20):
        shared, exact = len(_words(stated.line) & _words(known.line)), known.figure.number == figure.number
        # A large table has some figure that rounds to any two digits, so the row has to be the right one.
        if exact or shared or not known.tabular or figure.digits > 2 or len(source.mentions) < 20:
            found.append(((exact, shared), known, value))
    if found:
        return max(found, key=lambda each: each[0])[1:]
    if _is_otherwise_written(figure, source):
        return stated, Quantity(figure.size, figure.unit)
    return None


@lru_cache(maxsize=256)
def _words(line: str) -> frozenset[str]:
    return frozenset(word for word in keywords(line) if not word.isdigit())


def _is_otherwise_written(figure: Figure, source: Source) -> bool:
    """2022 as FY22, the 06 of a date as June, and a name such as 3M or 10K."""
    if figure.is_year:
        return int(figure.number) % 100 in source.short_years and figure.number > 1950
    if figure.form == "date" and 1 <= figure.number <= 12:
        return calendar.month_abbr[int(figure.number)] in source.text
    name = re.fullmatch(r"(\d+)([A-Z])", figure.written)
    return bool(name and re.search(rf"\b{name[1]}-?{name[2]}\b", source.text))


def _explain(audit: Audit, divisors: set[Decimal]) -> None:
    """Say what the source has in the place of a figure, and excuse a small count that nothing disputes."""
    sources = [passage_source(passage) for passage in audit.stated.passages]
    for index in audit.open:
        stated = audit.mentions[index]
        rivals = (
            (m, s)
            for s in sources
            for m in s.mentions
            if _rivals(stated, m) and m not in audit.copied.values()
        )
        if index not in audit.instead and (found := [*islice(rivals, 20)]):
            rival, source = max(found, key=lambda each: _likeness(stated, each[0]))
            scaled = rival.tabular and rival.figure.scale == 1 and rival.figure.kind != "share"
            scale = _SCALES.get(next(iter(source.notation.scales), 0), "") * scaled
            audit.instead[index] = f"the source says {rival.figure.name}{scale}, not {stated.figure.name}"
        loose = not sources or stated.figure.number in divisors or "-" in stated.figure.written[1:]
        if index not in audit.instead and _may_be_own_count(stated, loose):
            audit.excused.add(index)


def _check_places(audit: Audit) -> None:
    simple = len(audit.stated.passages) == 1 and len(audit.mentions) < 8 and not audit.equations
    if not simple or audit.stated.text.startswith("|"):
        return
    source = passage_source(audit.stated.passages[0])
    for index in audit.copied.keys() - audit.worked:
        others = [mention for i, mention in enumerate(audit.mentions) if i != index]
        if why := misplaced(audit.mentions[index], others, source):
            audit.instead[index] = why
            del audit.values[index], audit.copied[index]


def _rivals(ours: Mention, theirs: Mention) -> bool:
    """It has the same words around it, or the same digits with another scale, unit or sign."""
    a, b = ours.figure, theirs.figure
    if a.is_year != b.is_year:
        return False
    if theirs.tabular:
        return a.number == b.number and a.digits > 2 and not (a.sign or ours.direction)
    alike = sum(x == y for x, y in zip(ours.before[::-1], theirs.before[::-1], strict=False))
    alike += len(ours.after) > 2 and ours.after == theirs.after
    alike += bool(a.unit) and a.unit == b.unit
    return (alike >= 2 and a.kind == b.kind and a.size != b.size) or (
        alike > 0 and a.number == b.number and a.written != b.written
    )


def _likeness(ours: Mention, theirs: Mention) -> tuple[bool, int]:
    return ours.figure.number == theirs.figure.number, len(words_around(ours) & words_around(theirs))


def _may_be_own_count(stated: Mention, loose: bool) -> bool:
    figure = stated.figure
    if figure.form == "words" and figure.scale == 1 and figure.kind in ("", "time"):
        return figure.number <= SMALL
    if figure.is_year:
        return stated.after == "s"  # the 1990s
    small = figure.number <= SMALL and figure.number.as_tuple().exponent == 0 and figure.scale == 1
    return not figure.number or (small and loose and figure.kind in ("", "time"))
