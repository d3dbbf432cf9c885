"""Finding tables among a page's lines, and putting each cell in its column."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ray_agents.documents.blocks import is_figure
from ray_agents.documents.layout.lines import Cell, Line, Rule

_MAX_LABELS = 7  # lines with no values between two rows of one table
_MAX_HEADER = 8
_NOTHING = re.compile(r"\W{0,2}[—–-]\W?")


@dataclass
class Table:
    header: list[str]  # empty if it has none
    rows: list[list[str]]
    bold_header: bool = False


@dataclass
class _Column:
    left: float
    right: float

    def overlap(self, cell: Cell) -> float:
        """Negative if there is a gap between them."""
        return min(self.right, cell.right) - max(self.left, cell.left)

    def take_in(self, cell: Cell) -> None:
        self.left, self.right = min(self.left, cell.left), max(self.right, cell.right)


class _Spacing(NamedTuple):
    edge: float  # how far labels reach
    pitch: float  # from one row of figures to the next; 0 if there are too few
    parted: bool  # by rules or space, so that lines which are not so parted may be one row


def with_tables(lines: list[Line], rules: list[Rule]) -> Iterator[Line | Table]:
    """The lines, with a table in the place of those that make one."""
    done = n = 0
    while n < len(lines):
        rows = _rows_from(lines, n) if len(lines[n].cells) > 1 else []
        if len(rows) < 2 or not _are_aligned([lines[row] for row in rows]):
            n += 1
            continue
        start, end = _extent(lines, rows, done)
        yield from lines[done:start]
        yield _table(lines[start:end], rules)
        done = n = end
    yield from lines[done:]


def _has_figures(line: Line) -> bool:
    return any(is_figure(cell.text) or _NOTHING.fullmatch(cell.text) for cell in line.cells[1:])


def _drop(above: Line, line: Line) -> float:
    return (line.base - above.base) / max(above.type.size, line.type.size)


def _rows_from(lines: list[Line], first: int) -> list[int]:
    """The lines of several cells that belong with the first."""
    rows, figures = [first], _has_figures(lines[first])
    for n in range(first + 1, len(lines)):
        line, last = lines[n], lines[rows[-1]]
        if not 0 < _drop(lines[n - 1], line) < 4.5:
            break
        if len(line.cells) > 1:
            has_figures = _has_figures(line)
            apart = _drop(last, line) > 2.2
            if figures and not has_figures and apart and _heads(lines, n):
                break
            rows.append(n)
            figures |= has_figures
        elif line.left < last.cells[1].left - 2 * line.type.size and line.indent < 12 * line.type.size:
            values = max(lines[row].cells[-1].left for row in rows[-3:])
            if line.right > values + line.type.size or n - rows[-1] > _MAX_LABELS:
                break  # prose, which runs under the columns
    return rows


def _heads(lines: list[Line], n: int) -> bool:
    """Whether a line of words is the header of the next table, and not a row of this one."""
    return any(map(_has_figures, lines[n + 1 : n + 5])) and (
        lines[n].type.bold
        or lines[n].indent > 8 * lines[n].type.size
        or lines[n].cells[-1].text[-1].isdigit()
    )


def _are_aligned(rows: list[Line]) -> bool:
    """Justified prose has gaps too, but narrower ones. So has a title in two parts."""
    wide = sum(
        _has_figures(row) or any(b.left - a.right > 1.6 * row.type.size for a, b in pairwise(row.cells))
        for row in rows
    )
    fullest = max(rows, key=lambda row: len(row.cells))
    above_header = (
        _drop(*rows[:2]) > 3 and not any(map(_has_figures, rows[:2])) and any(map(_has_figures, rows))
    )
    is_title = above_header or rows[0].right < fullest.cells[1].left
    return wide >= len(rows) / 2 and not is_title


def _extent(lines: list[Line], rows: list[int], floor: int) -> tuple[int, int]:
    """With the headings above that span columns, and the lines that the first and last row wrap to."""
    start, end = rows[0], rows[-1] + 1
    fullest = max((lines[row] for row in rows), key=lambda line: len(line.cells))
    values = fullest.cells[1].left - 3 * fullest.type.size
    middle = (min(lines[row].left for row in rows) + fullest.right) / 2
    while start > floor and rows[0] - start < 4 and 0 < _drop(above := lines[start - 1], lines[start]) < 2.2:
        centred = abs((above.left + above.right) / 2 - middle) < 2 * above.type.size
        if above.left < max(values, fullest.cells[0].right) or centred or len(above.cells) > 1:
            break
        start -= 1
    while start > floor and lines[start].text[0].islower() and _has_figures(lines[rows[0]]):
        if (
            lines[start - 1].right > values + 3 * fullest.type.size
            or not 0 < _drop(*lines[start - 1 : start + 1]) < 1.45
        ):
            break
        start -= 1
    while end < len(lines) and 0 < _drop(lines[end - 1], below := lines[end]) < 1.45:
        label = below.right < fullest.cells[1].left and below.text[0].islower()
        if len(below.cells) > 1 or not (label or below.left > fullest.cells[1].left - 2):
            break
        end += 1
    return start, end


def _table(lines: list[Line], rules: list[Rule]) -> Table:
    count = _header_lines(lines)
    head, body = lines[:count], lines[count:]
    columns = _columns(body, head)
    header = [""] * len(columns)
    rows = _unwrapped(body, [_cells(line, columns) for line in body], columns, rules)
    lowest = next((line for line in reversed(head) if len(line.cells) > 1), None)
    for line in reversed(head):
        header = list(map(_joined, _header_cells(line, header, columns, rules), header))
        for cell in line.cells if line is lowest else ():  # what is above may be centred on these
            if len(under := _under(cell, columns)) == 1:
                columns[under[0]].take_in(cell)
    return Table(header if head else [], rows, bool(head) and head[-1].type.bold)


def _header_lines(lines: list[Line]) -> int:
    """Those down to the last that has words over the columns, before the first figure."""
    first = next((n for n, line in enumerate(lines) if _has_figures(line)), None)
    opening = next(n for n, line in enumerate(lines) if len(line.cells) > 1)
    if first is not None and first <= _MAX_HEADER:
        edge = min(line.left for line in lines[first:])
        values = min(cell.left for cell in lines[first].cells[1:] if not cell.text[0].isalpha())
        over = [
            n
            for n, line in enumerate(lines[:first])
            if len(line.cells) > 1 or line.left > (edge + values) / 2
        ]
        full = [n for n in over if len(lines[n].cells) >= len(lines[first].cells)]
        for n in full[1:]:  # a second whole row, in plain type, is one that happens to have no figure
            if not lines[n].type.bold and lines[n].text[0].isupper():
                return n
        return over[-1] + 1 + _is_aside(lines[over[-1] + 1]) if over else 0
    count = opening + 1
    while lines[opening].type.bold and count < min(_MAX_HEADER, len(lines) - 1) and lines[count].type.bold:
        count += 1
    return count


def _is_aside(line: Line) -> bool:
    """Such as "(in millions)", which holds for all the columns."""
    return len(line.cells) == 1 and len(line.text) > 8 and line.text[0] + line.text[-1] == "()"


def _columns(body: list[Line], head: list[Line]) -> list[_Column]:
    """The fullest rows set the columns. Others widen them, or add one where there is none."""
    columns: list[_Column] = []
    for line in sorted(body, key=lambda line: -len(line.cells)):
        for cell in line.cells:
            under = [columns[n] for n in _under(cell, columns)]
            if not under and (
                len(line.cells) > 1 or not columns or cell.right < min(c.left for c in columns)
            ):
                if near := _free_column(cell, line, columns):
                    under = [near]
                else:
                    columns.append(_Column(cell.left, cell.right))
            if len(under) == 1 and len(line.cells) > 1:
                under[0].take_in(cell)
    if head and len(head[-1].cells) > len(columns):  # a column may have a heading and no values
        extra = [cell for cell in head[-1].cells if all(column.overlap(cell) <= 0 for column in columns)]
        columns += [_Column(c.left, c.right) for c in extra[: len(head[-1].cells) - len(columns)]]
    return sorted(columns, key=lambda column: column.left)


def _free_column(cell: Cell, line: Line, columns: list[_Column]) -> _Column | None:
    """One that a short cell only just misses, as a centred dash or an indented label does."""
    near = max(columns, key=lambda column: column.overlap(cell), default=None)
    if near is None or any(near.overlap(other) > near.overlap(cell) for other in line.cells):
        return None
    return near if near.overlap(cell) > -1.5 * line.type.size else None


def _cells(line: Line, columns: list[_Column]) -> list[str]:
    row = [""] * len(columns)
    for cell in line.cells:
        for part in _split(cell, columns) if len(line.cells) > 1 else [cell]:
            under = _under(part, columns)
            n = under[0] if under else _nearest(part, columns)
            if row[n] and n + 1 < len(row) and is_figure(part.text) and is_figure(row[n]):
                n += 1
            row[n] = _joined(row[n], part.text.replace(" %", "%") if is_figure(part.text) else part.text)
    return row


def _split(cell: Cell, columns: list[_Column]) -> list[Cell]:
    """Cells of neighbouring columns may be so close that they were taken for one."""
    apart = (
        len(cell.parts) > 1
        and len(_under(cell, columns)) > 1
        and all(len(_under(part, columns)) <= 1 for part in cell.parts)
    )
    return cell.parts if apart else [cell]


def _under(cell: Cell, columns: list[_Column]) -> list[int]:
    return [n for n, column in enumerate(columns) if column.left < cell.right and cell.left < column.right]


def _nearest(cell: Cell, columns: list[_Column]) -> int:
    return max(range(len(columns)), key=lambda n: columns[n].overlap(cell))


def _header_cells(line: Line, below: list[str], columns: list[_Column], rules: list[Rule]) -> list[str]:
    """A heading goes over each column that it spans. `below` is what the lines under it have said."""
    cells = [part for cell in line.cells for part in _split(cell, columns)]
    row = [""] * len(columns)
    if _is_aside(line) and not any(below):
        return [line.text, *row[1:]]
    if (
        len(cells) == len(columns)
        or (len(cells) == len(columns) - 1 > 0 and cells[0].left > columns[0].right)
    ) and (not any(below[1:]) or all(len(_under(cell, columns)) == 1 for cell in cells)):
        return [*row[len(cells) :], *(cell.text for cell in cells)]
    size = line.type.size
    labels = [cell for cell in cells if cell.left < columns[0].left + 4 * size]
    cells, row[0] = cells[len(labels) :], " ".join(cell.text for cell in labels)
    groups = _groups(below, cells, size, columns)
    for n, cell in enumerate(cells):
        span = _underlined(cell, line, columns, rules) or (groups and groups[n])
        for column in span or _centred(cell, cells, size, below, columns):
            row[column] = _joined(row[column], cell.text)
    return row


def _underlined(cell: Cell, line: Line, columns: list[_Column], rules: list[Rule]) -> list[int]:
    size, middle = line.type.size, (cell.left + cell.right) / 2
    for rule in rules:
        if (
            line.base < rule.y < line.base + size
            and columns[0].left + 4 * size < rule.left < middle < rule.right
        ) and sum(rule.left < other.right and other.left < rule.right for other in line.cells) == 1:
            return [n for n in _under(Cell("", rule.left + size, rule.right - size), columns) if n]
    return []


def _groups(below: list[str], cells: list[Cell], size: float, columns: list[_Column]) -> list[list[int]]:
    """Where the same headings come again under each of the cells, as in "2030 2031 2030 2031"."""
    width = (len(columns) - 1) // max(1, len(cells))
    groups = [list(range(1 + n * width, 1 + (n + 1) * width)) for n in range(len(cells))]
    said = {tuple(re.sub(r"\d", "", below[n]) for n in group) for group in groups}
    over = all(
        group and abs(columns[group[0]].left + columns[group[-1]].right - cell.left - cell.right) < 6 * size
        for cell, group in zip(cells, groups, strict=True)
    )
    return groups if len(cells) > 1 < width and len(said) == 1 and all(below[1:]) and over else []


def _centred(
    cell: Cell, cells: list[Cell], size: float, below: list[str], columns: list[_Column]
) -> list[int]:
    """The columns over which a heading is centred. A short one may as well be one column's, and wrapped."""
    under = [n for n in _under(cell, columns) if n]
    own = [n for n in range(1, len(columns)) if max(cells, key=columns[n].overlap) is cell]
    spans = [own[a:b] for a in range(len(own)) for b in range(a + 2, len(own) + 1)]
    off = [abs(columns[s[0]].left + columns[s[-1]].right - cell.left - cell.right) / 2 for s in spans]
    widest = max((s for s, miss in zip(spans, off, strict=True) if miss < 1.5 * size), key=len, default=[])
    dated = any(map(str.isdigit, cell.text)) or all(below[n][-1:].isdigit() for n in widest)
    if widest and any(below[1:]) and (dated or (len(under) != 1 and len(widest) <= len(under) + 2)):
        return widest
    return under or [_nearest(cell, columns)]


