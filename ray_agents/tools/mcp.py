"""The tools of an MCP server. The caller lists them, and each actor opens its own connection."""

from __future__ import annotations

import asyncio
import json
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import accumulate
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import quote

import anyio

from ray_agents.catalog.tool_names import mcp_name
from ray_agents.core.agent import Tool, ToolContext
from ray_agents.core.errors import ToolError, describe
from ray_agents.core.evidence import Passage
from ray_agents.core.messages import ToolSchema
from ray_agents.core.text import estimate_tokens
from ray_agents.core.tool_output import ToolOutput
from ray_agents.documents.passages import split

if TYPE_CHECKING:
    from mcp import Client, types

CONNECT_SECONDS = 60.0  # a first `npx` or `uvx` downloads the server
MAX_TOOLS = 1000
RESULT_TOKENS = 25_000
RESULTS_PER_WINDOW = 6  # on a small window, a result is at most this share of it


@dataclass(frozen=True)
class Server:
    """How to reach a server. Any part may hold a secret, so it is sent in memory and never stored."""

    name: str
    url: str = field(default="", repr=False)
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    sse: bool = False  # the transport that came before Streamable HTTP
    command: tuple[str, ...] = field(default=(), repr=False)
    env: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    cwd: str = ""
    secrets: tuple[str, ...] = field(default=(), repr=False)

    def redact(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "(key removed)")
        return text


async def list_tools(server: Server) -> dict[str, Tool]:
    """By the names that the server gives them. Raises `ToolError`."""
    tools: dict[str, Tool] = {}
    cursor = None
    async with _connection(server) as connection:
        client = await connection.client()
        try:
            with anyio.fail_after(CONNECT_SECONDS):
                while len(tools) <= MAX_TOOLS:
                    page = await client.list_tools(cursor=cursor)
                    tools |= {listed.name: _tool(server, listed) for listed in page.tools}
                    if not (cursor := page.next_cursor):
                        return tools
        except Exception as error:
            raise connection.failure(error) from None
    raise ToolError(f"The MCP server {server.name} lists over {MAX_TOOLS:,} tools, which is too many.")


def _tool(server: Server, listed: types.Tool) -> Tool:
    hints = listed.annotations
    description = server.redact(listed.description or listed.title or listed.name)
    return Tool(
        ToolSchema(mcp_name(server.name, listed.name), description, {"properties": {}} | listed.input_schema),
        partial(_call, server, listed.name),
        repeatable=bool(hints and (hints.read_only_hint or hints.idempotent_hint)),
    )


