"""Prepares what a run needs on the caller's node: the index of its documents, and the local model."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path

import anyio

from ray_agents.config.resolve import ResolvedRun
from ray_agents.config.retrieval import encoders
from ray_agents.core.caller_objects import CallerObjects
from ray_agents.core.resources import Resources
from ray_agents.core.specs import RunSpec
from ray_agents.findings.entailment import entailment_model
from ray_agents.models.encoders import download


async def prepare_node(resolved: ResolvedRun, home: Path, resources: Resources) -> ResolvedRun:
    spec, warnings = resolved.spec, resolved.warnings
    for job, model in encoders(spec.sources).items():
        if model.provider == "local":
            await anyio.to_thread.run_sync(download, job, model.name, abandon_on_cancel=True)
    if checker := entailment_model(spec.check_model):  # loaded as a reranker is
        await anyio.to_thread.run_sync(download, "rerank", checker, abandon_on_cancel=True)
    if spec.sources.has_documents:
        spec, skipped = await _prepare_documents(spec, resolved.objects, home)
        warnings = [*warnings, *skipped]
    if spec.level.sandbox == "cpython":
        from ray_agents.tools.code import check_sandbox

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


async def _prepare_documents(spec: RunSpec, objects: CallerObjects, home: Path) -> tuple[RunSpec, list[str]]:
    """Index the files, and say in the spec what there is. A resumed run keeps what its prompt said."""
    sources, parts, warnings = spec.sources, [], []
    if sources.docs:
        from ray_agents.documents.files import overview
        from ray_agents.driver.indexing import embed_index, update_index
        from ray_agents.driver.standalone import standalone_agent, standalone_run

        indexed = await update_index(sources.docs, home)
        warnings += indexed.update.warnings
        room = min(spec.level.overview_tokens, spec.models["main"].context_window // 20)
        parts.append(overview(indexed.files, room))
        # Vectors that cost money are made by the run itself, on its ledger.
        if sources.embed_model and sources.embed_model.provider == "local":
            async with standalone_agent(standalone_run(sources), objects, home, warnings.append) as agent:
                await embed_index(agent)
    for retriever in (objects.backends[name] for name in sources.retrievers):
        parts.append(f"{retriever.name}: {getattr(retriever, 'description', '') or 'a search engine'}")
    if spec.level.document_tools and not sources.overview:
        spec = replace(spec, sources=replace(sources, overview="\n\n".join(parts)))
    return spec, warnings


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
