"""The names of a workspace's files."""

import re
from pathlib import PurePosixPath

_UNPORTABLE = re.compile(r"[\x00-\x1f\\:]")
_LONGEST_PATH = 200  # bytes


def check_name(path: str) -> None:
    """These files will be written to the user's disk, so their names must be plain."""
    if len(path.encode()) > _LONGEST_PATH or _UNPORTABLE.search(path):
        raise OSError(f"A path takes at most {_LONGEST_PATH} bytes, and no colon, backslash or line break.")


def without_clashes(files: dict[str, bytes]) -> list[tuple[str, bytes]]:
    """Two writers may have used one name for a file and for a folder. The folder wins."""
    parents = {str(parent) for name in files for parent in PurePosixPath(name).parents}
    return [(name, data) for name, data in files.items() if name not in parents]
