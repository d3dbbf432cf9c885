"""From a request for an agent to its full description."""

import math
from dataclasses import replace

from ray_agents.core.budget import FREE, Limits, closing_seconds
from ray_agents.core.errors import ToolError
from ray_agents.core.host import Spawn
from ray_agents.core.permissions import granted_tools
from ray_agents.core.specs import USER, AgentSpec, Role, RunSpec
from ray_agents.orchestrator.state import RunState

LEAD = Role("lead")
CUSTOM = Role("custom")
JOB = Role("comparer", tools=(), middleware=(), spawns=())
CLOSING_SHARE = 0.05  # of the money, for the output of the last calls of an agent and its siblings
CLOSING_TOKENS = (256, 4096)


def describe_agent(
    state: RunState, parent_id: str, request: Spawn, *, answers: bool = False, among: int = 4
) -> AgentSpec:
    """What is asked for wins over the role, and the role over the level. `among` counts its siblings."""
    run, progress = state.run, state.progress
    parent = progress.agents[parent_id].spec if parent_id != USER else None
    if parent and parent.role == "merger":
        _check_one_round(state, parent_id)
    role = JOB if request.job else _role(state, parent, request, answers)
    model = request.model or role.model or (parent.model if parent else "main")
    model = next((key for key, spec in run.models.items() if model in (key, spec.name)), model)
    if model not in run.models:
        raise ToolError(f"There is no model {model!r}. The models are: {', '.join(run.models)}.")

    # The run's dollars and time bind every agent through the tree, so no agent needs a copy of them.
    limits = request.limits.over(role.limits).over(replace(run.level.limits, max_cost=None, timeout=None))
    if not all(limit is None or 0 <= limit < math.inf for limit in vars(limits).values()):
        raise ToolError("A limit must be a number, 0 or more.")
    if limits.max_cost is not None and (unpriced := [m.name for m in run.models.values() if m.price is None]):
        raise ToolError(f"A dollar limit needs a price for {unpriced[0]}. Give one with --price IN,OUT.")
    if parent:  # a child must end while whoever reads its report still has time to answer
        latest = _or_infinite(parent.deadline) - 1.2 * closing_seconds(parent.limits.timeout)
    else:
        latest = latest_end(run, 0.0 if answers or role.name == "merger" else request.keep)
    deadline = min(latest, progress.clock() + _or_infinite(limits.timeout))
    timed = math.isfinite(deadline)
    dollars = min(state.ledger.room(parent_id), _or_infinite(limits.max_cost))
    per_token = (run.models[model].price or FREE).output / 1e6
    affordable = CLOSING_SHARE * dollars / among / per_token if per_token else math.inf
    return AgentSpec(
        id="lead" if answers and role is LEAD else f"{role.name}-{state.spawned[role.name] + 1}",
        parent=parent_id,
        role=role.name,
        task=request.task,
        limits=Limits(timeout=max(0.0, deadline - progress.clock()) if timed else None).over(limits),
        instructions="\n\n".join(
            filter(None, [role.instructions, request.instructions, "" if parent else run.instructions])
        ),
        model=model,
        tools=granted_tools(progress, parent_id, role, request.tools),
        skills=tuple(dict.fromkeys((*run.level.preload_skills, *role.skills))),
        middleware=run.level.middleware if role.middleware is None else role.middleware,
        output=(run.output if answers else None) or request.output or role.output,
        spawns=_researching(run) if role.spawns is None else role.spawns,
        resources=role.resources,
        deadline=deadline if timed else None,
        closing_tokens=int(min(max(affordable, CLOSING_TOKENS[0]), CLOSING_TOKENS[1])),
        answers=answers,
        approve=tuple(dict.fromkeys((*(parent.approve if parent else ()), *role.approve))),
        runtime_env=role.runtime_env,
        job=request.job,
    )


def _role(state: RunState, parent: AgentSpec | None, request: Spawn, answers: bool) -> Role:
    roles = state.run.roles
    allowed = parent.spawns if parent else tuple(roles)
    if request.role is None:
        restricted = parent and parent.role in roles and roles[parent.role].spawns is not None
        if answers or (request.instructions and not restricted):
            return LEAD if answers else CUSTOM
        if allowed:
            return roles["researcher" if "researcher" in allowed else allowed[0]]
    if request.role not in allowed:
        raise ToolError(
            f"You cannot spawn the role {request.role!r}. The roles are: {', '.join(allowed) or 'none'}."
        )
    return roles[request.role]


def _researching(run: RunSpec) -> tuple[str, ...]:
    return tuple(name for name, role in run.roles.items() if role.evidence and name != "merger")


def latest_end(run: RunSpec, keep: float | None) -> float:
    """When an agent at the top must end, to leave a share of the run's time, or else a merger's last call."""
    if (timeout := run.level.limits.timeout) is None:
        return math.inf
    return timeout - (closing_seconds(timeout) if keep is None else keep * timeout)


def _check_one_round(state: RunState, merger: str) -> None:
    agents = state.progress.agents
    unread = {mail.sender for mail in agents[merger].unread.values()}
    if any(a.spec.parent == merger and a.report and id not in unread for id, a in agents.items()):
        raise ToolError("You have had your one more round. Answer now, and say what stays open.")


def _or_infinite(limit: float | None) -> float:
    return math.inf if limit is None else limit
