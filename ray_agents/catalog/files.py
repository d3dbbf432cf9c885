"""Reading the files that people write by hand, and saying what is wrong with them."""

import difflib
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from ray_agents.core.errors import UsageError

MAX_DEPTH = 12  # of folders
MAX_ENTRIES = 20_000  # under one folder of roles or skills
TOO_DEEP = "Values nest too deeply. Flatten them."

_PASTED = {
    "```": "Remove the ``` lines.",
    "\xa0": "Replace its no-break spaces with plain ones.",
    "“": "Replace its curly quotes with straight ones.",
}
# tomllib's time and memory grow with the square of the number of parts in a dotted key.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*(?:[\w-]+|"[^"\n]*"|'[^'\n]*')[ \t]*){32}""")


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


Count = Annotated[int, Field(ge=0), BeforeValidator(_not_boolean)]
Positive = Annotated[int, Field(gt=0), BeforeValidator(_not_boolean)]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_boolean)]


def broken(path: Path, line: int | None, problem: str) -> UsageError:
    return UsageError(f"{path}:{line}: {problem}" if line else f"{path}: {problem}")


def read_text(path: Path, limit: int) -> str:
    try:
        if not path.is_file():  # reading a pipe or a device might never end
            raise broken(path, None, "This is not a file. Check the path.")
        if path.stat().st_size > limit:
            raise broken(path, None, f"The file is over the limit of {limit // 1024} KiB. Shorten it.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise broken(path, None, "The file is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise broken(path, None, f"The file cannot be read: {error.strerror}.") from None


def parse_toml(path: Path, text: str) -> dict[str, Any]:
    if _DEEP_KEY.search(text):
        raise broken(path, None, TOO_DEEP)
    try:
        table = tomllib.loads(text)
        repr(table)  # messages quote values, and a huge hexadecimal number parses but cannot be printed
        return table
    except RecursionError:
        raise broken(path, None, TOO_DEEP) from None
    except ValueError as error:
        fix = next((fix for sign, fix in _PASTED.items() if sign in text), "Text needs quotes.")
        raise broken(path, None, f"The file is not TOML: {error}. {fix}") from None


def walk(
    root: Path, problems: list[str], may_enter: Callable[[Path], bool] = lambda _: True
) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder under `root` with its files, parents first. Hidden entries are passed over."""
    waiting, seen, entries = [root], set(), 0
    while waiting:
        folder = waiting.pop()
        if not may_enter(folder) or (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        try:
            if len(folder.parts) - len(root.parts) > MAX_DEPTH:
                raise broken(folder, None, f"Folders may be {MAX_DEPTH} deep. Move this one up.")
            found = sorted(path for path in folder.iterdir() if not _hidden(path.name))
            folders = [path for path in found if path.is_dir()]
        except OSError as error:
            problems.append(f"{folder}: The folder cannot be read: {error.strerror}.")
            continue
        except UsageError as error:
            problems.append(str(error))
            continue
        if (entries := entries + len(found)) > MAX_ENTRIES:
            raise broken(root, None, f"It holds over {MAX_ENTRIES:,} files. Name a folder further down.")
        yield folder, sorted({*found} - {*folders})
        waiting += reversed(folders)


def _hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__pycache__", "node_modules")


def closest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    return next(iter(difflib.get_close_matches(word[:80].lower(), list(known), 1, cutoff)), None)


def unknown(kind: str, word: str, known: Iterable[str]) -> str:
    """Says that there is no such thing, what was probably meant, and what there is."""
    names = list(known)
    guess = f" Did you mean {near!r}?" if (near := closest(word, names)) else ""
    listed = ", ".join(names[:40]) + (f" and {len(names) - 40} more" if len(names) > 40 else "")
    return f"There is no {kind} {word[:80]!r}.{guess} The {kind}s are: {listed or 'none'}."


def first_fault(error: ValidationError) -> tuple[str, str]:
    """The top-level key at fault, and a sentence about it."""
    fault = error.errors()[0]
    place = ".".join(part for part in fault["loc"] if isinstance(part, str))
    wanted = "Input should be a list" if fault["type"] == "tuple_type" else fault["msg"]
    wanted = wanted.removeprefix("Value error, ").replace("Input should", "It should")
    if fault["type"] == "missing":
        return str(fault["loc"][0]), f"`{place}` is missing. Add it."
    return str(fault["loc"][0]), f"`{place}` is {fault['input']!r:.60}. {wanted}."
