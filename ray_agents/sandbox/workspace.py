"""The files that a script sees. They are held in memory, so no path leads to the machine's disk."""

import re
from pathlib import PurePosixPath
from typing import Any

from pydantic_monty import MemoryFile, OSAccess, OsFunction

from ray_agents.sandbox import SandboxLimits

_ROOT = PurePosixPath("/")
_UNPORTABLE = re.compile(r"[\x00-\x1f\\:]")
_LONGEST_PATH = 200  # bytes
# The operations that can make a new path, and the argument that names it.
_MAKES = dict.fromkeys(["open", "Path.create_exclusive", "Path.mkdir"], 0) | {"Path.rename": 1}
_MAKES |= {f"Path.{verb}_{kind}": 0 for verb in ("write", "append") for kind in ("text", "bytes")}


class Workspace(OSAccess):
    def __init__(self, files: dict[str, bytes], folders: list[str], limits: SandboxLimits) -> None:
        # Two writers may have used one name for a file and for a folder. The folder wins.
        parents = {str(parent) for name in files for parent in PurePosixPath(name).parents}
        kept = [MemoryFile(name, data) for name, data in files.items() if name not in parents]
        super().__init__(kept, max_total_file_bytes=limits.workspace)
        self._limits = limits
        for folder in folders:
            if not any(self.path_is_file(path) for path in (_ROOT / folder, *(_ROOT / folder).parents)):
                self.path_mkdir(_ROOT / folder, parents=True, exist_ok=True)

    def dispatch(
        self,
        function_name: OsFunction,
        args: tuple[Any, ...],
        kwargs: dict[str, Any] | None = None,
        *,
        is_async: bool = False,
    ) -> Any:
        if function_name in _MAKES and isinstance(path := args[_MAKES[function_name]], PurePosixPath):
            moved = (
                self._walk(args[0]) if function_name == "Path.rename" and self.path_is_dir(args[0]) else []
            )
            for new in (path, *(path / inner.relative_to(args[0]) for inner in moved)):
                _check_name(str(new))
            reads = function_name == "open" and args[1].startswith("r")
            if not (reads or self.path_exists(path)) and len(self._walk(_ROOT)) >= self._limits.paths:
                raise OSError(f"The workspace holds at most {self._limits.paths} files and folders.")
        return super().dispatch(function_name, args, kwargs, is_async=is_async)

    def contents(self) -> tuple[dict[str, bytes], list[str]]:
        """The files and the folders, by relative path."""
        paths = {str(path.relative_to(_ROOT)): path for path in self._walk(_ROOT)}
        files = {name: self.path_read_bytes(path) for name, path in paths.items() if self.path_is_file(path)}
        return files, [name for name in paths if name not in files]

    def _walk(self, folder: PurePosixPath) -> list[PurePosixPath]:
        paths = self.path_iterdir(folder)
        return paths + [inner for path in paths if self.path_is_dir(path) for inner in self._walk(path)]


def _check_name(path: str) -> None:
    """These files will be written to the user's disk, so their names must be plain."""
    if len(path.encode()) > _LONGEST_PATH or _UNPORTABLE.search(path):
        raise OSError(f"A path takes at most {_LONGEST_PATH} bytes, and no colon, backslash or line break.")
