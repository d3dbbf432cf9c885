"""A statement in normal form: its words and figures, without case, spacing, or ways of writing a number."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache

from ray_agents.core.text import CJK
from ray_agents.findings.figures.parse import Figure, figures
from ray_agents.findings.figures.vocabulary import HEDGES
from ray_agents.findings.merge.dates import dates
from ray_agents.findings.negation import count_negations, negates_a_word

_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("’‘−–‐‑", "''----")
_LETTER = rf"(?:[^\W_{CJK}]|[\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0970-\u0dff\u0e00-\u0e7f])"
# Signs are tokens too, and punctuation is not. A-, C++ and != keep theirs.
_TOKEN = re.compile(
    rf"""[{CJK}]|{_LETTER}+(?:[+#]+|(?<=[A-Z])-(?!\w))?|!=|[^\s.,;:!()'"“”„«»「」。、।*_`—-]"""
)
_NUMERAL = re.compile(r"\d+|[⁰¹²³⁴-⁹¼-¾二两兩三四五六七八九十]")
_INITIALS = re.compile(r"\b(?:[A-Za-z]\.){2,6}")  # U.S., a.m.
_SAME_UNIT = {"USD": "$"}


@dataclass(frozen=True)
class Value:
    """A figure or a date, and where the statement has it."""

    start: int
    end: int
    token: str  # the same for each way of writing it
    kind: str  # "date", or what its unit measures
    figure: Figure | None = None
    loose: bool = False  # a bound, an estimate or a label: "over 200", "Apollo 11"

    def excludes(self, other: "Value") -> bool:
        """False where one only says more: March 2020 is in 2020, and 1,532 million is 1.5 billion."""
        if self.kind != other.kind or self.token == other.token:
            return False
        if self.figure and other.figure:
            pairs = ((a, b) for a in self.figure.readings for b in other.figure.readings)
            return all(abs(a.value - b.value) > max(_rounding(a), _rounding(b)) for a, b in pairs)
        ours, theirs = set(self.token[1:].split("_")), set(other.token[1:].split("_"))
        return not (ours <= theirs or theirs <= ours)


@dataclass(frozen=True, eq=False)
class Claim:
    text: str
    tokens: tuple[str, ...]  # its words and values, in order. Equal for statements that code joins
    values: tuple[Value, ...]
    names: frozenset[str]  # the words that it writes with a capital
    negations: int
    figures: tuple[str, ...]  # what another wording must have too

    @property
    def words(self) -> list[str]:
        return [token for token in self.tokens if not _is_value(token)]

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(map(stem, self.tokens))


def stem(token: str) -> str:
    """The start of a word, which its inflections share in most languages."""
    return token if _is_value(token) else token[:5]


def _is_value(token: str) -> bool:
    return token[0] in "#@" and len(token) > 1


@lru_cache(maxsize=20_000)  # a run merges its findings several times
def read(statement: str) -> Claim:
    text = " ".join(unicodedata.normalize("NFC", statement).translate(_PLAIN).replace("**", "").split())
    text = _INITIALS.sub(lambda match: match[0].replace(".", ""), text)
    values = _values(text)
    tokens, written, at = [], [], 0
    for value in [*values, None]:
        words = _TOKEN.findall(text, at, value.start if value else len(text))
        written += words
        tokens += [word.casefold() for word in words]
        if value:
            tokens.append(value.token)
            at = value.end
    # "One" is as often an article. Figures of one kind keep their order, which may be all that pairs them up.
    stated = dict.fromkeys(v.token for v in sorted(values, key=lambda v: v.kind) if v.token != "#1")
    return Claim(
        text,
        tuple(tokens),
        tuple(values),
        frozenset(word.casefold() for word in written if word[0].isupper()),
        count_negations(text, tokens),
        (*stated, *sorted(set(_NUMERAL.findall(" ".join(written))))),  # as in Q3 and GPT-4
    )


def may_join(a: Claim, b: Claim) -> bool:
    """Statements that differ in a figure or a negation are never one, whatever a model says."""
    return a.figures == b.figures and not differ_in_negation(a, b)


def differ_in_negation(a: Claim, b: Claim) -> bool:
    ours, theirs = set(a.tokens), set(b.tokens)
    return a.negations != b.negations or negates_a_word(ours, theirs) or negates_a_word(theirs, ours)


def disputed_values(a: Claim, b: Claim) -> tuple[Value, Value] | None:
    """The one figure or date in which two statements differ, if it makes them unable both to hold."""
    ours = [v for v in a.values if v.token not in b.tokens]
    theirs = [v for v in b.values if v.token not in a.tokens]
    if len(ours) != 1 or len(theirs) != 1 or a.negations or b.negations:
        return None
    [x], [y] = ours, theirs
    is_period = x.kind == "date" and any(
        v.kind != "date" for v in a.values
    )  # $5 million in 2022, and in 2023
    return (x, y) if x.excludes(y) and not (is_period or x.loose or y.loose) else None


def _values(text: str) -> list[Value]:
    found, rest = [], text
    for start, end, parts in dates(text):
        found.append(Value(start, end, f"@{'_'.join(parts)}", "date"))
        rest = rest[:start] + "\0" * (end - start) + rest[end:]
    for figure in figures(rest):
        start, end = figure.start, figure.end
        if figure.is_year:
            found.append(Value(start, end, f"@{figure.number}", "date"))
            continue
        before = (text[max(0, start - 20) : start].split() or [""])[-1]
        is_label = before.istitle() and before.isalpha() and figure.written.isdecimal()
        token = "#" + "/".join(sorted({_token(reading) for reading in figure.readings}))
        token = re.sub(r"^#(?=(?:1\d|2[01])\d\d$)", "@", token)  # 2,000 is 2000, which looks like a year
        found.append(Value(start, end, token, _kind(figure), figure, is_label or before.lower() in HEDGES))
    return sorted(found, key=lambda value: value.start)


def _kind(figure: Figure) -> str:
    if figure.unit and figure.kind in ("currency", "share"):  # a percentage point is no per cent
        return _SAME_UNIT.get(figure.unit.name, figure.unit.name)
    return figure.kind


def _token(figure: Figure) -> str:
    digits = f"{figure.value:f}"
    may_be_version = figure.factor == 1 and not figure.unit and not re.search(r"\.0+$", digits)  # 3.10
    if "." in digits and not may_be_version:
        digits = digits.rstrip("0").removesuffix(".")
    return digits + _kind(figure)


def _rounding(figure: Figure) -> Decimal:
    """Half of its last digit."""
    return Decimal(5).scaleb(int(figure.number.as_tuple().exponent) - 1) * figure.factor
