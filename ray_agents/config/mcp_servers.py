"""The `mcp` option: from the ways that people write down MCP servers, to tools for a run."""

import asyncio
import json
import os
import re
import shlex
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ray_agents.catalog.files import Amount, broken, closest, read_text, unknown
from ray_agents.catalog.tool_names import mcp_name
from ray_agents.core.agent import Tool
from ray_agents.core.errors import ToolError, UsageError
from ray_agents.tools.mcp import Server, list_tools

MAX_FILE_BYTES = 256 * 1024
LISTING_SECONDS = 300  # a listing starts the server, so runs that follow each other share one

_NAME = re.compile(r"[\w.-]{1,40}", re.ASCII)
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_SECRET_NAME = re.compile(r"key|token|secret|pass|auth|credential|cookie", re.IGNORECASE)
_IN_URL = re.compile(r"://[^/:@\s]*:([^/@\s]+)@|[?&][^=&\s]+=([^&#\s]+)")  # a password, or a query's value

_listings: dict[Server, tuple[float, dict[str, Tool]]] = {}


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = "."
    url: str = ""
    headers: dict[str, str] = {}
    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    tools: list[str] | None = None
    roles_only: bool = False
    price: float = Field(0, ge=0, allow_inf_nan=False)
    tool_timeout: Amount | None = None
    disabled: bool = False


@dataclass
class McpTools:
    tools: dict[str, Tool] = field(default_factory=dict)
    roles_only: set[str] = field(default_factory=set)  # the tools that an agent gets only through its role


def mcp_tools(given: Any, needs: Collection[str] | None = None) -> McpTools:
    """Blocks while it asks each server for its tools. A resume gives its run's `needs`, to ask only those."""
    served = McpTools()
    entries = {name: _entry(name, value) for name, value in _named(given)}
    wanted = {
        _server(name, entry): entry
        for name, entry in entries.items()
        if not entry.disabled
        and (needs is None or any(need.startswith(f"tool {mcp_name(name, '')}") for need in needs))
    }
    if not wanted:
        return served
    if not find_spec("mcp"):
        raise UsageError("MCP is not installed: run pip install 'ray-agents[mcp]'.")
    for (server, entry), listed in zip(wanted.items(), asyncio.run(_list_all(wanted)), strict=True):
        if isinstance(listed, ToolError):
            raise UsageError(f"{listed} Check it in the `mcp` option.")
        if strange := [name for name in entry.tools or () if name not in listed]:
            raise UsageError(f"MCP server {server.name}: {unknown('tool', strange[0], listed)}")
        for tool in (listed[name] for name in (listed if entry.tools is None else entry.tools)):
            served.tools[tool.name] = replace(tool, price=entry.price, timeout=entry.tool_timeout)
            served.roles_only.update([tool.name] * entry.roles_only)
    return served


async def _list_all(servers: Collection[Server]) -> list[dict[str, Tool] | ToolError]:
    async def listing(server: Server) -> dict[str, Tool] | ToolError:
        if server not in _listings or time.monotonic() - _listings[server][0] > LISTING_SECONDS:
            try:
                _listings[server] = time.monotonic(), await list_tools(server)
            except ToolError as error:
                return error
        return _listings[server][1]

    return await asyncio.gather(*map(listing, servers))


def _named(given: Any) -> Iterator[tuple[str, Any]]:
    """Any of: servers by name, NAME=URL, NAME=COMMAND, a JSON file of servers, or a list of those."""
    if isinstance(given, Mapping):
        yield from given.items()
    elif isinstance(given, list | tuple):
        for item in given:
            yield from _named(item)
    elif isinstance(given, str) and (match := re.fullmatch(r"\s*([^=/]+?)\s*=(.*)", given, re.DOTALL)):
        yield match[1], match[2]
    elif isinstance(given, Path) or (isinstance(given, str) and given.lower().endswith(".json")):
        yield from _from_file(Path(given).expanduser()).items()
    elif given is not None:
        raise UsageError("Give an MCP server a name, as NAME=URL or NAME=COMMAND, or give a .json file.")


