"""A figure is a number with its scale, unit, currency and sign, however it is written."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import product

from ray_agents.findings.figures.numbers import Form, Number, decimal_mark, numbers
from ray_agents.findings.figures.vocabulary import LETTER, SCALES, UNITS, Unit

ONE = Decimal(1)

_BEFORE = re.compile(
    r"(?P<outer>\()?(?:(?<![\w)%/+−–-])(?P<sign>[-−–+]))?"
    r"(?:(?P<currency>(?:\b[A-Z.]{1,4})?[$£€¥￥₹₩₽₺₪₦₴฿₫]|\b[A-Z]{3}|\bR[sp]\b\.?)"
    r"[ \u00a0]{0,3}(?P<inner>\()?(?P<late_sign>[-−])?)?\Z"
)
_NAME_BEFORE = re.compile(rf"(?:{LETTER}|\b[A-Z]\w*-)\Z")  # Q3, COVID-19
_NAME_AFTER = re.compile(rf"-?[A-Z](?![a-z])|{LETTER}+\d")  # 5G, 10-K
_GAP = re.compile(r"[ \u00a0\u202f\u2009]?\n?|-(?=[a-z])")
_UNIT_GAP = re.compile(r"\.? (?:de |of |d['’]|di )?|[\u00a0\u202f\u2009\n-]|")
_NEXT_CELL = re.compile(r" {0,3}\(?\d")
_RANGE = re.compile(rf"[-–—]| ?– ?| {LETTER}{{1,3}} ")


@dataclass(frozen=True)
class Figure:
    start: int
    end: int
    written: str
    number: Decimal  # as its digits give it, so that its exponent says how it was rounded
    scale: Decimal = ONE
    unit: Unit | None = None
    sign: int = 0  # 0 if none is written
    bracketed: bool = False  # which makes it negative in a table, but not in a sentence
    form: Form = "digits"
    alternatives: tuple["Figure", ...] = ()  # what else it may mean: 5m is a length, or five million

    @property
    def size(self) -> Decimal:
        """Without its sign, and in the base unit of its kind: 5 km is 5000, and 5% is 0.05."""
        return self.number * self.factor

    @property
    def value(self) -> Decimal:
        return -self.size if self.sign < 0 else self.size

    @property
    def factor(self) -> Decimal:
        return self.scale * self.unit.size if self.unit else self.scale

    @property
    def kind(self) -> str:
        return self.unit.kind if self.unit else ""

    @property
    def readings(self) -> tuple["Figure", ...]:
        return (self, *self.alternatives)

    @property
    def digits(self) -> int:
        return len(self.number.as_tuple().digits)

    @property
    def name(self) -> str:
        """As written, on one line."""
        return " ".join(self.written.split())

    @property
    def amount(self) -> str:
        """The number and its scale as written, without the sign, currency or unit."""
        text = self.name
        if not (digits := re.search(r"\.?\d(?:.*\d)?[⁻⁰¹²³⁴-⁹½¼¾]*", text)):
            return text
        after = digits.end() + text.startswith(" ", digits.end())
        scales, end = SCALES.at(text, after)
        return text[digits.start() : end] if scales and self.scale > 1 else digits[0]

    @property
    def is_year(self) -> bool:
        return len(self.written) == 4 and self.written.isdecimal() and 1000 <= self.number < 2200


def figures(text: str, mark: str | None = None) -> list[Figure]:
    """The figures in `text`, in order. `mark` is its decimal mark, if a longer text has shown that."""
    found: list[Figure] = []
    for number in numbers(text, decimal_mark(text) if mark is None else mark):
        taken = found[-1].end if found else 0
        if number.start >= taken and (figure := _figure(text, number, taken)):
            found[-1:] = _together(text, found[-1], figure) if found else [figure]
    return found


def _figure(text: str, number: Number, taken: int) -> Figure | None:
    start, end = number.start, number.end
    bare = Figure(start, end, text[start:end], number.values[0], form=number.form)
    if number.form == "date":
        return bare
    before = _BEFORE.search(text, max(taken, start - 12), start)
    assert before
    currency = [u for u in UNITS.get((before["currency"] or "").rstrip(".")) if u.kind == "currency"]
    if before["currency"] and not currency:  # some other capitals
        currency = UNITS.get(before["currency"][-1]) if not before["currency"][-1].isalpha() else []
        before = _BEFORE.search(text, start - 1 if not currency else before.end("currency") - 1, start)
        assert before
    if not currency and _NAME_BEFORE.search(text, max(0, start - 12), start):
        return bare if bare.is_year else None  # FY2022

    opened = bool(before["outer"] or before["inner"])
    closed = opened and text.startswith(")", end)
    meanings, last = _suffix(text, end + closed, currency)
    if last == end and _NAME_AFTER.match(text, end):
        return None
    accounting = closed and (bool(before["inner"]) or last > end + 1) and not bare.is_year  # $(5), (5)%
    if opened and not closed and text.startswith(")", last):
        closed, accounting, last = True, bool(before["inner"]), last + 1
    start = before.start() + bool(before["outer"] and not accounting)
    if closed and not accounting:
        last, meanings = (
            (end, [(ONE, currency[0] if currency else None)]) if text[end] == ")" else (last - 1, meanings)
        )
    written_sign = before["sign"] or before["late_sign"]
    sign = 1 if written_sign == "+" else -1 if written_sign or accounting else 0
    first, *others = (
        Figure(start, last, text[start:last], value, scale, unit, sign, closed, number.form)
        for value, (scale, unit) in product(number.values, meanings)
    )
    return replace(first, alternatives=tuple(others)) if others else first


def _suffix(text: str, start: int, currency: list[Unit]) -> tuple[list[tuple[Decimal, Unit | None]], int]:
    """The scales and units that may follow a number, and where they end."""
    gap = _GAP.match(text, start)
    assert gap
    at = start + 1 if text.startswith("-", start) and text[start + 1 : start + 2].islower() else gap.end()
    scales, scale_end = SCALES.at(text, at)
    if (
        scale_end - at == 1
        and text[at].isascii()
        and at > start
        and not currency
        and not _unit(text, scale_end)[0]
    ):
        scales = []  # a letter by itself
    units, end = _unit(text, scale_end if scales else start)
    leads = units and units[0].kind == "currency" and _NEXT_CELL.match(text, end)
    if leads and (currency or text[end].isdigit() or not (scales or text[end - 1].isalpha())):
        units, end = [], scale_end if scales else start  # the sign belongs to the next figure
    meanings: list[tuple[Decimal, Unit | None]]
    if currency:
        named = [unit for unit in units if unit.converts_to(currency[0])]  # $5 million USD
        unit = named[0] if named and named[0].name.isalpha() else currency[0]
        return [(scale, unit) for scale in scales or [ONE]], end if named else scale_end if scales else start
    meanings = [(scale, unit) for scale in scales or [ONE] for unit in units or (None,)]
    if scales and not units:
        rivals, rival_end = _unit(text, start)
        if rival_end >= scale_end:  # 5mm, 5 m²
            return [
                *((ONE, unit) for unit in rivals),
                *meanings * (rival_end == scale_end and at == start),
            ], rival_end
    return meanings, end


def _unit(text: str, start: int) -> tuple[list[Unit], int]:
    gap = _UNIT_GAP.match(text, start)
    assert gap
    if gap[0].startswith(".") and not text[start - 1].isalpha():  # the end of a sentence, not of "Mio."
        return [], start
    units, end = UNITS.at(text, gap.end())
    if text[start:end] == "s" and text[start - 1] == "0":  # the 1990s
        return [], start
    return (units, end) if units else ([], start)


def _together(text: str, first: Figure, second: Figure) -> list[Figure]:
    """Neighbours may be one figure (1億2000万), or a range that names its scale and unit once (5 to 10%)."""
    if first.end == second.start and first.scale > second.size and not first.written.isascii():
        number = first.number * (first.scale / second.scale) + second.number
        whole = replace(first, number=number, scale=second.scale, unit=first.unit or second.unit)
        return [replace(whole, end=second.end, written=text[first.start : second.end])]
    if not _RANGE.fullmatch(text, first.end, second.start) or first.form == "date":
        return [first, second]
    if first.is_year:
        if (
            second.start == first.end + 1 and len(second.written) == 2 and second.written.isdecimal()
        ):  # 2019-20
            second = replace(
                second, alternatives=(replace(second, number=first.number // 100 * 100 + second.number),)
            )
        return [first, second]
    if first.kind == "currency" and not second.unit and second.start == first.end + 1:
        second = replace(second, unit=first.unit, alternatives=())
    if first.scale == 1 and first.unit in (None, second.unit) and second.factor != first.factor:
        shared = replace(first, scale=second.scale, unit=second.unit, alternatives=())
        likely = first.number <= second.number
        first = (
            replace(shared, alternatives=first.readings) if likely else replace(first, alternatives=(shared,))
        )
    return [first, second]
