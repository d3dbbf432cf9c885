"""The blocks of printed pages: paragraphs with their lines joined, headings by their type, and tables."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from ray_agents.core.text import CJK
from ray_agents.documents.blocks import Block, Kind, is_figure
from ray_agents.documents.layout.lines import MARKER, MAYBE_SPACE, Line, Rule, Type
from ray_agents.documents.layout.margins import running_lines
from ray_agents.documents.layout.tables import Table, with_tables
from ray_agents.documents.passages import caption

_BREAK = "\ufffe"  # a hyphen at the end of a line, until it is known whether the word has one of its own
_DOUBT = re.compile(rf"(?<![\w-])([\w-]++)([{_BREAK}{MAYBE_SPACE}])(?=([\w-]+))")
_UNSPACED = re.compile(f"[{CJK}，、。]{{2}}")
_HANGUL = re.compile("[\uac00-\ud7af]")
_NUMBERED = re.compile(r"[^\W\d]+ \d+[A-Z]?[.:] ")  # as in "Note 14. Leases"
_MAX_HEADING = 160
_REACH = 6  # pages, for a heading that is no larger than those under it

Style = tuple[float, bool, bool, bool]  # a heading's: the greater, the higher


@dataclass
class PrintedPage:
    number: int  # 0 for a lone picture
    box: tuple[float, float, float, float]  # left, top, right, bottom
    lines: list[Line]
    rules: list[Rule] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    ocr: bool = False


class Bookmark(NamedTuple):
    title: str
    level: int
    page: int | None


def page_blocks(pages: list[PrintedPage], bookmarks: Sequence[Bookmark] = ()) -> list[Block]:
    body = _body_type(pages)
    running = running_lines(
        [(page.number, page.box[1], page.box[3], page.lines) for page in pages], body.size
    )
    stamps = Counter(note for page in pages for note in page.notes)
    levels: dict[int | None, dict[str, int]] = defaultdict(dict)  # by page: a title may recur at any level
    for bookmark in bookmarks:
        if letters := _letters(bookmark.title):
            levels[bookmark.page][letters] = bookmark.level
    blocks: list[Block] = []
    styles: dict[int, Style] = {}
    last_table: tuple[int, Table] | None = None
    for page in pages:
        place = (
            (f"page {page.number}", f"page={page.number}", page.ocr) if page.number else ("", "", page.ocr)
        )
        lines = [line for line in page.lines if id(line) not in running] or page.lines
        opening = len(blocks)
        # A bookmark may point at the foot of the page before.
        marked = levels[None] | levels[page.number - 1] | levels[page.number]
        parts = list(_parts(lines, page.rules, body, marked))
        for part in parts:
            if isinstance(part, Table):
                block = Block.table([part.header, *part.rows], int(bool(part.header)))
                if last_table and last_table[0] + 1 == opening >= len(blocks) - (not part.header):
                    block = _continued(block, part, *last_table, blocks)
                last_table = len(blocks), part
            else:
                block = _paragraph(part, body)
                level = marked.get(_letters(block.text), 0) if len(block.text) < 2 * _MAX_HEADING else 0
                closing = part is parts[-1] and part[0].type.italic  # a remark, with nothing under it
                if (style := None if closing else _heading_style(part, block.text, body)) or level:
                    block = replace(block, kind="heading", level=level)
                    styles[len(blocks)] = style or (0, False, False, False)
            blocks.append(replace(block, place=place[0], fragment=place[1], ocr=place[2]))
        blocks += [Block(note, "note", *place) for note in page.notes if note and stamps[note] < 3]
    return _with_levels(_unbroken(blocks), styles)


def _body_type(pages: list[PrintedPage]) -> Type:
    letters: Counter[Type] = Counter()
    for page in pages:
        for line in page.lines:
            letters[Type(round(line.type.size, 1), line.type.bold, False, line.type.mono)] += len(
                line.cells[0].text
            )
    return max(letters, key=letters.__getitem__, default=Type(10))


def _parts(
    lines: list[Line], rules: list[Rule], body: Type, marked: Mapping[str, int]
) -> Iterator[Table | list[Line]]:
    """Tables, and the lines of each paragraph."""
    drops = sorted(d for a, b in pairwise(lines) if 0.9 < (d := (b.base - a.base) / b.type.size) < 2.6)
    leading = min(drops[len(drops) // 4], 2.6 if len(drops) > 8 else 1.55) if drops else 1.2
    if not body.mono:  # the spaces that align code part no columns
        for line in lines:
            if line.type.mono and not any(is_figure(cell.text) for cell in line.cells[1:]):
                line.cells = [replace(line.cells[0], text=line.text, right=line.right)]
    paragraph: list[Line] = []
    for item in with_tables(lines, rules):
        if paragraph and (
            isinstance(item, Table)
            or _opens_paragraph(paragraph[-1], item, leading)
            or (marked and (_letters(item.text) in marked or _letters(paragraph[-1].text) in marked))
        ):
            yield paragraph
            paragraph = []
        if isinstance(item, Table):
            yield item
        else:
            paragraph.append(item)
    if paragraph:
        yield paragraph


def _opens_paragraph(above: Line, line: Line, leading: float) -> bool:
    size, drop = line.type.size, (line.base - above.base) / line.type.size
    wrapped = _is_full(above, line)
    runs_on = wrapped and line.text[0].islower()
    if drop < 0:  # the top of the next column
        return not runs_on
    if drop > max(1.22 * leading, 1.45) or abs(above.type.size - size) > 0.13 * size:
        return not (runs_on and drop < 2.2 and above.type == line.type and above.text[-1] not in ".:;")
    if above.type[1:] != line.type[1:]:
        return not wrapped or (line.type.bold and not runs_on and above.text[-1] in ".:")
    if line.type.bold and line.text[0] == "(" and not wrapped:
        return True  # the units under a table's title
    ended = above.text[-1] in ".!?。！？" and not line.type.mono
    return ended and (not wrapped or (line.left > above.left + size and not _is_item(above)))


def _is_full(above: Line, line: Line) -> bool:
    """Whether the next line's first word would not have fitted."""
    first, size = line.cells[0], line.type.size
    long = above.right - above.left > 15 * size and not above.type.mono
    if long and first.text[0].islower() and above.text[-1] not in ".:;":
        return True  # a sentence that runs on, in a paragraph narrower than its column
    letters = 1 if _UNSPACED.match(first.text) else len(first.text.partition(" ")[0])
    word = (first.right - first.left) * (letters + 1) / len(first.text)
    return above.right + word + size > above.margin - 0.04 * (above.margin - above.left) and (
        above.right - above.left > 8 * size
    )


