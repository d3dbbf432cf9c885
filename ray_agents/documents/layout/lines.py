"""Words into lines, and a line's words into cells wherever wide gaps part them."""

import re
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple
from unicodedata import normalize

from ray_agents.documents.notation import lowered, raised

MAYBE_SPACE = "\u200a"  # a narrow gap, until it is known whether the words on its sides are one
CURRENCY = r"(?:[A-Z]{0,2}[$¢£¤¥\u20a0-\u20c0])"
MARKER = re.compile(r"[^\w\s($]|o|\(?(?:\d{1,3}|[a-zA-Z]|[ivxIVX]{1,5})[.)]|\d+(?:\.\d+)+\.?|[⁰¹²³⁴-⁾]+")
_OPENER = re.compile(rf"\(?{CURRENCY}\(?|\(")
_SIGN_LAST = re.compile(rf"{CURRENCY}$")
_CLOSER = re.compile(r"[)%]{1,2}[⁰¹²³⁴-⁾]*")
_VALUE = re.compile(rf"[(\-−+]?{CURRENCY}?[(\-−+]?(?:\d[\d.,]*|[—–-])?[)%]{{0,2}}")
_LEADER = re.compile(r"(?:[.…·_] ?){4,}")
_NARROW_GAP = re.compile(rf"(?<![^\W\d]){MAYBE_SPACE}|{MAYBE_SPACE}(?![^\W\d])")  # not inside a word
_STACKED = re.compile(r"(?<!\S)(?:([⁰¹²³⁴-⁹]+)([₀-₉]+)|([₀-₉]+)([⁰¹²³⁴-⁹]+))(?!\w)")  # a fraction
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_left, _base = attrgetter("left"), attrgetter("base")


class Type(NamedTuple):
    size: float
    bold: bool = False
    italic: bool = False
    mono: bool = False


class Rule(NamedTuple):
    """A horizontal line."""

    y: float
    left: float
    right: float


@dataclass(slots=True)
class Word:
    """Or a part of one, or several that are plainly in a row."""

    text: str
    left: float
    right: float
    base: float  # grows down the page
    type: Type
    space: str = ""  # what the source has before it


@dataclass(slots=True)
class Cell:
    text: str
    left: float
    right: float
    parts: list["Cell"] = field(default_factory=list)  # split at narrower gaps, which may part columns too

    def add(self, other: "Cell", space: str) -> None:
        self.text, self.right = self.text + space + other.text, other.right


@dataclass(slots=True)
class Line:
    cells: list[Cell]
    base: float
    type: Type  # of most of it; bold, italic or mono only if all of it is
    margin: float = 0  # the right edge of its column
    indent: float = 0  # from the left edge of its column

    @property
    def text(self) -> str:
        return " ".join(cell.text for cell in self.cells)

    @property
    def left(self) -> float:
        return self.cells[0].left

    @property
    def right(self) -> float:
        return self.cells[-1].right


def rows_of(words: list[Word]) -> list[list[Word]]:
    """The words on each baseline, from the left, with what is raised or lowered among them."""
    levels: list[list[Word]] = []
    limit = float("-inf")
    for word in sorted(words, key=_base):
        if word.base > limit:
            levels.append([])
            limit = word.base + 0.1 * word.type.size
        levels[-1].append(word)
    rows: list[list[Word]] = []
    mains = [max(level, key=_weight) for level in levels]
    for n, level in enumerate(levels):
        level.sort(key=_left)
        here, below = mains[n], mains[min(n + 1, len(mains) - 1)]
        above = max(rows[-1], key=_weight) if rows and here.base - mains[n - 1].base < 12 else None
        if above and (drop := here.base - above.base) < 0.58 * max(here.type.size, above.type.size):
            nearer_below = 0 < below.base - here.base < drop and here.type.size < 0.9 * below.type.size
            if not nearer_below and not _collide(rows[-1], level):
                rows[-1] = sorted(rows[-1] + level, key=_left)
                continue
        rows.append(level)
    return rows


def _weight(word: Word) -> float:
    return word.type.size + min(len(word.text), 9) / 100


def _collide(row: list[Word], other: list[Word]) -> bool:
    """Whether words stand over each other, as a power and an index may, but two lines' words may not."""
    return any(min(a.right, b.right) - max(a.left, b.left) > 1.2 * a.type.size for a in other for b in row)


def line_of(row: list[Word]) -> Line | None:
    signs_follow = bool(_SIGN_LAST.search(row[-1].text))  # as in 1.240 €
    parts = _parts(row, signs_follow)
    main = max(row, key=lambda word: len(word.text))
    _, bold, italic, mono = main.type
    if bold or italic or mono:
        lettered = [word.type for word in row if len(word.text) > 2 or word.text.isalpha()] or [main.type]
        bold, italic = all(t.bold for t in lettered), all(t.italic for t in lettered)
        mono = all(word.type.mono for word in row)
    size, cells = main.type.size, list[Cell]()
    for part in parts:
        last = cells[-1] if cells else None
        if last and _pair(last, part, size, signs_follow):
            last.add(part, "")
            last.parts[-1].add(part, "")
        elif last and part.left - last.right < size and not _are_values(last.parts[-1].text, part.text):
            last.add(part, " ")
            last.parts.append(part)
        else:
            cells.append(Cell(part.text, part.left, part.right, [part]))
    if len(cells) > 1 and MARKER.fullmatch(cells[0].text) and re.search(r"[^\W\d]{2}", cells[1].text):
        marker = cells.pop(0)
        text, right = f"{marker.text} {cells[0].text}", cells[0].right
        cells[0] = Cell(text, marker.left, right, [Cell(text, marker.left, right)])
    return Line(cells, main.base, Type(size, bold, italic, mono)) if cells else None


