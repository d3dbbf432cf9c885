"""The catalog of effort levels: which file a name or a pin opens, and how new versions are added.

A folder holds NAME@VERSION.toml files, which never change, and NAME.toml drafts, which their author edits.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from ray_agents.catalog.files import broken, unknown
from ray_agents.catalog.level_file import FORMAT, read_level, to_toml
from ray_agents.catalog.paths import home
from ray_agents.core.errors import UsageError
from ray_agents.core.specs import Level

SHIPPED = Path(__file__).parent / "levels.d"
ORDER = ("fast", "low", "medium", "high", "xhigh", "ultra")
MAX_EXTENDS = 16

_FILES = "[!.]*.[tT][oO][mM][lL]"
_NAME = re.compile(r"\w[\w-]{0,63}")
_VERSION = re.compile(r"(\d{4}-\d\d-\d\d)\.(\d+)")


@dataclass(frozen=True)
class _Entry:
    path: Path

    @property
    def name(self) -> str:
        return self.path.stem.partition("@")[0].lower()

    @property
    def version(self) -> str:
        return self.path.stem.partition("@")[2]

    @property
    def rank(self) -> tuple[str, int]:
        """Newer is greater. A draft comes last, so that a version tuned from it takes over its name."""
        dated = _VERSION.fullmatch(self.version)
        return (dated[1], int(dated[2])) if dated else ("", 0)

    @property
    def rolled_back(self) -> Path:
        """While this file exists, the name passes over this version."""
        return self.path.with_suffix(".rolled-back")


def load_level(name: str, dirs: Sequence[Path] = ()) -> Level:
    """Return a level.

    Args:
        name: Its name, its pin (`name@YYYY-MM-DD.N`), or the path of a .toml file.
        dirs: Folders to look in before the user's and the shipped ones.

    Raises:
        UsageError: There is no such level, or its file is wrong.
    """
    return _find(name, _entries(dirs), Path(), ())


def list_levels(dirs: Sequence[Path] = ()) -> list[Level]:
    """Return the version that each name follows: `fast` to `ultra`, then the user's own and those in `dirs`.

    Raises:
        UsageError: A level's file is wrong.
    """
    entries = _entries(dirs)
    return [_find(name, entries, Path(), ()) for name in _names(entries)]


def save_level(level: Level, evidence: dict[str, Any]) -> Level:
    """Add a level to the user's catalog as a new version, which its name then follows. Return that version.

    Args:
        level: What to save.
        evidence: JSON data on why, which is kept beside it.

    Raises:
        UsageError: Its name or one of its values cannot be saved.
    """
    from filelock import FileLock

    if not _NAME.fullmatch(name := level.name.lower()):
        raise UsageError(f"A level's name is up to 64 letters, digits and hyphens, not {level.name!r}.")
    folder = home() / "levels"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        earlier = [entry for entry in _entries(()) if entry.name == name]
        day, number = max((entry.rank for entry in earlier), default=("", 0))
        today = datetime.now(UTC).date().isoformat()
        version = f"{today}.0" if today > day else f"{day}.{number + 1}"
        path, unfinished = folder / f"{name}@{version}.toml", folder / f"{name}@{version}.unfinished"
        try:
            unfinished.write_text(to_toml(level), encoding="utf-8")
            saved = read_level(unfinished, name, version, load_level)  # publish only what will open again
            record = {"format": FORMAT, "level": saved.pin, "evidence": evidence}
            path.with_suffix(".evidence.json").write_bytes(to_json(record, indent=2, inf_nan_mode="null"))
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
    return saved


def roll_back(name: str) -> Level:
    """Make `name` follow the version before its current one, and return that. The pin still opens.

    Raises:
        UsageError: The level has no saved version, or nothing before it.
    """
    entries = _entries(())
    if (name := name.strip().lower()) not in _names(entries):
        raise UsageError(unknown("level", name, _names(entries)))
    current, *earlier = (e for e in entries if e.name == name and not e.rolled_back.exists())
    if current.path.parent == SHIPPED or not current.version or not earlier:
        raise UsageError(f"Level {name} has no saved version to roll back, or nothing before it.")
    previous = _open(earlier[0], entries, ())
    current.rolled_back.touch()
    return previous


def _entries(dirs: Sequence[Path]) -> list[_Entry]:
    """Every level file, in order of precedence."""
    given = [Path(folder).expanduser() for folder in dirs]
    if missing := [folder for folder in given if not folder.is_dir()]:
        raise UsageError(f"There is no folder of levels at {missing[0]}. Check the path.")
    return [
        entry
        for folder in (*given, home() / "levels", SHIPPED)
        for entry in sorted(map(_Entry, folder.glob(_FILES)), key=lambda e: e.rank, reverse=True)
    ]


def _names(entries: list[_Entry]) -> list[str]:
    return [*ORDER, *sorted({e.name for e in entries if not e.rolled_back.exists()} - {*ORDER})]


def _find(wanted: str, entries: list[_Entry], folder: Path, chain: tuple[Path, ...]) -> Level:
    """`chain` holds the files that extend this one, so that a user's `medium` can extend ours."""
    if wanted.lower().endswith(".toml"):
        return _open(_Entry(folder / Path(wanted).expanduser()), entries, chain)
    name, at, version = wanted.strip().lower().partition("@")
    named = [entry for entry in entries if entry.name == name]
    if at:
        matches = [entry for entry in named if version and entry.version == version]
    else:
        start = max((i + 1 for i, entry in enumerate(named) if entry.path.resolve() in chain), default=0)
        matches = [entry for entry in named[start:] if not entry.rolled_back.exists()]
    if matches:
        return _open(matches[0], entries, chain)
    if version.startswith("draft-"):
        for entry in named:
            if not entry.version and (level := _open(entry, entries, chain)).version == version:
                return level
    if not named:
        problem = unknown("level", name, _names(entries))
    elif at:
        problem = unknown("pin", wanted, [f"{name}@{e.version}" for e in named if e.version])
    else:
        problem = f"Level {name} is extended in a circle, or was rolled back. Name a pin or another level."
    raise broken(chain[-1], None, problem) if chain else UsageError(problem)


def _open(entry: _Entry, entries: list[_Entry], chain: tuple[Path, ...]) -> Level:
    path = entry.path
    if not _NAME.fullmatch(entry.name) or (entry.version and not _VERSION.fullmatch(entry.version)):
        raise broken(path, None, "Name the file NAME.toml or NAME@YYYY-MM-DD.N.toml, without spaces.")
    if path.resolve() in chain or len(chain) > MAX_EXTENDS:
        raise broken(path, None, f"`extends` goes round in a circle, or over {MAX_EXTENDS} deep. Cut it.")

    def find_base(base: str) -> Level:
        if entry.version and not _VERSION.search(base):
            raise broken(path, None, f"A version must never change, so it extends a pin, not {base!r}.")
        return _find(base, entries, path.parent, (*chain, path.resolve()))

    level = read_level(path, entry.name, entry.version, find_base)
    return level if entry.version else replace(level, version=f"draft-{_digest(level)}")


def _digest(level: Level) -> str:
    """A draft's version comes from its content, so even its pin can never mean two things."""
    return hashlib.sha256(to_json(level)).hexdigest()[:8]
