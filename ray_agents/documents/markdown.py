"""The blocks of Markdown or plain text. Nothing is rendered: each is a piece of the text as typed."""

import re
from collections.abc import Iterator

from ray_agents.documents.blocks import Block

_RULE = r"(?=.*\|) *+\|? *+:?-++:? *+(?:\| *+:?-++:? *+)*+\|? *$"  # the line under a table's header
_BLOCK = re.compile(
    r"^ *(?P<fence>`{3,}+|~{3,}+)[^`\n]*\n(?s:.*?)(?:^ *(?P=fence)[`~]* *$|\Z)"  # code, blank lines and all
    r"|(?P<heading>^#{1,6} +\S.*|^\w.*\n(?:={3,}|-{3,}) *$)"
    rf"|(?P<table>^(?=.*\|).*\n{_RULE}(?:\n(?=.*\|).*)*|^\| .*(?:\n\| .*)+)"
    rf"|^[^\S\n]*\S.*(?:\n(?!#{{1,6}} | *(?:```|~~~)|.*\n{_RULE})[^\S\n]*\S.*)*",
    re.MULTILINE,
)
_ITEM = re.compile(r" *(?:[-*+•]|\d+[.)]) ")


def markdown_blocks(text: str, place: str = "") -> Iterator[Block]:
    end = 0
    for match in _BLOCK.finditer(text):
        block, gap, end = match[0], text[end : match.start()] if end else "\n\n", match.end()
        if match["heading"]:
            level = len(block) - len(block.lstrip("#")) or 1 + block.rstrip().endswith("-")
            yield Block(block, "heading", place, level=level, gap=gap)
        elif match["table"]:
            yield Block(block, "table", place, header=block.partition("\n")[0].strip(), gap=gap)
        elif match["fence"]:
            yield Block(block, "code", place, gap=gap)
        else:
            yield Block(block, "list" if _ITEM.match(block) else "paragraph", place, gap=gap)