def _pair(first: Cell, second: Cell, size: float, signs_follow: bool) -> bool:
    """Whether a sign that stands apart belongs to this figure. Accounts align currency signs on the left."""
    if _CLOSER.fullmatch(second.text) or (signs_follow and _OPENER.fullmatch(second.text)):
        return second.left - first.right < 1.5 * size and first.text[-1] in "0123456789)—–"
    opens = not signs_follow and bool(_OPENER.fullmatch(first.text))
    return opens and second.text[0] in "0123456789(.-−—–" and not _OPENER.search(second.text[1:])


def _are_values(before: str, after: str) -> bool:
    return bool(_OPENER.match(after) and _VALUE.fullmatch(after)) or bool(
        _VALUE.fullmatch(after) and _VALUE.fullmatch(before)
    )


def _parts(row: list[Word], signs_follow: bool) -> list[Cell]:
    """Runs of words with no more than a wide space between them."""
    runs: list[list[Word]] = []
    last = None
    for word in row:
        if last is None or (gap := word.left - last.right) > _widest_space(last, word):
            runs.append([])
        elif gap < -1 and word.text == last.text and word.left - last.left < 0.2 * word.type.size:
            continue  # printed twice, for a bold look
        elif (
            word.text in ("$", "£", "€", "¥")
            and last.text[-1] in "0123456789)—"
            and _VALUE.fullmatch(last.text)
            and not signs_follow
        ):
            runs.append([])
        runs[-1].append(word)
        last = word
    return [part for run in runs for part in _without_leaders(run)]


def _widest_space(last: Word, word: Word) -> float:
    size = max(word.type.size, last.type.size)
    note_mark = len(word.text) < 4 and word.type.size < 0.8 * size and last.base - word.base > 0.1 * size
    return size * (1.5 if note_mark else 0.9 if word.type.mono else 0.5)


def _without_leaders(run: list[Word]) -> list[Cell]:
    """The dots that lead the eye from a label to its figure are a gap."""
    whole = Cell(_spell(run), run[0].left, run[-1].right)
    if not (leader := _LEADER.search(whole.text)) or (run[0].type.mono and "_" in leader[0]):
        return [whole]
    before, after = whole.text[: leader.start()].strip(), whole.text[leader.end() :].strip()
    width = min(run[0].type.size / 2, (whole.right - whole.left) / len(whole.text))
    parts = [
        Cell(before, whole.left, whole.left + len(before) * width),
        Cell(after, whole.right - len(after) * width, whole.right),
    ]
    return [part for part in parts if part.text]


def _spell(run: list[Word]) -> str:
    if len(run) == 1:
        return run[0].text
    main = max(run, key=_weight) if len({w.base for w in run}) > 1 else None
    if main:  # the baseline is that of most of the largest words
        full = [word for word in run if word.type.size > 0.9 * main.type.size]
        main = max(full, key=lambda word: sum(len(w.text) for w in full if abs(w.base - word.base) < 0.5))
    pieces: list[tuple[int, str]] = []
    last = None
    for word in run:
        shift = _shift(word, main) if main else 0
        gap = (word.left - last.right) / (main or word).type.size if last else -1
        space = (
            " "
            if gap > (0.33 if word.type.bold and word.space else 0.2)
            else word.space
            if gap > (0.1 if shift else -0.3)
            else ""
        )
        if last and gap < -1 and not shift and min(len(last.text), len(word.text)) > 2:
            space = " "  # printed over each other
        pieces.append((shift, space + word.text))
        last = word
    if main:
        groups = [
            (shift, "".join(text for _, text in group)) for shift, group in groupby(pieces, lambda p: p[0])
        ]
        text = "".join(
            raised(text) if shift > 0 else lowered(text) if shift else text for shift, text in groups
        )
    else:
        text = "".join(text for _, text in pieces)
    if not text.isascii() and len(_RIGHT_TO_LEFT.findall(text)) > len(text) / 3:
        turns = [
            (back, list(words))
            for back, words in groupby(text.split(), lambda w: bool(_RIGHT_TO_LEFT.search(w)))
        ]
        text = " ".join(word for back, words in reversed(turns) for word in (words[::-1] if back else words))
    text = _STACKED.sub(lambda m: normalize("NFKC", f"{m[1] or m[4]}/{m[2] or m[3]}"), text) if main else text
    return _NARROW_GAP.sub(" ", text).replace("~~ ~~", " ")


def _shift(word: Word, main: Word) -> int:
    """1 if the word is raised, and -1 if it is lowered."""
    rise = (main.base - word.base) / main.type.size
    if abs(rise) < (0.04 if word.type.size < 0.9 * main.type.size else 0.24):
        return 0
    return 1 if rise > 0 else -1
