"""What the readers share: limits, decoding, titles and dates."""

import re
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from io import BytesIO
from typing import BinaryIO

from ray_agents.core.errors import UsageError
from ray_agents.documents.blocks import Block

MAX_BYTES = 100 * 2**20  # of a file that is read whole; files of records are streamed

_ARCHIVES = {"word": ".docx", "xl": ".xlsx", "ppt": ".pptx", "epub+zip": ".epub"}
_ARCHIVES |= {
    "opendocument.text": ".odt",
    "opendocument.spreadsheet": ".ods",
    "opendocument.presentation": ".odp",
}
_SIGNATURES = {
    ".pdf": rb"(?:\xef\xbb\xbf)?\s*%PDF-",
    ".rtf": rb"\s*\{\\rtf",
    ".xls": rb"\xd0\xcf\x11\xe0",
    ".png": rb"\x89PNG",
    ".jpg": rb"\xff\xd8\xff",
    ".tif": rb"II\*\x00|MM\x00\*",
    ".webp": rb"RIFF....WEBP",
}

_NO_TITLE = re.compile(
    r"untitled|(?:word |powerpoint )?(?:document|presentation) ?\d*|.*\.(?:docx?|pdf|html?|dvi)|[\d\W]*", re.I
)
_DATE = re.compile(
    r"\s*(?:D:)?((?:1[5-9]|2\d)\d\d)(?:[-/.](\d\d?)[-/.](\d\d?)(?!\d)|(\d\d)(\d\d)(?:$|T|\d{6}))"
)


def contents(file: BinaryIO, name: str, limit: int | None = None) -> bytes:
    limit = limit or MAX_BYTES
    data = bytearray()
    while chunk := file.read(2**20):  # a single large read would reserve all of the limit
        data += chunk
        if len(data) > limit:
            raise UsageError(f"{name} is over {limit >> 20} MiB: split it.")
    return bytes(data)


def suffix_by_content(data: bytes) -> str:
    """The usual ending of a binary format that `data` is in, whatever it is called."""
    if data.startswith(b"PK"):
        with suppress(Exception), zipfile.ZipFile(BytesIO(data)) as archive:
            folders = {name.partition("/")[0] for name in archive.namelist()}
            kind = archive.open("mimetype").read(99).decode().strip() if "mimetype" in folders else ""
            return next(
                (suffix for mark, suffix in _ARCHIVES.items() if mark in folders or kind.endswith(mark)), ""
            )
    return next((suffix for suffix, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), "")


def encoding_of(data: bytes, name: str) -> str:
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    guesses = chardet.detect_all(data, True, encoding_era=era, max_bytes=len(data) or 1, prefer_superset=True)
    # The commonest code page wins a close call, so that a lone £ is not read as Ł.
    found = max(guesses, key=lambda guess: guess["confidence"] * (1 + (guess["encoding"] == "Windows-1252")))
    if not found["encoding"]:
        raise UsageError(f"{name} is binary, and not text in any usual encoding.")
    return found["encoding"]


def decode(data: bytes, name: str) -> str:
    return data.decode(encoding_of(data, name), errors="replace")


def decode_labelled(data: bytes, charset: str, name: str) -> str:
    """As a browser does: a header's label means what WHATWG says, and an unknown one is ignored."""
    import webencodings  # type: ignore[import-untyped]

    if not (encoding := webencodings.lookup(charset)):
        return decode(data, name)
    return str(webencodings.decode(data, "gb18030" if encoding.name == "gbk" else encoding)[0])


def iso_date(text: str) -> str:
    """The day that `text` starts with, if it has the year first and so can be read in only one way."""
    if match := _DATE.match(text):
        with suppress(ValueError):
            return date(*(int(part) for part in match.groups() if part)).isoformat()
    return ""


def metadata(day: str | None = "", author: str | None = "") -> dict[str, str]:
    found = {"date": iso_date(day or ""), "author": " ".join((author or "").split())[:200]}
    return {name: value for name, value in found.items() if value}


def own_title(title: str | None) -> str:
    """The title in a file's properties, unless it is only what a program put there."""
    return "" if _NO_TITLE.fullmatch(title := (title or "").strip()) else title


def first_heading(blocks: Iterable[Block]) -> str:
    """The heading that a document opens with, if it does."""
    first = next((block for block in blocks if block.text), None)
    return first.words if first and first.kind == "heading" else ""


def on_slide(blocks: Iterable[Block], number: int, hidden: bool = False) -> list[Block]:
    """Each slide has a heading, so that none stands under the title of the one before."""
    found = [block for block in blocks if block.text.strip()]
    if found and (hidden or not found[0].level):
        title = found.pop(0).words if found[0].level else f"Slide {number}"
        found.insert(0, Block.heading(title + " (hidden)" * hidden))
    return [replace(block, place=f"slide {number}", fragment=f"slide={number}") for block in found]
