"""Resolves settings into the spec of a run. Mistakes are found here, before any spending."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from ray_agents.catalog.files import unknown
from ray_agents.catalog.levels import load_level
from ray_agents.catalog.prompt_sets import with_all_prompts
from ray_agents.catalog.skills import load_skills
from ray_agents.config.checker import choose_checker
from ray_agents.config.extensions import (
    caller_backends,
    caller_middleware,
    caller_tools,
    keys_for,
    require_prices,
    schema_of,
    sources_of,
    tools_to_approve,
)
from ray_agents.config.mcp_servers import mcp_tools
from ray_agents.config.models import resolve_models, with_access
from ray_agents.config.options import Settings
from ray_agents.config.plans import with_plan
from ray_agents.config.retrieval import unpriced_encoders
from ray_agents.config.roles import resolve_roles
from ray_agents.core.caller_objects import CallerObjects
from ray_agents.core.codec import check_storable
from ray_agents.core.errors import UsageError
from ray_agents.core.events import RunStarted
from ray_agents.core.specs import Level, ModelSpec, Role, RunSpec, Skill
from ray_agents.middleware import load_middleware
from ray_agents.tools import BUILT_IN as BUILT_IN_TOOLS

_HOLD_OBJECTS = (
    "model",
    "small_model",
    "fallback_model",
    "check_model",
    "tools",
    "middleware",
    "search",
    "retrievers",
    "plan",
)
READER_SEARCH_TOKENS = 600  # a model that cannot plan reads slowly, and loses its way in more


@dataclass(frozen=True)
class ResolvedRun:
    """A run, but for its id and question."""

    spec: RunSpec
    objects: CallerObjects
    warnings: list[str]


def resolve_run(settings: Settings, driven: bool = False) -> ResolvedRun:
    objects = CallerObjects(tools=caller_tools(settings.tools), backends=caller_backends(settings))
    served = mcp_tools(settings.mcp)
    objects.tools.update({name: tool for name, tool in served.tools.items() if name not in served.roles_only})
    level = _level(settings, objects)
    objects.tools.update(served.tools)
    skills, warnings = _skills(settings)
    if strange := [name for name in level.preload_skills if name not in skills]:
        raise UsageError(unknown("skill", strange[0], skills))
    if settings.wave and level.plan in ("", "split", "report"):
        warnings.append("`wave` had no effect. It is for --effort ultra, or --plan ensemble.")
    roles, lead = resolve_roles(settings, level, objects, skills, driven, warnings)

    named = [role.model for role in roles.values() if role.model]
    models = resolve_models(settings, level, [*named, *(r for r in settings.researchers if r not in roles)])
    if unpriced := [model.name for model in models.specs.values() if model.price is None]:
        if settings.max_cost is not None or (lead and roles[lead].max_cost is not None):
            require_prices(models.specs.values())
        warnings.append(
            f"{unpriced[0]} has no known price, so its cost is not counted or capped. See --price."
        )
        level = replace(level, limits=replace(level.limits, max_cost=None))
    if not models.specs["main"].plans:
        level = replace(level, search_tokens=min(level.search_tokens, READER_SEARCH_TOKENS))
    objects.models.update(models.objects)
    checks = choose_checker(settings.check_model)
    objects = replace(objects, checker=checks.checker)

    spec = RunSpec(
        id="",
        question="",
        level=level,
        models=models.specs,
        today=date.today(),
        sources=sources_of(settings),
        roles=roles,
        skills=_within_reach(skills, level, roles),
        role=lead,
        researchers=settings.researchers,
        output=schema_of(settings.output),
        instructions=settings.instructions,
        driven=driven,
        needs=tuple(objects.by_name),
        imports=tuple(name for name in settings.tools if isinstance(name, str) and ":" in name),
        labels=settings.labels,
        approve=tools_to_approve(settings.approve, [*BUILT_IN_TOOLS, *objects.tools]),
        input_timeout=None if settings.input_timeout == math.inf else settings.input_timeout or 0.0,
        check_model=checks.name,
    )
    warnings += unpriced_encoders(spec.sources, settings.max_cost is not None)
    check_storable(RunStarted(spec))
    return ResolvedRun(spec, with_access(replace(objects, keys=keys_for(spec)), spec, settings), warnings)


def resolve_resumed_run(spec: RunSpec, settings: Settings, given: Mapping[str, Any]) -> ResolvedRun:
    """A journalled run again. Only the cap, keys and Python objects are taken from today's settings.

    `given` are the options of the call itself. Their cap may raise the run's; a default only lowers it.
    """
    spec = replace(spec, level=with_all_prompts(spec.level))
    if (cap := settings.max_cost) and (
        given.get("max_cost") or cap < (spec.level.limits.max_cost or math.inf)
    ):
        require_prices(spec.models.values())
        list(unpriced_encoders(spec.sources, capped=True))
        spec = spec.with_cap(cap)
    objects = CallerObjects(
        keys_for(spec),
        caller_tools((*spec.imports, *settings.tools)),
        backends=caller_backends(settings, spec.sources.retrievers),
    )
    objects.tools.update(mcp_tools(settings.mcp, spec.needs).tools)
    if lost := [part for part in spec.needs if part.startswith("tool mcp__") and part not in objects.by_name]:
        raise UsageError(f"Run {spec.id} had the {lost[0]}. A journal holds no MCP server: give --mcp again.")
    caller_middleware(settings, spec.level, objects)
    checks = choose_checker(spec.check_model or settings.check_model)
    objects = replace(objects, checker=checks.checker if "checker" in spec.needs else None)
    for model in (settings.model, settings.small_model, settings.fallback_model, checks.chat):
        if model is not None and not isinstance(model, str | ModelSpec):
            objects.models.update(resolve_models(settings, spec.level, ()).objects)
    if missing := [part for part in spec.needs if part not in objects.by_name]:
        raise UsageError(
            f"Run {spec.id} used Python objects that a journal cannot hold: {', '.join(missing)}. "
            "Resume it from Python, with a Researcher that has them."
        )
    unused = ", ".join(f"`{name}`" for name, value in given.items() if not _applies_to_resume(name, value))
    warnings = [f"A resumed run keeps its own settings, so these had no effect: {unused}."] * bool(unused)
    return ResolvedRun(spec, with_access(objects, spec, settings), warnings)


def _applies_to_resume(name: str, value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    own = any(not isinstance(item, str | ModelSpec) for item in items)
    return (
        value is None
        or name in ("max_cost", "extra_headers", "mcp", "output")
        or (own and name in _HOLD_OBJECTS)
    )


def _level(settings: Settings, objects: CallerObjects) -> Level:
    level = settings.effort if isinstance(settings.effort, Level) else load_level(str(settings.effort))
    tools = (*level.tools, *(name for name in settings.tools if isinstance(name, str) and ":" not in name))
    if strange := [name for name in tools if name not in BUILT_IN_TOOLS and name not in objects.tools]:
        raise UsageError(unknown("tool", strange[0], [*BUILT_IN_TOOLS, *objects.tools]))
    options = level.middleware_options | {
        name: level.middleware_options.get(name, {}) | values
        for name, values in settings.middleware_options.items()
    }
    level = replace(
        with_all_prompts(level),
        limits=settings.limits.over(level.limits),
        tools=tuple(dict.fromkeys((*tools, *objects.tools))),
        middleware=caller_middleware(settings, level, objects),
        middleware_options=options,
        sandbox=settings.sandbox or level.sandbox,
        fanout=settings.fanout or (max(level.fanout, len(settings.researchers))),
    )
    for name in {*level.middleware, *options} - objects.middleware.keys():
        load_middleware(name, options.get(name, {}))
    return with_plan(level, settings)


def _skills(settings: Settings) -> tuple[dict[str, Skill], list[str]]:
    skills, problems = load_skills([item for item in settings.skills if not isinstance(item, Skill)])
    return skills | {item.name: item for item in settings.skills if isinstance(item, Skill)}, problems


def _within_reach(skills: dict[str, Skill], level: Level, roles: dict[str, Role]) -> dict[str, Skill]:
    """Every run is journalled with its skills, so one that no agent could load keeps only its heading."""
    tools = {*level.tools, *(tool for role in roles.values() for tool in role.tools or ())}
    preloaded = {*level.preload_skills, *(name for role in roles.values() for name in role.skills)}
    if not preloaded and "load_skill" not in tools:
        return {}
    return {
        name: s if name in preloaded or tools >= {*s.tools} else replace(s, instructions="", files={})
        for name, s in skills.items()
    }
