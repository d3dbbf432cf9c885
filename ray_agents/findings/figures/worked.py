"""Values that are worked out from supported figures, and whether a stated figure is one of them."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import combinations

from ray_agents.findings.figures.arithmetic import evaluate, operands_of
from ray_agents.findings.figures.matching import Mention, Quantity, rounds_to
from ray_agents.findings.figures.parse import Figure
from ray_agents.findings.figures.vocabulary import Unit

_CONSTANTS = {*range(1, 13), 24, 52, 60, 100, 360, 365, 1000, 10**6, 10**9, Decimal("0.5"), Decimal("365.25")}


@dataclass(frozen=True)
class Worked:
    sizes: tuple[Decimal, ...]  # from the exact values of its operands, and from those as written
    unit: Unit | None
    face: Decimal | None = None  # from the digits alone, for a result that leaves out the scale and unit
    percent: bool = False  # it was multiplied by 100

    def gives(self, stated: Mention) -> Quantity | None:
        for figure in stated.figure.readings:
            sizes = [*self.sizes, *([self.face] if self.face is not None and not figure.unit else [])]
            if figure.scale == 1 and figure.digits > 3 and figure.kind == "currency" and "=" in stated.left:
                sizes += [self.sizes[0] / 1000**power for power in (1, 2, 3)]  # the scale is left out
            if figure.kind == "share" and self.percent:
                sizes = [size / 100 for size in self.sizes]
            for size in sizes if self._fits(figure) else ():
                if figure.sign * size >= 0 and (
                    rounds_to(stated, figure, abs(size)) or _cut_off(figure, abs(size))
                ):
                    exact = self.sizes[0] / (100 if figure.kind == "share" and self.percent else 1)
                    return Quantity(abs(exact), figure.unit or self.unit)
            if (
                not self.unit and figure.kind not in ("", "share", "currency") and figure.unit
            ):  # 365 × a / b days
                for size in self.sizes:
                    if rounds_to(stated, figure, abs(size) * figure.unit.size):
                        return Quantity(abs(self.sizes[0]) * figure.unit.size, figure.unit)
        return None

    def written_like(self, figure: Figure) -> str:
        """The value in the scale and unit of `figure`, to about as many places."""
        size = self.sizes[0] if figure.scale > 1 else self.sizes[1]
        size /= 100 if figure.kind == "share" and self.percent else 1
        number = size / (figure.factor if self.unit or figure.kind == "share" else figure.scale)
        places = max(0, -int(figure.number.as_tuple().exponent), 2 - number.adjusted())
        shown = f"{number:,.{min(places, 12)}f}" if number.adjusted() < 20 else f"{number:.3e}"
        shown = shown.rstrip("0").rstrip(".") if "." in shown and "e" not in shown else shown
        return shown + re.sub(r"^.*\d\)?", "", figure.written) * (figure.form == "digits")

    def _fits(self, figure: Figure) -> bool:
        if figure.unit and self.unit:
            return figure.unit.converts_to(self.unit)
        return figure.kind in ("", "share")


def _cut_off(figure: Figure, size: Decimal) -> bool:
    """A long result is often cut short, and not rounded: 0.014249 as 0.01424."""
    _, digits, place = figure.number.as_tuple()
    return len(digits) >= 3 and int(place) < 0 and 0 <= size - figure.size < figure.factor.scaleb(int(place))


def is_constant(figure: Figure) -> bool:
    """The 2 of an average, the 100 of a percentage, the days of a year."""
    return (
        figure.kind in ("", "time", "share")
        and figure.number * figure.scale in _CONSTANTS
        and (figure.kind != "share" or figure.number == 100)
    )


def constants(tree: ast.expr, found: Sequence[Figure]) -> set[int]:
    """The operands that need no source: such factors, and the 1 or 100% of a rate. Not so all of "5 × 3"."""
    added = {
        found[index].number
        for node in ast.walk(tree)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
        for side in (node.left, node.right)
        if isinstance(side, ast.Name) and found[index := operands_of(side)[0]].size != 1
    }
    free = {i for i in operands_of(tree) if is_constant(found[i]) and found[i].number not in added}
    return free if free < {*operands_of(tree)} else set()


def work_out(tree: ast.expr, found: Sequence[Figure], exact: Sequence[Quantity | None]) -> Worked | None:
    """`exact` has what each supported figure stands for, and None for a constant."""

    def signed(index: int, size: Decimal) -> Decimal:
        return -size if found[index].sign < 0 else size

    def as_meant(index: int) -> Decimal:
        known, figure = exact[index], found[index]
        if not known:
            return signed(index, figure.size if figure.kind != "time" else figure.number)
        return -known.size if figure.bracketed and not figure.sign else signed(index, known.size)

    try:
        meant = evaluate(tree, as_meant)
        written = evaluate(tree, lambda index: found[index].value if exact[index] else as_meant(index))
        face = evaluate(tree, lambda index: signed(index, found[index].number))
    except ArithmeticError:
        return None
    percent = any(
        isinstance(side, ast.Name) and found[operands_of(side)[0]].written == "100"
        for node in ast.walk(tree)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)
        for side in (node.left, node.right)
    )
    return Worked((meant, written), _unit(tree, found, exact), face, percent)


def implied(operands: Sequence[Quantity]) -> Iterator[Worked]:
    """What a sentence works out without symbols: a difference, a sum, a mean, a ratio or a rate of change."""
    for a, b in combinations(operands, 2):
        alike = _alike(a.unit, b.unit)
        if alike:
            yield from (Worked((size,), a.unit) for size in (a.size - b.size, b.size - a.size))
        for top, bottom in ((a, b), (b, a)):
            if bottom.size and (alike or not bottom.unit):
                yield Worked((top.size / bottom.size,), None if alike else top.unit)
            if bottom.size and alike:
                yield Worked((top.size / bottom.size - 1,), Unit("%", "share"))
    for first, last in combinations(range(len(operands)), 2):
        run = operands[first : last + 1]
        if all(_alike(each.unit, run[0].unit) for each in run):
            total = sum((each.size for each in run), Decimal())
            yield from (Worked((size,), run[0].unit) for size in (total, total / len(run)))


def _alike(a: Unit | None, b: Unit | None) -> bool:
    return a.converts_to(b) if a and b else a == b


def _unit(tree: ast.expr, found: Sequence[Figure], exact: Sequence[Quantity | None]) -> Unit | None:
    match tree:
        case ast.Name(id=name):
            known = exact[index := int(name[1:])]
            return (found[index].unit or known.unit) if known else None
        case ast.UnaryOp(operand=operand):
            return _unit(operand, found, exact)
        case ast.BinOp(left=left, op=op, right=right):
            a, b = _unit(left, found, exact), _unit(right, found, exact)
            if isinstance(op, ast.Div):
                return None if a and b and a.kind == b.kind else a
            return b if not a or (b and a.kind == "share") else a
    return None
