"""Named locks, each on a file of one folder. `filelock.FileLock` would take fifteen times the CPU."""

import os
import time
import weakref
from contextlib import suppress
from io import FileIO
from pathlib import Path

from filelock import lock_descriptor, unlock_descriptor

POLL = 0.05  # seconds

_open_files: weakref.WeakSet[FileIO] = weakref.WeakSet()


class FileLocks:
    """The system releases them when their process dies, and never before."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: dict[str, FileIO] = {}

    def acquire(self, name: str, wait: float) -> bool:
        """Try for `wait` seconds, or for ever if that is negative. Raises `OSError`."""
        self._folder.mkdir(parents=True, exist_ok=True)
        deadline = time.monotonic() + wait
        while True:
            _open_files.add(file := FileIO(self._folder / name, "a"))
            if not lock_descriptor(file.fileno(), blocking=False):
                file.close()
                if wait >= 0 and time.monotonic() >= deadline:
                    return False
                time.sleep(POLL)
            elif os.fstat(file.fileno()).st_nlink:
                self._held[name] = file
                return True
            else:  # its holder has just removed it
                file.close()

    def release(self, name: str) -> None:
        """It leaves no file."""
        if (file := self._held.pop(name, None)) and not file.closed:
            with file:
                with suppress(OSError):
                    (self._folder / name).unlink()
                unlock_descriptor(file.fileno())

    def release_all(self) -> None:
        for name in list(self._held):
            self.release(name)


def _close_inherited() -> None:
    """A forked child that outlived its parent would otherwise keep the parent's locks."""
    for file in list(_open_files):
        file.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited)
