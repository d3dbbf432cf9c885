"""Bare numbers in text: digits with either decimal mark, the parts of dates, and number words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Literal

from text_to_num import text2num  # type: ignore[import-untyped]

from ray_agents.findings.figures.vocabulary import LETTER, SCALES

Form = Literal["digits", "words", "date"]

LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl")
LONGEST = 40  # characters. A longer run of digits is a code.

_DIGITS = re.compile(
    r"(?P<date>\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d)(?![\d/]|[.,]\d)"
    r"|(?P<spaced>\d{1,3}(?: \d{3})+(?:[.,]\d+)?)(?![.,]?\d)"
    r"|(?P<plain>(?:(?<![\w.)%])\.)?\d+(?:[.,]\d+|['’\u00a0\u202f\u2009]\d{3}(?!\d))*)"
    r"(?:[eE](?P<e>[-+]?\d\d?)\b| ?[x×] ?10(?:\^(?P<power>-?\d\d?)|(?P<raised>⁻?[⁰¹²³⁴-⁹]{1,2})))?"
)
_POINT = re.compile(r"(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d+)?")  # 1,500.5, and India's 1,50,000
_COMMA = re.compile(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?")
_GROUPING = str.maketrans("", "", " '’\u00a0\u202f\u2009")
_RAISED = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_WORD = re.compile(rf"{LETTER}+")
_PROSE_FOLLOWS = re.compile(rf" ?(?:{LETTER}|[%€£])|[.,;](?: |$)")
_ARTICLE = re.compile(r"\b([Hh]alf )?(?:[Aa]|[Uu]n|[Uu]m)(?= )")
_AND_A_HALF = re.compile(r" and a half\b")
_JOINERS = ("and", "et", "y", "e")
_FRACTIONS = {"½": ".5", "¼": ".25", "¾": ".75"}


@dataclass(frozen=True)
class Number:
    start: int
    end: int
    values: tuple[Decimal, ...]  # the likeliest first: 1.500 may be 1500
    form: Form = "digits"


def decimal_mark(text: str) -> str:
    """The mark that the unambiguous numbers in `text` use, or "" if they do not say."""
    votes = 0
    for written in re.findall(r"(?<![\d.,])\d+(?:[.,]\d+)+", text):
        votes += bool(_POINT.fullmatch(written)) - bool(_COMMA.fullmatch(written))
    return "." if votes > 0 else "," if votes else ""


def numbers(text: str, mark: str) -> list[Number]:
    return sorted(
        [*_in_digits(text, mark), *_in_words(text), *_articles(text)], key=lambda number: number.start
    )


def _in_digits(text: str, mark: str) -> Iterator[Number]:
    for match in _DIGITS.finditer(text):
        start, end = match.span()
        written = match["plain"] or match[0]
        if end - start > LONGEST:
            continue
        if match["date"]:
            yield from _pieces(match, r"\d+", "date")
        elif match["spaced"] and not _are_groups(match, mark):
            for cell in re.compile(r"\S+").finditer(text, start, end):
                yield from (Number(*cell.span(), values) for values in [_values(cell[0], mark)] if values)
        elif "," in written and text[start - 1 : start] == "," and start:  # a line of CSV
            yield from _pieces(match, r"\d+(?:\.\d+)?")
        elif values := _values(written.translate(_GROUPING), mark):
            if power := match["e"] or match["power"] or (match["raised"] or "").translate(_RAISED):
                values = tuple(value.scaleb(int(power)) for value in values)
            elif part := _FRACTIONS.get(text[end : end + 1]):
                values, end = (values[0] + Decimal(part),), end + 1
            yield Number(start, end, values)
        elif "," in written:  # a list without spaces
            yield from _pieces(match, r"\d+(?:\.\d+)?")


def _are_groups(match: re.Match[str], mark: str) -> bool:
    """Spaces part the thousands in "1 500 people", but the cells in a table's row."""
    if mark == "." and "," in match[0]:
        return False
    return mark == "," or " 0" in match[0] or bool(_PROSE_FOLLOWS.match(match.string, match.end()))


def _pieces(match: re.Match[str], pattern: str, form: Form = "digits") -> Iterator[Number]:
    for piece in re.compile(pattern).finditer(match.string, *match.span()):
        yield Number(*piece.span(), (Decimal(piece[0]),), form)


def _values(written: str, mark: str) -> tuple[Decimal, ...]:
    point = (Decimal(written.replace(",", "")),) if _POINT.fullmatch(written) else ()
    comma = (Decimal(written.replace(".", "").replace(",", ".")),) if _COMMA.fullmatch(written) else ()
    if mark == ",":
        return comma or point
    return (point + comma if "." in written and not mark else point) or comma


def _in_words(text: str) -> Iterator[Number]:
    words = list(_WORD.finditer(text))
    index = 0
    while index < len(words):
        first, found = words[index], None
        # "million" alone is a scale, and is read with the number before it.
        for language in () if SCALES.get(first[0]) else _languages(first[0].lower()):
            for last in range(index, min(index + 12, len(words))):
                word = words[last]
                if last > index and text[words[last - 1].end() : word.start()] not in (" ", "-"):
                    break
                if word[0] in _JOINERS:
                    continue
                if (spelled := _spelled(text[first.start() : word.end()].lower(), language)) is None:
                    break
                # A last word such as "million" is left to be read as a scale, which says how it was rounded.
                if (not found or last > found[0]) and max(SCALES.get(word[0]), default=0) < 1000:
                    found = (last, spelled)
        if found:
            index = found[0]
            half = _AND_A_HALF.match(text, end := words[index].end())
            value = Decimal(found[1]) + (Decimal("0.5") if half else 0)
            yield Number(first.start(), half.end() if half else end, (value,), "words")
        index += 1


def _articles(text: str) -> Iterator[Number]:
    """Before a scale, an article is a number: "a million", "half a million", "un million"."""
    for match in _ARTICLE.finditer(text):
        scales, end = SCALES.at(text, match.end() + 1)
        if scales and end - match.end() > 5:
            yield Number(*match.span(), (Decimal("0.5" if match[1] else 1),), "words")


@lru_cache(maxsize=50_000)
def _languages(word: str) -> tuple[str, ...]:
    """Those in which `word` is a number. A short word of another language is too often an English one."""
    candidates = LANGUAGES if len(word) > 3 else LANGUAGES[:1] if len(word) == 3 else ()
    return tuple(language for language in candidates if _spelled(word, language) is not None)


def _spelled(words: str, language: str) -> int | None:
    try:
        return int(text2num(words, language))
    except ValueError:
        return None
