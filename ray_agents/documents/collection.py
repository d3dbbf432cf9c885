"""The user's own files, kept in step with a full-text index."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote, unquote

from filelock import FileLock

from ray_agents.core.errors import ToolError, UsageError
from ray_agents.core.evidence import Passage
from ray_agents.documents.index import Index
from ray_agents.documents.readers import is_document, read_file

_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "__MACOSX", "site-packages")
_SKIPPED_PREFIXES = (".", "~$")  # hidden files, and the locks that Word leaves


class Documents:
    """Files and folders to search. Each set of paths has an index of its own, which processes may share."""

    def __init__(self, paths: Sequence[str], home: Path) -> None:
        self._roots = sorted({Path(path).expanduser().resolve() for path in paths})
        self._home = home.resolve()
        name = hashlib.sha256(b"\0".join(map(os.fsencode, self._roots))).hexdigest()[:16]
        self._file = self._home / "indexes" / f"{name}.sqlite"
        self._index: Index | None = None
        self._lock = threading.Lock()

    def update(self) -> list[str]:
        """Index new and changed files, and drop removed ones. Returns a warning for each that is skipped."""
        warnings: list[str] = []
        files = {path.as_uri(): path for root in self._roots for path in self._walk(root, warnings)}
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with FileLock(self._file.with_suffix(".lock")), closing(Index.create(self._file)) as index:
                stamps = index.stamps()
                for url in stamps.keys() - files.keys():
                    index.remove(url)
                for url, path in files.items():
                    if (stamp := _stamp(path)) != stamps.get(url):
                        index.put(url, stamp, read_file(path))
                warnings += index.problems()
                empty = index.is_empty()
        except (OSError, sqlite3.Error) as error:
            raise UsageError(
                f"Cannot write the index {self._file} ({error}): delete it, or set RAY_AGENTS_HOME elsewhere."
            ) from None
        if empty:
            advice = warnings[0] if warnings else "Add Markdown, text, HTML, PDF, DOCX, JSONL or CSV files."
            raise UsageError(f"No readable documents in {', '.join(map(str, self._roots))}. {advice}")
        return [f"Skipped a file: {warning}" for warning in warnings]

    def search(self, query: str, limit: int) -> list[Passage]:
        """The best passages first. The query is plain words, never search syntax."""
        with self._reading() as index:
            return index.search(query, limit)

    def read(self, url: str) -> list[Passage]:
        """A whole document, or the record or PDF page after `#`. Only the index is read, never the disk."""
        address, _, fragment = url.strip().partition("#")
        path = unquote(address.removeprefix("file:").removeprefix("//localhost"), errors="surrogateescape")
        file = "file:///" + quote(path.lstrip("/"), errors="surrogateescape")  # however it was escaped
        with self._reading() as index:
            passages = index.read(file, unquote(fragment))
        if not passages:
            raise ToolError(f"{url} is not among the indexed documents. Use a URL that search returned.")
        return passages

    def close(self) -> None:
        with self._lock:
            if self._index:
                self._index.close()
            self._index = None

    @contextmanager
    def _reading(self) -> Iterator[Index]:
        with self._lock:
            if self._index is None and not self._file.exists():
                self.update()
            try:
                self._index = self._index or Index(self._file)
                with self._index.transaction():
                    yield self._index
            except sqlite3.DatabaseError as error:
                raise ToolError(f"The index {self._file} is damaged ({error}): delete it.") from None

    def _walk(self, root: Path, warnings: list[str]) -> Iterator[Path]:
        if not os.path.exists(root):  # noqa: PTH110 (Path.exists raises when access is denied)
            raise UsageError(f"{root} does not exist: give the path of a file or folder of documents.")
        if not root.is_dir():
            yield root
            return

        def unreadable(error: OSError) -> None:
            warnings.append(f"{error.filename} cannot be read: {error.strerror}.")

        for folder, folders, names in os.walk(root, onerror=unreadable):
            folders[:] = sorted(name for name in folders if self._is_wanted(Path(folder, name)))
            for name in sorted(names):
                if is_document(name) and not name.startswith(_SKIPPED_PREFIXES):
                    yield Path(folder, name)

    def _is_wanted(self, folder: Path) -> bool:
        return not (folder.name.startswith(".") or folder.name in _SKIPPED_FOLDERS or folder == self._home)


def _stamp(path: Path) -> str:
    """The change time moves with permissions too, and when a copy keeps the old modification time."""
    try:
        status = path.stat()
    except OSError:
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
