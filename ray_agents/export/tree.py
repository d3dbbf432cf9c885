"""A document as a tree, which each format is written from. A string in it is always plain text."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from ray_agents.core.markers import find_markers

# XML forbids the first of these, and the last can reverse the text that follows them.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdd2\ufffe\uffff\u202d\u202e]")
_LINE_END = re.compile(r"\r\n?|[\x0b\x0c\x85\u2028\u2029]")
# These carry a flag, and the stars of 2*3*4, through the parser. Unicode keeps them for such use.
_FLAG, _STAR = re.compile(r" ?\ufdd0(\d{1,6})\ufdd1"), "\ufdd2"
_TIMES = re.compile(r"(?<=[\d)%])\*(?=[\d($])")
_INLINE = re.compile(rf"{_FLAG.pattern}|\[([1-9]\d{{0,5}})\]|<br ?/?>")
ADDED = ("cite", "mark")  # the tags that are ours, and not part of what a statement says


@dataclass(frozen=True)
class Node:
    """An element, under its HTML name.

    `cite` is a marker, `span` a source's number, `mark` a flag, and `b` the supporting part of a quote.
    """

    tag: str
    children: tuple["Node | str", ...] = ()
    value: str = ""  # a link's URL, a list's first number, a cell's alignment, or a source's or flag's number

    @property
    def nodes(self) -> list["Node"]:
        return [child for child in self.children if isinstance(child, Node)]

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.nodes:
            yield from child.walk()

    def text(self, without: tuple[str, ...] = ()) -> str:
        if self.tag in without:
            return ""
        parts = (child if isinstance(child, str) else child.text(without) for child in self.children)
        return "\n" if self.tag == "br" else "".join(parts)


Content = Node | str


def node(tag: str, *children: Content, value: str = "") -> Node:
    return Node(tag, tuple(printable(c) if isinstance(c, str) else c for c in children if c), value)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", _LINE_END.sub("\n", text))


def lines(text: str) -> list[Content]:
    """Text with its line breaks, and no empty lines."""
    kept = filter(None, map(str.strip, printable(text).split("\n")))
    return [part for line in kept for part in (Node("br"), line)][1:]


def link(url: str, *label: Content) -> Content:
    """Only a page or a file is linked to. Any other address is shown as text."""
    if not url.lower().startswith(("http://", "https://", "file:///")):
        return url
    return node("a", *(label or [url]), value=quote(printable(url), safe="%/:?#@!$&*+,;="))


def flag(reason: str, number: str = "") -> Node:
    return node("mark", f"⚠ {' '.join(reason.split())}", value=number)


def table(header: Iterable[str], rows: Iterable[Iterable[Iterable[Content]]]) -> Node:
    body = (node("tr", *(node("td", *cell) for cell in row)) for row in rows)
    return node("table", node("tr", *(node("th", *lines(name)) for name in header)), *body)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.startswith(("http://", "https://"))  # which the run has checked against what it retrieved


# Without HTML and images, which would load things, and definitions, which could redirect a marker.
_MARKDOWN = _Parser("js-default", {"maxNesting": 40}).disable(["image", "reference", "code"])


def parse(markdown: str, sources: Container[int], flags: Sequence[tuple[int, str]] = ()) -> list[Node]:
    """A model's Markdown as blocks, given the numbers of its sources, and each flag's place and reason."""
    marked, at = "", 0
    for end, number in sorted((end, number) for number, (end, _) in enumerate(flags)):
        end = len(markdown[:end].rstrip().removesuffix("|").rstrip())  # a row's goes in its last cell
        marked, at = f"{marked}{printable(markdown[at:end])} \ufdd0{number}\ufdd1", max(at, end)
    marked += printable(markdown[at:])
    starts = {marker.start for marker in find_markers(marked)}  # a[2] is none, and is broken up until later
    marked = re.sub(r"\[(?=\d+\])", lambda match: "[" if match.start() in starts else "[\ufdd1", marked)

    def split(text: str) -> Iterator[Content]:
        start = 0
        for match in _INLINE.finditer(text):
            if (match[2] and int(match[2]) not in sources) or (match[1] and int(match[1]) >= len(flags)):
                continue
            yield text[start : match.start()]
            if match[1]:
                yield from (" ", flag(flags[int(match[1])][1], match[1]))
            else:
                yield node("cite", match[0], value=match[2]) if match[2] else Node("br")
            start = match.end()
        yield text[start:]

    def convert(parent: SyntaxTreeNode) -> Iterator[Content]:
        for each in parent.children:
            match each.type:
                case "text":
                    yield from split(each.content.replace(_STAR, "*"))
                case "code_inline":
                    yield node("code", _code(each.content))
                case "fence":
                    yield node("pre", _code(each.content).rstrip("\n"))
                case "softbreak" | "hardbreak":
                    yield Node("br")
                case "inline" | "thead" | "tbody":
                    yield from convert(each)
                case "link":
                    label = node("a", *convert(each))
                    yield link(url := str(each.attrs["href"]), label.text(without=ADDED).strip() or url)
                    yield from (marker for marker in label.walk() if marker.tag in ADDED)
                case _:
                    value = each.attrs.get("start") or str(each.attrs.get("style", "")).partition(":")[2]
                    yield node(each.tag, *convert(each), value=str(value))

    return node("", *convert(SyntaxTreeNode(_MARKDOWN.parse(_TIMES.sub(_STAR, marked))))).nodes


def _code(text: str) -> str:
    return _FLAG.sub("", text).replace(_STAR, "*")
