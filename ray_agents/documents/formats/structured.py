"""JSON, notebooks and XML."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

from lxml.etree import XMLSyntaxError  # type: ignore[import-untyped]

from ray_agents.core.errors import UsageError
from ray_agents.documents.blocks import Block
from ray_agents.documents.document import Document, clean
from ray_agents.documents.formats.archive import local_name, parse_xml
from ray_agents.documents.formats.common import contents, decode, first_heading
from ray_agents.documents.formats.equations import mathml
from ray_agents.documents.formats.records import record_document
from ray_agents.documents.markdown import markdown_blocks
from ray_agents.documents.notation import lowered, raised, struck

MAX_BYTES = 50 * 2**20
MAX_DEPTH = 100

_GROUP = 600  # characters of an object or element whose lines stay in one block
_START = re.compile(r"\S|$")
_COMMENT_OR_LAST_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//.*|/\*(?s:.*?)(?:\*/|\Z)|,(?=\s*+[\]}])')


def read_json(file: BinaryIO, name: str) -> Iterator[Document]:
    """A list of objects is a file of records. In anything else, each value follows its path."""
    values = _load(decode(contents(file, name, MAX_BYTES), name), name, str)  # so that 1.10 stays 1.10
    value = values if values[1:] else values[0]
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        for number, record in enumerate(value, 1):
            fields = dict(field for key, item in record.items() for field in _fields(item, key.lower(), name))
            yield record_document(fields, number, f"record {number}")
    else:
        title = value.get("title") if isinstance(value, dict) else ""
        yield Document(list(_json_blocks(value, name)), title if isinstance(title, str) else "")


def _load(text: str, name: str, number: Any = None) -> list[Any]:
    """Each value in turn, as JSON Lines is often saved as .json. Settings files have comments too."""
    text = text.rstrip().removeprefix("```json").removesuffix("```")  # as it is pasted from a chat
    text = _COMMENT_OR_LAST_COMMA.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text).rstrip()
    decoder, values, position = (
        json.JSONDecoder(parse_float=number, parse_int=number, strict=False),
        list[Any](),
        0,
    )
    try:
        while not values or position < len(text):
            value, position = decoder.raw_decode(text, next(_START.finditer(text, position)).start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise UsageError(f"{name}, line {error.lineno}: bad JSON ({error.msg}).") from None
    except RecursionError:
        raise _too_deep(name) from None
    return values


def _too_deep(name: str) -> UsageError:
    return UsageError(f"{name} is nested over {MAX_DEPTH} deep: flatten it.")


def _fields(value: Any, path: str, name: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    if depth > MAX_DEPTH:
        raise _too_deep(name)
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, f"{path}.{key}".removeprefix("."), name, depth + 1)
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for number, item in enumerate(value, 1):
            yield from _fields(item, f"{path}.{number}".removeprefix("."), name, depth + 1)
    elif value is not None:
        items = value if isinstance(value, list) else [value]
        yield path, "; ".join(item if isinstance(item, str) else json.dumps(item) for item in items)


def _json_blocks(value: Any, name: str) -> Iterator[Block]:
    """The values of one object stay together."""
    lines: list[str] = []
    parent = ""
    for path, text in _fields(value, "", name):
        if lines and path.rpartition(".")[0] != parent:
            yield Block("\n".join(lines), "list")
            lines = []
        parent = path.rpartition(".")[0]
        lines.append(f"{path}: {text}" if path else text)
    yield Block("\n".join(lines), "list")


def read_notebook(file: BinaryIO, name: str) -> Document:
    notebook = _load(decode(contents(file, name), name), name)[0]
    cells = notebook.get("cells") or [
        cell for sheet in notebook.get("worksheets", ()) for cell in sheet["cells"]
    ]
    blocks = [
        replace(block, place=f"cell {number}")
        for number, cell in enumerate(cells, 1)
        for block in _cell(cell)
    ]
    return Document(blocks, first_heading(blocks))


def _cell(cell: dict[str, Any]) -> Iterator[Block]:
    source = clean("".join(cell.get("source") or cell.get("input") or ""))
    yield from [Block.code(source)] if cell.get("cell_type") == "code" else markdown_blocks(source)
    for output in cell.get("outputs", ()):
        shown = {
            kind: "".join(text) for kind, text in output.get("data", {}).items() if kind.startswith("text/")
        }
        if "<table" in shown.get("text/html", ""):
            from ray_agents.documents.formats.html import all_blocks

            yield from all_blocks(shown["text/html"])
        elif "text/markdown" in shown:
            yield from markdown_blocks(clean(shown["text/markdown"]))
        elif "ename" in output:
            yield Block(f"Output: {output['ename']}: {output.get('evalue', '')}")
        elif text := ("".join(output.get("text", "")) or shown.get("text/plain", "")).rstrip():
            yield Block(f"Output:\n{text}", "code")


def read_xml(file: BinaryIO, name: str) -> Document:
    text = re.sub(r"^\s*<\?xml[^>]*>", "", decode(contents(file, name, MAX_BYTES), name))
    try:
        root = parse_xml(text.encode(errors="replace"))
    except XMLSyntaxError as error:
        raise UsageError(
            f"{name}, line {error.lineno}: bad XML ({error.msg.partition(', line')[0]})."
        ) from None
    return Document(list(_xml_blocks(root, "")), root.findtext("{*}title") or "")


def _xml_blocks(element: Any, path: str) -> Iterator[Block]:
    """A small element is one block, of a line for each value. An element with text of its own is prose."""
    path = f"{path}/{local_name(element)}".removeprefix("/")
    small = (
        sum(len(text.strip()) for text in element.itertext()) < _GROUP and sum(1 for _ in element.iter()) < 30
    )
    if _is_prose(element) or (small and len({child.tag for child in element}) == len(element)):
        yield Block("\n".join(_xml_lines(element, path)), place=f"line {element.sourceline}")
        return
    yield Block("".join(_xml_lines(element, path, inner=False)), place=f"line {element.sourceline}")
    for child in element:
        yield from _xml_blocks(child, local_name(element))


def _xml_lines(element: Any, path: str, inner: bool = True) -> Iterator[str]:
    said = ", ".join(f"{key.rpartition('}')[2]}: {value}" for key, value in element.items())
    text = " ".join(_prose(element).split()) if _is_prose(element) else ""
    if said or text:
        yield f"{path}{f' ({said})' * bool(said)}{f': {text}' * bool(text)}"
    for child in element if inner and not text else ():
        yield from _xml_lines(child, f"{local_name(element)}/{local_name(child)}")


def _is_prose(element: Any) -> bool:
    return any((text or "").strip() for text in (element.text, *(child.tail for child in element)))


def _prose(element: Any) -> str:
    if (tag := local_name(element)) == "math":
        return mathml(element)
    text = (element.text or "") + "".join(_prose(child) + (child.tail or "") for child in element)
    marks = {
        "sup": raised,
        "superscript": raised,
        "sub": lowered,
        "subscript": lowered,
        "del": struck,
        "strike": struck,
    }
    return (
        marks[tag](text)
        if tag in marks
        else f" {text} "
        if tag in ("br", "p", "para", "li", "item", "td")
        else text
    )
