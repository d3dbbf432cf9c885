"""What PDFium finds on a page: each visible word with its position and type, and the rules and pictures."""

import ctypes
import math
import re
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from ctypes import byref, c_double, c_float, c_int, c_uint, c_void_p
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, repeat
from typing import Any, NamedTuple

import pypdfium2.raw as raw  # type: ignore[import-untyped]

from ray_agents.documents.layout.lines import MAYBE_SPACE, Rule, Type, Word
from ray_agents.documents.notation import in_font, struck

Box = tuple[float, float, float, float]  # left, bottom, right, top

_WORD = re.compile(r"[^\s\x00\ufffe\x02]+[\ufffe\x02]?")  # the last two are a hyphen at the end of a line
_SPELLING = str.maketrans(
    {"\ufffe": "-", "\x02": "-", "\xad": "-", "ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"}
)
_PRIVATE = re.compile("[\uf000-\uf0ff]")
_SPECIAL = re.compile("[_\uf000-\uf0ff]")  # a blank in a form, or a symbol in a font of its own
_FIGURE_STARTS, _FIGURE_ENDS = frozenset("0123456789($£€¥—–-−"), frozenset("0123456789)%$£€¥—–-.")
_BOLD = re.compile(r"bold|black|heavy|demi|-medi$|cmbx|cmb\d|sfbx", re.IGNORECASE)
_ITALIC = re.compile(r"ital|oblique|cmti|cmsl", re.IGNORECASE)
_MONO = re.compile(r"courier|mono|consol|menlo|cmtt|cmsltt|sftt|nimbusmon|txtt|t1xtt", re.IGNORECASE)
_THIN = 2.5  # points; a thicker shape is no rule


def _bare(function: Any, result: Any = c_int) -> Any:
    """Without pypdfium2's checks of the arguments, which take most of the time of a call."""
    bare = ctypes.PYFUNCTYPE(result)(ctypes.cast(function, c_void_p).value or 0)
    bare.argtypes = None  # type: ignore[assignment]
    return bare


class _Pointer(c_void_p):
    """Comes back from a call as it is, and not as an integer."""


_origin, _loose_box = _bare(raw.FPDFText_GetCharOrigin), _bare(raw.FPDFText_GetLooseCharBox)
_matrix, _size = _bare(raw.FPDFText_GetMatrix), _bare(raw.FPDFText_GetFontSize, c_double)
_text_object, _generated = _bare(raw.FPDFText_GetTextObject, _Pointer), _bare(raw.FPDFText_IsGenerated)
_font, _render_mode = _bare(raw.FPDFTextObj_GetFont, c_void_p), _bare(raw.FPDFTextObj_GetTextRenderMode)
_object, _object_type = _bare(raw.FPDFPage_GetObject, _Pointer), _bare(raw.FPDFPageObj_GetType)
_bounds, _fill = _bare(raw.FPDFPageObj_GetBounds), _bare(raw.FPDFPageObj_GetFillColor)


class Direction(NamedTuple):
    """In which most of a page's text runs. `turn` gives distances along it, and down from line to line."""

    dx: int = 1
    dy: int = 0

    def turn(self, box: Box) -> Box:
        """Left, top, right and bottom, as the reader holds the page."""
        x0, y0, x1, y1 = box
        along = sorted((x0 * self.dx + y0 * self.dy, x1 * self.dx + y1 * self.dy))
        down = sorted((x0 * self.dy - y0 * self.dx, x1 * self.dy - y1 * self.dx))
        return along[0], down[0], along[1], down[1]


@dataclass
class PageContent:
    direction: Direction
    box: Box  # turned, as is everything here
    words: list[Word] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    pictures: list[Box] = field(default_factory=list)
    shapes: int = 0
    aslant: list[str] = field(default_factory=list)  # words that run in another direction
    recognised: bool = False  # the words are the invisible layer that a scanner's OCR has left


class _Style(NamedTuple):
    type: Type
    font: str
    angle: float
    invisible: bool
    white: bool


_NO_STYLE = _Style(Type(10), "", 0, False, False)


