"""Markdown with YAML front matter: the format of roles and skills."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import yaml

from ray_agents.catalog.files import broken, read_text
from ray_agents.core.errors import UsageError

MAX_BYTES = 64 * 1024
MAX_NESTING = 32

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_FENCED = re.compile(r"\s*^(---[ \t]*\n.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_DESCRIPTION = re.compile(r"^(description:[ \t]+)(?![|>])(\S.*(?:\n+[ \t].*)*)", re.MULTILINE | re.IGNORECASE)
_JSON_SCALAR = re.compile(r"true|false|null|-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?")
_NAME = re.compile(r"\w[\w.-]{0,63}")


@dataclass(frozen=True)
class Document:
    path: Path
    fields: dict[str, Any]  # keys in snake_case, however they were written; empty values are left out
    lines: dict[str, int]
    body: str

    def broken(self, key: str, problem: str) -> UsageError:
        return broken(self.path, self.lines.get(key, 1), problem)


def read_document(path: Path) -> Document:
    text = read_text(path, MAX_BYTES)
    if not (parts := _FENCED.match(text)):
        if text.lstrip().startswith("---"):
            raise broken(path, 1, "The front matter never ends. Close it with a line that holds only `---`.")
        raise broken(path, 1, "There is no front matter. Begin with `---`, `description: ...`, `---`.")
    header = "\n" * text.count("\n", 0, parts.start(1)) + parts[1]  # padded, to keep the line numbers
    header = header.replace("\xa0", " ")  # as in text copied from a web page
    try:
        root = _compose(path, header)
    except yaml.YAMLError as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or "it holds a control character"
        fix = "Write `key: value`, indent with spaces, and quote any text that has `: ` in it."
        line = mark.line + 1 if mark else 1
        raise broken(path, line, f"The front matter is not YAML ({cause}). {fix}") from None
    if not isinstance(root, yaml.MappingNode) and root.value:
        raise broken(path, _line(root), "The front matter must be `key: value` lines.")
    fields: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for key, node in root.value:
        name = re.sub(r"[- ]|(?<=[a-z])(?=[A-Z])", "_", str(_data(key))).lower()
        if name in lines:
            raise broken(path, _line(key), f"`{name}` is also set on line {lines[name]}. Keep one.")
        lines[name] = _line(key)
        if (value := _data(node)) is not None:
            fields[name] = value
    return Document(path, fields, lines, parts[2].strip())


def checked_name(name: str) -> str:
    """The name of a role or skill, which a model must be able to type."""
    if not _NAME.fullmatch(name):
        raise ValueError("It should be up to 64 letters, digits and hyphens, such as fact-checker")
    return name


def _compose(path: Path, header: str) -> yaml.Node:
    try:
        return _compose_strictly(path, header)
    except yaml.YAMLError:
        # `description: Tax rules: use for VAT` is not YAML, but it is common and can mean only one thing.
        return _compose_strictly(path, _DESCRIPTION.sub(_quoted, header))


def _quoted(line: re.Match[str]) -> str:
    text = line[2].rstrip()
    if text[0] == text[-1] and text[0] in "'\"":
        return line[0]
    return line[1] + "'" + text.replace("'", "''") + "'"


def _compose_strictly(path: Path, header: str) -> yaml.Node:
    depth = 0
    for event in yaml.parse(header, _LOADER):  # before anything is built, so that a bomb never goes off
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent):
            raise broken(path, _line(event), "YAML aliases (`*name`) are not read. Write the value out.")
        if depth > MAX_NESTING:
            raise broken(path, _line(event), f"Values may nest {MAX_NESTING} deep. Flatten this one.")
    return cast(yaml.Node, yaml.compose(header, _LOADER))  # never None: the header begins with `---`


def _data(node: yaml.Node) -> Any:
    """JSON data only. YAML's own rules would turn `no` into False and `2026-01-02` into a date."""
    if isinstance(node, yaml.MappingNode):
        return {str(key.value): _data(value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [_data(item) for item in node.value]
    if getattr(node, "style", None):
        return node.value
    if _JSON_SCALAR.fullmatch(node.value.lower()):
        return json.loads(node.value.lower())
    return None if node.value in ("", "~") else node.value


def _line(part: Any) -> int:
    return int(part.start_mark.line) + 1
