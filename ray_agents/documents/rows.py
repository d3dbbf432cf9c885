"""A document as the index stores it. The rows are made where the file is read, and so on all cores."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ray_agents.core.evidence import Passage
from ray_agents.core.text import byte_size
from ray_agents.documents.document import Document
from ray_agents.documents.sections import page_number
from ray_agents.documents.terms import context_terms, terms
from ray_agents.documents.vectors import key_of, model_text

COVER = 1500  # characters at the start of a document, which say whose and what it is
_FEW = 8  # passages
_SHORT, _JOINED = 600, 1400  # bytes: of a passage that takes in the next, and of both
_MAX_VALUE = 200  # characters of a field that a filter can match


class PassageRow(NamedTuple):
    fragment: str
    text: str
    context: str
    place: str
    ocr: bool
    key: int  # of its vector
    context_terms: str
    text_terms: str


class DocumentRows(NamedTuple):
    id: str
    title: str
    date: str
    pages: int
    cover: str
    fields: list[tuple[str, str, float | None]]
    passages: list[PassageRow]


def rows_of(document: Document) -> DocumentRows:
    passages = []
    for passage in _joined(document):
        fragment, key = "".join(passage.url.partition("#")[1:]), key_of(model_text(passage))
        found = context_terms(passage.context), " ".join(terms(passage.text))
        passages.append(
            PassageRow(fragment, passage.text, passage.context, passage.place, passage.ocr, key, *found)
        )
    return DocumentRows(
        document.id,
        document.title,
        document.metadata.get("date", ""),
        (document.passages and page_number(document.passages[-1])) or 0,
        "" if document.id else "\n".join(passage.text for passage in document.passages[:30])[:COVER],
        [(field_name(n), field_value(v), number(v)) for n, v in document.metadata.items() if v],
        passages,
    )


def _joined(document: Document) -> Sequence[Passage]:
    """In a long document with headings, a short paragraph is found and understood better with the next.

    What is joined is still an unbroken piece of the text, in one place and under one heading.
    """
    passages = document.passages
    if len(passages) <= _FEW or len({passage.context for passage in passages}) < 3:
        return passages
    text, joined, start, end = document.text, list[Passage](), 0, 0
    for passage in passages:
        if (opens := text.find(passage.text, end)) < 0:
            return passages
        end = opens + len(passage.text)
        if joined and _belong_together(joined[-1], passage):
            joined[-1] = replace(joined[-1], text=text[start:end])
        else:
            joined.append(passage)
            start = opens
    return joined


def _belong_together(first: Passage, second: Passage) -> bool:
    sizes = byte_size(first.text), byte_size(second.text)
    return (
        all(getattr(first, name) == getattr(second, name) for name in ("url", "context", "place", "ocr"))
        and not second.text.startswith("#")
        and min(sizes[0], 2 * sizes[1]) < _SHORT
        and sum(sizes) <= _JOINED
    )


def field_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().casefold())


def field_value(value: str) -> str:
    return " ".join(value[:_MAX_VALUE].casefold().split())


def number(value: str) -> float | None:
    """A plain number. `1,200` is not one, since it is 1.2 to half the world."""
    if re.fullmatch(r"\s*[-+]?\d{1,15}(?:\.\d*)?(?:[eE][-+]?\d\d?)?\s*", value[:_MAX_VALUE]):
        return float(value[:_MAX_VALUE])
    return None
