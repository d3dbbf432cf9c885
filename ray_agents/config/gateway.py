"""What a gateway wants with each model call: extra headers, and extra fields in the body."""

import json
import re
from collections.abc import Mapping
from typing import Any

from ray_agents.core.errors import UsageError

_FRAMING = ("host", "content-length", "content-type", "transfer-encoding", "connection")
# The loop needs these as it wrote them, and the dollar cap rests on them.
_OURS = {
    *("model", "messages", "input", "system", "instructions", "tools", "stream", "stream_options"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict", "n", "best_of"),
}


def headers_of(given: Any) -> dict[str, str]:
    """From a table, a JSON object, or lines of `Name: value`. No error repeats a value."""
    malformed = UsageError("Write each extra header as 'Name: value', in ASCII and on one line.")
    if isinstance(given, str):
        given = _json_object(given, "extra_headers") if given.lstrip().startswith("{") else given.splitlines()
    if isinstance(given, Mapping):
        given = [f"{name}: {value}" for name, value in given.items()]
    if not isinstance(given, list | tuple | None):
        raise malformed
    headers = {}
    for line in filter(None, (str(line).strip() for line in given or ())):
        if not (match := re.fullmatch(r"([\w.-]+) *[:=] *([ -~]*)", line, re.ASCII)):
            raise malformed
        if match[1].lower() in _FRAMING:
            raise UsageError(f"The header {match[1]} is set for each request. Remove it from the extra ones.")
        headers[match[1].lower()] = match[2]
    return headers


def body_of(given: Any) -> dict[str, Any]:
    body = {} if given is None else _json_object(given, "extra_body")
    if taken := sorted(body.keys() & _OURS):
        raise UsageError(f"`extra_body` may not set `{taken[0]}`, since the run and its cap depend on it.")
    return body


def _json_object(given: Any, option: str) -> dict[str, Any]:
    try:
        value = json.loads(given if isinstance(given, str) else json.dumps(given), parse_constant=int)
    except (ValueError, TypeError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise UsageError(f'`{option}` must be a JSON object, such as {{"name": "value"}}.')
    return value
