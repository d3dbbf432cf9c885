"""What a document is made of: headings, paragraphs, lists, tables, code and notes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

Kind = Literal["heading", "paragraph", "list", "table", "code", "note"]

_MAX_HEADER_ROWS = 6
_FIGURE = re.compile(r"[^\w\s]*\s*[(\-−+]?\W?\s*\d[\d.,'’\s]*\)?\s*[^\w\s]{0,2}")
_YEAR = re.compile(r"(?:19|20)\d\d")


@dataclass(frozen=True, slots=True)
class Block:
    """One part of a document. `Block.heading`, `Block.table` and `Block.code` make those kinds.

    Attributes:
        text: The part as `ray-agents read` prints it, and as it is quoted.
        kind: `heading`, `paragraph`, `list`, `table`, `code` or `note`.
        place: Where a person finds it, such as "page 3". Without one, a citation names the heading above.
        fragment: What follows `#` in the URL of that place, such as "page=3".
        ocr: It was read from an image.
        level: Of a heading, from 1.
        header: A table's header rows, as they are printed.
        rows: The number that each of its lines has in the file: a spreadsheet's rows, or lines of code.
        gap: The white space between the block before and this one.
    """

    text: str
    kind: Kind = "paragraph"
    place: str = ""
    fragment: str = ""
    ocr: bool = False
    level: int = field(default=0, kw_only=True)
    header: str = field(default="", kw_only=True)
    rows: tuple[int, ...] = field(default=(), kw_only=True)
    gap: str = field(default="\n\n", kw_only=True, compare=False)

    @classmethod
    def heading(cls, words: str, level: int = 1, place: str = "", fragment: str = "") -> "Block":
        """A heading of these `words`, at a `level` from 1 to 6. `place` and `fragment` are as above."""
        level, words = min(max(level, 1), 6), " ".join(words.split())
        return cls(words and f"{'#' * level} {words}", "heading", place, fragment, level=level)

    @classmethod
    def table(
        cls,
        rows: Iterable[Iterable[str]],
        header_rows: int | None = None,
        place: str = "",
        fragment: str = "",
    ) -> "Block":
        """A table of these `rows` of cells, printed with a row to a line.

        Without `header_rows`, their number is worked out. `place` and `fragment` are as above.
        """
        cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
        cells = [row for row in cells if any(row)]
        lines = [f"| {' | '.join(row)} |" for row in cells]
        header = lines[: count_header_rows(cells) if header_rows is None else header_rows]
        return cls("\n".join(lines), "table", place, fragment, header="\n".join(header))

    @classmethod
    def code(cls, text: str) -> "Block":
        """This `text` between fences, as in Markdown."""
        text, fence = text.strip("\n").rstrip(), "~~~~" if "```" in text else "```"
        return cls(text and f"{fence}\n{text}\n{fence}", "code")

    @property
    def words(self) -> str:
        """A heading without its marks."""
        return self.text.partition("\n")[0].lstrip("#").rstrip().removesuffix(" #").strip()


def is_figure(cell: str) -> bool:
    """Whether a cell holds a value, as a year at the head of a column does not."""
    return len(cell) < 40 and bool(_FIGURE.fullmatch(cell)) and not _YEAR.fullmatch(cell)


def count_header_rows(rows: Sequence[Sequence[str]]) -> int:
    """The first row heads a table. So does each next one that fills in a row with gaps or spanning cells."""
    count = 1
    for above, row in pairwise(rows[:_MAX_HEADER_ROWS]):
        if any(map(is_figure, row[1:])):
            break
        incomplete = len(above) < len(row) or not all(above[1:]) or len(set(above)) < len(above)
        if not (row[0] in ("", above[0]) or (incomplete and any(row[1:]))):
            break
        count += 1
    return count
