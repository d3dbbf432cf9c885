"""Tables with merged cells, laid out so that each value stands in its own column."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ray_agents.core.errors import UsageError
from ray_agents.documents.blocks import Block, count_header_rows, is_figure

MAX_COLUMNS = 1000
MAX_CELLS = 1_000_000  # of one table, where a merged cell counts for each place that it covers
MERGED = "←"  # stands for the cell to its left, where saying a figure again would double it

_CURRENCY = re.compile(r"[$¢£¤¥\u20a0-\u20c0]")
_CLOSER = re.compile(r"\)%?|%\)?")


@dataclass(eq=False, slots=True)
class Cell:
    text: str
    columns: int = 1
    rows: int = 1


Grid = list[list[Cell | None]]


def cell_text(blocks: Iterable[Block]) -> str:
    """Blocks on one line, with a table's rows and cells still apart."""
    parts = []
    for block in blocks:
        if block.kind == "table":
            parts.append(
                "; ".join(", ".join(filter(None, row[2:-2].split(" | "))) for row in block.text.splitlines())
            )
        else:
            parts.append(
                block.words
                if block.level
                else block.text.strip("`~\n")
                if block.kind == "code"
                else block.text
            )
    parts = [" ".join(part.split()) for whole in parts for part in whole.splitlines() if part.strip()]
    # Figures on lines of their own must not read as one figure with spaces in it.
    return "".join(
        ("; " if a[-1].isdigit() and b[0].isdigit() else " ") + b for a, b in pairwise([" ", *parts])
    ).strip()


def grid_of(rows: Iterable[Iterable[Cell]]) -> Grid:
    """Each cell in every place that it covers. `rows` name a merged cell once, as HTML does."""
    grid: Grid = []
    hanging: dict[int, tuple[Cell, int]] = {}  # by column: a cell from above, and the row where it ends
    width = 0
    for n, cells in enumerate(rows):
        hanging = {column: held for column, held in hanging.items() if held[1] > n}
        row: dict[int, Cell] = {column: cell for column, (cell, _) in hanging.items()}
        column = 0
        for cell in cells:
            while column in row:
                column += 1
            for covered in range(column, column + min(max(cell.columns, 1), max(1, MAX_COLUMNS - column))):
                row[covered] = cell
                if cell.rows > 1:
                    hanging[covered] = cell, n + cell.rows
        grid.append([row.get(column) for column in range(max(row, default=-1) + 1)])
        if (width := max(width, len(row))) * n > MAX_CELLS:
            raise UsageError(f"It has a table of over {MAX_CELLS:,} cells: split it.")
    return grid


def table_of(grid: Grid, header_rows: int | None = None) -> Block:
    """A cell that spans rows is said in each, and a heading that spans columns over each."""
    if header_rows:
        header_rows = sum(any(cell and cell.text.strip() for cell in row) for row in grid[:header_rows])
    grid = [row for row in grid if any(cell and cell.text.strip() for cell in row)]
    rows = list(map(list, zip(*_needed_columns(grid), strict=True)))
    if not header_rows and rows:
        header_rows = count_header_rows(
            [[cell.text.strip() if cell else "" for cell in row] for row in rows[:8]]
        )
    return Block.table([_texts(row, n < (header_rows or 0)) for n, row in enumerate(rows)], header_rows)


def _needed_columns(grid: Grid) -> list[Sequence[Cell | None]]:
    """Without those that only make space, or only hold a figure's currency sign or closing bracket."""
    width = max(map(len, grid), default=0)
    for row in grid:
        filled = [cell for cell in dict.fromkeys(row) if cell and cell.text.strip()]
        for first, second in itertools.pairwise(filled):
            a, b = first.text.strip(), second.text.strip()
            if _CLOSER.fullmatch(b) and is_figure(a) and not _is_headed(second, row, grid):
                first.text, second.text = a + b, ""
            elif _CURRENCY.fullmatch(a) and (is_figure(b) or b in "—–-") and not _is_headed(first, row, grid):
                first.text, second.text = "", a + b
        row += [None] * (width - len(row))
    columns = list(zip(*grid, strict=True))
    kept: list[Sequence[Cell | None]] = []
    for n, column in enumerate(columns):
        beside = [*kept[-1:], *columns[n + 1 : n + 2]]
        if any(c and c.text.strip() and all(o[r] is not c for o in beside) for r, c in enumerate(column)):
            kept.append(column)
    return kept


def _is_headed(cell: Cell, row: list[Cell | None], grid: Grid) -> bool:
    """Whether a sign has a column of its own, such as "Currency"."""
    top = next(iter(grid[0][row.index(cell) :]), None)
    return bool(top and top.text.strip() and top.columns == 1 and grid[0].count(top) == 1)


def _texts(row: list[Cell | None], is_header: bool) -> list[str]:
    texts = []
    for n, cell in enumerate(row):
        text = cell.text.strip() if cell else ""
        if text and n and cell is row[n - 1]:
            wordy = len(text) > 40 or any(map(str.isdigit, text))
            text = (
                ""
                if cell is row[0] and not (is_header and cell is not row[-1])
                else MERGED
                if wordy and not is_header
                else text
            )
        texts.append(text)
    return texts
