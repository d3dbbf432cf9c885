"""Builds an agent inside its actor, from data: its models, tools, middleware and system prompt."""

import json
import pickle
from dataclasses import dataclass, field
from functools import lru_cache, partial

from ray_agents.core.agent import Agent, Tool
from ray_agents.core.caller_objects import CallerObjects
from ray_agents.core.errors import ModelError, UsageError, describe
from ray_agents.core.host import Host, Relay
from ray_agents.core.messages import Model, OnText, Reply, Request
from ray_agents.core.meter import Meter
from ray_agents.core.resources import Resources
from ray_agents.core.specs import USER, AgentSpec, ModelSpec, RunSpec
from ray_agents.findings.review import review
from ray_agents.middleware import load_middleware
from ray_agents.models.client import connect_as
from ray_agents.models.http import HttpClient, http_client
from ray_agents.protocol import SerializedObjects
from ray_agents.tools import load_tool


@dataclass
class AgentBuilder:
    """Builds the agents of one run in one actor."""

    run: RunSpec
    packed: SerializedObjects
    shared: Resources
    on_callers_node: bool  # on the caller's node
    denied: dict[str, ModelError] = field(default_factory=dict)

    async def build(self, spec: AgentSpec, host: Host) -> Agent:
        run = self.run
        objects = self.packed if isinstance(self.packed, CallerObjects) else unpack(self.packed)
        names = [name for name in spec.tools if name in objects.tools or _has_use(run, spec, name)]
        tools = {name: objects.tools.get(name) or load_tool(name, run) for name in names}
        options = run.level.middleware_options
        middleware = [
            objects.middleware.get(n) or load_middleware(n, options.get(n, {})) for n in spec.middleware
        ]
        meter = Meter(
            host, partial(self._connect, objects, host, await self.shared.get(http_client)), self.denied
        )
        system = _system_prompt(run, spec, tools)
        agent = Agent(
            run, spec, objects.keys, objects.backends, host, meter, system, tools, middleware, self.shared
        )
        agent.review, agent.checker = review, objects.checker
        return agent

    def _connect(self, objects: CallerObjects, host: Host, client: HttpClient, model: ModelSpec) -> Model:
        if model.name in objects.models:
            return objects.models[model.name]
        if model.provider == "local" and not self.on_callers_node:
            return _Relayed(model, host)
        return connect_as(objects, model, client, host.ask)


@lru_cache(maxsize=4)
def unpack(packed: bytes) -> CallerObjects:
    try:
        objects: CallerObjects = pickle.loads(packed)
    except Exception as error:
        raise UsageError(
            f"An actor cannot load your tools or middleware ({describe(error)}). "
            "Install their packages on every node, or ship them in Ray's runtime_env."
        ) from None
    return objects


@dataclass
class _Relayed:
    model: ModelSpec
    host: Host

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        return await self.host.ask(Relay(self.model, request))


def _has_use(run: RunSpec, agent: AgentSpec, tool: str) -> bool:
    sources = run.sources
    if tool == "search":
        return bool(sources.has_documents or sources.search)
    if tool == "list_documents":  # a role that is denied the documents is denied their names too
        return sources.has_documents and "search" in agent.tools
    if tool == "outline":
        return sources.has_documents and "fetch_url" in agent.tools
    if tool == "fetch_url":
        return bool(sources.has_documents or sources.search or sources.allow_hosts)
    return tool != "load_skill" or bool(run.skills)


def _system_prompt(run: RunSpec, spec: AgentSpec, tools: dict[str, Tool]) -> str:
    """Made from data alone, so it is the same to the byte after a crash. What agents share comes first."""
    output = run.prompt("output", schema=json.dumps(spec.output)) if spec.output else ""
    if not run.models[spec.model].plans:  # the shipped roles are written for models that can plan
        parts = [
            run.prompt("reader"),
            "" if spec.role in ("researcher", "merger") else spec.instructions,
            output,
        ]
        return "\n\n".join(filter(None, parts))
    parts = [
        run.prompt("system"),
        spec.instructions,
        *(t.guide(run, spec) for t in tools.values() if t.guide),
    ]
    if spec.skills:
        from ray_agents.tools.skills import skill_text

        parts += [skill_text(run.skills, name, tools) for name in spec.skills]
    if spec.parent != USER:
        parts.append(run.prompt("child", parent=spec.parent))
    parts += [output, run.prompt("budget", today=run.today, id=spec.id, limits=_budget(run, spec))]
    return "\n\n".join(filter(None, parts))


def _budget(run: RunSpec, spec: AgentSpec) -> str:
    limits, cap = spec.limits, run.level.limits.max_cost
    stated = [
        limits.max_steps is not None and f"{limits.max_steps} steps (turns that call tools)",
        limits.max_tool_calls is not None and f"{limits.max_tool_calls} tool calls",
        limits.max_cost is not None and f"${limits.max_cost:g}",
        limits.max_cost is None and cap is not None and f"${cap:g} for the whole run",
        limits.timeout is not None and f"{limits.timeout:.0f} seconds",
    ]
    return ", ".join(part for part in stated if part) or "no limit"
