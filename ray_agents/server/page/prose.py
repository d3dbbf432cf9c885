"""A model's Markdown as a tree of text, so that the page never parses markup."""

from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

# Without links, images, HTML and entities, which stay as they were typed. A link could carry data off.
_MARKDOWN = MarkdownIt("zero").enable(
    ["backticks", "blockquote", "emphasis", "escape", "fence", "heading", "list", "newline", "table"]
)


def tree_of(text: str) -> list[Any]:
    """Each node is text, or a list of a tag and its children."""
    return list(_children(SyntaxTreeNode(_MARKDOWN.parse(text))))


def _children(parent: SyntaxTreeNode) -> Iterator[Any]:
    for node in parent.children:
        match node.type:
            case "text":
                yield node.content
            case "code_inline":
                yield ["code", node.content]
            case "fence":
                yield ["pre", node.content]
            case "inline":
                yield from _children(node)
            case _:
                yield ["h3" if node.type == "heading" else node.tag, *_children(node)]
