"""Checks the figures of a whole answer together, since one statement works on those of another."""

import calendar
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import chain

from ray_agents.core.evidence import Passage
from ray_agents.core.statements import Stated
from ray_agents.documents.terms import keywords
from ray_agents.findings.figures.arithmetic import Expression, expressions, without_latex
from ray_agents.findings.figures.matching import (
    Mention,
    Notation,
    Quantity,
    Source,
    mentions,
    passage_source,
    source_of,
    with_notation,
    without,
)
from ray_agents.findings.figures.numbers import decimal_mark
from ray_agents.findings.figures.parse import Figure
from ray_agents.findings.figures.placement import misplaced
from ray_agents.findings.figures.worked import Worked, implied, is_constant, work_out

NEARBY = 6  # figures around a statement that it may have worked on without showing how
SMALL = 12  # up to here a whole number may be the writer's own count: "three reasons"

_NO_FIGURES = re.compile(
    r"`[^`\n]+`|https?://\S+|(?<=\w)(?:\[\d+\])+|\*\*(?=[^\s\d(])|(?<=\S)\*\*|\*\*(?=\d\S*.*\*\*)|^\w+ \d\d?:(?= )"
)
_FACTOR = re.compile(r"(?:[*×/÷]|\bx|\b(?:multipl|divid)\w+ (?:\w+ )?by) ?$")


@dataclass
class Audit:
    """The figures of one statement, and what became of each, by its index."""

    stated: Stated
    without_figures: str
    mentions: list[Mention]
    expressions: list[Expression]  # those that wait for an operand
    values: dict[int, Quantity] = field(default_factory=dict)  # of those that are supported
    copied: dict[int, Mention] = field(default_factory=dict)  # where its own passages give them
    worked: set[int] = field(default_factory=set)  # by arithmetic
    instead: dict[int, str] = field(default_factory=dict)  # what the source or the arithmetic says instead
    excused: set[int] = field(default_factory=set)  # constants, and the writer's own counts
    equations: int = 0  # that were recomputed, and are right

    @property
    def figures(self) -> list[Figure]:
        return [mention.figure for mention in self.mentions]

    @property
    def open(self) -> list[int]:
        return [i for i in range(len(self.mentions)) if i not in self.values and i not in self.excused]

    @property
    def taken_elsewhere(self) -> bool:
        """A figure of it is known, but neither from its passages nor by arithmetic."""
        return not self.equations and bool(self.values.keys() - self.copied.keys() - self.worked)

    @property
    def unsupported(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.mentions[i].figure.amount for i in self.open))

    @property
    def flag(self) -> str:
        plain = dict.fromkeys(_name(self.mentions[i].figure) for i in self.open if i not in self.instead)
        where = "not in the cited source" if self.stated.passages else "in no source"
        parts = [" ".join(self.instead[i].split()) for i in self.open if i in self.instead]
        parts += [f"{', '.join([*plain][:5])} {'is' if len(plain) == 1 else 'are'} {where}"] * bool(plain)
        return "; ".join([*dict.fromkeys(parts)][:3])


def audit_figures(
    stated: Sequence[Stated],
    given: Sequence[str] = (),
    retrieved: Sequence[Passage] = (),
    told: Sequence[str] = (),
) -> list[Audit]:
    """Figures in `given` are known. An uncited one may also be in what was `retrieved` or `told`."""
    whole = "\n".join(f"{each.header}\n{each.text}" for each in stated)
    mark = decimal_mark(whole)
    audits = [_read(each, mark) for each in stated]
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
    _recompute(audits, worked)
    for audit in audits:
        uncited = None if not audit.stated.passages else {i for e in audit.expressions for i in e.operands}
        _look_up(audit, chain(map(source_of, told), map(passage_source, retrieved)), only=uncited)
    _recompute(audits, worked)
    divisors = {audit.mentions[i].figure.number for audit in audits for i in audit.excused}
    for audit in audits:
        _explain(audit, divisors)
        _check_places(audit)
    return audits


def joined(audits: Sequence[Audit], stated: Stated) -> Audit:
    """The audits of a text's statements, as one."""
    whole = Audit(stated, " ".join(audit.without_figures for audit in audits), [], [])
    for audit in audits:
        shift = len(whole.mentions)
        whole.mentions += audit.mentions
        whole.values |= {shift + i: value for i, value in audit.values.items()}
        whole.copied |= {shift + i: known for i, known in audit.copied.items()}
        whole.instead |= {shift + i: text for i, text in audit.instead.items()}
        whole.worked |= {shift + i for i in audit.worked}
        whole.excused |= {shift + i for i in audit.excused}
        whole.equations += audit.equations
    return whole


