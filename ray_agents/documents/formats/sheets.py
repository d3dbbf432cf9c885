"""A sheet of any spreadsheet as blocks: its titles, tables and notes, which know their rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from urllib.parse import quote

from ray_agents.core.errors import UsageError
from ray_agents.documents import watchdog
from ray_agents.documents.blocks import Block, is_figure
from ray_agents.documents.document import Document
from ray_agents.documents.formats.grid import Cell, table_of

MAX_CELLS = 2_000_000  # in a file, counting the empty ones among them
MAX_XML_BYTES = 200 * 2**20

Row = dict[int, Cell]  # by column


@dataclass
class Sheet:
    """Rows and columns count from 1."""

    name: str
    hidden: bool = False
    rows: dict[int, Row] = field(default_factory=dict)
    merged: list[tuple[int, int, int, int]] = field(default_factory=list)  # left, top, right, bottom
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


class Workbook:
    def __init__(self, name: str) -> None:
        self.warnings: list[str] = []
        self._name, self._cells = name, 0
        self._blocks: list[Block] = []

    def count(self, cells: int) -> None:
        self._cells += cells
        if self._cells > MAX_CELLS:
            raise UsageError(f"{self._name} has over {MAX_CELLS:,} cells: split it, or save it as CSV.")

    def put(self, sheet: Sheet, number: int, texts: dict[int, str]) -> None:
        if row := {column: Cell(text) for column, text in texts.items() if text.strip()}:
            self.count(len(row))
            sheet.rows[number] = row
            watchdog.progress()

    def add(self, sheet: Sheet) -> None:
        for left, top, right, bottom in sheet.merged:
            if cell := sheet.rows.get(top, {}).get(left):
                self.count((right - left + 1) * (bottom - top + 1))
                for number in (n for n in range(top, bottom + 1) if n in sheet.rows):
                    sheet.rows[number] |= dict.fromkeys(range(left, right + 1), cell)
        used = {column for row in sheet.rows.values() for column in row}
        self.count(max(0, len(used) * len(sheet.rows) - sum(map(len, sheet.rows.values()))) // 10)
        if sheet.hidden_rows & sheet.rows.keys() or sheet.hidden_columns & used:
            self.warnings.append(
                f"{self._name} has hidden rows or columns in {sheet.name}, which were left out."
            )
        shown = {
            number: kept
            for number, row in sheet.rows.items()
            if number not in sheet.hidden_rows
            and (kept := {n: c for n, c in row.items() if n not in sheet.hidden_columns})
        }
        if shown:
            title = Block.heading(sheet.name + " (hidden)" * sheet.hidden)
            blocks = [title, *_blocks(shown), *(Block(note, "note") for note in sheet.notes)]
            place, fragment = f"sheet {sheet.name}", f"sheet={quote(sheet.name, safe='')}"
            self._blocks += [replace(block, place=place, fragment=fragment) for block in blocks]

    def document(self, title: str, metadata: dict[str, str]) -> Document:
        return Document(self._blocks, title, metadata, self.warnings)


def _blocks(rows: dict[int, Row]) -> Iterator[Block]:
    """A row with a single cell, above or below a table, is a title or a note."""
    for numbers in _regions(rows):
        wide = [n for n, number in enumerate(numbers) if _width(rows[number]) > 1]
        start, end = (wide[0], wide[-1] + 1) if wide else (0, len(numbers) * (len(numbers) > 3))
        while 0 < start < end and _spans_values(rows[numbers[start - 1]], rows[numbers[start]]):
            start -= 1
        while 0 < end < len(numbers) and numbers[end] == numbers[end - 1] + 1:
            end += 1
        yield from (_paragraph(rows, number) for number in numbers[:start])
        if body := numbers[start:end]:
            columns = sorted({column for number in body for column in rows[number]})
            yield replace(table_of([[rows[n].get(c) for c in columns] for n in body]), rows=tuple(body))
        yield from (_paragraph(rows, number) for number in numbers[end:])


def _paragraph(rows: dict[int, Row], number: int) -> Block:
    return Block(" ".join(next(iter(rows[number].values())).text.split()), rows=(number,))


def _width(row: Row) -> int:
    return len(set(row.values()))


def _spans_values(row: Row, below: Row) -> bool:
    """Whether a lone cell is a heading merged over some of the columns."""
    return (
        len(row) > 1
        and min(row) >= min(below)
        and (
            min(row) > min(below)
            or (len(row) == len(below) and all(cell.text.isdigit() for cell in below.values()))
        )
    )


def _regions(rows: dict[int, Row]) -> Iterator[list[int]]:
    """A new table starts at a header after an empty row, with the titles just above that header."""
    region: list[int] = []
    last_wide, figures = -1, False
    for number in rows:
        if _width(row := rows[number]) > 1:
            has_figures = any(is_figure(cell.text.strip()) for cell in row.values())
            gaps = [
                n
                for n in range(last_wide + 1, len(region) + 1)
                if n and [*region[n : n + 1], number][0] > region[n - 1] + 1
            ]
            other_shape = (
                last_wide >= 0 and len(row) != len(rows[region[last_wide]]) and len(region) > last_wide + 1
            )
            if (
                last_wide >= 0
                and gaps
                and not has_figures
                and (figures or other_shape or (last_wide < 4 and len(row) > len(rows[region[last_wide]])))
            ):
                yield region[: gaps[0]]
                region, figures = region[gaps[0] :], False
            last_wide, figures = len(region), figures or has_figures
        region.append(number)
    yield region
