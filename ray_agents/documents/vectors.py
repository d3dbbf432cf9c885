"""Passages' vectors: kept by their text in SQLite, so that each is made once, and searched with USearch."""

import hashlib
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ray_agents.core.errors import UsageError
from ray_agents.core.evidence import Passage
from ray_agents.documents.blocks import is_figure

Vector = bytes  # of length 1, as 16-bit floats: plain data, which needs no NumPy to pass on

_BATCH = 10_000
_MAX_TOP = 150  # characters of a table's caption and header


def require_vectors() -> None:
    if not find_spec("usearch"):
        raise UsageError("The vector index is not installed: run pip install 'ray-agents[vectors]'.")


def _usearch() -> Any:
    """USearch loads a library's symbols globally, and importing ONNX Runtime after that crashes."""
    with suppress(ImportError):
        import_module("onnxruntime")
    return import_module("usearch.index").Index


def model_text(passage: Passage) -> str:
    """What an embedding or reranking model reads of a passage.

    A small one reads only the start, so that is not spent on distant headings or on a table's figures.
    """
    path, _, top = passage.context.partition("\n")
    headings = path.split(" > ")[-2:] if path else [passage.title]
    lines = [line for line in passage.text.splitlines() if not (line[:1] == "#" and line.strip("# ") in path)]
    parts = [_wording(headings), _wording(top.splitlines())[:_MAX_TOP], _wording(lines)]
    return "\n".join(filter(None, parts))


def _wording(lines: Iterable[str]) -> str:
    def of_row(row: str) -> str:
        cells = dict.fromkeys(cell.strip() for cell in row.split("|"))
        return ", ".join(cell for cell in cells if any(map(str.isalnum, cell)) and not is_figure(cell))

    return "\n".join(filter(str.strip, (of_row(line) if line[:1] == "|" else line for line in lines)))


def key_of(text: str) -> int:
    """63 bits, which both SQLite and USearch take as a key."""
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()) >> 1


def pack(rows: Any) -> list[Vector]:
    import numpy

    matrix = numpy.asarray(rows, numpy.float32)
    lengths = numpy.linalg.norm(matrix, axis=1, keepdims=True).clip(1e-9)
    return [row.tobytes() for row in (matrix / lengths).astype("<f2")]


def similarities(query: Vector, vectors: Sequence[Vector]) -> list[float]:
    found: list[float] = (_matrix(vectors) @ _matrix([query])[0]).tolist()
    return found


def _matrix(vectors: Sequence[Vector]) -> Any:
    import numpy

    return numpy.frombuffer(b"".join(vectors), "<f2").reshape(len(vectors), -1).astype(numpy.float32)


def _file_name(model: str) -> str:
    return hashlib.sha256(model.encode()).hexdigest()[:16]


class VectorCache:
    """All that one model has embedded, for any collection. It outlives the indexes and their formats."""

    def __init__(self, home: Path, model: str) -> None:
        folder = home / "indexes" / "vectors"
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        path = folder / f"{_file_name(model)}.1.sqlite"  # 1 is the version of its format
        self._db = sqlite3.connect(path, timeout=60, check_same_thread=False)
        self._db.execute("CREATE TABLE IF NOT EXISTS vectors (key INTEGER PRIMARY KEY, vector BLOB)")

    def close(self) -> None:
        self._db.close()

    def __contains__(self, key: int) -> bool:
        return bool(self._db.execute("SELECT 1 FROM vectors WHERE key = ?", [key]).fetchone())

    def get(self, key: int) -> Vector:
        return bytes(self._db.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone()[0])

    def put(self, pairs: Iterable[tuple[int, Vector]]) -> None:
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", pairs)


def vector_file(folder: Path, model: str) -> Path:
    return folder / f"{_file_name(model)}.usearch"


def write_vectors(folder: Path, home: Path, model: str, keys: set[int]) -> bool:
    """Make an index's file hold the cached vectors of `keys`, and no others. Returns whether it changed."""
    import numpy

    path = vector_file(folder, model)
    index = _usearch().restore(str(path)) if path.exists() else None
    held = set(numpy.asarray(index.keys).tolist()) if index else set()
    if held == keys:
        return False
    if index and held - keys:
        index.remove(numpy.array(sorted(held - keys), numpy.uint64))
    new = sorted(keys - held)
    with closing(VectorCache(home, model)) as cache:
        for start in range(0, len(new), _BATCH):
            matrix = _matrix([cache.get(key) for key in new[start : start + _BATCH]])
            if index is None:
                index = _usearch()(ndim=matrix.shape[1], metric="cos", dtype="i8")
            index.add(numpy.array(new[start : start + _BATCH], numpy.uint64), matrix)
    assert index is not None
    index.save(str(partial := path.with_suffix(".part")))
    partial.replace(path)
    return True


class VectorIndex:
    """An index's file of vectors, mapped into memory and not read into it."""

    def __init__(self, path: Path) -> None:
        self._index = _usearch().restore(str(path), view=True, expansion_search=256)

    def nearest(self, query: Vector, limit: int) -> list[int]:
        keys: list[int] = self._index.search(_matrix([query])[0], limit, threads=1).keys.tolist()
        return keys

    def similarities(self, query: Vector, keys: Iterable[int]) -> dict[int, float]:
        """Exact, for those of `keys` that have a vector."""
        import numpy

        wanted = numpy.fromiter(set(keys), numpy.uint64)
        if not len(wanted) or not len(held := wanted[self._index.contains(wanted)]):
            return {}
        matrix = numpy.vstack(self._index.get(held, numpy.float32))
        scores = matrix @ _matrix([query])[0] / numpy.linalg.norm(matrix, axis=1).clip(1e-9)
        return dict(zip(held.tolist(), scores.tolist(), strict=True))
