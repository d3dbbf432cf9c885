"""An agent with no run around it: no model, no journal and no Ray. It can search, and pay under a cap."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from ray_agents.core import events as ev
from ray_agents.core import host
from ray_agents.core.agent import Agent
from ray_agents.core.budget import Limits
from ray_agents.core.caller_objects import CallerObjects
from ray_agents.core.errors import OverBudget
from ray_agents.core.evidence import Cited
from ray_agents.core.meter import Meter
from ray_agents.core.specs import USER, AgentSpec, Level, RunSpec, Sources
from ray_agents.orchestrator.rate_limits import Pacer
from ray_agents.orchestrator.services import Services


def standalone_run(sources: Sources, max_cost: float | None = None) -> RunSpec:
    level = Level("", "", limits=Limits(max_cost=max_cost), document_tools=True)
    return RunSpec("", "", level, {}, date.today(), sources)


@asynccontextmanager
async def standalone_agent(
    run: RunSpec, objects: CallerObjects, home: Path, warn: Callable[[str], None]
) -> AsyncIterator[Agent]:
    async with Services(home) as services:
        alone, spec = StandaloneHost(run, services, warn), AgentSpec("search", USER, "", Cited(""), Limits())
        meter = Meter(alone, lambda model: objects.models[model.name], {})
        yield Agent(run, spec, objects.keys, objects.backends, alone, meter, "", {}, (), services)


@dataclass
class StandaloneHost:
    run: RunSpec
    services: Services
    warn: Callable[[str], None]
    spent: float = 0.0
    _reserved: dict[str, float] = field(default_factory=dict)
    _stored: dict[str, ev.Stored] = field(default_factory=dict)
    _warned: set[str] = field(default_factory=set)
    _pacer: Pacer = field(default_factory=Pacer)

    def emit(self, event: ev.Event) -> None:
        match event:
            case ev.Warned() if event.text not in self._warned:
                self._warned.add(event.text)
                self.warn(event.text)
            case ev.Settled() if self._reserved.pop(event.id, None) is not None:
                self.spent += event.cost
            case ev.Stored():
                self._stored[event.key] = event

    async def ask(self, request: host.Ask[Any]) -> Any:
        match request:
            case host.LookUp():
                return await self.services.look_up(self.run.sources, request)
            case host.Reserve():
                cap = self.run.level.limits.max_cost
                if cap is not None and self.spent + sum(self._reserved.values()) + request.most > cap:
                    raise OverBudget(f"The cap of ${cap:g} has no room for more.")
                self._reserved[request.id] = request.most
                return host.Grant(request.most, None)
            case host.Claim():
                return self._stored.get(request.key)
            case host.Pace():
                await self._pacer.wait(request.key, request.interval)
        return None
