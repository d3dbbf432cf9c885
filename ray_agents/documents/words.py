"""The index of terms, in Tantivy. It only proposes candidates and counts terms: `ranking` orders them."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import tantivy
from tantivy import Occur, Query

_BOOSTS = {"text": 1.0, "context": 0.3, "title": 0.3}
_WRITER_BYTES = 128 * 2**20


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_integer_field("id", indexed=True, fast=True)
    for name in ("file", "document"):
        builder.add_integer_field(name, indexed=True)
    for name in _BOOSTS:  # they are given as terms already
        builder.add_text_field(name, tokenizer_name="whitespace")
    return builder.build()


SCHEMA = _schema()


def create_words(folder: Path) -> None:
    folder.mkdir()
    tantivy.Index(SCHEMA, str(folder))


class WordWriter:
    def __init__(self, folder: Path) -> None:
        self._writer = tantivy.Index.open(str(folder)).writer(_WRITER_BYTES, 1)

    def add(self, ids: tuple[int, int, int], title: str, context: str, text: str) -> None:
        entry = tantivy.Document()
        for name, id in zip(("id", "document", "file"), ids, strict=True):
            entry.add_integer(name, id)
        entry.add_text("title", title)
        entry.add_text("context", context)
        entry.add_text("text", text)
        self._writer.add_document(entry)

    def remove_file(self, file: int) -> None:
        self._writer.delete_documents_by_query(Query.term_query(SCHEMA, "file", file))

    def remove_after(self, id: int) -> None:
        later = Query.range_query(SCHEMA, "id", tantivy.FieldType.Integer, id + 1, 2**62)
        self._writer.delete_documents_by_query(later)

    def commit(self) -> None:
        self._writer.commit()

    def close(self) -> None:
        self._writer.wait_merging_threads()


def among(field: str, ids: Collection[int]) -> Query:
    """A filter by `file` or `document`."""
    return Query.const_score_query(Query.term_set_query(SCHEMA, field, list(ids)), 0)


class Words:
    """The index as it was when this was opened. A phrase is one term, or several joined by spaces."""

    def __init__(self, folder: Path) -> None:
        index = tantivy.Index.open(str(folder))
        index.config_reader("manual")
        self._searcher = index.searcher()
        self.size = self._searcher.num_docs

    def count(self, phrase: str) -> int:
        """About how many passages hold the phrase, in their title, context or text."""
        if " " not in phrase:
            return min(self.size, max(self._searcher.doc_freq(field, phrase) for field in _BOOSTS))
        return self._count(_any(_phrase(field, phrase) for field in _BOOSTS))

    def count_in_text(self, phrase: str, *filters: Query) -> int:
        return self._count(_all(_phrase("text", phrase), *filters))

    def best(self, weights: Mapping[str, float], limit: int, *filters: Query) -> list[int]:
        """The ids of the passages that best match these phrases, by BM25."""
        query = _any(
            Query.boost_query(_phrase(field, phrase), weight * boost)
            for phrase, weight in weights.items()
            for field, boost in _BOOSTS.items()
        )
        found = self._searcher.search(_all(query, *filters) if filters else query, limit, count=False)
        ids = self._searcher.fast_field_values("id", [address for _, address in found.hits])
        return [int(id or 0) for id in ids]

    def _count(self, query: Query) -> int:
        return int(self._searcher.search(query, 1, count=True).count)  # type: ignore[attr-defined]


def _phrase(field: str, phrase: str) -> Query:
    if " " in phrase:
        return Query.phrase_query(SCHEMA, field, [*phrase.split()])
    return Query.term_query(SCHEMA, field, phrase, "freq")


def _any(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def _all(*queries: Query) -> Query:
    return Query.boolean_query([(Occur.Must, query) for query in queries])
