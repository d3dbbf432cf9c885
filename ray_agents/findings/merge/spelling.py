"""One spelling for each date, number and set phrase."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal

from ray_agents.findings.merge import english

CURRENCY = "[$€£¥₹]"


def any_of(words: Iterable[str]) -> str:
    """A pattern for the longest of `words`. It branches on the first letter, which is far quicker."""
    endings = defaultdict(list)
    for word in sorted(words, key=len, reverse=True):
        endings[word[0]].append(re.escape(word[1:]))
    return "|".join(f"{re.escape(first)}(?:{'|'.join(rest)})" for first, rest in endings.items())


_PLAIN = {code: unicodedata.normalize("NFD", chr(code))[0] for code in range(0xC0, 0x180)}
_PLAIN |= dict.fromkeys(map(ord, "’‘"), "'") | dict.fromkeys(map(ord, "−–‐"), "-")

_INITIALS = re.compile(r"(?<![\w.])(?:[A-Za-z]\. ?){1,5}[A-Za-z]\.(?!\w)")  # U.S., a.m., J. R. R.
_PHRASES = {phrase.lower(): first for phrase, first in english.PHRASES.items() if phrase != first}
_PHRASE = re.compile(rf"(?:(?<!\w)|(?=°))(?:{any_of(_PHRASES)})(?!\w)", re.IGNORECASE)
_EDITS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"n't\b", " not"),
        (r"'re\b", " are"),
        (r"\b[Ss]ome (?=\d)", ""),
        (r"\b([Ii]t|[Hh]e|[Ss]he|[Tt]here)'s\b", r"\1 is"),
        (r"(?<=[\w ])'s\b", ""),
        (r"\b(?:US ?\$|USD ?(?=\d))", "$"),
        (r"\bEUR ?(?=\d)", "€"),
        (rf"\b[Tt]he (?:{any_of(english.CLASSIFIERS)}) (?=[A-Z])", ""),
        (r"\bwas first(?= \w+ed\b)", "was"),
        (r"(?<=\bQ[1-4]) of\b", ""),
        (r"(?<![\w.,])\d{1,3}(?:(?:,\d{3})+|(?: \d{3})+)(?!\d)", lambda m: re.sub("[, ]", "", m[0])),
    )
]

_MONTH = rf"(?P<month>{any_of(name.title() for name in english.MONTHS)})\b\.?"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? (?:of )?(?P<year>\d{4})\b)"
_DATES = [
    re.compile(rf"(?<![\w.,]){_DAY} (?:of )?{_MONTH}{_YEAR}?"),
    re.compile(rf"\b{_MONTH} (?:the )?{_DAY}(?![.,]?\d|%){_YEAR}?"),
    re.compile(rf"\b{_MONTH}{_YEAR}"),
    re.compile(r"\b(?P<year>\d{4})[-/](?P<month>[01]\d)[-/](?P<day>[0-3]\d)\b"),
    # Of 27/05/1937 and 5/27/1937. With a day under 13, either number might be the month.
    re.compile(r"(?<![\w./])(?P<day>1[3-9]|2\d|3[01])[./](?P<month>0?[1-9]|1[0-2])[./](?P<year>\d{4})\b"),
    re.compile(r"(?<![\w./])(?P<month>0?[1-9]|1[0-2])/(?P<day>1[3-9]|2\d|3[01])/(?P<year>\d{4})\b"),
]

_SMALL, _SCALE = any_of(english.CARDINALS), any_of(english.SCALES)
_SPELLED = re.compile(
    rf"(?<!\w)(?:{_SMALL}|(?:half )?a(?= (?:{_SCALE})))"
    rf"(?:[ -](?:{_SCALE})(?:(?: and)? (?:{_SMALL}))?|(?<=ty)[ -](?:{_SMALL})){{0,8}}\b",
    re.IGNORECASE,
)
_SCALED = re.compile(
    rf"(?<![\w.])({CURRENCY} ?)?(\d{{1,15}}(?:\.\d{{1,9}})?)(?:[ -]?((?i:{_SCALE}|bn|mn|tn))|([kKmMbB]))\b"
)


def respell(text: str) -> str:
    """Numbers become plain digits, and a date becomes `@2024_m3_d5`, with the parts that it has."""
    if not text.isascii():
        text = re.sub(r"(?<=\d)(?=[⁻⁰¹²³⁴-⁹¼-¾])", "^", text)  # or 10² would become 102
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN)
    text = " ".join((text.capitalize() if text.isupper() and len(text) > 20 else text).split())
    text = _INITIALS.sub(lambda match: match[0].replace(". ", "").replace(".", ""), text)
    text = " ".join(_PHRASE.sub(lambda match: f" {_PHRASES.get(match[0].lower(), match[0])}", text).split())
    for date in _DATES:
        text = date.sub(_date, text)
    for pattern, replacement in _EDITS:
        text = pattern.sub(replacement, text)
    return _SCALED.sub(_scaled, _SPELLED.sub(_spelled, text))


def respell_dates(text: str) -> str:
    """Dates alone, in any letter case. For a short answer, where "may" beside a number is the month."""
    for date in _DATES:
        text = re.sub(date.pattern, _date, text, flags=re.IGNORECASE | re.ASCII)
    return text


def _date(match: re.Match[str]) -> str:
    year, month, day = map(match.groupdict().get, ("year", "month", "day"))
    number = english.MONTHS.get(str(month).lower()) or int(str(month))
    return "@" + "_".join(filter(None, [year, f"m{number}", day and f"d{int(day)}"]))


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
    scale = (english.SCALES | english.SHORT_SCALES).get((word or letter).casefold())
    if not scale or (letter == "m" and not currency):  # metres, as likely as millions
        return match[0]
    return f"{currency}{(Decimal(digits) * scale).normalize():f}"
