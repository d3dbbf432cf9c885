"""The numbers of Word's lists and clauses, which it works out as it shows them and does not store."""

import re
from typing import Any

from ray_agents.documents.formats.archive import attribute, integer
from ray_agents.documents.notation import numeral

_STYLES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I", "decimalZero": "01"}


def setting(element: Any, path: str, default: str = "") -> str:
    """The value at a path such as "numPr/numId"."""
    found = None if element is None else element.find("/".join(f"{{*}}{step}" for step in path.split("/")))
    return default if found is None else attribute(found, "val", "on")


class Numbering:
    def __init__(self, root: Any) -> None:
        self._lists = {attribute(one, "numId"): one for one in root.iterfind("{*}num")}
        self._schemes = {attribute(one, "abstractNumId"): one for one in root.iterfind("{*}abstractNum")}
        self._named = {setting(one, "styleLink", "none"): one for one in self._schemes.values()}
        self._counts: dict[Any, dict[int, int]] = {}  # lists of one scheme count on from each other
        self._begun: set[tuple[str, int]] = set()

    def next(self, list_id: str, level: int | None, style: str) -> tuple[str, int]:
        """The label of a list's next paragraph, and its level, which its style may imply."""
        scheme = self._schemes.get(setting(self._lists.get(list_id), "abstractNumId"))
        if (scheme := self._named.get(setting(scheme, "numStyleLink"), scheme)) is None:
            return "", 0
        overrides = {
            integer(attribute(o, "ilvl")): o for o in self._lists[list_id].iterfind("{*}lvlOverride")
        }
        levels = {integer(attribute(one, "ilvl")): one for one in scheme.iterfind("{*}lvl")}
        levels |= {n: one for n, override in overrides.items() for one in override.iterfind("{*}lvl")}
        if level is None:
            level = next((n for n, one in levels.items() if style and setting(one, "pStyle") == style), 0)

        def start(n: int) -> int:
            return integer(setting(overrides.get(n), "startOverride") or setting(levels.get(n), "start"), 0)

        counts = self._counts.setdefault(scheme, {})
        for n in levels:
            if n <= level and (list_id, n) not in self._begun and setting(overrides.get(n), "startOverride"):
                self._begun.add((list_id, n))
                counts.pop(n, None)
            if n < level:
                counts.setdefault(n, start(n))
            elif n > level and level < integer(setting(levels[n], "lvlRestart"), n):
                counts.pop(n, None)
        counts[level] = counts.get(level, start(level) - 1) + 1
        if setting(levels.get(level), "numFmt") == "bullet":
            return "-", level

        def number(match: re.Match[str]) -> str:
            n = int(match[1]) - 1
            kind = "decimal" if setting(levels[level], "isLgl") else setting(levels.get(n), "numFmt")
            return "" if kind == "none" else numeral(counts.get(n, start(n)), _STYLES.get(kind, "1"))

        return re.sub(r"%([1-9])", number, setting(levels.get(level), "lvlText")), level