def _read(stated: Stated, mark: str) -> Audit:
    text = _NO_FIGURES.sub("", without_latex(stated.text))
    found = mentions(text, mark)
    if stated.header.startswith("|"):
        headers = stated.header.split("|")
        for index, mention in enumerate(found):
            if 1 < (column := text.count("|", 0, mention.figure.start)) < len(headers):
                notation = Notation.of(headers[column])
                found[index] = replace(mention, figure=with_notation(mention.figure, notation, only=True))
    rest = without(text, [mention.figure for mention in found])
    audit = Audit(stated, rest, found, list(expressions(text, [mention.figure for mention in found])))
    audit.excused = {i for e in audit.expressions for i in e.operands if is_constant(found[i].figure)}
    for expression in audit.expressions:  # in "5 + 3 = 8" they are no constants
        if all(i in audit.excused for i in expression.operands):
            audit.excused -= {*expression.operands}
    audit.excused |= {
        i
        for i, m in enumerate(found)
        if is_constant(m.figure) and _FACTOR.search(m.left) and m.figure.number >= 100
    }
    return audit


def _borrowed(audit: Audit) -> set[int]:
    """Operands, and figures that are set beside one of the same kind, may be cited by another statement."""
    kinds = {(f.kind, f.is_year) for i, f in enumerate(audit.figures) if i in audit.copied}
    compared = {i for i, f in enumerate(audit.figures) if (f.kind, f.is_year) in kinds}
    return compared | {i for expression in audit.expressions for i in expression.operands}


def _look_up(
    audit: Audit, sources: Iterable[Source], own: bool = False, only: set[int] | None = None
) -> None:
    in_sums = {i for e in audit.expressions for i in (*e.operands, e.result)}
    wanted = [i for i in audit.open if only is None or i in only]
    for source in sources if wanted else ():
        for index in wanted:
            if found := _find(audit, audit.mentions[index], source, index in in_sums):
                audit.values[index] = found[1]
                if own:
                    audit.copied[index] = found[0]
        if not (wanted := [i for i in wanted if i not in audit.values]):
            return


def _find(audit: Audit, stated: Mention, source: Source, bare: bool) -> tuple[Mention, Quantity] | None:
    figure, said = stated.figure, {word for word in keywords(audit.stated.text) if not word.isdigit()}
    found = []
    for known, value in source.find(stated, bare):
        shared, exact = len(said.intersection(keywords(known.line))), known.figure.number == figure.number
        # A large table has some figure that rounds to any two digits, so the row has to be the right one.
        if exact or shared or not known.tabular or _digits(figure) > 2 or len(source.mentions) < 20:
            found.append(((exact, shared), known, value))
    if found:
        return max(found, key=lambda each: each[0])[1:]
    if _is_otherwise_written(figure, source):
        return stated, Quantity(figure.size, figure.unit)
    return None


def _is_otherwise_written(figure: Figure, source: Source) -> bool:
    """2022 as FY22, the 06 of a date as June, and a name such as 3M or 10K."""
    if figure.is_year:
        return int(figure.number) % 100 in source.short_years and figure.number > 1950
    if figure.form == "date" and 1 <= figure.number <= 12:
        return calendar.month_abbr[int(figure.number)] in source.text
    name = re.fullmatch(r"(\d+)([A-Z])", figure.written)
    return bool(name and re.search(rf"\b{name[1]}-?{name[2]}\b", source.text))


def _recompute(audits: list[Audit], worked: list[Worked]) -> None:
    """Each result may be an operand in turn, and an answer often leads with the last of them."""
    while True:
        before = sum(len(audit.values) for audit in audits)
        for audit in audits:
            for expression in list(audit.expressions):
                _accept(audit, [i for i in audit.open if i != expression.result], worked)
                if not {*expression.operands} & {*audit.open}:
                    audit.expressions.remove(expression)
                    _settle(audit, expression, worked)
        for audit in audits:
            _accept(audit, audit.open, worked)
        if sum(len(audit.values) for audit in audits) == before:
            for place in range(len(audits)):
                _accept_implied(audits, place, worked)
        if sum(len(audit.values) for audit in audits) == before:
            return


def _settle(audit: Audit, expression: Expression, worked: list[Worked]) -> None:
    figures = audit.figures
    exact = [audit.values.get(i) for i in range(len(figures))]
    parts = [work_out(part, figures, exact) for part in (expression.tree, *expression.parts)]
    # Dividing by 1,000 only changes the scale in which a figure is written.
    rescaled = any(figures[i].size >= 1000 and not exact[i] for i in expression.operands)
    worked += filter(None, () if rescaled and len(expression.operands) == 2 else parts)
    if (index := expression.result) is None or not (whole := parts[0]):
        return
    stated = audit.mentions[index]
    unsigned = whole.sizes[1] < 0 and not (stated.figure.sign or stated.figure.bracketed or stated.after)
    if (value := whole.gives(stated)) and not (unsigned and expression.plain):
        audit.values[index] = value
        audit.worked.add(index)
        audit.equations += 1
        worked.append(Worked((stated.figure.value,), stated.figure.unit))
    elif expression.plain and not rescaled:
        audit.values.pop(index, None)
        audit.instead[index] = (
            f"the arithmetic gives {whole.written_like(stated.figure)}, not {_name(stated.figure)}"
        )


