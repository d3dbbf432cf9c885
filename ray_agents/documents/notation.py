"""How plain text shows what type shows: raised, lowered and struck text, symbol fonts and list numbers."""

import re
from collections.abc import Iterable
from itertools import groupby
from string import ascii_lowercase
from typing import NamedTuple

_RAISED = str.maketrans("0123456789+-−–=()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ")
_LOWERED = str.maketrans("0123456789+-−–=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎")
_HAS_RAISED_FORM = re.compile(r"[0-9+\-−–=()]+|n")
_HAS_LOWERED_FORM = re.compile(r"[0-9+\-−–=()]+")
_MARK = re.compile(r"[^\w]*|\[.*\]|(?:\([^\W\d]{1,3}\),? ?)+|st|nd|rd|th|[⁰¹²³⁴-⁾,]+")  # is clear as it is

# Adobe's Symbol font, from 0x20 and from 0xA0. Its "m" shows as μ, so a dose would be out by a thousand.
_SYMBOL = dict(
    enumerate(
        " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
        0x20,
    )
) | dict(
    enumerate(
        "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪ 〉∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭",
        0xA0,
    )
)
_DINGBATS = {
    "wingdings": dict(zip(b"JLoqx\xa8\xdf\xe0\xe1\xe2\xe8\xfb\xfc\xfd\xfe", "☺☹☐☐☒☐←→↑↓→✗✓☒☑", strict=True)),
    "wingdings 2": dict(zip(b"OPQRST\xa3", "✗✓☒☑☒☒☐", strict=True)),
}
_NUMERALS = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_NUMERALS |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


def raised(text: str) -> str:
    """10⁶ where Unicode has the characters, and otherwise e^(x+1)."""
    words = text.strip()
    if _HAS_RAISED_FORM.fullmatch(words):
        return text.translate(_RAISED)
    if words == "TM":
        return text.replace(words, "™")
    return text if _MARK.fullmatch(words) else text.replace(words, f"^{grouped(words)}")


def lowered(text: str) -> str:
    words = text.strip()
    if _HAS_LOWERED_FORM.fullmatch(words):
        return text.translate(_LOWERED)
    return text.replace(words, f"_{grouped(words)}") if re.search(r"\w", words) else text


def struck(text: str) -> str:
    words = text.strip()
    return text.replace(words, f"~~{words.replace('~~', '')}~~") if words else text


def grouped(term: str) -> str:
    """In brackets, unless it is one number or name, or has them already."""
    return term if re.fullmatch(r"\d+(?:\.\d+)?|[^\W\d]+|\([^()]*\)|.?", term) else f"({term})"


def in_font(text: str, font: str) -> str:
    """The characters that a person sees, if `font` is one that puts symbols in the place of letters."""
    font = font.strip("'\" ").lower()
    if font in ("symbol", "symbolmt", "standard symbols ps"):
        return "".join(_SYMBOL.get(_code(letter), letter) for letter in text)
    if font.startswith(("wingdings", "webdings")):
        known = _DINGBATS.get(font.removesuffix("-regular"), {})
        return "".join(c if c.isspace() or _code(c) > 255 else known.get(_code(c), "•") for c in text)
    return text


def _code(letter: str) -> int:
    return ord(letter) - 0xF000 * ("\uf000" <= letter <= "\uf0ff")  # where Windows keeps such fonts


def numeral(number: int, style: str) -> str:
    """A list's number in the style of "1", "01", "a", "A", "i" or "I"."""
    if style in ("a", "A") and number > 0:
        rounds, letter = divmod(number - 1, 26)
        text = numeral(rounds, "a") * bool(rounds) + ascii_lowercase[letter]
    elif style in ("i", "I") and 0 < number < 4000:
        text = ""
        for letters, value in _NUMERALS.items():
            times, number = divmod(number, value)
            text += letters * times
    else:
        return f"{number:02}" if style == "01" else str(number)
    return text.upper() if style.isupper() else text


def checkbox(checked: bool) -> str:
    return "☒" if checked else "☐"


class Format(NamedTuple):
    """What a run of text looks like, as far as that changes its meaning."""

    shift: int = 0  # above zero if it is raised, and below if it is lowered
    struck: bool = False
    hidden: bool = False
    font: str = ""


Run = tuple[str, Format]
PLAIN = Format()


def spelled(runs: Iterable[Run]) -> str:
    """Programs split runs anywhere, so those that look alike are marked as one."""
    seen = ((in_font(text, look.font), look[:2]) for text, look in runs if text and not look.hidden)
    parts = []
    for (shift, crossed), group in groupby(seen, lambda run: run[1]):
        text = "".join(text for text, _ in group)
        text = raised(text) if shift > 0 else lowered(text) if shift else text
        parts.append(struck(text) if crossed else text)
    return "".join(parts)
