"""ZIP files of XML, which is what Office, OpenDocument and EPUB files are."""

import zipfile
from io import BytesIO
from typing import Any

from lxml import etree  # type: ignore[import-untyped]

from ray_agents.core.errors import UsageError

MAX_XML_BYTES = 50 * 2**20  # unpacked; it swells tenfold when parsed
MAX_UNPACKED_BYTES = 400 * 2**20
MAX_MEMBERS = 20_000

_MARKUP = (".xml", ".rels", ".xhtml", ".html", ".htm", ".opf")


def open_archive(data: bytes, name: str, max_xml: int | None = None) -> zipfile.ZipFile:
    """The sizes that it declares can be trusted, as `zipfile` unpacks no more."""
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise UsageError(f"{name} is encrypted or in an older format: save a copy without a password.")
    archive = zipfile.ZipFile(BytesIO(data))
    members = archive.infolist()
    markup = sum(member.file_size for member in members if member.filename.lower().endswith(_MARKUP))
    total = sum(member.file_size for member in members)
    if markup > (max_xml or MAX_XML_BYTES) or total > MAX_UNPACKED_BYTES or len(members) > MAX_MEMBERS:
        raise UsageError(f"{name} is too large when unpacked: split it.")
    return archive


def parse_xml(data: bytes) -> Any:
    """Nothing outside the file is opened, and libxml2 refuses entities that multiply."""
    parser = etree.XMLParser(
        resolve_entities="internal", no_network=True, remove_comments=True, remove_pis=True
    )
    return etree.fromstring(data.lstrip(), parser)


def local_name(element: Any) -> str:
    """A tag without its namespace."""
    return element.tag.rpartition("}")[2].rpartition(":")[2] if isinstance(element.tag, str) else ""


def attribute(element: Any, name: str, default: str = "") -> str:
    """In any namespace. An element that is None has none."""
    found = () if element is None else element.items()
    return next((value for key, value in found if key.rpartition("}")[2] == name), default)


def integer(text: str | None, default: int = 0) -> int:
    digits = (text or "").strip().removeprefix("-")
    return int(text or "") if digits.isascii() and digits.isdigit() and len(digits) < 12 else default
