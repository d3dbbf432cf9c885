"""A figure that a source does give, but for something else: another row, another year, another clause."""

import re
from collections.abc import Sequence

from ray_agents.core.text import holds_phrase
from ray_agents.documents.terms import STOP_WORDS, terms
from ray_agents.findings.figures.matching import Mention, Source, without
from ray_agents.findings.figures.parse import figures
from ray_agents.findings.figures.vocabulary import FALLING, MONTHS

WINDOW = 5  # words either side of a figure that say what it is

_YEAR_CELL = re.compile(r"\D*(?:\d\d?\b\D+)?((?:19|20)\d\d)\D*")  # "FY2022", "At December 31, 2022"
_EARLY_MONTH = re.compile(r"\b(?:jan|feb|mar)", re.IGNORECASE)  # such a fiscal year goes by either number
_YEAR_AFTER = re.compile(r" ([^\W\d]+) (?:[^\W\d]+ )?(\d{4})\b")  # "in 2022", "for fiscal 2022"
_LABEL = re.compile(r"[| ]*([^|\d$€£]*)")


def misplaced(stated: Mention, others: Sequence[Mention], source: Source) -> str:
    """Why `stated`, which `source` has, is the wrong one of its figures. Empty unless that is plain."""
    places = [known for known, _ in source.find(stated, bare=True)]
    if not places or stated.figure.is_year:
        return ""
    if not any(known.tabular for known in places):
        return _other_period(stated, places, source) or _other_clause(stated, others, places, source)
    others = [other for other in others if not _is_day(other)]
    if any(not other.figure.is_year for other in others) or not all(known.tabular for known in places):
        return ""  # which words go with which figure cannot be told
    return (
        _other_sign(stated, places)
        or _other_row(stated, places, source)
        or _other_year(stated, others, places, source)
    )


def _other_period(stated: Mention, places: list[Mention], source: Source) -> str:
    """ "$5 in 2022", where the source has "$6 in 2022 and $5 in 2021"."""

    def period(mention: Mention) -> tuple[str, ...]:
        return found.groups() if (found := _YEAR_AFTER.match(mention.right)) else ("", "")

    word, year = ours = period(stated)
    elsewhere = all(link == word and other != year for link, other in map(period, places))
    if year and elsewhere and any(period(known) == ours for known in source.mentions):
        return f"{stated.figure.written} is the figure for {period(places[0])[1]}, not {year}"
    return ""


def _other_clause(stated: Mention, others: Sequence[Mention], places: list[Mention], source: Source) -> str:
    if not all(re.search(r"[.!?。]", known.right) for known in places):
        return ""  # its sentence goes on in the next line
    ours = words_around(stated)
    fit = max(len(ours & words_around(known)) for known in places)
    taken = [known for other in others for known, _ in source.find(other, bare=True)]
    for known in source.mentions:
        alike = known.figure.kind == stated.figure.kind and not (known.tabular or known.figure.is_year)
        if alike and known not in taken and len(ours & words_around(known)) >= max(3, fit + 3):
            return f"the source says {known.figure.written}, not {stated.figure.written}"
    return ""


def _other_row(stated: Mention, places: list[Mention], source: Source) -> str:
    said = _keywords(stated.line)
    if not all(map(_label, places)):
        return ""
    related = any(said & _keywords(known.line) for known in places)
    for known in source.mentions:
        label = {*terms(_label(known))} - STOP_WORDS
        if related:  # "total current liabilities" has the words of "Total liabilities", and names another row
            longer = all(_keywords(_label(place)) < label and not _names(stated, place) for place in places)
            fits = known.tabular and longer and _names(stated, known)
        else:
            fits = known.tabular and label <= said and 2 * len(label) >= max(1, len(said))
        if fits and len(figures(known.line)) == len(figures(places[0].line)):  # so of the same table
            return f'{stated.figure.written} is in the row "{_label(places[0])}", not "{_label(known)}"'
    return ""


def _names(stated: Mention, row: Mention) -> bool:
    """Whether the statement has the row's label, word for word."""
    return holds_phrase(" ".join(terms(stated.line)), " ".join(terms(_label(row))))


def _other_sign(stated: Mention, places: list[Mention]) -> str:
    """In a row that has both signs, the sign says something: "Net income (loss) | (120) | 560"."""
    if stated.figure.sign or stated.says_less:
        return ""
    for known in places:
        negative = {
            figure.bracketed or figure.sign < 0 for figure in figures(known.line) if not figure.is_year
        }
        named = any(f"({word}" in _label(known).lower() for word in FALLING) or _keywords(
            _label(known)
        ) <= _keywords(stated.line)
        if not (named and len(negative) == 2 and (known.figure.bracketed or known.figure.sign < 0)):
            return ""
    return f"{stated.figure.written} is negative in the source"


def _other_year(stated: Mention, others: Sequence[Mention], places: list[Mention], source: Source) -> str:
    if len(years := {other.figure.written for other in others}) != 1:
        return ""
    under = []
    for known in places:
        header = next(filter(None, map(_years, reversed(source.text[: known.figure.start].split("\n")))), {})
        column = known.left.count("|")
        if not known.line.startswith("|") or column not in header or years.isdisjoint(header.values()):
            return ""
        under.append(header[column])
    return (
        "" if years & {*under} else f"{stated.figure.written} is the figure for {under[0]}, not {min(years)}"
    )


def _years(row: str) -> dict[int, str]:
    """By column, if `row` is a header of years."""
    cells = {n: _YEAR_CELL.fullmatch(cell) for n, cell in enumerate(row.split("|")) if re.search(r"\d", cell)}
    years = {column: found[1] for column, found in cells.items() if found}
    return years if len(years) == len(cells) > 1 and not _EARLY_MONTH.search(row) else {}


def _is_day(mention: Mention) -> bool:
    beside = {word.title() for word in (*mention.before[-1:], mention.after) if word}
    return mention.figure.written.isdecimal() and mention.figure.number <= 31 and bool(beside & MONTHS)


def _label(known: Mention) -> str:
    label = _LABEL.match(known.line)
    return label[1].strip(" (")[:80] if label else ""


def words_around(mention: Mention) -> set[tuple[bool, str]]:
    """The words before and after a figure, up to the next number or the end of its sentence."""
    before = terms(re.split(r"\d|[.;] ", mention.left)[-1])[-WINDOW:]
    after = terms(re.split(r"\d|[.;] ", mention.right)[0])[:WINDOW]
    return {(side is after, word) for side in (before, after) for word in side if word not in STOP_WORDS}


def _keywords(text: str) -> set[str]:
    return {*terms(without(text, figures(text)))} - STOP_WORDS
