"""Dates, however they are written."""

import re
from typing import NamedTuple

_NAMES = """
january jan januar jänner janvier enero janeiro gennaio januari января январь январе stycznia ocak
february feb februar février febrero fevereiro febbraio februari февраля февраль феврале lutego şubat
march mar märz mars marzo março maart марта март марте marca mart
april apr avril abril aprile апреля апрель апреле kwietnia nisan
may mai mayo maio maggio mei maj мая май мае maja mayıs
june jun juni juin junio junho giugno июня июнь июне czerwca haziran
july jul juli juillet julio julho luglio июля июль июле lipca temmuz
august aug août agosto augustus augusti августа август августе sierpnia ağustos
september sep sept septembre septiembre setembro settembre сентября сентябрь сентябре września eylül
october oct oktober okt octobre octubre outubro ottobre октября октябрь октябре października ekim
november nov novembre noviembre novembro ноября ноябрь ноябре listopada kasım
december dec dezember dez décembre diciembre dezembro dicembre декабря декабрь декабре grudnia aralık
"""
_MONTHS = {name: n for n, names in enumerate(_NAMES.strip().split("\n"), 1) for name in names.split()}

_MONTH = r"(?P<month>[^\W\d_]{3,12})\b\.?"
_DAY = r"(?P<day>3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th|er|º)?\b"
_YEAR = r"(?:,? (?:of |del? )?(?P<year>[12]\d{3})(?![.,]?\d))"
_FORMS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?<!\d)(?P<year>\d{4})[-/](?P<month>0[1-9]|1[0-2])[-/](?P<day>[0-3]\d)(?!\d)",
        # 27/05/1937 and 5/27/1937. Of 3/5/1937, either number might be the month, but not with full stops.
        r"(?<![\w./])(?P<day>1[3-9]|2\d|3[01])/(?P<month>0?[1-9]|1[0-2])/(?P<year>\d{4})\b",
        r"(?<![\w./])(?P<month>0?[1-9]|1[0-2])/(?P<day>1[3-9]|2\d|3[01])/(?P<year>\d{4})\b",
        r"(?<![\w./])(?P<day>[0-3]?\d)\.(?P<month>0?[1-9]|1[0-2])\.(?P<year>\d{4})\b",
        r"(?<!\d)(?:(?P<year>\d{4}) ?[年년] ?)?(?P<month>\d\d?) ?[月월](?: ?(?P<day>\d\d?) ?[日일号])?",
        rf"(?<![\w.,]){_DAY}\.? (?:of |de )?{_MONTH}{_YEAR}?",
        rf"\b{_MONTH} (?:the )?{_DAY}(?![.,]?\d|%){_YEAR}?",
        rf"\b{_MONTH}{_YEAR}",
    )
]


class Date(NamedTuple):
    start: int
    end: int
    parts: tuple[str, ...]  # those that it has, of ("2024", "m3", "d5")


def dates(text: str) -> list[Date]:
    """Those that name a month, in order. A year alone is a figure."""
    found = []
    for form in _FORMS if re.search(r"\d", text) else ():
        for match in form.finditer(text):
            year, month, day = (match.groupdict().get(part) or "" for part in ("year", "month", "day"))
            if number := int(month) if month.isdecimal() else _MONTHS.get(month.lower()):
                parts = filter(None, [year, f"m{number}", day and f"d{int(day)}"])
                found.append(Date(*match.span(), tuple(parts)))
                text = text[: match.start()] + "\0" * len(match[0]) + text[match.end() :]
    return sorted(found)


def respell_dates(text: str) -> str:
    """Each date becomes `@2024_m3_d5`."""
    for start, end, parts in reversed(dates(text)):
        text = f"{text[:start]}@{'_'.join(parts)}{text[end:]}"
    return text
