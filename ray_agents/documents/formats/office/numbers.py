"""A spreadsheet's value as its number format shows it. No library that is still kept up does this."""

import operator
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

_TOKEN = re.compile(
    r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|.', re.IGNORECASE | re.DOTALL
)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) *(-?\d+(?:\.\d+)?)\]")
_TESTS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_DATE_PART = re.compile(r"y+|m+|d+|h+|s+|\[(?:h+|m+|s+)\]", re.IGNORECASE)
_DIGITS = ("0", "#", "?")
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)

Tokens = tuple[str, ...]


def displayed(value: object, code: str | None, epoch: datetime = datetime(1899, 12, 30)) -> str:
    """Dates in figures alone are written as 2031-03-14, since their order depends on who opens the file."""
    if value is None or isinstance(value, str | bool):
        return str(value).upper() if isinstance(value, bool) else value or ""
    sections = _sections(code or "General")
    if not isinstance(value, int | float):
        return _moment(value, sections[0], epoch)
    tokens, signed = _section_for(value, sections)
    if any(map(_DATE_PART.fullmatch, tokens)) and 0 <= value < 2_900_000:
        return _moment(timedelta(days=value), tokens, epoch)
    text = " ".join(_number(Decimal(f"{abs(value):.15g}"), tokens).split())
    text = re.sub(r"^([^\w\s]) (?=[\d(-])", r"\1", text)  # accounts pad the space after a currency sign
    return "-" * (signed and value < 0 and bool(re.search("[1-9]", text))) + text


@lru_cache(1024)
def _sections(code: str) -> list[Tokens]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return [tuple(section) for section in sections[:3] if "@" not in section] or [("General",)]


def _section_for(value: float, sections: list[Tokens]) -> tuple[Tokens, bool]:
    """And whether a minus sign is wanted. A section for negative numbers has its own, or is red."""
    tests = [next(filter(None, map(_CONDITION.fullmatch, section)), None) for section in sections]
    if any(tests):
        fits = (s for s, t in zip(sections, tests, strict=True) if not t or _TESTS[t[1]](value, float(t[2])))
        chosen = next(fits, sections[-1])
    else:
        chosen = sections[1 if value < 0 and sections[1:] else 2 if value == 0 and sections[2:] else 0]
    shown = "".join(_literal(token) for token in chosen if token not in _DIGITS)
    return chosen, chosen is sections[0] or not re.search(r"[-−–(▼↓]|[CD][Rr]\b", shown)


def _literal(token: str) -> str:
    if token[0] == "[":
        return token[2:-1].partition("-")[0] if token[1] == "$" else ""  # a currency, or else a colour
    return (
        token[1:-1]
        if token[0] == '"'
        else token[1:]
        if token[0] == "\\"
        else ""
        if token[0] in "_*"
        else token
    )


def _number(value: Decimal, tokens: Tokens) -> str:
    places = [n for n, token in enumerate(tokens) if token in _DIGITS]
    if not places or not value.is_finite():
        return "".join(_general(value) if token.lower() == "general" else _literal(token) for token in tokens)
    first, last = places[0] - (tokens[: places[0]][-1:] == (".",)), places[-1] + 1
    if "/" in tokens[first : last + 1]:
        last = max(n + 1 for n, token in enumerate(tokens) if token.isdigit() or token in _DIGITS)
    pattern, after = tokens[first:last], "".join("\0" if t == "," else _literal(t) for t in tokens[last:])
    thousands = len(after.removeprefix(".")) - len(after.removeprefix(".").lstrip("\0"))
    value = value.scaleb(2 * tokens.count("%") - 3 * thousands)
    if "/" in pattern:
        figure = _fraction(value, "".join(map(_literal, pattern)))
    elif sign := next((n for n, token in enumerate(pattern) if token.lower() in ("e+", "e-")), 0):
        step = pattern[:sign].index(".") if "." in pattern[:sign] and pattern[0] == "#" else 1
        power = value.adjusted() // step * step if value else 0
        figure = f"{_decimal(value.scaleb(-power), pattern[:sign])}E{power:+0{len(pattern) - sign}}"
    else:
        figure = _decimal(value, pattern)
    return (
        "".join(map(_literal, tokens[:first]))
        + figure
        + after.replace("\0", "", thousands).replace("\0", ",")
    )


