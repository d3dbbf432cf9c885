"""One tiny call to the main model, and one search, made as a run makes them."""

import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any, cast

import anyio

from ray_agents.config.resolve import ResolvedRun
from ray_agents.core.budget import FREE, dollars
from ray_agents.core.errors import ModelError, RayAgentsError
from ray_agents.core.messages import Message, Reply, Request, ToolSchema
from ray_agents.core.meter import request_bytes
from ray_agents.core.specs import ModelSpec
from ray_agents.core.text_calls import calls_in
from ray_agents.driver.doctor.line import Line
from ray_agents.driver.search import search_sources
from ray_agents.models.client import connect_as, stated_window
from ray_agents.models.credentials import sign
from ray_agents.models.http import HttpClient, http_client
from ray_agents.models.local import serve_local

SECONDS = 120
QUERY = "annual report"

_PARAMETERS = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
_REQUEST = Request(
    "You are testing a connection.",
    (Message("user", "Call the search tool with the query: tides"),),
    (ToolSchema("search", "Search for passages.", _PARAMETERS),),
    max_output_tokens=1024,  # room for a model that must think first
)


class _Watched:
    """A client that remembers the last model call, for what a `Reply` does not tell."""

    def __init__(self, client: HttpClient) -> None:
        self._client = client
        self.headers: dict[str, str] = {}
        self.streamed = False

    @asynccontextmanager
    async def send(self, url: str, headers: dict[str, str], *post: Any) -> AsyncIterator[Any]:
        async with self._client.send(url, headers, *post) as response:
            if post:
                self.headers = headers
                self.streamed = "event-stream" in response.headers.get("content-type", "")
            yield response


async def try_model(resolved: ResolvedRun) -> list[Line]:
    model, cap = resolved.spec.models["main"], resolved.spec.level.limits.max_cost
    limit = min(_REQUEST.max_output_tokens, model.max_output_tokens)
    request = replace(_REQUEST, max_output_tokens=limit, tools=_REQUEST.tools if model.plans else ())
    if cap is not None and (most := (model.price or FREE).worst(request_bytes(request), limit)) > cap:
        return [Line("call", f"It could cost {dollars(most)}, and was not made. Raise --max-cost.", "fail")]
    try:
        async with AsyncExitStack() as stack:
            if model.provider == "local":
                url = await anyio.to_thread.run_sync(
                    stack.enter_context, serve_local(model.name, model.context_window)
                )
                model = replace(model, base_url=url)
            client = await stack.enter_async_context(http_client(SECONDS))
            watched, started = _Watched(client), time.monotonic()
            reply, lines = await _call(resolved, model, request, cast(HttpClient, watched))
            seconds = time.monotonic() - started
            window = await stated_window(model, watched.headers, client) if model.provider == "chat" else None
    except RayAgentsError as error:
        return [Line("call", str(error), "fail")]
    if reply.refusal is not None:
        return [Line("call", f"{model.name} declined, or was filtered. Choose another --model.", "fail")]
    return [
        Line("call", f"{model.name} answered in {seconds:.1f} s"),
        *lines,
        *([_tools(reply)] if model.plans else []),
        _streaming(model, watched.streamed),
        _usage(model, reply),
        _window(model, window),
    ]


async def try_search(resolved: ResolvedRun, flags: Mapping[str, Any]) -> Line:
    sources = resolved.spec.sources
    if not (sources.search or sources.has_documents):
        return Line("search", "There is nothing to search. Give --docs or --search.", "warn")
    warnings: list[str] = []
    try:
        found = [hit async for _, hits in search_sources([QUERY], 3, flags, warnings.append) for hit in hits]
    except RayAgentsError as error:
        return Line("search", f"{error} Check it, or choose another with --search or --docs.", "fail")
    if warnings:
        return Line("search", " ".join(warnings[:3]), "warn")
    if not found and sources.search:
        return Line("search", f"No results for {QUERY!r}. Check the back end, and any filters.", "warn")
    return Line("search", f"it works, with {len(found)} of at most 3 results for {QUERY!r}")


async def _call(
    resolved: ResolvedRun, model: ModelSpec, request: Request, client: HttpClient
) -> tuple[Reply, list[Line]]:
    """A rejected request is free, so it is tried again without what the server named, as a run would."""
    try:
        return await connect_as(resolved.objects, model, client, sign).complete(request), []
    except ModelError as error:
        if error.kind != "invalid" or (corrected := replace(model, **error.correction)) == model:
            raise
    reply, _ = await _call(resolved, corrected, request, client)
    return reply, [Line("call", "it takes no reasoning settings, so runs drop them")]


def _tools(reply: Reply) -> Line:
    calls = reply.message.calls
    if any(call.name == "search" and call.arguments for call in calls):
        return Line("tools", "it calls them")
    parser = "vLLM needs --enable-auto-tool-choice and a --tool-call-parser, and llama.cpp --jinja."
    if (written := calls_in(reply.message.text, {"search": _PARAMETERS})) and written.calls:
        return Line("tools", f"Its calls come as text, which runs can read. To parse them, {parser}", "warn")
    if reply.truncated:
        return Line("tools", "It used up the reply's limit first. Try again with --effort low.", "warn")
    return Line("tools", f"It made no usable call. Choose a model that has tools. {parser}", "fail")


def _streaming(model: ModelSpec, streamed: bool) -> Line:
    if model.stream and not streamed:
        return Line(
            "streaming", "The reply came whole. Turn off any buffering, or set stream = false.", "warn"
        )
    return Line("streaming", "it works" if streamed else "off")


def _usage(model: ModelSpec, reply: Reply) -> Line:
    if not (tokens := reply.tokens) or not tokens.output:
        effect = "so under a cap each reply counts at its output limit"
        return Line(
            "usage", f"It is not reported, {effect}. Turn it on in the server, or try stream = false.", "warn"
        )
    cost = f", for {dollars(model.price.of(tokens))}" if model.price else ""
    return Line("usage", f"{tokens.input:,} tokens in and {tokens.output:,} out{cost}")


def _window(model: ModelSpec, stated: int | None) -> Line:
    ours = model.context_window
    if stated is None:
        return Line("window", f"{ours:,} tokens will be used. The server does not state its own")
    if stated < ours:
        return Line(
            "window",
            f"The server has {stated:,} tokens, not {ours:,}. Set --context-window {stated}.",
            "warn",
        )
    return Line("window", f"the server has {stated:,} tokens, of which {ours:,} will be used")
