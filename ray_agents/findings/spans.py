"""The narrowest part of a passage that supports a statement: sentences, or table rows under their header."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from ray_agents.core.evidence import Passage
from ray_agents.core.statements import sentence_spans
from ray_agents.documents.terms import keywords, terms
from ray_agents.findings.figures.matching import Notation, mentions, passage_source
from ray_agents.findings.figures.parse import figures

FIGURE_WEIGHT = 3  # in words
HEADER_REACH = 20_000  # characters above a row in which its header is looked for

# A line break ends a piece, unless it only wraps a sentence.
_BLOCK = re.compile(r"\|.*|(?:.+(?<![.!?:|\d)%])\n(?=[^\W\dA-Z])|.{50,}[a-z,] ?\n(?=[\w$€£(]))*.+")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_RULE = re.compile(r"[\s|:-]*")


@dataclass(frozen=True)
class Piece:
    """A sentence, or a table's row."""

    text: str
    terms: frozenset[str]
    header: tuple[str, ...] = ()  # of a row: the lines that name its columns and units


def narrowest(statement: str, passage: Passage) -> list[Piece]:
    """The fewest pieces that hold what `passage` has of the statement's figures and words, in order."""
    pieces = pieces_of(passage.text, passage.context)
    if len(pieces) < 2:
        return [*pieces]
    source = passage_source(passage)
    written = {known.figure.written for m in mentions(statement) for known, _ in source.find(m, bare=True)}
    return cover(statement, pieces, [*written]) or [*pieces]


def cover(
    statement: str, pieces: Sequence[Piece], written: Sequence[str] = (), least: int = 2
) -> list[Piece]:
    """Take the piece that adds most, until none adds `least` words. The `written` figures weigh more."""
    weights = dict.fromkeys(keywords(statement), 1) | {f" {figure}": FIGURE_WEIGHT for figure in written}
    held = [{*(piece.terms & weights.keys()), *_holding(piece.text, written)} for piece in pieces]
    chosen: list[int] = []
    while weights and held:
        gains = [sum(weights.get(item, 0) for item in each) for each in held]
        best = max(range(len(pieces)), key=lambda i: (gains[i], len(held[i]), -len(pieces[i].text)))
        if gains[best] < (least if chosen else 1):
            break
        chosen.append(best)
        covered = held[best].union(*map(terms, pieces[best].header))
        headed = _holding("\n".join(pieces[best].header), written)
        weights = {item: weight for item, weight in weights.items() if item not in covered | headed}
    # A row brings its header, so that need not be taken by itself.
    headers = {line for i in chosen for line in pieces[i].header}
    return [pieces[i] for i in sorted(chosen) if pieces[i].text not in headers]


def _holding(text: str, written: Sequence[str]) -> set[str]:
    """Which of the figures stand whole in `text`. A space sets them apart from words."""
    return {f" {w}" for w in written if w in text and {*_NUMBER.findall(w)} <= {*_NUMBER.findall(text)}}


def span_text(passage: Passage, chosen: Sequence[Piece]) -> str:
    """Each line of it stands word for word in the passage or in its context."""
    wanted = {*chosen}
    pieces = [piece for piece in pieces_of(passage.text, passage.context) if piece in wanted]
    return "\n".join(dict.fromkeys(line for piece in pieces for line in (*piece.header, piece.text)))


def excerpt(passage: Passage, text: str) -> Passage:
    """A part of `passage`. If that is a table's row, its context gains the header and the units."""
    above = passage.text[: passage.text.find(text) + len(text)][-HEADER_REACH:]
    *_, last = [None, *_pieces(above, passage.context)] if "|" in above else [None]
    header = [line for line in (last.header if last else ()) if line not in text]
    return replace(
        passage, text=text, context="\n".join(dict.fromkeys([*passage.context.splitlines(), *header]))
    )


@lru_cache(maxsize=1024)
def pieces_of(text: str, context: str = "") -> tuple[Piece, ...]:
    return tuple(_pieces(text, context))


def _pieces(text: str, context: str) -> Iterator[Piece]:
    header = [line for line in context.split("\n") if _heads_a_table(line)]
    in_body = False
    for block in _BLOCK.finditer(text := text.replace("\r\n", " \n")):
        line = block[0].strip()
        if _RULE.fullmatch(line):
            continue
        if not line.startswith("|"):
            header, in_body = [*([] if in_body else header), *[line] * _heads_a_table(line)], False
            for start, end in sentence_spans(text, *block.span()):
                yield Piece(text[start:end], frozenset(terms(text[start:end])))
            continue
        columns = [each for each in header if each.startswith("|")]
        if not in_body and (not columns or (len(columns) < 3 and _continues_header(line))):
            yield Piece(line, frozenset(terms(line)))
            header.append(line)
        else:
            in_body = True
            yield Piece(line, frozenset(terms(line)), tuple(header))


def _heads_a_table(line: str) -> bool:
    """A header row, or a short line that states the table's scale or unit."""
    if line.startswith("|"):
        return not _RULE.fullmatch(line)
    if len(line) >= 120 or line.endswith("."):
        return False
    notation = Notation.of(line)
    return bool(notation.scales) or any(unit.kind != "time" for unit in notation.units)


def _continues_header(row: str) -> bool:
    found = figures(row)
    return all(figure.is_year for figure in found) and (len(found) > 1 or not row.split("|")[1].strip())