def _general(value: Decimal) -> str:
    if value and not -10 < value.adjusted() < 21:
        return f"{value.normalize():E}"
    digits = max(10, value.adjusted() + 3)  # about what a cell shows, and none of a float's noise
    return f"{Context(prec=digits, rounding=ROUND_HALF_UP).normalize(value):f}"


def _decimal(value: Decimal, pattern: Tokens) -> str:
    point = pattern.index(".") if "." in pattern else len(pattern)
    before, decimals = pattern[:point], [token for token in pattern[point:] if token in _DIGITS]
    whole, _, part = f"{_EXACT.quantize(value, Decimal(1).scaleb(-len(decimals))):f}".partition(".")
    whole, part = whole.lstrip("0").zfill(before.count("0")), part.rstrip("0").ljust(decimals.count("0"), "0")
    if "," in before:
        whole = whole and f"{int(whole):,}"
    else:  # other characters may stand among the digits, as in a telephone number
        digits, written = list(whole), []
        for token in reversed(before):
            written.append((digits.pop() if digits else "") if token in _DIGITS else _literal(token))
        whole = "".join([*digits, *reversed(written)])
    return f"{whole}.{part}" if part else whole


def _fraction(value: Decimal, pattern: str) -> str:
    top, _, bottom = pattern.partition("/")
    whole = int(value) if " " in top.strip() else 0
    if bottom.isdigit() and int(bottom):
        numerator, denominator = round((value - whole) * int(bottom)), int(bottom)
    else:
        numerator, denominator = (
            Fraction(value - whole).limit_denominator(10 ** len(bottom) - 1 or 1).as_integer_ratio()
        )
    if numerator % denominator == 0:
        return str(whole + numerator // denominator)
    return f"{whole or ''} {numerator}/{denominator}"


def _moment(value: object, tokens: Tokens, epoch: datetime) -> str:
    if isinstance(value, timedelta):
        moment = epoch + value
    elif isinstance(value, time):
        moment = datetime.combine(epoch, value)
    elif isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    else:
        return str(value)
    moment = (moment + timedelta(seconds=0.5)).replace(microsecond=0)
    parts = [token.lower() for token in tokens if _DATE_PART.fullmatch(token)]
    letters = "".join(part.strip("[]")[0] for part in parts)
    seconds = f":{moment.second:02}" * ("s" in letters)
    if elapsed := next((part[1] for part in parts if part[0] == "["), ""):
        total = int((moment - epoch).total_seconds())
        return {"h": f"{total // 3600}:{moment.minute:02}{seconds}", "m": f"{total // 60}{seconds}"}.get(
            elapsed, str(total)
        )
    clock = f"{moment:%H:%M}{seconds}" if "h" in letters else f"{moment:%M}{seconds}" if seconds else ""
    if any(token.lower() == "am/pm" for token in tokens):
        clock = f"{moment.hour % 12 or 12}:{moment:%M}{seconds} {'AM' if moment.hour < 12 else 'PM'}"
    if clock and not {"y", "d"} & set(letters):
        return clock
    if not clock and letters and (len(letters) == 1 or any(part.startswith("mmm") for part in parts)):
        return "".join(
            _date_part(moment, t.lower()) if _DATE_PART.fullmatch(t) else _literal(t) for t in tokens
        )
    day = moment.date().isoformat()
    return f"{day if 'd' in letters or not letters else day[:7]} {clock}".strip()


def _date_part(moment: datetime, part: str) -> str:
    if part[0] == "y":
        return str(moment.year)[-2 if len(part) < 3 else 0 :]
    if len(part) < 3:
        return f"{moment.month if part[0] == 'm' else moment.day:0{len(part)}}"
    name = f"{moment:%B}" if part[0] == "m" else f"{moment:%A}"
    return name[:3] if len(part) == 3 else name
