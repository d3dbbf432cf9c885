"""Tool calls that arrive as text, because a server does not parse the form that its model was trained on."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from ray_agents.core.evidence import markers
from ray_agents.core.messages import JsonSchema, ToolCall

LONGEST = 100_000  # characters. A longer reply is not searched
MOST_TRIES = 100  # places in one reply at which to try a parser

# The words with which model families mark a call. Prose has them only in code.
_MARK = re.compile(
    r"<[|｜]?(?:\w+[:｜])?(?:tool[_▁]?calls?|function_?calls?|python_tag|tool_use|invoke\s|function=)"
    r"|\[TOOL_CALLS\]|\bto=functions\.|^Action Input:",
    re.IGNORECASE | re.MULTILINE,
)
_FRAMING = re.compile(  # all that may stand around a call and says nothing
    r"<\|(?:start|channel|constrain)\|>\w*|</?[\w|｜▁:-]{1,40}>|\[/?(?:TOOL_CALLS|ARGS)\]|```\w*"
    r"|\bto=|\bfunctions\.|^Action(?: Input)?:|\bfunction(?=<)|\bjson(?=<)",
    re.MULTILINE,
)
_TAGGED = re.compile(
    r"<(?:function=|(?:\w+:|｜\w+｜)?invoke name=\"|tool_call>\s*)([\w.-]+)\"?>?\s*"
    r"(?=<(?:\w+:|｜\w+｜)?(?:parameter|arg_key))(.*?)</(?:\w+:|｜\w+｜)?(?:function|invoke|tool_call)>",
    re.DOTALL,
)
_PARAMETER = re.compile(
    r"<(?:\w+:|｜\w+｜)?(?:parameter(?:=| name=\")([\w.-]+)[^>]*|arg_key>([\w.-]+)</arg_key>\s*<arg_value)>"
    r"\n?(.*?)\n?</(?:\w+:|｜\w+｜)?(?:parameter|arg_value)>",
    re.DOTALL,
)
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "tool_input", "action_input")
_JSON = json.JSONDecoder(strict=False, parse_constant=int)  # so NaN is an error, and a raw line break is not

Schemas = Mapping[str, JsonSchema]  # of the agent's tools, by name


@dataclass(frozen=True)
class TextCalls:
    """`calls` is empty if the reply tries to call a tool, but what it means is not certain."""

    lead_in: str = ""
    calls: tuple[ToolCall, ...] = ()


class _Span(NamedTuple):
    start: int
    end: int
    calls: list[ToolCall]


def calls_in(text: str, tools: Schemas) -> TextCalls | None:
    """The calls that a reply ends with, or None if it is an answer, even one that quotes a call."""
    if len(text) > LONGEST or not (_MARK.search(text) or any(name in text for name in tools)):
        return None
    spans = _tagged(text) or [*_in_json(text, tools)] or [*_in_python(text, tools)]
    edges = [0, *(edge for span in spans for edge in span[:2]), len(text)]
    lead_in, *later = (_prose(text[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True))
    marked = _MARK.search(re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL))
    calls = tuple(call for span in spans for call in span.calls)
    if marked:
        return TextCalls(lead_in, calls) if calls and not any(later) else TextCalls()
    if not calls or any(call.name not in tools for call in calls) or any(map(markers, (lead_in, *later))):
        return None
    if not any(later):
        return TextCalls(lead_in, calls)
    return None if lead_in else TextCalls()  # a call, and then a result that the model made up


def _prose(text: str) -> str:
    text = _FRAMING.sub("", text).strip().rstrip("[").rstrip()
    return text if any(map(str.isalnum, text)) else ""


def _tagged(text: str) -> list[_Span]:
    """An element for each argument, as Qwen3-Coder, GLM, MiniMax and Claude write it."""
    if text.count("<") > 20 * MOST_TRIES:
        return []
    return [
        _Span(*call.span(), [ToolCall("", call[1], {a or b: v for a, b, v in _PARAMETER.findall(call[2])})])
        for call in _TAGGED.finditer(text)
    ]


def _in_json(text: str, tools: Schemas) -> Iterator[_Span]:
    """An object that names a tool and its arguments, or a tool's name and then an object."""
    done = 0
    for opening in islice(re.finditer(r"\{", text), MOST_TRIES):
        if (start := opening.start()) < done:
            continue
        try:
            value, end = _JSON.raw_decode(text, start)
        except (ValueError, RecursionError):
            continue
        before = re.sub(r":\d+\s*$", "", _FRAMING.sub(" ", text[done:start])).rstrip(" \n:>(")
        name = next(reversed(re.split(r"[^\w-]", before[-200:])))
        if calls := _unwrapped(value):
            yield _Span(start, end, calls)
        elif name in tools:
            named = text.rindex(name, done, start)
            yield _Span(named - 10 * text.endswith("<function=", 0, named), end, [ToolCall("", name, value)])
        done = end


def _unwrapped(value: Any) -> list[ToolCall]:
    if not isinstance(value, dict):
        return []
    if isinstance(many := value.get("tool_calls"), list):
        return [call for item in many for call in _unwrapped(item)]
    if inner := _unwrapped(value.get("function") or value.get("function_call") or value.get("tool_call")):
        return inner
    name = next((value[key] for key in _NAME_KEYS if key in value), None)
    arguments = next((value[key] for key in _ARGUMENT_KEYS if key in value), None)
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = _JSON.decode(arguments)
    if isinstance(name, str) and isinstance(arguments, dict):
        return [ToolCall("", name.removeprefix("functions."), arguments)]
    return []


def _in_python(text: str, tools: Schemas) -> Iterator[_Span]:
    """`search(query="tides")` on a line of its own or in a list, as Llama and Gemma write it."""
    done = 0
    for head in islice(
        re.finditer(r"(?:^|[\[,>])\s?((?:print\()?([\w-]+))\(", text, re.MULTILINE), MOST_TRIES
    ):
        if head[2] not in tools or head.start() < done:
            continue
        for closing in islice(re.compile(r"\)").finditer(text, head.end()), MOST_TRIES):
            if (arguments := _literals(text[head.end() : closing.start()], tools[head[2]])) is not None:
                done = closing.end()
                yield _Span(head.start(1), done, [ToolCall("", head[2], arguments)])
                break


def _literals(source: str, schema: JsonSchema) -> dict[str, Any] | None:
    """Arguments are only parsed, and never evaluated."""
    try:
        call = ast.parse(f"f({source})", mode="eval").body
        if not isinstance(call, ast.Call) or len(call.args) > len(names := [*schema.get("properties", ())]):
            return None
        nodes = dict(zip(names, call.args, strict=False)) | {k.arg: k.value for k in call.keywords}
        return dict(_JSON.decode(json.dumps({name: ast.literal_eval(node) for name, node in nodes.items()})))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
