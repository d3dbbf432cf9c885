"""The forms in which models write a citation marker, and the bracketed numbers that are none."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_SOURCE = r"(?:source|passage|citation|cite|ref(?:erence)?|quelle|fuente|fonte|来源|出典)[sn]?"
_LABEL = rf"(?:(?i:{_SOURCE}|doc(?:ument)?s?|web|result)[.:_]? ?#?|[\^#]|S(?=\d))"
_NUMBERS = rf"[1-9]\d{{0,4}}(?:\s*(?:[,;，、–&-]|,? and )\s*{_LABEL}?\d{{1,5}})*+"
# Where in the source: "†L3-L5", ":0†source", ", p. 4", ": Table 2".
_PART = r"(?:[^\W\d]{1,12}\.? |pp?\.|§ ?)\d[\w.–-]{0,12}|[A-Z][a-z]{5,20}(?: \w{1,20}){0,3}"
_PLACE = rf"(?::\d+)?†[^\]】\n]{{0,200}}|(?:(?:[,;:] ?| (?=pp?\.|pages? |§))(?:{_PART})){{1,3}}"
_ITEMS = rf"{_LABEL}?{_NUMBERS}(?:{_PLACE})?(?:; ?{_LABEL}?{_NUMBERS}(?:{_PLACE})?){{0,20}}"
_BRACKETED = rf"[\[【［]({_ITEMS})[\]】］]"
# Code comes first, so that `rows[1]` is matched as code and never as a marker.
_CODE_OR_MARKER = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]+`"
    rf"|<sup>\[?({_NUMBERS})\]</sup>|\[\[({_NUMBERS})\]\]|\\\[({_NUMBERS})\\\]|\[\^({_NUMBERS})\^\]"
    rf"|\[({_NUMBERS})\]\([^\s()]*[/#][^\s()]*\)"
    rf"|\((?i:{_SOURCE}):? ({_NUMBERS}(?:, pp?\. ?[\d–-]+)?)\)|{_BRACKETED}",
    re.DOTALL,
)
_ITEM = re.compile(rf"(?:^|; ?){_LABEL}?({_NUMBERS})(?:{_PLACE})?")
_CODE_BEFORE = re.compile(
    r"(?:(?<![\w'’.%$/-])(?<!\d )[a-z]|\w_\w+|\b[a-z]{2,}[A-Z]\w*|\w\([^()\s]*\))\Z|\[\w\]\Z"
)
_CODE_AFTER = re.compile(r" ?[=+*]=? ?[\w\"']|\.[a-z_]{2}|\[(?:0|[a-z\"'])")
_WORD_BEFORE = re.compile(r"\b[a-z][a-z.]*[a-z]\Z")

LOOKALIKE = re.compile(rf"[\[【［]((?:0+(?=[1-9]))?{_ITEMS})[\]】］]")


class Marker(NamedTuple):
    start: int
    end: int
    numbers: list[int]


def find_markers(text: str) -> Iterator[Marker]:
    matches = [match for match in _CODE_OR_MARKER.finditer(text) if match.lastindex]
    spaced = any(text[match.start() - 1 : match.start()] == " " for match in matches)
    marker_end = subscript_end = -1
    for match in matches:
        start, end = match.span()
        items = match[match.lastindex or 0]
        if start != marker_end and items.isdecimal() and text[start] == "[":  # noqa: SIM102
            if start == subscript_end or _is_subscript(text, start, end, spaced):
                subscript_end = end
                continue
        marker_end = end
        yield Marker(start, end, [n for item in _ITEM.finditer(items) for n in _expand(item[1])])


def _is_subscript(text: str, start: int, end: int, spaced: bool) -> bool:
    """Some models set a marker right against a word, so that alone does not make it code."""
    near = max(0, start - 60)
    if _CODE_BEFORE.search(text, near, start):
        return True
    if not (word := _WORD_BEFORE.search(text, near, start)):
        return False
    mid_sentence = re.match(r",? [a-z]", text[end : end + 3])
    return bool(_CODE_AFTER.match(text, end) or f"{word[0]}[0]" in text or (spaced and mid_sentence))


def _expand(numbers: str) -> list[int]:
    spans = re.findall(r"(\d+)(?:\s*[–-]\s*(\d+))?", numbers)
    return [n for first, last in spans for n in range(int(first), int(last or first) + 1)[:50]]
