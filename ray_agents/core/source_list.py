"""Dropping the list of sources that a model adds to its answer."""

import re
from itertools import takewhile

from ray_agents.core.evidence import Evidence, Passage, markers, replace_markers, strip_markers
from ray_agents.core.markers import find_markers
from ray_agents.core.statements import statements
from ray_agents.core.text import words

_LIST_HEADING = re.compile(
    r"[#*_ ]*(?:sources?(?: used| cited)?|references?|citations?|bibliography|works cited|footnotes|quellen?"
    r"|références|fuentes|referencias|fontes|fonti|bronnen|источники|来源|参考(?:文献|资料)?|出典)"
    r"[*_ ]*(?:[:：][*_ ]*|$)",
    re.IGNORECASE,
)
_BULLET = re.compile(r"\s*(?:[-*+•]\s+)?\**")
_RULE = re.compile(r"\s*[-*_]{3,}\s*")
_ITEM = re.compile(r"\s*(?:(\d{1,3})[.)]|[-*+•])\s")


def drop_source_list(text: str, evidence: Evidence) -> str:
    """Code lists the sources. Where a model's own list shows that it numbered them itself, follow that."""
    lines = text.split("\n")
    first, last = _headed_list(lines) or _closing_list(lines) or (0, 0)
    body = "\n".join([*lines[:first], *lines[last:]]).strip()
    if first == last or not words(body):
        return text
    if not markers(body) and not words(strip_markers(_LIST_HEADING.sub("", "".join(lines[first:last])))):
        return text  # "Sources: [1][2]" is all the citation that the answer has
    meant = {}
    for line in lines[first:last]:
        item = _ITEM.match(line)
        number = next(iter(markers(line)), int(item[1] or 0) if item else 0)
        if (named := [p for p in evidence.passages if _names(line, p)]) and evidence.get(number) not in named:
            citing = " ".join(each for each in statements(body) if number in markers(each))
            meant[number] = evidence.number(
                max(named, key=lambda p: len({*words(citing)} & {*words(p.text)}))
            )
    return replace_markers(body, lambda n: meant.get(n, n)) if meant else body


def _headed_list(lines: list[str]) -> tuple[int, int] | None:
    """The first and last line of a list under a heading such as "Sources:"."""
    for first in reversed(range(1, len(lines))):
        heading = _LIST_HEADING.match(lines[first])
        if heading and (not (rest := lines[first][heading.end() :].strip()) or _starts_with_marker(rest)):
            listed = [
                *takewhile(
                    lambda line: not line.strip() or _starts_with_marker(line) or _ITEM.match(line),
                    lines[first + 1 :],
                )
            ]
            items = [line for line in (rest, *listed) if line.strip()]
            # "Sources:" may as well head sentences about sources of income, which end in their markers.
            if items and not any(
                re.search(r"\w.*\[\d+\]\.\s*$", item) and not _starts_with_marker(item) for item in items
            ):
                return first - bool(_RULE.fullmatch(lines[first - 1])), first + 1 + len(listed)
    return None


def _closing_list(lines: list[str]) -> tuple[int, int] | None:
    """The same for last lines like "[1] A title", which stand apart from a text that cites."""
    listed = [*takewhile(lambda line: not line.strip() or _starts_with_marker(line), reversed(lines))]
    first, items = len(lines) - len(listed), [line for line in listed if line.strip()]
    if not items or not markers("\n".join(lines[:first])):
        return None
    if any(not words(strip_markers(item)) or re.match(r"\W*\[\d+\] [a-z]+ ", item) for item in items):
        return None  # markers for the line before, or a sentence: "[2] says otherwise."
    if len(words(lines[first - 1])) <= 2 and not markers(lines[first - 1]):  # a heading that we do not know
        return first - 1, len(lines)
    return None if lines[first].strip() else (first, len(lines))


def _starts_with_marker(line: str) -> bool:
    bullet, marker = _BULLET.match(line), next(find_markers(line), None)
    return bool(bullet and marker and marker.start == bullet.end())


def _names(line: str, passage: Passage) -> bool:
    url = re.escape(passage.url.partition("#")[0].rstrip("/"))
    return bool(re.search(rf"{url}/?(?![\w/-])", line)) if "://" in passage.url else False
