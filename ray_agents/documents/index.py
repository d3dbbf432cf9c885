"""Reading an index: searching it, and listing and opening its documents."""

import json
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from ray_agents.core.errors import ToolError
from ray_agents.core.evidence import Passage
from ray_agents.documents import files as naming
from ray_agents.documents.corpus import PASSAGES, IndexCorpus, passage_of
from ray_agents.documents.files import File
from ray_agents.documents.names import name_terms
from ray_agents.documents.ranking import search
from ray_agents.documents.retriever import DocumentInfo, DocumentQuery
from ray_agents.documents.rows import field_name, field_value, number
from ray_agents.documents.sections import on_pages, split_pages
from ray_agents.documents.store import WORDS, connect, revision
from ray_agents.documents.vectors import Vector, VectorIndex, vector_file
from ray_agents.documents.words import Words

MAX_READ = 50_000  # passages at once
_OPERATORS = ("=", "!=", "<", "<=", ">", ">=")


class Index:
    """Any thread may use it, one at a time. It follows the changes that other processes make."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self._open: _Revision | None = None

    def close(self) -> None:
        with self._lock:
            if self._open:
                self._open.db.close()
            self._open = None

    def search(self, query: DocumentQuery, model: str = "", vector: Vector = b"") -> list[Passage]:
        """The best passages first. With the query's `vector` from `model`, by meaning as well as by words."""
        with self._reading() as index:
            files, documents = index.scope(query)
            if query.limit < 1 or [] in (files, documents):
                return []
            corpus = index.corpus.narrowed(files, documents, index.vectors(model) if vector else None, vector)
            return search(query.text, corpus, query.limit)

    def read(self, url: str) -> list[Passage]:
        """A document by its URL or name, or what follows `#`. Only the index is read, never the disk.

        Nothing, if there is no such document.
        """
        address, pages = split_pages(url.strip())
        with self._reading() as index:
            found, fragment = index.named(address, naming.called)
            if len(found) > 1:
                names = ", ".join(file.name for file in found[:10])
                raise ToolError(f"{len(found):,} documents are called that. Give one's whole name: {names}")
            passages = index.passages(found[0], fragment) if found else []
        return on_pages(passages, pages) if pages and passages else passages

    def list_documents(self, query: DocumentQuery, offset: int = 0) -> list[DocumentInfo]:
        """Files. Records are listed if the query has conditions, or names nothing but their file."""
        with self._reading() as index:
            files = index.files
            if text := query.text.strip():
                files = naming.within(files, text) or index.with_words(text)
            by_id = {file.id: file for file in files}
            _, documents = index.scope(query)
            if documents is None and not (text and len(files) == 1 and files[0].records):
                return [file.info for file in files[offset : offset + query.limit]]
            rows = index.db.execute(
                """SELECT file, record, documents.title, documents.date FROM documents
                JOIN files ON file = files.id WHERE file IN (SELECT value FROM json_each(?1))
                AND (?2 = 'null' OR documents.id IN (SELECT value FROM json_each(?2)))
                ORDER BY name, documents.id LIMIT ?3 OFFSET ?4""",
                [json.dumps([*by_id]), json.dumps(documents), query.limit, offset],
            )
            return [
                DocumentInfo(f"{by_id[file].name}#{record}", title, day) if record else by_id[file].info
                for file, record, title, day in rows
            ]

    def files(self) -> list[File]:
        """Those that have any text, by name."""
        with self._reading() as index:
            return index.files

    def undated(self) -> int:
        """How many documents no date filter can judge."""
        return sum(file.undated for file in self.files())

    def faults(self) -> tuple[list[str], list[str]]:
        """Why each file that was not read was not, and what was left out of the others."""
        with self._reading() as index:
            rows = index.db.execute("SELECT problem, warnings FROM files ORDER BY url").fetchall()
        return [problem for problem, _ in rows if problem], [w for _, kept in rows for w in json.loads(kept)]

    def keys(self) -> list[int]:
        """Of the vectors that its passages need, in the passages' order."""
        with self._reading() as index:
            return [
                *dict.fromkeys(key for (key,) in index.db.execute("SELECT key FROM passages ORDER BY id"))
            ]

    def by_keys(self, keys: Iterable[int]) -> dict[int, Passage]:
        with self._reading() as index:
            query = f"{PASSAGES} WHERE key IN (SELECT value FROM json_each(?))"
            return {row["key"]: passage_of(row) for row in index.db.execute(query, [json.dumps([*keys])])}

    @contextmanager
    def _reading(self) -> Iterator["_Revision"]:
        with self._lock:
            try:
                if not (current := revision(self.folder)):
                    raise ToolError(f"The index {self.folder} has been deleted. Ask again to build it anew.")
                if self._open is None or self._open.name != current:
                    self.close()
                    self._open = _Revision(self.folder, current)
                self._open.db.execute("BEGIN")
                with self._open.db:
                    yield self._open
            except sqlite3.DatabaseError as error:
                raise ToolError(f"The index {self.folder} is damaged ({error}): delete it.") from None