def _from_file(path: Path) -> dict[str, Any]:
    try:
        data = json.loads(read_text(path, MAX_FILE_BYTES))
    except (json.JSONDecodeError, RecursionError) as error:
        raise broken(path, None, f"The file is not JSON: {error}.") from None
    servers = data.get("mcpServers", data.get("servers", data)) if isinstance(data, dict) else None
    if not isinstance(servers, dict):
        raise broken(path, None, 'It should hold {"mcpServers": {NAME: {"command" or "url": …}}}.')
    return servers


def _entry(name: str, value: Any) -> _Entry:
    """No message here quotes a value, since any may be a secret."""
    if not isinstance(name, str) or not _NAME.fullmatch(name) or "__" in name:
        raise UsageError("An MCP server's name is up to 40 letters, digits, dots, - and single _.")
    if isinstance(value, str):
        is_url = value.strip().lower().startswith(("http://", "https://"))
        value = {"url": value} if is_url else {"command": value}
    if not isinstance(value, Mapping):
        raise UsageError(f"MCP server {name}: give a URL, a command, or a table with `url` or `command`.")
    fields = {str(key).lower().replace("-", "_"): part for key, part in value.items()}
    # Other hosts keep their own keys in these files. A misspelt `tools` would hand out every tool, though.
    for key in fields.keys() - _Entry.model_fields.keys() - {"timeout"}:
        if near := closest(key, _Entry.model_fields):
            raise UsageError(f"MCP server {name}: there is no key {key!r}. Did you mean {near!r}?")
    try:
        entry = _Entry.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        wanted = fault["msg"].replace("Input should", "should")
        raise UsageError(f"MCP server {name}: `{'.'.join(map(str, fault['loc']))}` {wanted}.") from None
    if bool(entry.command.strip()) == bool(entry.url.strip()):
        raise UsageError(f"MCP server {name}: give either `command` or `url`.")
    return entry


def _server(name: str, entry: _Entry) -> Server:
    suspects: list[tuple[str, str]] = []

    def substitute(match: re.Match[str]) -> str:
        if (value := os.environ.get(match[1]) or match[2]) is None:
            raise UsageError(f"MCP server {name} needs the variable {match[1]}. Set it.")
        suspects.append((match[1], value))
        return value

    def expand(text: str) -> str:
        return _VARIABLE.sub(substitute, text)

    try:
        whole = entry.args or Path(entry.command).is_file()  # a path with spaces needs no quotes then
        words = [entry.command, *entry.args] if whole else shlex.split(entry.command)
    except (ValueError, OSError):
        raise UsageError(f"MCP server {name}: its command has an unclosed quote, or is too long.") from None
    url, command = expand(entry.url).strip(), tuple(map(expand, words))
    if entry.url and not url.lower().startswith(("http://", "https://")):
        raise UsageError(f"MCP server {name}: `url` should start with http:// or https://.")
    if not (cwd := Path(expand(entry.cwd)).expanduser().resolve()).is_dir():
        raise UsageError(f"MCP server {name}: `cwd` is not a folder.")
    env = tuple((key, expand(value)) for key, value in entry.env.items())
    headers = tuple((key, expand(value).strip()) for key, value in entry.headers.items())
    suspects += [*env, *headers, *((key, value.rpartition(" ")[2]) for key, value in headers)]
    for text in (url, *command, *(value for _, value in env)):
        suspects += [("password", unquote(found[1] or found[2])) for found in _IN_URL.finditer(text)]
    secrets = sorted({value for key, value in suspects if _is_secret(key, value)}, key=len, reverse=True)
    return Server(name, url, headers, entry.type == "sse", command, env, str(cwd), tuple(secrets))


def _is_secret(name: str, value: str) -> bool:
    """Removing a word such as `production`, or a folder's path, from results would spoil the quotes."""
    harmless = (value.isalpha() and value.islower()) or value.startswith("/")
    return len(value) >= 8 and (bool(_SECRET_NAME.search(name)) or not harmless)
