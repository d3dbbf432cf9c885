"""One spelling for each date, number and set phrase."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

from ray_agents.team.merging import english

_PLAIN = {code: unicodedata.normalize("NFD", chr(code))[0] for code in range(0xC0, 0x180)}
_PLAIN |= dict.fromkeys(map(ord, "’‘"), "'") | dict.fromkeys(map(ord, "−–‐"), "-")


def _any(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))


_PHRASES = {phrase.lower(): first for phrase, first in english.PHRASES.items() if phrase != first}
_PHRASE = re.compile(rf"(?:\b|(?=°))(?:{_any(_PHRASES)})(?!\w)", re.IGNORECASE)

_MONTH = rf"(?P<month>{_any(english.MONTHS)})\b\.?"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? (?:of )?(?P<year>\d{4})\b)"
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?<![\w.,]){_DAY} (?:of )?{_MONTH}{_YEAR}?",
        rf"\b{_MONTH} (?:the )?{_DAY}(?![.,]?\d|%){_YEAR}?",
        rf"\b{_MONTH}{_YEAR}",
        r"\b(?P<year>\d{4})[-/](?P<month>[01]\d)[-/](?P<day>[0-3]\d)\b",
    )
]

_SMALL, _SCALE = _any(english.CARDINALS), _any(english.SCALES)
_SPELLED = re.compile(
    rf"\b(?:{_SMALL}|(?:half )?a(?= (?:{_SCALE})))"
    rf"(?:[ -](?:{_SCALE})(?:(?: and)? (?:{_SMALL}))?|(?<=ty)[ -](?:{_SMALL})){{0,8}}\b",
    re.IGNORECASE,
)
_SCALED = re.compile(
    rf"(?<![\w.])([$€£¥₹] ?)?(\d{{1,15}}(?:\.\d{{1,15}})?)(?:[ -]?({_SCALE}|bn|mn|tn)|([kmb]))\b",
    re.IGNORECASE,
)
_GROUPED = re.compile(r"(?<![\d.,])\d{1,3}(?:(?:,\d{3})+|(?: \d{3})+)(?!\d)")


def respell(text: str) -> str:
    """Dates become `@2024-03-05`, with `0` for a part not given, and numbers become plain digits."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN)
    text = " ".join((text.capitalize() if text.isupper() and len(text) > 20 else text).split())
    text = _PHRASE.sub(lambda match: f" {_PHRASES.get(match[0].lower(), match[0])} ", text)
    text = " ".join(text.replace("n't", " not").replace("US$", "$").replace(" 's", "'s").split())
    for date in _DATES:
        text = date.sub(_date, text)
    text = _GROUPED.sub(lambda match: re.sub("[, ]", "", match[0]), text)
    return _SCALED.sub(_scaled, _SPELLED.sub(_spelled, text))


def _date(match: re.Match[str]) -> str:
    parts = match.groupdict()
    if parts["month"] == "may" and not parts["year"]:  # "5 may fail"
        return match[0]
    month = english.MONTHS.get(parts["month"].casefold(), parts["month"])
    return f"@{parts['year'] or 0}-{str(month).lstrip('0')}-{int(parts.get('day') or 0)}"


def _spelled(match: re.Match[str]) -> str:
    total, group = 0, 0
    words = re.split("[ -]", match[0].casefold())
    for word in words:
        if word not in english.SCALES:
            group += english.CARDINALS.get(word, word == "a")
        elif english.SCALES[word] < 1000:
            group *= english.SCALES[word]
        else:
            total, group = total + group * english.SCALES[word], 0
    return str((total + group) // (2 if words[0] == "half" else 1))


def _scaled(match: re.Match[str]) -> str:
    currency, digits, word, letter = match.groups("")
    if letter == "m" and not currency:  # metres, as likely as millions
        return match[0]
    scale = (english.SCALES | english.SHORT_SCALES).get((word or letter).casefold())
    return f"{currency}{(Decimal(digits) * scale).normalize():f}" if scale else match[0]
