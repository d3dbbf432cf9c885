"""Mending what Office opens without a word, and the libraries refuse."""

import posixpath
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from typing import Any
from urllib.parse import unquote

from lxml import etree  # type: ignore[import-untyped]

from ray_agents.documents.formats.archive import local_name, parse_xml
from ray_agents.documents.formats.common import metadata, own_title

_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")
_WITH_MACROS_OR_TEMPLATE = {
    b"wordprocessingml.document": rb"ms-word\.\w+\.macroEnabled\w*|[\w.-]+ingml\.template",
    b"presentationml.presentation": rb"ms-powerpoint\.\w+\.macroEnabled|[\w.-]+ionml\.(?:template|slideshow)",
}


def mended(archive: zipfile.ZipFile, edit: Callable[[bytes], bytes] = lambda xml: xml) -> BytesIO:
    """With Strict names made the usual ones, and no links to missing parts. `edit` gets each part's XML."""
    names = {name.replace("\\", "/"): name for name in archive.namelist()}
    names = {name: stored for name, stored in names.items() if not name.startswith("docProps/")}
    with zipfile.ZipFile(copy := BytesIO(), "w") as out:
        for name, stored in names.items():
            data = _member(archive, stored)
            if name.endswith((".xml", ".rels")):
                data = _STRICT.sub(rb"http://schemas.openxmlformats.org/\1/2006/", data.lstrip())
            if name == "[Content_Types].xml":
                data = _content_types(data, names)
            elif name.endswith(".rels"):
                data = _relationships(data, name, names)
            elif name.endswith(".xml"):
                data = edit(data)
            out.writestr(name, data)
    return copy


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    try:
        return archive.read(name)
    except Exception:  # zipfile's own, or zlib's
        if name.endswith((".xml", ".rels")):
            raise
        return b""  # a damaged picture costs no text


def _content_types(data: bytes, names: dict[str, str]) -> bytes:
    for usual, kind in _WITH_MACROS_OR_TEMPLATE.items():
        data = re.sub(
            rb"vnd\.(?:%s)\.main" % kind, b"vnd.openxmlformats-officedocument.%s.main" % usual, data
        )
    root = parse_xml(data)
    listed = {entry.get("Extension", "").lower() for entry in root}
    for ending in {name.rpartition(".")[2].lower() for name in names} - listed:
        tag = root.tag.replace("Types", "Default")
        etree.SubElement(root, tag, Extension=ending, ContentType="application/octet-stream")
    return bytes(etree.tostring(root))


def _relationships(data: bytes, name: str, names: dict[str, str]) -> bytes:
    root, folder = parse_xml(data), posixpath.dirname(posixpath.dirname(name))
    known = {path.lower(): path for path in names}
    for link in list(root):
        target = posixpath.normpath(posixpath.join("/", folder, link.get("Target", "").replace("\\", "/")))
        found = known.get(target[1:].lower()) or known.get(unquote(target[1:]).lower())
        if found and link.get("TargetMode") != "External":
            link.set("Target", f"/{found}")
        elif link.get("TargetMode") != "External":
            root.remove(link)
    return bytes(etree.tostring(root))


def properties(archive: zipfile.ZipFile) -> tuple[str, dict[str, str]]:
    """The title, and the metadata. They are kept from the libraries, which fail on an odd date."""
    said = {}
    with suppress(KeyError, etree.XMLSyntaxError):
        said = {local_name(element): element.text for element in parse_xml(archive.read("docProps/core.xml"))}
    return own_title(said.get("title")), metadata(
        said.get("modified") or said.get("created"), said.get("creator")
    )


def related_xml(part: Any, link: str) -> Any:
    """The XML that a python-docx or python-pptx part links to, or None."""
    found = part.rels.get(link)
    return None if found is None or found.is_external else parse_xml(found.target_part.blob)
