"""Searching as an agent does, but with no run around it: no model, no journal and no Ray."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from ray_agents.catalog.paths import home
from ray_agents.config.extensions import keys_for, sources_of
from ray_agents.config.options import check, configured_options
from ray_agents.core import host
from ray_agents.core.agent import Agent
from ray_agents.core.budget import Limits
from ray_agents.core.caller_objects import CallerObjects
from ray_agents.core.errors import UsageError
from ray_agents.core.events import Event, Warned
from ray_agents.core.evidence import Cited, Passage
from ray_agents.core.meter import Meter
from ray_agents.core.resources import Resources
from ray_agents.core.specs import USER, AgentSpec, Level, RunSpec
from ray_agents.documents.collection import Documents
from ray_agents.driver.prepare import announce_ddgs
from ray_agents.orchestrator.rate_limits import Pacer
from ray_agents.tools.search import find


async def search_sources(
    queries: Sequence[str], limit: int, options: Mapping[str, Any], warn: Callable[[str], None]
) -> AsyncIterator[tuple[str, list[Passage]]]:
    sources = sources_of(check(configured_options() | dict(options)))
    if not all(map(str.strip, queries)):
        raise UsageError("A query is empty. Say what to search for.")
    run = RunSpec("", "", Level("", ""), {}, date.today(), sources)
    with closing(Documents(sources.docs, home())) as documents:
        for warning in documents.update() if sources.docs else ():
            warn(warning)
        async with Resources() as shared:
            if "ddgs" in sources.search:
                await shared.get(announce_ddgs)
            alone, spec = _StandaloneHost(documents, warn), AgentSpec("search", USER, "", Cited(""), Limits())
            meter = Meter(alone, lambda model: CallerObjects().models[model.name], {})
            agent = Agent(run, spec, keys_for(run), {}, alone, meter, "", {}, (), shared)
            for query in queries:
                yield query, await find(agent, query, limit=limit)


@dataclass
class _StandaloneHost:
    """A `Host` with no cap and no store."""

    documents: Documents
    warn: Callable[[str], None]
    pacer: Pacer = field(default_factory=Pacer)

    def emit(self, event: Event) -> None:
        if isinstance(event, Warned):
            self.warn(event.text)

    async def ask(self, request: host.Ask[Any]) -> Any:
        match request:
            case host.SearchDocs():
                return self.documents.search(request.query, request.limit)
            case host.Reserve():
                return host.Grant(request.most, None)
            case host.Pace():
                await self.pacer.wait(request.key, request.interval)
        return None
