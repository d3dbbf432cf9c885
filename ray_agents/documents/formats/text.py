"""Markdown and plain text."""

import re
from typing import BinaryIO

from ray_agents.documents.document import Document, clean
from ray_agents.documents.formats.common import contents, decode, metadata
from ray_agents.documents.markdown import markdown_blocks

_FRONT_MATTER = re.compile(r"--- *\n(\w[\w-]*:.*?\n)--- *\n", re.DOTALL)


def read_text(file: BinaryIO, name: str) -> Document:
    return markdown_document(decode(contents(file, name), name))


def markdown_document(text: str) -> Document:
    text = clean(text).strip()
    front = _FRONT_MATTER.match(text)
    said = {k.lower(): v.strip(" \"'") for k, v in re.findall(r"(?m)^(\w+):(.*)", front[1] if front else "")}
    first = next(markdown_blocks(text[front.end() if front else 0 :]), None)
    title = said.get("title") or (first.words if first and first.kind == "heading" else "")
    return Document(list(markdown_blocks(text)), title, metadata(said.get("date"), said.get("author")))
