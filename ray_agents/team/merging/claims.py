"""A statement as the terms that carry its claim, each with its tie to the rest."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from ray_agents.core.text import CJK
from ray_agents.team.merging import english
from ray_agents.team.merging.spelling import respell

Kind = Literal["word", "name", "number", "date", "unit"]
Bag = tuple[str, ...]

# A letter is anything but punctuation, so that no script loses its marks.
_LETTER = rf"[^\s!-/:-@\[-`{{-~\u2010-\u205e\u3000-\u303f«»€£¥₹≥≤{CJK}]"
_TOKEN = re.compile(
    rf"""(?P<date>@\d+-\d*-\d+|\bQ[1-4]\b|\b\d{{3}}0s\b|\b\d{{1,2}}/\d{{1,2}}/\d{{2,4}}\b)
    | (?P<ordinal>\d+)(?:st|nd|rd|th)\b
    | (?P<number>(?:(?<![\w%)])-[$€£]?)?(?:\d+(?:[.,:/]\d+)*|(?<![\w.])\.\d+))
    | (?P<owner>(?<=\w)'s\b|(?<=s)'(?!\w))
    | (?P<word>[{CJK}]|{_LETTER}+(?:\+\+?|\#)?|[$€£¥₹%&<>≥≤=?])
    | (?P<pause>[,;:()—]|\.(?!\S))""",
    re.VERBOSE,
)
_SYMBOLS = {"&": "and", ">": "over", "<": "under"}
_LINKS = english.LOOSE_LINKS | english.FIRM_LINKS
_COMPANY_FORMS = {
    "Corporation": "Corp",
    "Incorporated": "Inc",
    "Limited": "Ltd",
    "Mt": "Mount",
    "St": "Saint",
}
_meaning = lru_cache(maxsize=50_000)(english.meaning)


@dataclass(slots=True)
class Term:
    value: str  # the same for every spelling, inflection and listed synonym
    kind: Kind
    written: str
    link: str = ""  # the preposition that governs it; a possessive counts as "of"
    negated: bool = False
    after: str = ""  # the word or mark before it, when that is not a term itself


@dataclass(slots=True)
class Claim:
    terms: list[Term]
    grammar: set[str]  # the function words that it used
    bag: Bag

    @property
    def negations(self) -> int:
        return sum(term.negated for term in self.terms)


def bag(terms: Iterable[Term]) -> Bag:
    return tuple(sorted(term.value for term in terms))


def read(text: str) -> Claim:
    terms: list[Term] = []
    grammar: set[str] = set()
    link, negated, after, currency = "", False, ".", ""
    for token in _TOKEN.finditer(respell(text)):
        group = token.lastgroup or ""
        written = _SYMBOLS.get(token[group], token[group])
        word = written.casefold()
        last = terms[-1] if terms and not after else None  # the term that this token directly follows
        # "Vitamin A", "the WHO" and "in May" hold names, though the same letters are also small words.
        proper = (
            word != written and word != "the" and (after not in ".:" or not after or written[1:].isupper())
        )
        if group == "owner":
            _mark_owner(terms)
            after = "'s"
        elif group == "pause":
            after = word
        elif word in english.NEGATIONS and not proper:
            negated, after = not negated, word
        elif word in _LINKS and not proper:
            firm = link in english.FIRM_LINKS  # "to over 5" keeps both, and "from within" the firm one
            link = (
                f"{link} {_LINKS[word]}"
                if firm and word in english.FIRM_LINKS
                else link
                if firm
                else _LINKS[word]
            )
            grammar.add(word)
            after = word
        elif (word in english.GRAMMAR or word in english.FILLER) and not proper:
            grammar.add(word)
            after = word
        elif word in "$€£¥₹" and not (
            last and last.kind == "number" and token.string[token.end() : token.end() + 1] in " ."
        ):
            currency = word  # it is said after the amount, so it goes there
        else:
            term = _term(group, written, None if currency else last, proper)
            term.link, term.negated, term.after = link, negated, after
            if last and last.kind == term.kind == "name":
                term.link = last.link
            terms.append(term)
            if currency:
                terms.append(Term(currency, "unit", currency))
            link, negated, after, currency = "", False, "", ""
    if negated or link in english.FIRM_LINKS:  # left dangling, as in "it did not"
        terms.append(Term("", "word", "", link, negated))
    return Claim(terms, grammar, bag(terms))


def _term(group: str, written: str, last: Term | None, proper: bool) -> Term:
    word = written.casefold()
    if group == "date" or word in english.WEEKDAYS:
        return Term(word.lstrip("@"), "date", written)
    if proper and word in english.MONTHS:
        return Term(f"0-{english.MONTHS[word]}-0", "date", written)
    if group == "ordinal" or word in english.ORDINALS:
        return Term(f"{english.ORDINALS.get(word, word)}th", "number", written)
    if group == "number":
        if last and last.kind == "name":  # Apollo 11, or Python 3.10, which is not 3.1
            return Term(word, "name", written)
        if re.fullmatch(r"-?\d*\.\d+", word):
            word = re.sub(r"^(-?)\.", r"\g<1>0.", word).rstrip("0").rstrip(".")
        is_year = len(word) == 4 and word.isdecimal() and "1000" <= word <= "2100"
        return Term(word, "date" if is_year else "number", written)
    if word in english.UNITS and last and last.written[-1:].isdigit():
        last.kind = "number"
        return Term(english.UNITS[word], "unit", written)
    written = _COMPANY_FORMS.get(written, written)
    return Term(_meaning(written.casefold()), "word" if written == word else "name", written)


def _mark_owner(terms: list[Term]) -> None:
    """The last term, or the whole name that it ends, has turned out to be a possessive."""
    for term in reversed(terms[-8:]):
        if term.kind != "name" and term is not terms[-1]:
            return
        if term.link not in english.FIRM_LINKS:
            term.link = "of"
        if term.after or term.kind != "name":
            return
