"""A document as the index stores it. The rows are made where the file is read, and so on all cores."""

import re
from typing import NamedTuple

from ray_agents.documents.document import Document
from ray_agents.documents.sections import page_number
from ray_agents.documents.terms import context_terms, terms
from ray_agents.documents.vectors import key_of, model_text

COVER = 1500  # characters at the start of a document, which say whose and what it is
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
    for passage in document.passages:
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


def field_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().casefold())


def field_value(value: str) -> str:
    return " ".join(value[:_MAX_VALUE].casefold().split())


def number(value: str) -> float | None:
    """A plain number. `1,200` is not one, since it is 1.2 to half the world."""
    if re.fullmatch(r"\s*[-+]?\d{1,15}(?:\.\d*)?(?:[eE][-+]?\d\d?)?\s*", value[:_MAX_VALUE]):
        return float(value[:_MAX_VALUE])
    return None
