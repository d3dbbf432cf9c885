"""Scales, currencies and units, as `vocabulary.toml` spells them."""

import calendar
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Generic, TypeVar

from ray_agents.core.text import CJK

T = TypeVar("T")

_TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
LETTER = rf"[^\W\d_{CJK}]"  # of a script that puts spaces between words


@dataclass(frozen=True)
class Unit:
    name: str
    kind: str  # what it measures, such as "currency", "share" or "length"
    size: Decimal = Decimal(1)

    def converts_to(self, other: "Unit") -> bool:
        if self.kind != "currency" or other.kind != "currency":
            return self.kind == other.kind
        shared = _TABLE["shared"]
        return any(
            a == b or a in shared.get(b, "") for a, b in ((self.name, other.name), (other.name, self.name))
        )


class Spellings(Generic[T]):
    """Finds whole words and signs in text, and says what each can mean."""

    def __init__(self, meanings: Iterable[tuple[T, str]]) -> None:
        self._meanings: dict[str, list[T]] = {}
        for meaning, spellings in meanings:
            for spelling in spellings.split():
                self._meanings.setdefault(_key(spelling.replace("_", " ")), []).append(meaning)
        self._lengths: dict[str, list[int]] = {}  # by first word, longest first
        for spelling in sorted(self._meanings, key=len, reverse=True):
            self._lengths.setdefault(_WORD_START.findall(spelling)[0].lower(), []).append(len(spelling))

    def get(self, spelling: str) -> list[T]:
        return self._meanings.get(_key(spelling), [])

    def at(self, text: str, start: int) -> tuple[list[T], int]:
        """The meanings of the longest spelling that starts at `start`, and where it ends."""
        word = _WORD_START.match(text, start)
        for end in (start + length for length in self._lengths.get(word[0].lower(), ())) if word else ():
            if (
                end <= len(text)
                and (found := self.get(text[start:end]))
                and not _INSIDE_WORD.match(text, end)
            ):
                return found, end
        return [], start

    def within(self, text: str) -> Iterator[tuple[list[T], int, int]]:
        """The meanings, start and end of each spelling in `text`."""
        end = 0
        for word in _WORD_START.finditer(text):
            if word.start() >= end and word[0].lower() in self._lengths:
                found, end = self.at(text, word.start())
                if found:
                    yield found, word.start(), end


def _key(spelling: str) -> str:
    return spelling.lower() if len(spelling) > 3 else spelling  # mW is not MW, but Million is million


_INSIDE_WORD = re.compile(rf"(?<={LETTER})(?:{LETTER}|['’&]{LETTER})")
_WORD_START = re.compile(rf"{LETTER}+|[^\s\d.,|()-]")

SCALES = Spellings((Decimal(size), spellings) for size, spellings in _TABLE["scales"].items())
UNITS = Spellings(
    [
        *((Unit(name, "currency"), f"{name} {words}") for name, words in _TABLE["currencies"].items()),
        *(
            (Unit(name, kind, Decimal(str(size))), f"{name} {words}")
            for kind, units in _TABLE["units"].items()
            for name, (size, words) in units.items()
        ),
    ]
)
HEDGES = frozenset(_TABLE["hedges"].split())
FALLING, RISING = tuple(_TABLE["falling"].split()), tuple(_TABLE["rising"].split())
MONTHS = frozenset(calendar.month_name[1:])
