"""Taking this machine's paths out of a run that is passed on."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import TypeAdapter

from ray_agents.catalog.paths import home
from ray_agents.core.result import Result
from ray_agents.core.specs import RunSpec
from ray_agents.server.page import Json

_VERBATIM = ("quote", "span", "context", "before", "after", "image")  # a source's own words
_OURS = ("url", "warnings", "error", "trouble")  # elsewhere, another path may be what the answer is about
_ANY_FILE = re.compile(r"file://[^\s<>\"'#]*/([^\s<>\"'#/]*)")


def without_paths(data: Json, run: RunSpec) -> Json:
    """A document keeps its name from its own folder on."""
    roots = sorted({*map(Path, run.sources.docs), home().resolve()}, key=lambda root: -len(str(root)))
    names = {start: root.name for root in roots if root.name for start in (root.as_uri(), f"file://{root}")}
    names |= {str(root): root.name for root in roots if root.name}
    known = re.compile(rf"(?<![\w/])({'|'.join(map(re.escape, names))})(?![\w-])([^\s<>\"'#]*)")
    folders = [folder for folder in (Path.cwd(), Path.home()) if folder.name]

    def shorten(text: str, ours: bool) -> str:
        text = known.sub(lambda m: names[m[1]] + (unquote(m[2]) if m[1].startswith("file:") else m[2]), text)
        if ours:
            text = _ANY_FILE.sub(lambda m: unquote(m[1]), text)
            for folder in folders:
                text = re.sub(rf"(?<![\w/]){re.escape(str(folder))}/", "", text)
        return text

    def walk(value: Any, key: object) -> Any:
        match value:
            case str() if "/" in value and key not in _VERBATIM:
                return shorten(value, key in _OURS)
            case list() | tuple():
                return [walk(item, key) for item in value]
            case dict():
                return {name: walk(item, name) for name, item in value.items()}
        return value

    return {name: walk(item, name) for name, item in data.items()}


def result_without_paths(result: Result, run: RunSpec) -> Result:
    """The answer stays as it is, since its statements are known by their places in it."""
    data = without_paths(result.to_dict(), run) | {"answer": result.answer}
    return TypeAdapter(Result).validate_python(data)