async def _call(server: Server, name: str, context: ToolContext, arguments: dict[str, Any]) -> ToolOutput:
    connection = await context.agent.shared.get(_connection, server)
    client = await connection.client()
    from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

    try:
        result = await client.call_tool(name, arguments)
    except Exception as error:
        failure = connection.failure(error)
        if isinstance(error, ConnectionClosedError | SessionNotFoundError):
            connection.drop(client)  # the next call connects again; this one may have taken effect
        raise failure from None
    room = min(RESULT_TOKENS, context.agent.model.context_window // RESULTS_PER_WINDOW)
    return _output(server, name, result, room)


def _output(server: Server, name: str, result: types.CallToolResult, room: int) -> ToolOutput:
    """Text becomes passages, so that an answer can quote it like any other source."""
    own_url, title = f"mcp://{server.name}/{quote(name, safe='')}", f"{server.name}: {name}"
    texts, notes = [], []
    for block in result.content:
        if block.type == "text":
            texts.append((own_url, block.text))
        elif block.type == "resource" and hasattr(block.resource, "text"):
            texts.append((block.resource.uri, block.resource.text))
        elif block.type == "resource_link":
            notes.append(f"Link: {block.name} <{block.uri}>")
        else:
            notes.append(f"(Content of the type {block.type} is left out: only text is passed on.)")
    if not texts and result.structured_content is not None:
        texts.append((own_url, json.dumps(result.structured_content, ensure_ascii=False)))
    if result.is_error:
        raise ToolError(server.redact("\n".join(text for _, text in texts)) or f"{name} failed.")
    passages = [
        Passage(server.redact(url), title, piece)
        for url, text in texts
        for piece in split(server.redact(text)[: 8 * room])  # twice what can fit, so a cut is noticed
    ]
    sizes = accumulate(estimate_tokens(passage.text) for passage in passages)
    if (kept := max(1, sum(size <= room for size in sizes))) < len(passages):
        notes.append(f"(The result is cut at {room:,} tokens. Ask for less at a time.)")
    return ToolOutput(server.redact("\n".join(notes)), tuple(passages[:kept]))


class _Connection:
    """Opened on first use, and again after a failure.

    A task of its own holds the client, since the SDK must be closed by the task that opened it.
    """

    def __init__(self, server: Server, stderr: IO[str]) -> None:
        self._holders: list[asyncio.Task[None]] = []
        self._server = server
        self._stderr = stderr
        self._ready: asyncio.Future[Client | ToolError] | None = None
        self._release = asyncio.Event()

    async def client(self) -> Client:
        if self._release.is_set() or not self._ready:
            self._ready, self._release = asyncio.get_running_loop().create_future(), asyncio.Event()
            self._holders.append(holder := asyncio.create_task(self._hold(self._ready, self._release)))
            holder.add_done_callback(self._holders.remove)
        if isinstance(client := await asyncio.shield(self._ready), ToolError):
            raise client
        return client

    def drop(self, client: Client) -> None:
        if self._ready and self._ready.done() and self._ready.result() is client:
            self._release.set()

    def failure(self, error: BaseException) -> ToolError:
        server = self._server
        cause = "it did not answer in time" if isinstance(error, TimeoutError) else describe(error)
        cause = cause.replace(server.url, "its URL") if server.url else cause
        self._stderr.seek(0)
        if "ConnectionClosed" in cause and (last := self._stderr.read().strip().rpartition("\n")[2]):
            cause = f"it stopped, saying: {last}"
        line = " ".join(server.redact(cause).split())[:400].removesuffix(".")
        return ToolError(f"The MCP server {server.name} failed: {line}.")

    async def _hold(self, ready: asyncio.Future[Client | ToolError], release: asyncio.Event) -> None:
        try:
            await asyncio.to_thread(import_module, "mcp")  # it takes seconds, and agents share this loop
            with anyio.fail_after(CONNECT_SECONDS) as scope:
                async with AsyncExitStack() as stack:
                    ready.set_result(await _connect(self._server, self._stderr, stack))
                    scope.deadline = float("inf")
                    await release.wait()
        except Exception as error:
            if not ready.done():
                ready.set_result(self.failure(error))
        finally:
            release.set()

    async def close(self) -> None:
        if self._holders and self._ready and not self._ready.done():  # still connecting
            self._holders[-1].cancel()
        self._release.set()
        await asyncio.gather(*self._holders, return_exceptions=True)


@asynccontextmanager
async def _connection(server: Server) -> AsyncIterator[_Connection]:
    # A server's stderr may show its secrets, so it is kept from ours and from Ray's logs.
    with tempfile.TemporaryFile("a+", errors="replace") as stderr:
        connection = _Connection(server, stderr)
        try:
            yield connection
        finally:
            await connection.close()


async def _connect(server: Server, stderr: Any, stack: AsyncExitStack) -> Client:
    import httpx2
    from mcp import Client, StdioServerParameters
    from mcp.client.sse import sse_client
    from mcp.client.stdio import stdio_client
    from mcp.client.streamable_http import streamable_http_client

    transport: Any
    if server.command:
        program, *args = server.command
        cwd = server.cwd if Path(server.cwd).is_dir() else None  # another node may lack the caller's folder
        parameters = StdioServerParameters(command=program, args=args, env=dict(server.env), cwd=cwd)
        transport = stdio_client(parameters, stderr)
    elif server.sse:
        transport = sse_client(server.url, dict(server.headers))
    else:
        http = httpx2.AsyncClient(headers=dict(server.headers), timeout=httpx2.Timeout(30, read=None))
        await stack.enter_async_context(http)
        transport = streamable_http_client(server.url, http_client=http, keep_open_on_network_error=True)
    return await stack.enter_async_context(Client(transport, validate_tool_results=False))