def _accept(audit: Audit, indexes: list[int], worked: Sequence[Worked]) -> list[Quantity]:
    accepted = []
    for index in indexes:
        values = (each.gives(audit.mentions[index]) for each in reversed(worked))
        if index not in audit.instead and (value := next(filter(None, values), None)):
            accepted.append(audit.values.setdefault(index, value))
            audit.worked.add(index)
    return accepted


def _accept_implied(audits: list[Audit], place: int, worked: list[Worked]) -> None:
    """The fewer digits a figure has, the likelier that some sum gives it by chance, so the nearer we look."""
    audit = audits[place]
    for index in audit.open:
        figure = audit.mentions[index].figure
        years = figure.unit is not None and figure.unit.name == "year"
        near = sorted(
            (abs(at - place) + (at > place) / 2, abs(i - index) if at == place else -i, at, i)
            for at in (
                range(max(0, place - NEARBY), min(len(audits), place + NEARBY))
                if _digits(figure) > 2
                else [place]
            )
            for i in audits[at].values
            if not _is_date(audits[at].mentions[i]) or (years and audits[at].mentions[i].figure.is_year)
        )
        operands = [audits[at].values[i] for at, i in sorted(each[2:] for each in near[:NEARBY])]
        if not figure.is_year:
            for value in _accept(audit, [index], list(implied(list(dict.fromkeys(operands))))):
                worked.append(Worked((value.size,), value.unit))


def _explain(audit: Audit, divisors: set[Decimal]) -> None:
    """Say what the source has in the place of a figure, and excuse a small count that nothing disputes."""
    sources = [passage_source(passage) for passage in audit.stated.passages]
    for index in audit.open:
        stated = audit.mentions[index]
        rivals = (
            m for s in sources for m in s.mentions if m not in audit.copied.values() and _rivals(stated, m)
        )
        if index not in audit.instead and (rival := next(rivals, None)):
            audit.instead[index] = f"the source says {_name(rival.figure)}, not {_name(stated.figure)}"
        loose = not sources or stated.figure.number in divisors or "-" in stated.figure.written[1:]
        if index not in audit.instead and _may_be_own_count(stated, loose):
            audit.excused.add(index)


def _check_places(audit: Audit) -> None:
    if len(audit.stated.passages) != 1 or audit.equations or audit.stated.text.startswith("|"):
        return
    source = passage_source(audit.stated.passages[0])
    for index in audit.copied.keys() - audit.worked:
        others = [mention for i, mention in enumerate(audit.mentions) if i != index]
        if len(others) <= NEARBY and (why := misplaced(audit.mentions[index], others, source)):
            audit.instead[index] = why
            del audit.values[index], audit.copied[index]


def _rivals(ours: Mention, theirs: Mention) -> bool:
    """It has the same words around it, or the same digits with another scale, unit or sign."""
    a, b = ours.figure, theirs.figure
    if theirs.tabular or a.is_year != b.is_year:
        return False
    alike = sum(x == y for x, y in zip(ours.before[::-1], theirs.before[::-1], strict=False))
    alike += len(ours.after) > 2 and ours.after == theirs.after
    alike += bool(a.unit) and a.unit == b.unit
    return (alike >= 2 and a.kind == b.kind and a.size != b.size) or (
        alike > 0 and a.number == b.number and a.written != b.written
    )


def _may_be_own_count(stated: Mention, loose: bool) -> bool:
    figure = stated.figure
    if figure.form == "words" and figure.scale == 1 and figure.kind in ("", "time"):
        return figure.number <= SMALL
    if figure.is_year:
        return stated.after == "s"  # the 1990s
    small = figure.number <= SMALL and figure.number.as_tuple().exponent == 0 and figure.scale == 1
    return not figure.number or (small and loose and figure.kind in ("", "time"))


def _is_date(mention: Mention) -> bool:
    figure = mention.figure
    month = (
        figure.number <= 31
        and not figure.unit
        and any(w.title() in calendar.month_name for w in mention.before[-1:])
    )
    return figure.is_year or figure.form == "date" or month


def _digits(figure: Figure) -> int:
    return len(figure.number.as_tuple().digits)


def _name(figure: Figure) -> str:
    return " ".join(figure.written.split())
