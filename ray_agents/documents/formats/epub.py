"""EPUB books: their chapters in the order of the spine."""

import posixpath
from typing import BinaryIO
from urllib.parse import unquote

from ray_agents.core.errors import UsageError
from ray_agents.documents import watchdog
from ray_agents.documents.blocks import Block
from ray_agents.documents.document import Document
from ray_agents.documents.formats.archive import local_name, open_archive, parse_xml
from ray_agents.documents.formats.common import contents, decode, metadata
from ray_agents.documents.formats.html import all_blocks


def read_epub(file: BinaryIO, name: str) -> Document:
    archive = open_archive(contents(file, name), name)
    names = set(archive.namelist())
    start = parse_xml(archive.read("META-INF/container.xml")).find(".//{*}rootfile").get("full-path")
    book = parse_xml(archive.read(start))
    items = {item.get("id"): item for item in book.iterfind("{*}manifest/*")}
    paths = {
        key: posixpath.normpath(posixpath.join(posixpath.dirname(start), unquote(item.get("href", ""))))
        for key, item in items.items()
    }
    sheets = [path for path in paths.values() if path.endswith(".css") and path in names]
    css = "\n".join(archive.open(path).read(2**20).decode(errors="replace") for path in sheets[:20])
    locked = archive.read("META-INF/encryption.xml") if "META-INF/encryption.xml" in names else b""
    blocks: list[Block] = []
    warnings: list[str] = []
    for key in dict.fromkeys(entry.get("idref") for entry in book.iterfind("{*}spine/{*}itemref")):
        if (path := paths.get(key, key)) not in names:
            warnings.append(f"{name} lacks a chapter that it lists ({path}).")
        elif path.encode() in locked:
            raise UsageError(f"{name} is encrypted: get a copy without DRM.")
        elif "nav" not in items[key].get("properties", "").split():
            blocks += all_blocks(decode(contents(archive.open(path), name), name), css)  # type: ignore[arg-type]
        watchdog.progress()
    said = {local_name(one): one.text for one in reversed(book.findall("{*}metadata/*"))}
    return Document(
        blocks, said.get("title") or "", metadata(said.get("date"), said.get("creator")), warnings
    )
