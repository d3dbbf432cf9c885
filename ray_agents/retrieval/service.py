"""What answers a `LookUp`: the indexes and the small local models of one process. Every call blocks."""

import threading
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from ray_agents.core.host import LookUp
from ray_agents.core.text import byte_size
from ray_agents.documents.index import Index
from ray_agents.documents.store import revise, revision, writing
from ray_agents.documents.vectors import (
    Vector,
    VectorCache,
    model_text,
    pack,
    similarities,
    vector_file,
    write_vectors,
)
from ray_agents.models.encoders import embed_locally, rerank_locally

OF_AN_INDEX = ("search", "read", "list_documents", "undated")
OF_A_MODEL = ("embed", "rerank")
# The rest read or write the cache of vectors, which only the caller's node has.


class LookUpService:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._indexes: dict[Path, Index] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        for folder in list(self._indexes):
            self.forget(folder)

    def forget(self, folder: Path) -> None:
        if index := self._indexes.pop(folder, None):
            index.close()

    def answer(self, folder: Path, request: LookUp) -> Any:
        with self._lock:
            index = self._indexes.setdefault(folder, Index(folder))
        if request.method in OF_AN_INDEX:
            return getattr(index, request.method)(*request.arguments)
        if request.method in OF_A_MODEL:
            return getattr(self, request.method)(*request.arguments)
        return getattr(_Vectors(index, self._home, request.arguments[0]), request.method)(
            *request.arguments[1:]
        )

    @staticmethod
    def embed(model: str, texts: Sequence[str], queries: bool) -> list[Vector]:
        return pack(embed_locally(model, texts, queries))

    rerank = staticmethod(rerank_locally)


class _Vectors:
    """One model's vectors for one index."""

    def __init__(self, index: Index, home: Path, model: str) -> None:
        self._index, self._home, self._model = index, home, model
        self._marker = vector_file(index.folder, model).with_suffix(".revision")

    def _cache(self) -> closing[VectorCache]:
        return closing(VectorCache(self._home, self._model))

    def missing(self) -> list[int]:
        """The keys of the passages that the model has yet to embed."""
        if self._is_complete():
            return []
        with self._cache() as cache:
            return [key for key in self._index.keys() if key not in cache]  # noqa: SIM118 (no dict)

    def size(self, keys: Sequence[int]) -> int:
        """Of their texts, in bytes."""
        batches = (self.texts(keys[n : n + 5000]) for n in range(0, len(keys), 5000))
        return sum(byte_size(text) for batch in batches for text in batch.values())

    def texts(self, keys: Sequence[int]) -> dict[int, str]:
        return {key: model_text(passage) for key, passage in self._index.by_keys(keys).items()}

    def keep(self, vectors: dict[int, Vector]) -> None:
        with self._cache() as cache:
            cache.put(vectors.items())

    def similarities(self, query: Vector, keys: Sequence[int]) -> dict[int, float]:
        """For those that are cached."""
        with self._cache() as cache:
            held = {key: cache.get(key) for key in keys if key in cache}
        return dict(zip(held, similarities(query, [*held.values()]), strict=True)) if held else {}

    def finish(self) -> bool:
        """Make the vectors searchable. False if some are missing."""
        if self._is_complete():
            return True
        with writing(folder := self._index.folder):
            if self.missing():
                return False
            if write_vectors(folder, self._home, self._model, set(self._index.keys())):
                revise(folder)
            self._marker.write_text(revision(folder))
        return True

    def _is_complete(self) -> bool:
        return self._marker.exists() and self._marker.read_text() == revision(self._index.folder)
