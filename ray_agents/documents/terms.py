"""What is matched when text is searched: the same terms for the index, a page and a query."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import dropwhile

from ray_agents.core.text import CJK

_SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai and Lao, Burmese, Khmer
_UNSPACED = f"{CJK}\U00020000-\U0003134f{_SOUTHEAST_ASIAN}"
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff"  # Indic scripts, whose vowels are not letters to `\w`
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200c\u200d]")
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_MARKS = re.compile("[\u00a0\u2010-\u2022§¶©®→]")  # often all that keeps a text from the fast path
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_VOWEL_SIGNS}])+)")
_PLURAL = re.compile(r"(?<=[a-z]{2}[a-rtv-z])s$")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:(?:at)?(?:ion|ing|ed|or|e)|ie[dr]?|er|y)$")
_DOUBLED = re.compile(r"(?<=[a-z]{2}([bdglmnprt]))\1$")
_CAPITALS = "".join(filter(str.isupper, map(chr, range(0x530))))  # Latin, Greek and Cyrillic
_NAME = re.compile(
    rf"\b[{_CAPITALS}]\w*(?:(?:[ -]|(?<=\b\w)\. ?| (?:of|de|van|von) )[{_CAPITALS}]\w*){{0,7}}"
    r"|[ァ-ー]{3,20}|[《『「]\w{2,20}[》』」]"
)

_COMMON = """a about after also an and any are as at be been before being between both but by can could did
do does during for from had has have he her him his how i if in into is it its me my not of on or other our
s same she should so some such t than that the their them then there these they this those to was we were
what when where which while who whom whose why will with would you your"""
STOP_WORDS = frozenset(_COMMON.split())


def terms(text: str) -> list[str]:
    """Word stems without case or accents. Scripts without spaces give a, ab, b, bc, c for abc."""
    if text.isascii() or (text := _MARKS.sub(" ", text)).isascii():
        return list(map(_stem, _ASCII_WORD.findall(text.lower())))
    text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold().translate(_PLAIN)
    found: list[str] = []
    for run, word in _WORD.findall(unicodedata.normalize("NFC", text)):
        found += [_stem(word)] if word else [run[n // 2 : (n + 3) // 2] for n in range(2 * len(run) - 1)]
    return found


@lru_cache(maxsize=16)  # passages in a row mostly have the same
def context_terms(context: str) -> str:
    """Terms joined by spaces. Each heading, and each line of a table's top, stays a phrase of its own."""
    return " | ".join(" ".join(terms(part)) for part in re.split(r" > |\n", context))


def keywords(text: str) -> list[str]:
    """The distinct terms that say what `text` is about."""
    found = list(dict.fromkeys(terms(text)))
    return [term for term in found if term not in STOP_WORDS] or found


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    """A light English stemmer: `copies`, `copied` and `copy` agree. Digits and other scripts are kept."""
    if word in STOP_WORDS:
        return word
    stem = _DOUBLED.sub("", _ENDING.sub("", _PLURAL.sub("", word[:64])))
    return word if stem in STOP_WORDS else stem  # `note` is not `not`


def names(text: str) -> Iterator[str]:
    """Runs of capitalised words, of katakana, and titles in CJK brackets, each as a phrase of terms."""
    for run in _NAME.finditer(text):
        if name := " ".join(dropwhile(STOP_WORDS.__contains__, terms(run[0]))):
            yield name