def _is_item(line: Line) -> bool:
    marker, _, rest = line.text.partition(" ")
    return bool(rest and MARKER.fullmatch(marker))


def _paragraph(lines: list[Line], body: Type) -> Block:
    if not body.mono and all(line.type.mono for line in lines):
        left = min(line.left for line in lines)
        return Block.code("\n".join(" " * round((x.left - left) / x.type.size / 0.6) + x.text for x in lines))
    text = _spelled(lines[0])
    for above, line in pairwise(lines):
        if text[-1] == "-" and text[-2:-1].isalpha() and line.text[0].isalnum():
            text = text[:-1] + (_BREAK if line.text[0].islower() else "-")
        elif (
            not _is_full(above, line)
            or len(line.cells) > 1
            or (text[-1] + line.text[0]).isdigit()
            or (_is_item(line) and (text[-1] in ".:;" or not line.text[0].isalnum()))
        ):
            text += "\n"
        elif not _UNSPACED.match(text[-1] + line.text[0]) or _HANGUL.match(text[-1]):
            text += " "
        text += _spelled(line)
    kind: Kind = "note" if text[0] in "¹²³⁴⁵⁶⁷⁸⁹⁽" else "list" if _is_item(lines[0]) else "paragraph"
    return Block(text, kind)


def _spelled(line: Line) -> str:
    """Figures that stand apart must not run together, even outside a table."""
    apart = any(is_figure(a.text) and is_figure(b.text) for a, b in pairwise(line.cells))
    return (" | " if apart else " ").join(cell.text for cell in line.cells)


