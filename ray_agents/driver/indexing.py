"""Bringing the index of the documents up to date: before a run, or ahead of time with `ray-agents index`."""

import asyncio
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from ray_agents.catalog.paths import home
from ray_agents.config.extensions import keys_for, sources_of
from ray_agents.config.options import check, configured_options
from ray_agents.config.retrieval import unpriced_encoders
from ray_agents.core.agent import Agent
from ray_agents.core.caller_objects import CallerObjects
from ray_agents.core.errors import OverBudget, RayAgentsError
from ray_agents.documents.collection import Documents, ReadFiles, Update
from ray_agents.documents.files import File, counted
from ray_agents.documents.parallel import read_files
from ray_agents.driver.progress import progress
from ray_agents.driver.standalone import StandaloneHost, standalone_agent, standalone_run
from ray_agents.models.encoders import identity
from ray_agents.retrieval.semantic import Embed, embed_documents, likely_cost, look_up

STOPPING_SECONDS = 2.0  # for an interrupted update to keep its last few files


@dataclass(frozen=True)
class Indexed:
    update: Update
    files: list[File]
    folder: Path
    embedded: int = 0  # passages
    cost: float = 0.0


async def index_documents(options: Mapping[str, Any], warn: Callable[[str], None]) -> Indexed:
    """Only the `address` in `options` joins a cluster, and not one in the settings."""
    settings = check(configured_options() | {"search": (), "rerank_model": None} | dict(options))
    run = standalone_run(sources := sources_of(settings), settings.max_cost)
    objects = CallerObjects(keys_for(run))
    for warning in unpriced_encoders(sources, settings.max_cost is not None):
        warn(warning)
    async with AsyncExitStack() as stack:
        read: ReadFiles = read_files
        embed, at_once = None, 0
        if address := options.get("address"):
            from ray_agents.runtime import indexing as cluster

            await stack.enter_async_context(cluster.joined(address))
            read = cluster.read_on_cluster
            if sources.embed_model and sources.embed_model.provider == "local":
                embed = partial(cluster.embed_on_cluster, sources.embed_model.name)
                at_once = 2 * cluster.cluster_cpus()
        indexed = await update_index(sources.docs, home(), read)
        for warning in indexed.update.warnings:
            warn(warning)
        agent = await stack.enter_async_context(standalone_agent(run, objects, home(), warn))
        embedded = await embed_index(agent, embed, at_once)
        assert isinstance(agent.host, StandaloneHost)
        return replace(indexed, embedded=embedded, cost=agent.host.spent)


async def update_index(paths: tuple[str, ...], home: Path, read: ReadFiles = read_files) -> Indexed:
    stopping, stopped = threading.Event(), threading.Event()

    def update() -> Indexed:
        def report(done: int, total: int) -> None:
            if stopping.is_set():
                raise asyncio.CancelledError
            show(done, total)

        try:
            with closing(Documents(paths, home)) as documents, progress("Reading documents") as show:
                return Indexed(documents.update(report, read), documents.files(), documents.folder)
        finally:
            stopped.set()

    try:
        return await anyio.to_thread.run_sync(update, abandon_on_cancel=True)
    except asyncio.CancelledError:
        stopping.set()
        await asyncio.to_thread(stopped.wait, STOPPING_SECONDS)
        raise


async def embed_index(agent: Agent, embed: Embed | None = None, at_once: int = 0) -> int:
    """Give every passage its vector, if there is a model. Returns how many had none."""
    sources, cap = agent.run.sources, agent.run.level.limits.max_cost
    if not (sources.docs and (model := sources.embed_model)):
        return 0
    missing = await look_up(agent, "missing", identity(model))
    label = f"Embedding {counted(len(missing), 'passage')}"
    if cost := await likely_cost(agent, missing):
        print(f"{label} with {model.name}, for about ${cost:.2g}.", file=sys.stderr)
    try:
        with progress(label) as show:
            await embed_documents(agent, missing, show, embed, at_once if cap is None else at_once or 1)
    except OverBudget as error:
        raise RayAgentsError(f"{error} What was embedded is kept: run this again to carry on.") from None
    await look_up(agent, "finish", identity(model))
    return len(missing)
