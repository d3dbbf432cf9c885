"""Whether a source gives a figure: the same value, scale, unit and sign, or an honest rounding of it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import product

from ray_agents.core.evidence import Passage
from ray_agents.documents.terms import STOP_WORDS
from ray_agents.findings.figures.parse import ONE, Figure, figures
from ray_agents.findings.figures.vocabulary import FALLING, HEDGES, LETTER, RISING, SCALES, UNITS, Unit

MOST_ROUNDING = Decimal("0.2")  # of the figure: 2 may stand for 1.6, but 1 not for 0.6
MOST_PLACES = 500  # in one source, at which a figure is looked for
NEAR = 300  # characters either side of a figure that count as its line

_PROSE_FOLLOWS = re.compile(rf"\W*{LETTER}|\)?[.!?。]")
_NAME_BEFORE = re.compile(r"\b[A-Z]\w* $")  # Python 3.1 is no rounding of 3.11
_STRUCK = re.compile(r"~~.*?~~")
_THOUSANDS = re.compile(r"(?<![\d,.])(?:['’$£€]000s?|000['’]?s)\b|\(000\)|\bT€|\bTEUR\b")
_SHORT_YEAR = re.compile(r"(?:\bFY ?|\bQ\d[ -]|['’]|\b\d\d?/\d\d?/)(\d\d)\b")
_WORD = re.compile(rf"{LETTER}+|[~≈]")
_NEXT_WORD = re.compile(rf" ?({LETTER}+)")


@dataclass(frozen=True)
class Mention:
    """A figure, with what the words around it say of it."""

    figure: Figure
    left: str  # of its line
    right: str
    tabular: bool  # it stands in a table, whose header may give its scale and unit
    before: tuple[str, ...]  # the two words
    after: str

    @property
    def line(self) -> str:
        return self.left + self.figure.written + self.right

    @property
    def counts_something(self) -> bool:
        """As "45 people" does, which "45%" or "$45" cannot bear out."""
        noun = len(self.after) > 3 and self.after not in STOP_WORDS
        return noun and self.figure.written.isdecimal() and not self.figure.alternatives

    @property
    def says_less(self) -> bool:
        return self.figure.bracketed or any(
            word.lower().startswith(FALLING) for word in _WORD.findall(self.line)
        )

    @property
    def direction(self) -> int:
        """-1 for "fell 3%" or "a loss of 3", and 1 for "rose by 3%"."""
        *others, last = "", *self.before
        word = others[-1] if last in ("by", "of", "um", "de") else last
        return -1 if word.startswith(FALLING) else int(word.startswith(RISING) and word != "upon")


@dataclass(frozen=True)
class Quantity:
    """The value that a figure stands for, as exactly as it is known."""

    size: Decimal
    unit: Unit | None


@dataclass(frozen=True)
class Notation:
    """The scales and units that a text states for its bare numbers, as in "(€ millions)"."""

    scales: tuple[Decimal, ...] = ()
    units: tuple[Unit, ...] = ()

    @classmethod
    def of(cls, text: str, found: list[Figure] | None = None) -> "Notation":
        thousands = [Decimal(1000)] * bool(_THOUSANDS.search(text))
        found = [figure for figure in (figures(text) if found is None else found) if not figure.is_year]
        text = without(text, found).replace("_", " ")

        def plain(start: int, end: int, before: str) -> bool:
            """A letter by itself counts only as in "$m" or "USD m", or as the unit in "(m)"."""
            letter = end - start == 1 and "a" <= text[start].lower() <= "z"
            return not letter or bool(re.search(before, text[max(0, start - 4) : start]))

        scales = [
            s
            for each, start, end in SCALES.within(text)
            if plain(start, end, r"[$£€¥] ?$|[A-Z]{3} $")
            for s in each
            if s > 100
        ]
        units = [
            unit for each, start, end in UNITS.within(text) if plain(start, end, r"\($") for unit in each
        ]
        return cls(tuple(dict.fromkeys([*scales, *thousands])), tuple(dict.fromkeys(units)))


def mentions(text: str, mark: str | None = None) -> list[Mention]:
    result, last = [], 0
    for figure in figures(text, mark):
        left = text[max(0, figure.start - NEAR) : figure.start].rpartition("\n")[2]
        right = text[figure.end : figure.end + NEAR].partition("\n")[0]
        gap = text[max(last, figure.start - 40) : figure.start]
        before = tuple(map(str.lower, _WORD.findall(gap)[-2:]))
        beside = bool(last) and not before and gap not in (", ", "-", "–") and "." not in gap
        line, following = left + figure.written + right, _NEXT_WORD.match(right)
        tabular = "|" in line or "\t" in line or beside or not _PROSE_FOLLOWS.match(right)
        result.append(
            Mention(figure, left, right, tabular, before, following[1].lower() if following else "")
        )
        last = figure.end
    return result


def without(text: str, found: Sequence[Figure]) -> str:
    edges = [0, *(edge for figure in found for edge in (figure.start, figure.end)), len(text)]
    return " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


class Source:
    """The figures of one passage, or of any other text whose figures count as known."""

    def __init__(self, text: str, context: str = "") -> None:
        self.text = text = _STRUCK.sub("", f"{context}\n{text}")
        self.mentions = mentions(text)
        self._by_digits = sorted(
            (_mantissa(reading.number * reading.scale), index)
            for index, mention in enumerate(self.mentions)
            for reading in mention.figure.readings
        )

    @cached_property
    def notation(self) -> Notation:
        return Notation.of(self.text, [mention.figure for mention in self.mentions])

    @cached_property
    def short_years(self) -> set[int]:
        return {int(year) for year in _SHORT_YEAR.findall(self.text)}

    @cached_property
    def _table_units(self) -> tuple[Unit, ...]:
        in_cells = (m.figure.unit for m in self.mentions if m.tabular and m.figure.unit)
        return tuple(dict.fromkeys([*self.notation.units, *in_cells]))

    @cached_property
    def _currency(self) -> Unit | None:
        """That of a table, which has the sign on only some of its rows."""
        return next((unit for unit in self._table_units if unit.kind == "currency"), None)

    def find(self, stated: Mention, bare: bool = False) -> Iterator[tuple[Mention, Quantity]]:
        """Where this source gives the figure. `bare` lets it leave out a scale, as an operand often does."""
        for known in (
            self.mentions[index] for index in sorted({*self._candidates(stated.figure)})[:MOST_PLACES]
        ):
            if (
                not bare
                and stated.counts_something
                and known.figure.kind in ("currency", "share")
                and not known.tabular
            ):
                continue
            for ours, theirs in product(stated.figure.readings, known.figure.readings):
                for meant, compared in self._meanings(ours, theirs, known.tabular, bare):
                    if _agree(stated, ours, theirs, compared) and _signs_agree(stated, known):
                        yield known, meant

    def _candidates(self, figure: Figure) -> Iterator[int]:
        """Scales, currencies and percentages keep the digits. Only other units convert."""
        for reading in figure.readings:
            if reading.kind not in ("", "currency", "share"):
                yield from (
                    i
                    for i, m in enumerate(self.mentions)
                    if any(r.kind == reading.kind for r in m.figure.readings)
                )
            digits = _mantissa(reading.number * reading.scale)
            step = 10.0 ** (1 - len(reading.number.normalize().as_tuple().digits))
            reach = min(step, digits * float(MOST_ROUNDING)) * 1.001
            for shift in (0.1, 1, 10):  # 9.96 rounds to 10
                first = bisect_left(self._by_digits, ((digits - reach) * shift, 0))
                last = bisect_right(self._by_digits, ((digits + reach) * shift, len(self.mentions)))
                yield from (index for _, index in self._by_digits[first:last])

    def _meanings(
        self, ours: Figure, theirs: Figure, tabular: bool, bare: bool
    ) -> Iterator[tuple[Quantity, Decimal]]:
        """What `theirs` may stand for in the unit of `ours`, and the size that `ours` then has to have."""
        for unit in self._units(ours, theirs, tabular):
            size = theirs.number * theirs.scale * (unit.size if unit else ONE)
            scales = () if theirs.scale > 1 or (unit and unit.kind == "share") else self.notation.scales
            written = size if ours.unit else theirs.number * theirs.scale
            yield from ((Quantity(size * scale, unit or self._currency), written * scale) for scale in scales)
            # "$34,229" is not what a table in millions says, though "$8.89" a share may be.
            large = theirs.number >= 100 and _places(theirs) < 2
            small = _places(theirs) >= 2 or (not large and theirs.unit is not None)
            exempt = small or (ours.scale == 1 and (bare or ours.kind != "currency"))
            if exempt or not (scales and tabular):
                meant = (
                    Quantity(size * scales[0], unit or self._currency)
                    if scales and large
                    else Quantity(size, unit)
                )
                yield meant, written
            if bare and ours.scale == 1 < theirs.scale:
                yield Quantity(size, unit), written / theirs.scale
        ratio = theirs if ours.kind == "share" else ours
        if {ours.kind, theirs.kind} == {"share", ""} and ratio.scale == 1 and 0 < ratio.number < 1:
            yield Quantity(theirs.size, theirs.unit), theirs.size

    def _units(self, ours: Figure, theirs: Figure, tabular: bool) -> list[Unit | None]:
        if not ours.unit:
            return [theirs.unit]
        if theirs.unit:
            # Tables give a change in points as a percentage. Otherwise the same digits need the same unit.
            renamed = ours.unit.name != theirs.unit.name and ours.number == theirs.number
            loose = ours.kind == "currency" or (ours.kind == "share" and tabular)
            return [theirs.unit] if ours.unit.converts_to(theirs.unit) and (loose or not renamed) else []
        stated = self._table_units if tabular else self.notation.units
        if fitting := [unit for unit in stated if ours.unit.converts_to(unit)]:
            return [*fitting]
        rivals = [u for u in stated if u.kind == ours.kind or u.kind not in ("share", "time")]
        rivals += [u for u in self.notation.units if u.kind == "share" and not self.notation.scales]
        silent = tabular and not rivals and ours.kind != "share"
        return [ours.unit] if silent or (ours.kind == "time" and not self.notation.scales) else []


source_of = lru_cache(maxsize=1024)(Source)


def passage_source(passage: Passage) -> Source:
    return source_of(passage.text, "\n".join([passage.title, f"{passage.place}.", passage.context]))


def rounds_to(stated: Mention, figure: Figure, size: Decimal) -> bool:
    """Whether `figure`, a reading of `stated`, is `size` to the digits that it shows."""
    error = abs(figure.size - size)
    if not error or error > figure.size * MOST_ROUNDING:
        return not error
    hedged = not HEDGES.isdisjoint(stated.before)
    _, digits, place = figure.number.as_tuple()
    if not place:  # zeros at the end of a whole number may be rounding too
        shown = len((short := figure.number.normalize()).as_tuple().digits)
        if hedged or (shown >= 2 and len(digits) - shown >= 2 and not figure.is_year):
            place = short.as_tuple().exponent
    step = figure.factor.scaleb(int(place))
    return error <= step / 2 or (hedged and error < min(step, figure.size / 10) and step > figure.factor)


def with_notation(figure: Figure, notation: Notation, only: bool = False) -> Figure:
    """A bare figure as read under a header. With `only`, it can be read in no other way."""
    if figure.is_year or figure.kind == "share":
        return figure
    stated = [unit for unit in notation.units if unit.kind != "time" and only and not figure.unit]
    readings = [
        replace(reading, scale=scale, unit=unit, alternatives=())
        for reading in figure.readings
        for unit in stated or (reading.unit,)
        for scale in (reading.scale == 1 and not (unit and unit.kind == "share") and notation.scales)
        or [reading.scale]
    ]
    first, *others = dict.fromkeys(
        readings if only else [*(replace(r, alternatives=()) for r in figure.readings), *readings]
    )
    return replace(first, alternatives=tuple(others))


def _mantissa(number: Decimal) -> float:
    return float(number.scaleb(-number.adjusted()))


def _places(figure: Figure) -> int:
    return -int(figure.number.as_tuple().exponent)


def _agree(stated: Mention, ours: Figure, theirs: Figure, size: Decimal) -> bool:
    version = (
        not (ours.unit or ours.scale > 1 or stated.tabular)
        and _NAME_BEFORE.search(stated.left)
        and "." in ours.written
    )
    if version or theirs.is_year or theirs.form == "date" or (ours.is_year and ours.number % 100):
        return ours.size == size
    return rounds_to(stated, ours, size)


def _signs_agree(stated: Mention, known: Mention) -> bool:
    """A sentence often gives the sign in words, so a figure without one is held only to a plain contrary."""
    ours, theirs = stated.figure, known.figure
    negative = theirs.sign < 0 or (theirs.bracketed and known.tabular)
    if ours.sign < 0:
        return negative or theirs.bracketed or known.direction < 0
    if ours.sign > 0 or (stated.direction > 0 and ours.kind == "share"):
        return not negative and known.direction >= 0
    if stated.direction < 0 and ours.kind == "share":
        return theirs.sign <= 0 and known.direction <= 0
    return theirs.sign >= 0 or known.tabular or stated.says_less
