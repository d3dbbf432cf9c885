"""HTML: a page as a browser shows it, without its navigation and advertisements."""

import re
from typing import Any, BinaryIO

import lxml.html  # type: ignore[import-untyped]

from ray_agents.core.errors import UsageError
from ray_agents.documents.blocks import Block
from ray_agents.documents.document import Document
from ray_agents.documents.formats.common import contents, decode, first_heading, metadata
from ray_agents.documents.formats.html.appearance import apply_appearance
from ray_agents.documents.formats.html.blocks import blocks_of
from ray_agents.documents.formats.html.main_text import main_blocks

MAX_BYTES = 20 * 2**20

_DATES = ("article:published_time", "datepublished", "date", "dc.date", "dcterms.date", "citation_date")
_PUBLISHED = re.compile(r'"datePublished"\s*:\s*"([^"]+)')
_SELF_CLOSED = re.compile(r"<(script|title|style|textarea|iframe)\b([^<>]*)/>", re.IGNORECASE)


def read_html(file: BinaryIO, name: str) -> Document:
    return html_document(decode(contents(file, name, MAX_BYTES), name), name)


def html_document(source: str, name: str) -> Document:
    if len(source) > MAX_BYTES:
        raise UsageError(f"{name} is over {MAX_BYTES >> 20} MiB: split it.")
    if (tree := _parse(source)) is None:
        raise UsageError(f"{name} is empty or is not HTML.")
    said = {
        (tag.get("name") or tag.get("property") or tag.get("itemprop") or "").lower(): tag.get("content")
        for tag in tree.iter("meta")
    }
    day = next(filter(None, [*map(said.get, _DATES), *_PUBLISHED.findall(source)]), "")
    title = tree.findtext("head/title") or ""
    blocks = main_blocks(tree, said)
    title = title.strip() or first_heading(blocks)
    return Document(blocks, title, metadata(day, said.get("author")))


def all_blocks(source: str, css: str = "") -> list[Block]:
    """Of HTML that is all content, such as a chapter or a message."""
    if (tree := _parse(source)) is None:
        return []
    apply_appearance(tree, css)
    return [block for block, _ in blocks_of(tree)]


def _parse(source: str) -> Any:
    source = _SELF_CLOSED.sub(r"<\1\2></\1>", source)  # XHTML, where they would swallow the page
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    return lxml.html.etree.fromstring(source.encode(errors="replace"), parser) if source.strip() else None
