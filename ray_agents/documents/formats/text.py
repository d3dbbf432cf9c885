"""Markdown, plain text and source code."""

import re
from typing import BinaryIO

from ray_agents.documents.blocks import Block
from ray_agents.documents.document import Document, clean
from ray_agents.documents.formats.common import contents, decode, metadata
from ray_agents.documents.markdown import markdown_blocks

MAX_SOURCE_BYTES = 5 * 2**20

_DEFINITION = re.compile(r"(?<=\S)((?:[ \t]*+\n){2,}+)(?=\S)")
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


def read_source(file: BinaryIO, name: str) -> Document:
    """As it is typed, in pieces that start at the left margin after an empty line, as definitions do."""
    text = clean(decode(contents(file, name, MAX_SOURCE_BYTES), name)).rstrip()
    blocks, line, gap = [], 1, ""
    parts = _DEFINITION.split(text)
    for piece, after in zip(parts[::2], [*parts[1::2], ""], strict=True):
        blocks.append(Block(piece, "code", rows=tuple(range(line, line + piece.count("\n") + 1)), gap=gap))
        line, gap = line + (piece + after).count("\n"), after
    return Document(blocks)
