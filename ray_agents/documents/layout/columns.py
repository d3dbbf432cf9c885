"""The order in which a page's lines are read: down one column of prose, and then down the next."""

from collections.abc import Iterator
from itertools import pairwise

from ray_agents.core.text import byte_size
from ray_agents.documents.layout.lines import Line, Rule, Word, line_of, rows_of

_PROSE = 18  # bytes, in the shortest full line of a column
_MAX_GUTTERS = 12


def reading_order(words: list[Word], rules: list[Rule], depth: int = 6) -> list[Line]:
    rows = rows_of(words)
    for gutter in _gutters(rows) if depth else ():
        for start, end in _bands(rows, gutter, rules):
            band = [word for row in rows[start:end] for word in row]
            left, right = [w for w in band if w.left < gutter], [w for w in band if w.left >= gutter]
            if _is_prose(right) and _is_prose(left):
                above, below = ([word for row in part for word in row] for part in (rows[:start], rows[end:]))
                parts = ((above, depth - 1), (left, depth - 1), (right, depth - 1), (below, depth - 1))
                return [line for part, more in parts for line in reading_order(part, rules, more)]
    lines = [line for row in rows if (line := line_of(row))]
    edges = sorted(line.right for line in lines)
    margin = min((line.left for line in lines), default=0)
    for line in lines:
        line.margin, line.indent = edges[-1 - len(edges) // 12], line.left - margin
    return lines


def _gutters(rows: list[list[Word]]) -> list[float]:
    """Just left of where a line starts in the middle of a sentence, some way into the page."""
    edge = min((row[0].left for row in rows), default=0)
    starts = {
        round(word.left) - 2.0
        for row in rows
        for before, word in pairwise([row[0], *row])
        if word.left - edge > 8 * word.type.size
        and (word is before or word.left - before.right > 0.7 * word.type.size)
        and _is_mid_sentence(word.text)
    }
    return sorted(starts)[:_MAX_GUTTERS]


def _is_mid_sentence(text: str) -> bool:
    return text[0].isalpha() and not text[0].isupper()


def _bands(rows: list[list[Word]], gutter: float, rules: list[Rule]) -> Iterator[tuple[int, int]]:
    """Runs of rows down which the gutter is clear."""
    across = [rule.y for rule in rules if rule.left < gutter - 20 and gutter + 20 < rule.right]
    start = 0
    for n, row in enumerate(rows):
        size, above = row[0].type.size, rows[n - 1][0].base if n else row[0].base
        crossed = any(word.left < gutter and gutter - 0.4 * size < word.right for word in row)
        if crossed or row[0].base - above > 4 * size or any(above < y < row[0].base for y in across):
            if n - start > 1:
                yield start, n
            start = n + crossed
    if len(rows) - start > 1:
        yield start, len(rows)


def _is_prose(words: list[Word]) -> bool:
    """Most lines fill the column, and sentences run on from one to the next, as a table's cells do not."""
    cells = [line.cells[0] for row in rows_of(words) if (line := line_of(row))]
    long = [cell for cell in cells if byte_size(cell.text) >= _PROSE]
    if len(long) < 2:
        return False
    left, right = min(cell.left for cell in long), sorted(cell.right for cell in long)[len(long) * 3 // 4]
    full = [byte_size(cell.text) >= _PROSE and cell.right > right - (right - left) / 4 for cell in cells]
    runs_on = sum(
        filled and _is_mid_sentence(following.text)
        for filled, following in zip(full, cells[1:], strict=False)
    )
    return sum(full) >= 0.4 * len(cells) and runs_on >= 0.25 * (len(cells) - 1)
