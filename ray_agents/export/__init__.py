"""A result as a file to hand on: a document with its sources and flags, or a spreadsheet of its table."""

import os
import secrets
from importlib import import_module
from pathlib import Path

from ray_agents.core.errors import UsageError
from ray_agents.core.result import Result

MEDIA_TYPES = {
    "md": "text/markdown; charset=utf-8",
    "html": "text/html; charset=utf-8",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_ALSO = {"markdown": "md", "htm": "html"}
_DOCUMENTS = {"md": "markdown", "html": "html", "docx": "docx"}  # the module that writes each


def save(result: Result, path: str | os.PathLike[str]) -> None:
    """Write a result to a file, replacing any that is there. Missing folders are made.

    Args:
        result: What a run came to.
        path: Its ending picks the format: `.md`, `.html` or `.docx` for the answer with its sources and
            flags, and `.csv` or `.xlsx` for the table.

    Raises:
        UsageError: The ending is none of those, or the file cannot be written. An older file is then kept.
    """
    target = check_path(path)
    data = to_bytes(result, Path(path).suffix)
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(data)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def to_bytes(result: Result, format: str) -> bytes:
    """Return the contents of the file that `save` would write.

    Args:
        result: What a run came to.
        format: "md", "html", "docx", "csv" or "xlsx".

    Raises:
        UsageError: There is no such format.
    """
    from ray_agents.export import document, sheets

    if (name := _format(format)) in _DOCUMENTS:
        data: bytes = import_module(f"{__name__}.{_DOCUMENTS[name]}").write(document.blocks(result))
        return data
    if name not in MEDIA_TYPES:
        raise UsageError(f"The format is one of {', '.join(MEDIA_TYPES)}, not {format!r}.")
    return sheets.write_csv(result) if name == "csv" else sheets.write_xlsx(result)


def check_path(path: str | os.PathLike[str]) -> Path:
    """The file that saving would write. A command asks first, so that a bad name costs no run."""
    if _format(Path(path).suffix) not in MEDIA_TYPES:
        raise UsageError(f"Cannot save as {path}: end the name in one of .{', .'.join(MEDIA_TYPES)}.")
    try:
        target = Path(path).expanduser().resolve()
        folder = next(parent for parent in target.parents if parent.exists())
        if target.exists() and not target.is_file():
            problem = "it is a folder or a device"
        elif not folder.is_dir():
            problem = f"{folder} is not a folder"
        elif not all(os.access(place, os.W_OK) for place in (folder, target) if place.exists()):
            problem = "permission is denied"
        else:
            return target
    except (OSError, RuntimeError, ValueError) as error:
        problem = getattr(error, "strerror", None) or str(error).rstrip(".")
    raise UsageError(f"Cannot write {path}: {problem}.")


def _format(ending: str) -> str:
    return _ALSO.get(name := ending.lower().removeprefix("."), name)