class _Revision:
    """The index between two changes, with what is worth keeping in memory until the next."""

    def __init__(self, folder: Path, name: str) -> None:
        self.name, self.db = name, connect(folder)
        self.db.row_factory = sqlite3.Row
        columns = "id, url, name, title, date, pages, records, fields, passages, undated"
        rows = self.db.execute(f"SELECT {columns} FROM files WHERE passages ORDER BY name")
        self.files = [File(*row) for row in rows]
        self.corpus = IndexCorpus(self.db, Words(folder / WORDS), self.files)
        self._folder = folder
        self.vectors = lru_cache(2)(self._vectors)
        self.named = lru_cache(256)(self._named)

    def _vectors(self, model: str) -> VectorIndex | None:
        return VectorIndex(path) if (path := vector_file(self._folder, model)).exists() else None

    def _named(self, typed: str, match: naming.Match) -> tuple[list[File], str]:
        """The files, and the fragment that follows. A file's own name may hold a `#` too."""
        splits = [(typed[:n], typed[n + 1 :]) for n, mark in enumerate(typed[:1000]) if mark == "#"][:5]
        if not typed.lower().startswith("file:") and (whole := naming.called(self.files, typed)):
            return whole, ""
        for name, fragment in splits or [(typed, "")]:
            if name and (found := match(self.files, name)):
                return found, fragment
        return [], ""

    def passages(self, file: File, fragment: str) -> list[Passage]:
        select = f"{PASSAGES} WHERE file = ? {{}} ORDER BY passages.id"
        if file.records and fragment:
            rows = self.db.execute(
                select.format("AND record IN (?, ?)"), [file.id, fragment, unquote(fragment)]
            )
            if passages := [*map(passage_of, rows)]:
                return passages
        if file.passages > MAX_READ:
            raise ToolError(f"{file.name} is too large to open whole. Search within it, and open one record.")
        passages = [*map(passage_of, self.db.execute(select.format(""), [file.id]))]
        if not fragment:
            return passages
        wanted = unquote(fragment).casefold()
        if found := [p for p in passages if unquote(p.url.partition("#")[2]).casefold() == wanted]:
            return found
        raise ToolError(f"{file.name} has no #{fragment[:100]}. Leave that out to open all of it.")

    def with_words(self, text: str) -> list[File]:
        """The files that have all these words in their path, title or cover."""
        ids = {file.id for file in self.files}
        for term in name_terms(text[:200]) or [""]:
            ids &= {file for (file,) in self.db.execute("SELECT file FROM names WHERE term = ?", [term])}
        return [file for file in self.files if file.id in ids]

    def scope(self, query: DocumentQuery) -> tuple[list[int] | None, list[int] | None]:
        """The ids of the files and of the documents that the query's filters allow. None is all."""
        files, tests = None, dict[str, Collection[object]]()
        if query.within.strip():
            found, fragment = self.named(split_pages(query.within.strip())[0], naming.within)
            if not found:
                raise ToolError(f"No document, folder or pattern is called {query.within[:200]!r}.")
            files = [file.id for file in found]
            if fragment and found[0].records:
                tests["record IN (?, ?)"] = [fragment, unquote(fragment)]
        if query.after or query.before:
            period = [str(query.after or ""), str(query.before or "9999-12-31")]
            tests["(date = '' OR date BETWEEN ? AND ?)"] = period
        for n, condition in enumerate(query.where[:20]):
            test, values = self._test(*condition)
            tests[f"id IN (SELECT document FROM fields AS f{n} WHERE name = ? AND {test})"] = values
        if not tests:
            return files, None
        values = [value for given in tests.values() for value in given]
        rows = self.db.execute(f"SELECT id FROM documents WHERE {' AND '.join(tests)}", values)
        return files, [id for (id,) in rows]

    def _test(self, field: str, operator: str, value: str) -> tuple[str, list[object]]:
        name, amount = field_name(field), number(value)
        if not self.db.execute("SELECT 1 FROM fields WHERE name = ? LIMIT 1", [name]).fetchone():
            known = dict.fromkeys(name for file in self.files for name in json.loads(file.fields))
            listed = f"The fields are: {', '.join([*known][:40])}." if known else "There are no records."
            raise ToolError(f"No record has the field {field[:80]!r}. {listed}")
        if operator not in _OPERATORS:
            raise ToolError(f"A condition's operator is one of {' '.join(_OPERATORS)}.")
        if amount is None:
            return f"value {operator} ?", [name, field_value(value)]
        # A year can be held against a whole date.
        dated = f"value GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]*' AND substr(value, 1, 4) {operator} ?"
        other = "OR (number IS NULL AND value NOT GLOB '[0-9][0-9][0-9][0-9]-*')" * (operator == "!=")
        return f"(number {operator} ? OR ({dated}) {other})", [name, amount, value.strip()]