def _heading_style(lines: list[Line], text: str, body: Type) -> Style | None:
    first = lines[0]
    size, bold, italic, mono = first.type
    if len(lines) > 4 or len(text) > _MAX_HEADING or sum(map(str.isalpha, text)) < max(2, len(text) / 3):
        return None
    sentence = text[-1] in ",;" or (text[-1] in ".。" and len(text) > 80) or text[0].islower()
    if text[0] in "(•" or (mono and not body.mono) or (sentence and size < 1.3 * body.size):
        return None
    centred = first.indent > 4 * size and abs(first.margin - first.right - first.indent) < 3 * size
    aside = italic and len(lines) == 1 and len(text) < 80 and text[-1].isalnum()
    bold = not body.bold and all(line.type.bold for line in lines)
    if size > 1.15 * body.size or (
        size > 0.85 * body.size and (bold or aside or (centred and text.isupper()))
    ):
        return (
            round(max(size / body.size, 1) * 8),
            centred or text.isupper() or bool(_NUMBERED.match(text)),
            bold,
            not italic,
        )
    return None


def _with_levels(blocks: list[Block], styles: dict[int, Style]) -> list[Block]:
    """A bookmark gives a heading's level. Any other is one below the last heading in greater type."""
    listed: dict[Style, Counter[int]] = defaultdict(Counter)
    for n, style in styles.items():
        if blocks[n].level:
            listed[style][blocks[n].level] += 1
    above: list[tuple[Style, int, int]] = []  # with its level and page
    for n, style in styles.items():
        block = blocks[n]
        page = int(block.fragment.removeprefix("page=") or 0)
        while any(kept[0] == style[0] and at < page - _REACH for kept, _, at in above):
            above.pop()
        subtitle = n - 1 in styles and styles[n - 1] == style and blocks[n - 1].place == block.place
        while above and above[-1][0] <= style and not subtitle:
            above.pop()
        level = block.level or (above[-1][1] + 1 if above else 1)
        if not block.level and listed[style].total() > 2:
            level = listed[style].most_common(1)[0][0]
        above.append((style, level, page))
        blocks[n] = replace(Block.heading(block.text, level, block.place, block.fragment), ocr=block.ocr)
    return blocks


def _continued(block: Block, table: Table, at: int, before: Table, blocks: list[Block]) -> Block:
    """A table that goes on from the page before keeps that one's caption and header."""
    if len(table.rows[0]) != len(before.rows[0]):
        return block
    words_only = not any(is_figure(cell) for row in before.rows for cell in row)
    if table.header not in ([], before.header) and not (words_only and not table.bold_header):
        return block
    table.header = before.header
    return replace(block, header="\n".join([*caption(blocks, at), blocks[at].header]).strip())


def _unbroken(blocks: list[Block]) -> list[Block]:
    """Settle line-end hyphens and doubtful spaces, by how the document spells the words elsewhere."""
    doubtful = {n for n, block in enumerate(blocks) if _BREAK in block.text or MAYBE_SPACE in block.text}
    if not doubtful:
        return blocks
    whole = " ".join(block.text for block in blocks).lower().replace("\n", " ").split(" ")
    known = {word.strip(".,;:()") for word in set(whole)}
    halves = [word.partition(_BREAK) for word in known if _BREAK in word]
    hyphenates = (
        sum((a + b in known) - (f"{a}-{b}" in known) for a, _, b in halves) >= -len(halves) / 4
        or len(halves) < 8
    )

    def join(match: re.Match[str]) -> str:
        first, second = match[1].lower(), match[3].lower()
        one, both = first + second in known, first in known and second in known
        if match[2] == MAYBE_SPACE:
            return match[1] + " " * (both or not one)
        compound = f"{first}-{second}" in known or "-" in first + second
        return match[1] + "-" * (compound or (not one and (not hyphenates or (both and len(first) > 2))))

    def settled(text: str) -> str:
        return _DOUBT.sub(join, text).replace(_BREAK, "-").replace(MAYBE_SPACE, " ")

    return [
        replace(block, text=settled(block.text), header=settled(block.header)) if n in doubtful else block
        for n, block in enumerate(blocks)
    ]


def _letters(heading: str) -> str:
    """A heading as its bookmark has it: without its number and spacing."""
    return "".join(heading.lstrip("0123456789. ").split())
