"""Recomputing the arithmetic of a whole answer, since one statement works on the figures of another."""

from collections.abc import Sequence

from ray_agents.findings.figures.arithmetic import Expression
from ray_agents.findings.figures.audit import Audit
from ray_agents.findings.figures.matching import Mention, Quantity
from ray_agents.findings.figures.vocabulary import MONTHS
from ray_agents.findings.figures.worked import Worked, implied, work_out

NEARBY = 6  # figures around a statement that it may have worked on without showing how
MOST_FIGURES = 50  # in a statement that may have done so


def recompute(audits: list[Audit], worked: list[Worked]) -> None:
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
            f"the arithmetic gives {whole.written_like(stated.figure)}, not {stated.figure.name}"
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
    audit = audits[place]
    for index in audit.open if len(audit.mentions) <= MOST_FIGURES else ():
        if not audit.mentions[index].figure.is_year:
            candidates = list(implied(_neighbours(audits, place, index)))
            worked += [Worked((value.size,), value.unit) for value in _accept(audit, [index], candidates)]


def _neighbours(audits: list[Audit], place: int, index: int) -> list[Quantity]:
    """The fewer digits a figure has, the likelier that some sum gives it by chance, so the nearer we look."""
    figure = audits[place].mentions[index].figure
    reach = NEARBY if figure.digits > 2 else 0  # in statements
    years = figure.unit is not None and figure.unit.name == "year"
    near = sorted(
        (abs(at - place) + (at > place) / 2, abs(i - index) if at == place else -i, at, i)
        for at in range(max(0, place - reach), min(len(audits), place + reach + 1))
        for i in audits[at].values
        if not _is_date(audits[at].mentions[i]) or (years and audits[at].mentions[i].figure.is_year)
    )
    return list(dict.fromkeys(audits[at].values[i] for at, i in sorted(each[2:] for each in near[:NEARBY])))


def _is_date(mention: Mention) -> bool:
    figure = mention.figure
    month = figure.number <= 31 and not figure.unit and any(w.title() in MONTHS for w in mention.before[-1:])
    return figure.is_year or figure.form == "date" or month