def page_content(page: Any, strikes: list[Box]) -> PageContent:
    """`strikes` are the rules that annotations draw through text."""
    with closing(page.get_textpage()) as text_page:
        characters = _Characters(text_page, page.get_rotation())
        content = PageContent(characters.direction, characters.direction.turn(page.get_bbox()))
        backdrops = _drawings(page, content, strikes)
        left, top, right, bottom = content.box
        unseen: list[Word] = []
        for word, style in characters.words(content.rules, partial(_is_on_top, backdrops)):
            if not (left < word.right and word.left < right and top < word.base < bottom + word.type.size):
                continue
            if style.invisible:
                unseen.append(word)
            elif word.type.size < 1.5 or (style.white and not _is_backed(word, backdrops)):
                continue
            elif abs(style.angle - characters.angle) > 0.2:
                content.aslant.append(word.text)
            else:
                content.words.append(word)
    if layer := [word for word in unseen if any(lies_in(word, box) for box in content.pictures)]:
        content.recognised = letters(layer) > letters(content.words)
        content.words += layer * content.recognised
    return content


def letters(words: Iterable[Word]) -> int:
    return sum(len(word.text) for word in words)


def lies_in(word: Word, box: Box) -> bool:
    return box[0] <= (word.left + word.right) / 2 <= box[2] and box[1] <= word.base - 1 <= box[3]


def _is_backed(word: Word, backdrops: list[tuple[Box, Any]]) -> bool:
    return any(lies_in(word, box) and not (shape and _colour(shape)[0]) for box, shape in backdrops)


def _is_on_top(backdrops: list[tuple[Box, Any]], rule: Rule) -> bool:
    """Whether nothing was painted over a rule."""
    x = (rule.left + rule.right) / 2
    over = (
        box for box, _ in reversed(backdrops) if box[0] <= x <= box[2] and box[1] - 1 < rule.y < box[3] + 1
    )
    return next((box[3] - box[1] <= _THIN for box in over), True)


_CHANNELS = (c_uint * 4)()
_CHANNEL_POINTERS = [byref(_CHANNELS, 4 * n) for n in range(4)]


def _colour(shape: Any) -> tuple[bool, bool]:
    """Whether it is white, and whether it is transparent."""
    if not _fill(shape, *_CHANNEL_POINTERS):
        return False, False
    red, green, blue, alpha = _CHANNELS[:]
    return red > 250 and green > 250 and blue > 250, not alpha


def _drawings(page: Any, content: PageContent, strikes: list[Box]) -> list[tuple[Box, Any]]:
    """Fill in the rules and pictures. Returns all that is painted, in order, each path with its object."""
    handle, edges = ctypes.cast(page.raw, c_void_p), (c_float * 4)()
    pointers = [byref(edges, 4 * n) for n in range(4)]
    backdrops: list[tuple[Box, Any]] = []
    thin: list[Box] = []
    for shape in map(_object, repeat(handle), range(raw.FPDFPage_CountObjects(page))):
        if (kind := _object_type(shape)) == raw.FPDF_PAGEOBJ_TEXT or not _bounds(shape, *pointers):
            continue
        box = content.direction.turn(edges[:])  # type: ignore[arg-type]
        content.shapes += 1
        if kind != raw.FPDF_PAGEOBJ_PATH:
            backdrops.append((box, None))
            if kind == raw.FPDF_PAGEOBJ_IMAGE or _holds_picture(ctypes.cast(shape, raw.FPDF_PAGEOBJECT)):
                content.pictures.append(box)
        elif box[3] - box[1] > _THIN:
            backdrops.append((box, shape))
        elif not _colour(shape)[0] or _is_stroked(shape):
            thin.append(box)
            backdrops.append((box, shape))
    for left, top, right, bottom in map(content.direction.turn, strikes):
        thin.append((left, (top + bottom) / 2, right, (top + bottom) / 2))
        backdrops.append((thin[-1], None))
    for y, left, right in sorted((round((box[1] + box[3]) / 2, 1), box[0], box[2]) for box in thin):
        if (last := content.rules[-1] if content.rules else None) and last.y == y and left < last.right + 1:
            content.rules[-1] = Rule(y, last.left, max(right, last.right))  # drawn cell by cell
        else:
            content.rules.append(Rule(y, left, right))
    return backdrops


def _is_stroked(shape: Any) -> bool:
    raw.FPDFPath_GetDrawMode(ctypes.cast(shape, raw.FPDF_PAGEOBJECT), c_int(), stroked := c_int())
    return bool(stroked.value)


