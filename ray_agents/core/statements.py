"""Cutting an answer into statements: sentences, list items, table rows, and the values of JSON data."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ray_agents.core.evidence import Cited, Passage, strip_markers
from ray_agents.core.markers import find_markers
from ray_agents.core.text import words

_MARKERS = r"(?: ?\[\d+\])*"
_SENTENCE_END = re.compile(rf"[.!?][\"”')*]*{_MARKERS}(?=\s+[^\sa-z\[])|[。！？]{_MARKERS}")
_ABBREVIATION = re.compile(
    r"\b(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Inc|Ltd|Co|Corp|No|Nr|Fig|pp?|vs|ca|approx|e\.g|i\.e|Mio|Mrd|Tsd"
    r"|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)$"
)
_BULLET = re.compile(r"\s*(?:(?:[-*+>•]|#+|\d{1,3}[.)])\s+)?")
_CODE_OR_LINE = re.compile(r"```(?s:.*?)(?:```|\Z)|((?:(?!```).)+)")
_RULE = re.compile(r"\s*\|?(?:\s*:?-+:?\s*\|)+[\s:-]*")
_JSON_LINE = re.compile(
    r'^( *)(?:("(?:[^"\\]|\\.)*"): )?("(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*|[\[{])', re.MULTILINE
)
_ONLY_CITES = re.compile(r"\W*(?:(?:sources?|references?|citations?|quellen?)\W*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Stated:
    """A statement, and where it stands in its text."""

    text: str  # without markers
    passages: tuple[Passage, ...] = ()
    start: int = 0
    end: int = 0
    header: str = ""  # of a table's row, or the key of a JSON value


def sentence_spans(text: str, start: int = 0, end: int | None = None) -> Iterator[tuple[int, int]]:
    end = len(text) if end is None else end
    cuts = [
        cut.end()
        for cut in _SENTENCE_END.finditer(text, start, end)
        if not _ABBREVIATION.search(text, max(start, cut.start() - 8), cut.start())
    ]
    for first, last in zip([start, *cuts], [*cuts, end], strict=True):
        if piece := text[first:last].strip():
            yield (at := text.index(piece, first)), at + len(piece)


def statements(text: str) -> Iterator[str]:
    """Sentences, list items and table rows, each with the markers that follow it."""
    return (text[start:end] for start, end, _ in _spans(text))


def stated_in(cited: Cited) -> list[Stated]:
    """What `cited` states. A heading, a table's header or a lead-in states nothing, unless it is cited."""
    text, found = cited.text, list[Stated]()
    markers = list(find_markers(text))[::-1]
    for start, end, header in _spans(text):
        numbers, bare, at = [], "", start
        while markers and markers[-1].start < end:
            marker = markers.pop()
            if marker.start >= start:
                numbers += marker.numbers
                bare, at = bare + text[at : marker.start].removesuffix(" "), marker.end
        bare = (bare + text[at:end]).strip()
        passages = tuple(cited.passages[n - 1] for n in dict.fromkeys(numbers) if n <= len(cited.passages))
        if not words(bare) or (passages and _ONLY_CITES.fullmatch(bare)):
            if found and passages:  # markers on a line of their own cite the line before
                found[-1] = replace(found[-1], passages=tuple(dict.fromkeys(found[-1].passages + passages)))
        elif passages or not _is_label(text, start, end, header):
            found.append(Stated(bare, passages, start, end, header))
    return found


def stated_in_json(cited: Cited) -> list[Stated]:
    """The numbers, and the statements in the strings, of JSON that is indented a value to a line."""
    found: list[Stated] = []
    keys: dict[int, str] = {}  # of the lists and objects that are open, by indent
    for line in _JSON_LINE.finditer(cited.text):
        depth, value, (start, end) = len(line[1]), line[3], line.span(3)
        key = keys[depth] = json.loads(line[2]) if line[2] else keys.get(depth - 2, "")
        if value.startswith('"'):
            string = json.loads(value)
            for each in stated_in(Cited(string, cited.passages)):
                first, last = (
                    len(json.dumps(string[:n], ensure_ascii=False)) - 1 for n in (each.start, each.end)
                )
                found.append(replace(each, start=start + first, end=start + last, header=key))
        elif value not in "[{":
            found.append(Stated(f"{key}: {value}" if key else value, (), start, end, key))
    return found


def _spans(text: str) -> Iterator[tuple[int, int, str]]:
    """Each statement's start and end, and the header above it if it is a table's row."""
    header = ""
    for line in _CODE_OR_LINE.finditer(text):
        if not (words_ := (line[1] or "").strip()):
            continue
        if words_.startswith("|"):
            header = header if header and not _above_rule(text, line.end()) else strip_markers(words_)
            yield (start := text.index(words_, line.start())), start + len(words_), header
        else:
            bullet, header = _BULLET.match(text, *line.span()), ""
            assert bullet
            yield from ((*span, "") for span in sentence_spans(text, bullet.end(), line.end()))


def _above_rule(text: str, end: int) -> bool:
    return bool(_RULE.fullmatch(text[end + 1 : end + 1000].partition("\n")[0]))


def _is_label(text: str, start: int, end: int, header: str) -> bool:
    said = text[start:end]
    if header:
        return _above_rule(text, end)
    heading = text[max(0, start - 2) : start] == "# " or (said.startswith("**") and said.endswith("**"))
    return (heading or said.rstrip("*").endswith(":")) and not any(map(str.isdigit, said))
