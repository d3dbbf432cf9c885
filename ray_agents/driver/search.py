"""Searching as an agent does, but with no run around it."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any

from ray_agents.catalog.paths import home
from ray_agents.config.extensions import caller_backends, keys_for, sources_of
from ray_agents.config.options import check, configured_options
from ray_agents.config.retrieval import unpriced_encoders
from ray_agents.core.caller_objects import CallerObjects
from ray_agents.core.errors import UsageError
from ray_agents.core.evidence import Passage
from ray_agents.documents.retriever import conditions
from ray_agents.driver.indexing import embed_index, update_index
from ray_agents.driver.prepare import announce_ddgs
from ray_agents.driver.standalone import standalone_agent, standalone_run
from ray_agents.tools.search import find


async def search_sources(
    queries: Sequence[str],
    limit: int,
    options: Mapping[str, Any],
    warn: Callable[[str], None],
    within: str = "",
    where: Sequence[str] = (),
) -> AsyncIterator[tuple[str, list[Passage]]]:
    settings = check(configured_options() | dict(options))
    run = standalone_run(sources := sources_of(settings), settings.max_cost)
    if not all(map(str.strip, queries)):
        raise UsageError("A query is empty. Say what to search for.")
    if (conditions(where) or within) and not sources.has_documents:
        raise UsageError("--within and --where are for documents. Give some with --docs.")
    objects = CallerObjects(keys_for(run), backends=caller_backends(settings))
    if settings.max_cost is not None:
        list(unpriced_encoders(sources, capped=True))
    for warning in (await update_index(sources.docs, home())).update.warnings if sources.docs else ():
        warn(warning)
    async with standalone_agent(run, objects, home(), warn) as agent:
        await embed_index(agent)
        if "ddgs" in sources.search:
            await agent.shared.get(announce_ddgs)
        for query in queries:
            yield query, await find(agent, query, limit=limit, within=within, where=where)
