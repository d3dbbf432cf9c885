"""Which roles a run can use, and which of them leads."""

from collections.abc import Collection
from dataclasses import replace

from ray_agents import middleware, tools
from ray_agents.catalog.files import unknown
from ray_agents.catalog.roles import check_role, load_roles
from ray_agents.catalog.tool_names import with_mcp
from ray_agents.config.options import Settings
from ray_agents.core.caller_objects import CallerObjects
from ray_agents.core.errors import UsageError
from ray_agents.core.specs import Level, Role

_MODEL_ALIASES = ("main", "small", "local")


def resolve_roles(
    settings: Settings,
    level: Level,
    objects: CallerObjects,
    skills: Collection[str],
    driven: bool,
    warnings: list[str],
) -> tuple[dict[str, Role], str | None]:
    """A faulty role is an error if the run needs it. Otherwise it is left out, with a warning."""
    given = settings.role
    team = bool(level.fanout or level.plan)
    shipped = (*level.shipped_roles, *(level.plan_roles if level.plan else ()))
    roles, problems = load_roles(
        [*settings.roles, given] if isinstance(given, Role) else settings.roles, shipped
    )
    lead = given and (given.name if isinstance(given, Role) else str(given)).strip().lower()
    mixed = [name for name in settings.researchers if "/" not in name and name not in _MODEL_ALIASES]
    leading = [lead or "researcher", *mixed] if team else [lead] if lead else []
    if strange := [name for name in leading if name not in roles]:
        raise UsageError(" ".join([unknown("role", strange[0], roles), *problems[:3]]))
    warnings += problems

    sound = {}
    for name, role in roles.items():
        if not (faults := faults_of(role, objects, skills, roles)):
            sound[name] = _with_mcp(role, objects)
        elif name in leading or (name == "merger" and (driven or team)):
            raise UsageError(faults[0])
        warnings += faults
        if name in leading and (absent := [t for t in role.tools or () if not with_mcp([t], objects.tools)]):
            warnings.append(f"Role {name} runs without {absent[0]}: its MCP server is not set. See --mcp.")
    lead_tools = roles[lead].tools if lead else None
    if not (driven or team or "spawn_agent" in (level.tools if lead_tools is None else lead_tools)):
        sound = {name: role for name, role in sound.items() if name == lead}

    # The caller's limits win over a leading role's. In a team, dollars and time are for the whole run.
    limits = replace(settings.limits, max_cost=None, timeout=None) if team else settings.limits
    for name, role in sound.items():
        if role.model not in (None, "small", settings.model) and settings.model is not None:
            warnings.append(f"Role {name} names the model {role.model}, but --model sets every agent's.")
        if role.model != "small" and settings.model is not None:
            role = replace(role, model=None)
        if settings.inline and (role.resources or role.runtime_env):
            warnings.append(f"Role {name} runs in this process, so without its Ray resources or runtime_env.")
        if name in leading:
            role = replace(role, **vars(limits.over(role.limits)))
        sound[name] = replace(role, spawns=role.spawns and tuple(r for r in role.spawns if r in sound))
    return sound, lead


def _with_mcp(role: Role, objects: CallerObjects) -> Role:
    denied = with_mcp(role.disallowed_tools, objects.tools)
    role = replace(role, approve=with_mcp(role.approve, objects.tools))
    return replace(role, tools=role.tools and with_mcp(role.tools, objects.tools), disallowed_tools=denied)


def faults_of(
    role: Role, objects: CallerObjects, skills: Collection[str], roles: Collection[str]
) -> list[str]:
    return check_role(
        _with_mcp(role, objects),
        tools=[*tools.BUILT_IN, *objects.tools],
        skills=skills,
        roles=roles,
        middleware=[*middleware.BUILT_IN, *objects.middleware],
    )
