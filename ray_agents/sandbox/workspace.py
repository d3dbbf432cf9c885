"""The files that a script sees in Monty. They are held in memory, so no path leads to the machine's disk."""

from pathlib import PurePosixPath
from typing import Any

from pydantic_monty import MemoryFile, OSAccess, OsFunction

from ray_agents.sandbox import SandboxLimits, errors
from ray_agents.sandbox.names import check_name, without_clashes

_ROOT = PurePosixPath("/")
# The operations that can make a new path, and the argument that names it.
_MAKES = dict.fromkeys(["open", "Path.create_exclusive", "Path.mkdir"], 0) | {"Path.rename": 1}
_MAKES |= {f"Path.{verb}_{kind}": 0 for verb in ("write", "append") for kind in ("text", "bytes")}


class Workspace(OSAccess):
    def __init__(self, files: dict[str, bytes], folders: list[str], limits: SandboxLimits) -> None:
        kept = [MemoryFile(name, data) for name, data in without_clashes(files)]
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
                check_name(str(new))
            reads = function_name == "open" and args[1].startswith("r")
            if not (reads or self.path_exists(path)) and len(self._walk(_ROOT)) >= self._limits.paths:
                raise OSError(errors.TOO_MANY_PATHS.format(self._limits))
        return super().dispatch(function_name, args, kwargs, is_async=is_async)

    def contents(self) -> tuple[dict[str, bytes], list[str]]:
        """The files and the folders, by relative path."""
        paths = {str(path.relative_to(_ROOT)): path for path in self._walk(_ROOT)}
        files = {name: self.path_read_bytes(path) for name, path in paths.items() if self.path_is_file(path)}
        return files, [name for name in paths if name not in files]

    def _walk(self, folder: PurePosixPath) -> list[PurePosixPath]:
        paths = self.path_iterdir(folder)
        return paths + [inner for path in paths if self.path_is_dir(path) for inner in self._walk(path)]
