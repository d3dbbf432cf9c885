"""A statement as a list of terms. Each has a kind, and a value that all its spellings share."""

import re
from functools import lru_cache
from typing import NamedTuple

from ray_agents.core.text import CJK
from ray_agents.findings.merge import english
from ray_agents.findings.merge.spelling import CURRENCY, any_of, respell

# A kind is one character, so that the shape of a statement is text that a pattern can match.
NAME, QUANTITY, DATE, WORD, VERB = "nqdwp"  # only its past tense tells us that a word is a verb
ARTICLE, BE, LINK, OPENER, BY, OF, AND, PAUSE = "tblcyo&,"

_TOKEN = re.compile(
    rf"""\ ?(?: @(?P<date>(?:\d{{4}}_)?m\d+(?:_d\d+)?)\b | \b(?P<period>Q[1-4]|\d{{3}}0s)\b
    | (?P<ordinal>\d+)(?:st|nd|rd|th)\b
    | (?P<sign>(?<![\w%)])-)? (?:(?P<currency>{CURRENCY})\ ?)? (?P<digits>\d+(?:[.,:/]\d+)*|(?<![\w.])\.\d+)
      (?:[ -]?(?P<unit>{any_of(english.UNITS)})(?![\w/]))? (?P<range>-(?={CURRENCY}?\d))?
    | (?P<pause>[,;:()—、])
    | (?P<word>[{CJK}]|[^\W\d_{CJK}][^\W_{CJK}]*(?:[+\#]+|(?<=[A-Z])-\B)?|!=|[^\s.!。'"“”«»*_`-]) )""",
    re.VERBOSE,
)


class Term(NamedTuple):
    kind: str
    value: str


_PAUSE = Term(PAUSE, "")
_ONE_OF = Term(ARTICLE, "a")  # to be a founder is not to be the founder
_SMALL_WORDS = {
    "by": Term(BY, "by"),
    "of": Term(OF, "of"),
    **dict.fromkeys(english.ARTICLES, Term(ARTICLE, "")),
    **dict.fromkeys(english.CONJUNCTIONS, Term(AND, "and")),
    **{word: Term(OPENER, word) for word in english.OPENERS},
    **{word: Term(LINK, first) for word, first in english.LINKS.items()},
    **{word: Term(BE, first) for word, first in english.BE.items()},
    **{word: Term(QUANTITY, f"{n}th") for word, n in english.ORDINALS.items()},
}


def shape(terms: list[Term]) -> str:
    return "".join([term.kind for term in terms])


def differ(a: str, b: str) -> bool:
    """False where one only says more: Marie Curie is Curie, and March 2020 is in 2020."""
    x, y = set(a.split()), set(b.split())
    return not (x <= y or y <= x)


def read(text: str) -> list[Term]:
    terms: list[Term] = []
    for index, token in enumerate(_TOKEN.finditer(respell(text))):
        last = terms[-1] if terms else _PAUSE
        if word := token["word"]:
            term = _ONE_OF if word in ("a", "an") and last.kind == BE else _word(word, index == 0)
        elif token["digits"]:
            term = _figure(token, last)
        elif token["ordinal"]:
            term = Term(QUANTITY, f"{token['ordinal']}th")
        elif token["pause"]:
            term = None if last.kind == PAUSE else _PAUSE
        else:
            term = Term(DATE, (token["date"] or token["period"]).replace("_", " "))
        if term:
            terms[-1:] = _joined(last, term) if terms else [term]
        if token["range"]:
            terms.append(Term(LINK, "to"))
    return terms


@lru_cache(maxsize=50_000)
def _word(written: str, first: bool) -> Term | None:
    word = written.casefold()
    # "Vitamin A" and "the WHO" hold names, though the same letters are also small words.
    if word != written and word != "the" and (not first or written[1:].isupper()):
        if word in english.MONTHS:
            return Term(DATE, f"m{english.MONTHS[word]}")
        return Term(DATE if word in english.WEEKDAYS else WORD if word in english.ACRONYMS else NAME, word)
    if word in english.FILLER:
        return None
    if word in _SMALL_WORDS:
        return _SMALL_WORDS[word]
    if word != written and word not in english.MEANINGS:  # the first word, which may be a name
        return Term(NAME, word)
    value = english.MEANINGS.get(word, word)
    return Term(VERB if re.search(r"..[^e]ed$", value) else WORD, value)


def _figure(token: re.Match[str], last: Term) -> Term:
    sign, digits = token["sign"] or "", token["digits"]
    units = dict.fromkeys(filter(None, [token["currency"], english.UNITS.get(token["unit"])]))
    if not (units or sign):
        if re.fullmatch(r"1\d{3}|20\d\d", digits) and last.kind not in (WORD, VERB, BE):
            return Term(DATE, digits)
        if last.kind == NAME:  # Apollo 11
            return Term(NAME, digits)
    # Zeros at the end count in Python 3.10, and may be thousands in 1.200.
    if re.fullmatch(r"\d*\.\d\d?" if units else r"\d+\.0", digits):
        digits = f"0{digits}".strip("0").removesuffix(".") or "0"
    return Term(QUANTITY, " ".join([sign + re.sub(r"^\.", "0.", digits), *units]))


def _joined(last: Term, term: Term) -> list[Term]:
    """Two neighbours, as one term where they are one thing."""
    if last.kind == term.kind and term.kind in (NAME, DATE):
        return [Term(term.kind, f"{last.value} {term.value}")]
    if term.kind == VERB and last.value == "have":  # has fined
        return [term]
    if term.value == "been" and last.value == "have":
        return [Term(BE, "has been")]
    if term.kind == VERB and last.value == "has been":
        return [Term(BE, "was"), term]
    if term.kind == QUANTITY and last.kind == BY:  # rose by 8%
        return [term]
    if term.kind == DATE and last.kind == VERB:  # announced Monday
        return [last, Term(LINK, "in"), term]
    if term.kind == QUANTITY and last.kind == OPENER:  # over 200
        return [Term(WORD, last.value), term]
    if term.kind == WORD and last.value == "to":  # an infinitive, which is no phrase that could move
        return [Term(WORD, "to"), term]
    return [last, term]