def _unwrapped(
    lines: list[Line], rows: list[list[str]], columns: list[_Column], rules: list[Rule]
) -> list[list[str]]:
    """Rows whose cells wrap, each as one row."""
    labels = [line.cells[0].right for line, row in zip(lines, rows, strict=True) if row[0]]
    values = columns[min(1, len(columns) - 1)].left
    edge = max((right for right in labels if right < values), default=values)
    edge = max(edge, columns[0].left + 0.6 * (values - columns[0].left))
    pairs = list(pairwise(lines))
    steps = sorted(_drop(a, b) for a, b in pairs if _has_figures(a) and _has_figures(b))
    ruled = [_is_ruled(a, b, rules) for a, b in pairs]
    drops = [_drop(a, b) for a, b in pairs]
    parted = [rule or drop > 1.15 * min(drops) for rule, drop in zip(ruled, drops, strict=True)]
    spacing = _Spacing(edge, steps[len(steps) // 4] if len(steps) > 3 else 0, sum(parted) > len(pairs) / 5)
    joined = [rows[0]]
    for (above, line), row, rule in zip(pairs, rows[1:], ruled, strict=True):
        if _drop(above, line) < 1.55 and not rule and _continues(joined[-1], row, above, line, spacing):
            joined[-1] = list(map(_joined, joined[-1], row))
        else:
            joined.append(row)
    return joined


def _is_ruled(above: Line, line: Line, rules: list[Rule]) -> bool:
    low = line.base - 0.5 * line.type.size
    return any(above.base < rule.y < low and rule.left < line.left + 5 < rule.right for rule in rules)


def _continues(before: list[str], row: list[str], above: Line, line: Line, spacing: _Spacing) -> bool:
    pairs, drop = list(zip(before[1:], row[1:], strict=True)), _drop(above, line)
    if any(a and b and (is_figure(a) or is_figure(b) or _NOTHING.fullmatch(b)) for a, b in pairs):
        return False
    if not row[0] or drop < 0.8 or (not any(before[1:]) and drop < 0.88 * spacing.pitch):
        return True
    if before[0].endswith(":") or not before[0]:
        return False
    label = line.cells[0]
    word = (label.right - label.left) * (len(row[0].split()[0]) + 1) / len(row[0])
    full = above.cells[0].right + word > spacing.edge and above.type.bold == line.type.bold
    runs_on = row[0][0].islower() and (full or not before[0][0].islower())
    if any(before[1:]) and any(row[1:]):
        return runs_on and spacing.parted and drop < 1.35
    if any(before[1:]):
        return runs_on or (full and label.left > above.left + 2 and len(row[0]) < 20 and row[0][-1] != ":")
    unclosed = before[0].count("(") > before[0].count(")") or before[0].endswith((",", ";", "-", "—", "–"))
    next_row = row[0].endswith(":") or label.left < above.left - 1 or 1.3 < spacing.pitch < 1.03 * drop
    return runs_on or unclosed or (full and not next_row)


def _joined(first: str, second: str) -> str:
    return first + second if first[-1:] == "-" and first[-2:-1].isalpha() else f"{first} {second}".strip()