def _holds_picture(form: Any, depth: int = 5) -> bool:
    parts = (raw.FPDFFormObj_GetObject(form, n) for n in range(raw.FPDFFormObj_CountObjects(form)))
    return any(
        raw.FPDFPageObj_GetType(part) == raw.FPDF_PAGEOBJ_IMAGE or (depth and _holds_picture(part, depth - 1))
        for part in parts
    )


class _Characters:
    """A page's characters, with where each starts along its line (`xs`) and its baseline (`ys`)."""

    def __init__(self, text_page: Any, rotation: int) -> None:
        self._page = ctypes.cast(text_page.raw, c_void_p)
        count = text_page.count_chars()
        self._text: str = text_page.get_text_range()
        if len(self._text) != count:  # so that an index means the same to both
            codes = (raw.FPDFText_GetUnicode(text_page, n) for n in range(count))
            self._text = "".join(chr(code) if code <= 0x10FFFF else "\ufffd" for code in codes)
        xs, ys = (c_double * count)(), (c_double * count)()
        places = [map(byref, repeat(axis), range(0, 8 * count, 8)) for axis in (xs, ys)]
        deque(map(_origin, repeat(self._page), range(count), *places), 0)
        self._spans = [match.span() for match in _WORD.finditer(self._text)]
        self._fonts: dict[int, tuple[str, bool, bool, bool]] = {}
        self._numbers = (c_float * 6)()
        sample = [(start, end - 1) for start, end in self._spans[:: len(self._spans) // 25 + 1]]
        moves = Counter(_direction(xs[b] - xs[a], ys[b] - ys[a]) for a, b in sample if b > a + 1)
        angles = Counter(round(self._style(start).angle, 1) for start, _ in sample)
        self.angle = max(angles, key=angles.__getitem__, default=math.radians(rotation))
        self.direction = _direction(math.cos(self.angle), math.sin(self.angle))
        if self.direction == (1, 0) and moves[Direction(0, -1)] > moves.total() / 2:
            self.direction = Direction(0, -1)  # upright characters, one below the other
        dx, dy = self.direction
        self._xs: list[float] = xs[:] if dx == 1 else [x * dx + y * dy for x, y in zip(xs, ys, strict=True)]
        self._ys = [-y for y in ys[:]] if dx == 1 else [x * dy - y * dx for x, y in zip(xs, ys, strict=True)]

    def words(self, rules: list[Rule], is_seen: Callable[[Rule], bool]) -> Iterator[tuple[Word, _Style]]:
        text, heights = self._text, [rule.y for rule in rules]
        for start, end, style in self._runs():
            word, size = self._word(start, end, style), style.type.size
            if start and text[start - 1] in " \xa0":
                word.space = MAYBE_SPACE if _generated(self._page, start - 1) else " "
            low = bisect_left(heights, word.base - 0.45 * size)
            if low < len(heights) and heights[low] < word.base - 0.15 * size:
                level = rules[low : bisect_left(heights, word.base - 0.15 * size)]
                near = (rule for rule in level if rule.left < word.right and word.left < rule.right)
                self._strike(word, start, end, list(filter(is_seen, near)))
            word.text = " ".join(word.text.split())
            if word.text:
                yield word, style

    def _runs(self) -> Iterator[tuple[int, int, _Style]]:
        """Ordinary words that follow each other are taken together, which saves most of the work on prose."""
        text, xs, ys = self._text, self._xs, self._ys
        first = last = 0
        look, style, size = None, _NO_STYLE, 0.0
        for start, end in self._spans:
            seen, same = look, ys[start:end].count(ys[start]) == end - start
            look = self._look(start)
            if first < last:
                if (
                    look == seen
                    and same
                    and ys[start] == ys[first]
                    and 0 < xs[start] - xs[last - 1] < size
                    and xs[end - 1] - xs[start] < 0.8 * size * (end - start)
                    and not (text[start] in _FIGURE_STARTS and text[last - 1] in _FIGURE_ENDS)
                    and not _SPECIAL.search(text, start, end)
                ):
                    last = end
                    continue
                yield first, last, style
            style = self._style(start)
            size, first, last = style.type.size, 0, 0
            if abs(style.angle - self.angle) > 0.2:
                yield start, end, style
            elif (
                not same
                or "ingdings" in style.font
                or _SPECIAL.search(text, start, end)
                or abs(xs[end - 1] - xs[start]) > 0.8 * size * (end - start)
            ):
                yield from self._pieces(start, end, size)
            elif style.type.bold:  # an anchor in a heading may leave a gap that only looks like a space
                yield start, end, style
            else:
                first, last = start, end
        if first < last:
            yield first, last, style

    def _pieces(self, start: int, end: int, size: float) -> Iterator[tuple[int, int, _Style]]:
        """A word's parts on different baselines, as in H₂O, in different fonts, or far apart."""
        xs, ys, first = self._xs, self._ys, start
        for n in range(start + 1, end):
            moved = abs(ys[n] - ys[n - 1]) > 0.03 * size or abs(xs[n] - xs[n - 1]) > 1.5 * size
            if moved or self._look(n) != self._look(first):
                yield first, n, self._style(first)
                first = n
        yield first, end, self._style(first)

    def _look(self, index: int) -> object:
        """Equal for characters of one style, and quicker to find."""
        shape = _text_object(self._page, index)
        _fill(shape, *_CHANNEL_POINTERS)
        return _font(shape), _render_mode(shape), _size(self._page, index), _CHANNELS[:]

    def _word(self, start: int, end: int, style: _Style) -> Word:
        text, xs, box = self._text[start:end], self._xs, self._numbers
        first, last = (start, end - 1) if xs[start] <= xs[end - 1] else (end - 1, start)  # right to left
        _loose_box(self._page, last, box)
        right = box[2] if self.direction.dx == 1 else self.direction.turn((box[0], box[3], box[2], box[1]))[2]
        if not text.isascii() or text[-1] == "\x02":
            text = text.translate(_SPELLING).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if "ingdings" in style.font or _PRIVATE.search(text):
            text = in_font(text, "symbol" if "symbol" in style.font.lower() else style.font)
        return Word(text, xs[first], max(right, xs[last]), self._ys[start], style.type)

    def _strike(self, word: Word, start: int, end: int, rules: list[Rule]) -> None:
        """A rule strikes text only if it begins where a character does, as a chart's grid does not."""
        xs, size = self._xs, word.type.size
        if not rules or len(word.text) != end - start:
            return
        starts = [x for x, y in zip(xs, self._ys, strict=True) if abs(y - word.base) < 0.5]
        rules = [rule for rule in rules if any(abs(x - rule.left) < 0.3 * size for x in starts)]
        middles = [
            (a + b) / 2 for a, b in zip(xs[start:end], [*xs[start + 1 : end], word.right], strict=True)
        ]
        crossed = [any(rule.left < x < rule.right for rule in rules) for x in middles]
        runs = groupby(zip(crossed, word.text, strict=True), lambda pair: pair[0])
        parts = [(hit, "".join(letter for _, letter in run)) for hit, run in runs]
        word.text = "".join(struck(part) if hit else part for hit, part in parts)

    def _style(self, index: int) -> _Style:
        shape, numbers = _text_object(self._page, index), self._numbers
        if not shape:
            return _NO_STYLE
        if (font := _font(shape)) not in self._fonts:
            self._fonts[font] = _describe(ctypes.cast(font, raw.FPDF_FONT))
        name, bold, italic, mono = self._fonts[font]
        _matrix(self._page, index, numbers)
        a, b, c, d = numbers[:4]
        size = abs(_size(self._page, index) * (a * d - b * c)) / (math.hypot(a, b) or 1)
        mode, (white, clear) = _render_mode(shape), _colour(shape)
        filled = mode == raw.FPDF_TEXTRENDERMODE_FILL
        bold = bold or mode == raw.FPDF_TEXTRENDERMODE_FILL_STROKE
        invisible = mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE or (clear and filled)
        return _Style(
            Type(size, bold, italic, mono), name, math.atan2(b + 1e-3, a), invisible, white and filled
        )


def _describe(font: Any) -> tuple[str, bool, bool, bool]:
    raw.FPDFFont_GetBaseFontName(font, buffer := ctypes.create_string_buffer(256), 256)
    name = buffer.value.decode(errors="replace").rpartition("+")[2]
    bold = bool(_BOLD.search(name) or max(0, raw.FPDFFont_GetFlags(font)) & 1 << 18)
    return name, bold, bool(_ITALIC.search(name)), bool(_MONO.search(name))


def _direction(dx: float, dy: float) -> Direction:
    return Direction(1 if dx >= 0 else -1, 0) if abs(dx) >= abs(dy) else Direction(0, 1 if dy > 0 else -1)
