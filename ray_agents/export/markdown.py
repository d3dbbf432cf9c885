"""A document as Markdown."""

import re

from ray_agents.export.tree import Content, Node

_MARKUP = re.compile(r"[\\`*\[\]<|~]|(?<=[^\s(])\$|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)")
_OPENS_BLOCK = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[#>+=-]))", re.MULTILINE)
_AROUND = {"strong": "**", "em": "*", "s": "~~", "mark": "**", "b": ""}  # a quote stays searchable
_ALIGNED = {"left": ":--", "right": "--:", "center": ":-:"}


def write(blocks: list[Node]) -> bytes:
    return f"{_blocks(blocks)}\n".encode()


def _blocks(blocks: list[Node]) -> str:
    return "\n\n".join(map(_block, blocks))


def _block(block: Node) -> str:
    match block.tag:
        case "p":
            return _OPENS_BLOCK.sub(r"\g<0>\\", _inline(block, "  \n").strip())
        case "pre":
            fence = _backticks(block.text(), 3)
            return f"{fence}\n{block.text()}\n{fence}"
        case "blockquote":
            return "\n".join(f"> {line}" if line else ">" for line in _blocks(block.nodes).split("\n"))
        case "ul":
            return "\n".join(_item("- ", item) for item in block.nodes)
        case "ol":
            return "\n".join(
                _item(f"{n}. ", item) for n, item in enumerate(block.nodes, int(block.value or 1))
            )
        case "table":
            header, *rows = ([_inline(cell, "<br>", "\\|") for cell in row.nodes] for row in block.nodes)
            rule = [_ALIGNED.get(cell.value, "---") for cell in block.nodes[0].nodes]
            return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
        case "hr":
            return "***"
    return f"{'#' * int(block.tag[1])} " + re.sub(r"#$", r"\\#", _inline(block, " "))


def _item(bullet: str, item: Node) -> str:
    return bullet + re.sub(r"\n(?=.)", "\n" + " " * len(bullet), _blocks(item.nodes))


def _inline(parent: Node, line_break: str, bar: str = "|") -> str:
    def one(child: Content) -> str:
        if isinstance(child, str):
            return _MARKUP.sub(r"\\\g<0>", child.replace("\n", " "))
        match child.tag:
            case "br":
                return line_break
            case "cite" | "span":
                return child.text()
            case "code":
                ticks = _backticks(code := child.text().replace("|", bar), 1)
                return f"{ticks} {code} {ticks}" if "`" in code else f"`{code}`"
            case "a" if child.text() == child.value:
                return f"<{child.value}>"
        inner = _inline(child, line_break, bar)
        if child.tag == "a":
            return f"[{inner}]({child.value})"
        around = _AROUND[child.tag]
        return f"{around}{inner}{around}"

    text = ""
    for part in map(one, parent.children):
        if text.endswith("]") and part.startswith(("(", ":")):  # or a marker would become a link
            text += "\\"
        elif text.endswith("!") and part.startswith("["):  # or a link would become an image
            text = text[:-1] + "\\!"
        elif text.endswith("**") and not text[-3:-2].isalnum() and part[:1].isalnum():
            text += " "  # or emphasis that ends in punctuation would not close
        text += part
    return text


def _backticks(code: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", code))])
