"""The user's own files, kept in step with an index."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from ray_agents.core.errors import UsageError
from ray_agents.documents.index import Index
from ray_agents.documents.parallel import Prepare, Reading, read_files
from ray_agents.documents.readers import is_document, passed_over, reader_stamp
from ray_agents.documents.rows import rows_of
from ray_agents.documents.store import Writer, index_folder, resolved, writing

_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "__MACOSX", "site-packages")
_SKIPPED_PREFIXES = (".", "~$")  # hidden files, and the locks that Word leaves

Progress = Callable[[int, int], None]  # how much is done, of how much
ReadFiles = Callable[[Iterable[Path], Prepare], Generator[Reading, None, None]]


@dataclass(frozen=True)
class Update:
    """What one update did, in files. `warnings` name all that is not in the index, whenever it was read."""

    read: int
    unchanged: int
    removed: int
    failed: int
    passed_over: int
    warnings: list[str]


class Documents(Index):
    """Files and folders to search."""

    def __init__(self, paths: Sequence[str], home: Path) -> None:
        super().__init__(index_folder(paths, home))
        self._roots = resolved(paths)
        self.home = home.resolve()

    def update(self, progress: Progress | None = None, read: ReadFiles = read_files) -> Update:
        """Index new and changed files, and drop removed ones. `progress` counts bytes."""
        warnings: list[str] = []
        found = {path for root in self._roots for path in self._walk(root, warnings)}
        paths = {
            path.as_uri(): path for path in sorted(found) if path in self._roots or is_document(path.name)
        }
        others = sorted(found.difference(paths.values()))
        with writing(self.folder), closing(Writer(self.folder)) as writer:
            old = writer.stamps()
            for url in (removed := old.keys() - paths.keys()):
                writer.remove(url)
            stamps = {path: stamp for url, path in paths.items() if (stamp := _stamp(path)) != old.get(url)}
            self._read(writer, stamps, read, progress or (lambda done, total: None))
        problems, omissions = self.faults()
        warnings += problems
        if not self.files():
            advice = [*warnings, passed_over(others) or "Add text, HTML, PDF, office or record files."][0]
            raise UsageError(f"No readable documents in {', '.join(map(str, self._roots))}. {advice}")
        warnings = [*(f"Skipped a file: {text}" for text in warnings), *omissions, passed_over(others)]
        counts = len(stamps), len(paths) - len(stamps), len(removed), len(problems), len(others)
        return Update(*counts, [text.encode(errors="replace").decode() for text in warnings if text])

    def _read(self, writer: Writer, stamps: dict[Path, str], read: ReadFiles, progress: Progress) -> None:
        top = os.path.commonpath([root if root.is_dir() else root.parent for root in self._roots])
        sizes = {path: int(stamp.split()[0]) for path, stamp in stamps.items()}
        done, total = 0, sum(sizes.values())
        whole = True  # no file is half written, so even Ctrl-C can keep them all
        try:
            with closing(read(stamps, rows_of)) as readings:
                progress(done, total)
                for file in readings:
                    name = file.path.relative_to(top).as_posix().encode(errors="replace").decode()
                    whole, stamp = False, stamps[file.path]
                    writer.put(file.path.as_uri(), name, stamp, file.documents, file.warnings, file.problem)
                    whole, done = True, done + sizes[file.path]
                    progress(done, total)
        finally:
            if whole:
                writer.commit()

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
            yield from (Path(folder, name) for name in names if not name.startswith(_SKIPPED_PREFIXES))

    def _is_wanted(self, folder: Path) -> bool:
        return not (folder.name.startswith(".") or folder.name in _SKIPPED_FOLDERS or folder == self.home)


def _stamp(path: Path) -> str:
    """The change time moves with permissions too, and when a copy keeps the old modification time."""
    with suppress(OSError):
        status = path.stat()
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {reader_stamp(path.name)}"
    return "0 missing"
