"""What is matched when text is searched: the same terms for the index, a page and a query."""

import re
import unicodedata
from functools import lru_cache

from ray_agents.core.text import CJK

_UNSPACED = (
    f"{CJK}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\U00020000-\U0003134f"  # and Thai, Lao, Burmese, Khmer
)
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff"  # Indic scripts, whose vowels are not letters to `\w`
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200c\u200d]")
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_VOWEL_SIGNS}])+)")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ations?|ions?|ings?|ie[sd]|[eo]rs?|e[sd]?|y|(?<![su])s)$")
_CAPITALS = "".join(filter(str.isupper, map(chr, range(0x530))))  # Latin, Greek and Cyrillic
_NAME = re.compile(rf"\b[{_CAPITALS}]\w*(?:(?:[ -]|(?<=\b\w)\. ?| (?:of|de|van|von) )[{_CAPITALS}]\w*)*")

_COMMON = """a about after also an and any are as at be been before being between both but by can could did do does
during for from had has have he her him his how i if in into is it its me my not of on or other our s same she should
so some such t than that the their them then there these they this those to was we were what when where which while
who whom whose why will with would you your"""
STOP_WORDS = frozenset(_COMMON.split())


def terms(text: str) -> list[str]:
    """Word stems without case or accents. Scripts without spaces give characters and pairs of them."""
    if text.isascii():
        return list(map(_stem, _ASCII_WORD.findall(text.lower())))
    text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold().translate(_PLAIN)
    found: list[str] = []
    for run, word in _WORD.findall(unicodedata.normalize("NFC", text)):
        found += [_stem(word)] if word else [*run, *map(str.__add__, run, run[1:])]
    return found


def keywords(text: str) -> list[str]:
    """The distinct terms that say what `text` is about."""
    found = list(dict.fromkeys(terms(text)))
    return [term for term in found if term not in STOP_WORDS] or found


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    return word if word in STOP_WORDS else _ENDING.sub("", word[:40], 1)


def names(text: str) -> list[str]:
    """Runs of capitalised words, as phrases of terms."""
    found = []
    for run in _NAME.findall(text):
        stems = terms(run)
        while stems and stems[0] in STOP_WORDS:
            del stems[0]
        found.append(" ".join(stems))
    return found
