"""Prepares what a run needs on the caller's node: the index of its documents, and the local model."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import replace
from pathlib import Path

import anyio

from ray_agents.config.resolve import ResolvedRun
from ray_agents.core.resources import Resources
from ray_agents.tools.code import check_sandbox


async def prepare_node(resolved: ResolvedRun, home: Path, resources: Resources) -> ResolvedRun:
    spec, warnings = resolved.spec, resolved.warnings
    if spec.sources.docs:
        skipped = await anyio.to_thread.run_sync(_index, spec.sources.docs, home, abandon_on_cancel=True)
        warnings = [*warnings, *skipped]
    if spec.level.sandbox == "cpython":
        if "run_code" in {*spec.level.tools, *(t for role in spec.roles.values() for t in role.tools or ())}:
            await resources.get(check_sandbox, spec.level.sandbox)
        else:
            warnings = [*warnings, "No agent can use the sandbox. Add --effort xhigh, or --tool run_code."]
    if "ddgs" in spec.sources.search:
        await resources.get(announce_ddgs)
    models = dict(spec.models)
    for key, model in models.items():
        if model.provider == "local":
            models[key] = replace(
                model, base_url=await resources.get(_serve, model.name, model.context_window)
            )
    return ResolvedRun(replace(spec, models=models), resolved.objects, warnings)


def _index(paths: tuple[str, ...], home: Path) -> list[str]:
    from ray_agents.documents.collection import Documents

    with closing(Documents(paths, home)) as documents:
        return documents.update()


@asynccontextmanager
async def announce_ddgs() -> AsyncIterator[None]:
    notice = "Searching the web without a key: queries go to public search engines, through ddgs."
    print(f"{notice} To choose otherwise, use --search or --docs.", file=sys.stderr)
    yield


@asynccontextmanager
async def _serve(name: str, window: int) -> AsyncIterator[str]:
    from ray_agents.models.local import serve_local

    stack = ExitStack()
    try:
        yield await anyio.to_thread.run_sync(
            stack.enter_context, serve_local(name, window), abandon_on_cancel=True
        )
    finally:
        await asyncio.to_thread(stack.close)
