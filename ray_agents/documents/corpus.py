"""An index as the ranker sees it: a source of candidates and of counts."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import lru_cache
from heapq import nlargest

from tantivy import Query

from ray_agents.core.evidence import Passage
from ray_agents.documents.files import File
from ray_agents.documents.names import COVER, PATH, Named, find_named
from ray_agents.documents.scoring import Entry
from ray_agents.documents.vectors import Vector, VectorIndex
from ray_agents.documents.words import Words, among

SHORT_DOCUMENT = 8  # passages: an entry about one thing, which may lead to another
_BY_NAME, _COMMON_NAME = 25, 600  # passages: taken for the names in one match, and that make a name useless
_EXACT = 20_000  # passages; among more, the nearest vectors are found by the approximate index


# A document with sections, such as a manual's page, is no single entry unless it is tiny.
_IS_SHORT = f"""CASE WHEN documents.passages > {SHORT_DOCUMENT} THEN 0 WHEN documents.passages <= 2 THEN 1
ELSE (SELECT min(context) = max(context) FROM passages AS own WHERE own.document = documents.id) END"""
_SELECT = f"""SELECT passages.id, file, url || fragment AS url, documents.title, text, context, place, ocr,
passages.key, title_terms, context_terms, text_terms, {_IS_SHORT} AS short FROM {{}}
JOIN documents ON document = documents.id JOIN files ON file = files.id"""
PASSAGES = _SELECT.format("passages")
_IN = "IN (SELECT value FROM json_each(?))"


def passage_of(row: sqlite3.Row) -> Passage:
    return Passage(row["url"], row["title"], row["text"], row["context"], row["place"], bool(row["ocr"]))


class IndexCorpus:
    def __init__(self, db: sqlite3.Connection, words: Words, files: Sequence[File]) -> None:
        self.size = words.size
        self.count = lru_cache(20_000)(words.count)
        self._db, self._words = db, words
        self._sizes = {file.id: file.passages for file in files}
        self._naming = lru_cache(5000)(self._name)
        self._files: Collection[int] | None = None
        self._documents: Collection[int] | None = None
        self._vectors: VectorIndex | None = None
        self._vector = b""
        self._filters: list[Query] = []

    def narrowed(
        self,
        files: list[int] | None,
        documents: list[int] | None,
        vectors: VectorIndex | None,
        vector: Vector,
    ) -> "IndexCorpus":
        """For one query: what its filters allow, and its vector."""
        view = copy(self)
        view._files, view._documents, view._vectors, view._vector = files, documents, vectors, vector
        view._filters = [among(f, ids) for f, ids in (("file", files), ("document", documents)) if ids]
        return view

    def named(self, query: str) -> Named:
        named = find_named(query, self._naming)
        allowed = named.files.keys() if self._files is None else named.files.keys() & set(self._files)
        return Named({file: named.files[file] for file in allowed}, named.terms)

    def matching(self, weights: Mapping[str, float], limit: int, files: Collection[int] = ()) -> list[Entry]:
        filters = [*self._filters, among("file", files)] if files else self._filters
        return self._entries("id", self._words.best(weights, limit, *filters) if weights else ())

    def similar(self, limit: int, files: Collection[int] = ()) -> list[Entry]:
        if not self._vectors:
            return []
        keys = self._keys(files) if files or self._filters else None
        if keys is None:
            nearest = self._vectors.nearest(self._vector, limit * (20 if files or self._filters else 1))
        else:
            scores = self._vectors.similarities(self._vector, keys)
            nearest = nlargest(limit, scores, key=scores.__getitem__)
        return self._entries("key", nearest, files, 2 * limit)

    def similarities(self, entries: Collection[Entry]) -> dict[Entry, float]:
        if not self._vectors:
            return {}
        scores = self._vectors.similarities(self._vector, (entry.key for entry in entries))
        return {entry: scores[entry.key] for entry in entries if entry.key in scores}

    def naming(self, counts: Mapping[str, int]) -> Iterator[Entry]:
        about = "SELECT id FROM documents WHERE subject = ? AND passages <= ? LIMIT 3"
        documents = [id for name in counts for (id,) in self._db.execute(about, [name, SHORT_DOCUMENT])]
        yield from self._entries("document", documents)
        yield from self.matching({name: 1 for name, n in counts.items() if n <= _COMMON_NAME}, _BY_NAME)

    def _name(self, term: str, phrase: str) -> tuple[float, dict[int, float]]:
        files = dict(map(tuple, self._db.execute("SELECT file, weight FROM names WHERE term = ?", [term])))
        exact = any(weight > COVER for weight in files.values())
        if len(term) >= 3 and not term.isdigit():  # `postgres` for `postgresql`, `mgm` for `mgmresorts`
            starting = "SELECT file FROM names WHERE term > ?1 AND term < ?1 || char(1114111) AND weight = ?2"
            files = {file: COVER for (file,) in self._db.execute(starting, [term, PATH])} | files
        if not files:
            return 0, {}
        expected = sum(self._sizes.get(file, 0) for file in files) / max(1, self.size)
        if expected > 0.9:
            return 0, {}
        total = self._words.count_in_text(phrase)
        inside = self._words.count_in_text(phrase, among("file", files))
        # A word that the text hardly uses proves little.
        share = (inside + 2 * exact) / (total + (4 if exact else 0.3))
        return (share - expected) / (1 - expected), files

    def _allowed(self, files: Collection[int]) -> tuple[str, list[str]]:
        scopes = [("file", files or None), ("file", self._files), ("document", self._documents)]
        used = [(column, ids) for column, ids in scopes if ids is not None]
        return "".join(f" AND {column} {_IN}" for column, _ in used), [json.dumps([*ids]) for _, ids in used]

    def _keys(self, files: Collection[int]) -> list[int] | None:
        """Of all the passages that are allowed, unless they are too many to compare one by one."""
        tests, values = self._allowed(files)
        select = f"SELECT key FROM documents JOIN passages ON document = documents.id WHERE 1 {tests} LIMIT ?"
        keys = [key for (key,) in self._db.execute(select, [*values, _EXACT + 1])]
        return keys if len(keys) <= _EXACT else None

    def _entries(
        self, column: str, ids: Iterable[int], files: Collection[int] = (), limit: int = -1
    ) -> list[Entry]:
        # Tantivy has applied the filters to what it found.
        tests, values = ("", []) if column == "id" else self._allowed(files)
        joined = _SELECT.format(
            f"json_each(?) AS chosen CROSS JOIN passages ON passages.{column} = chosen.value"
        )
        rows = self._db.execute(f"{joined} WHERE 1 {tests} LIMIT ?", [json.dumps([*ids]), *values, limit])
        return [
            Entry(
                row["id"],
                passage_of(row),
                row["title_terms"],
                row["context_terms"],
                row["text_terms"],
                row["file"],
                row["key"],
                bool(row["short"]),
            )
            for row in rows
        ]
