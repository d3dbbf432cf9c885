"""Tools for working in a team."""

import math
from typing import Literal

from ray_agents.core import host
from ray_agents.core.agent import ToolContext
from ray_agents.core.budget import Limits
from ray_agents.core.citations import findings_in
from ray_agents.core.specs import AgentSpec, RunSpec
from ray_agents.core.tool import tool
from ray_agents.core.tool_output import ToolOutput

LISTED = 50


def _roles(run: RunSpec, spec: AgentSpec) -> str:
    return run.prompt(
        "team", roles="\n".join(f"- {name}: {run.roles[name].description}" for name in spec.spawns)
    )


@tool(guide=_roles)
async def spawn_agent(
    context: ToolContext,
    task: str,
    role: str | None = None,
    instructions: str = "",
    model: str | None = None,
    tools: list[str] | None = None,
    max_steps: int | None = None,
    max_tool_calls: int | None = None,
    max_cost: float | None = None,
    timeout: float | None = None,
) -> str:
    """Start a child agent with a context of its own. Returns its id at once.

    Args:
        task: All that it needs to know. Passages that you cite as [n] go with it.
        instructions: How it should work, in place of a role or added to one.
        model: "small" for an easy task.
        max_cost: Dollars.
        timeout: Seconds.
    """
    agent = context.agent
    limits = Limits(max_steps, max_tool_calls, max_cost, timeout)
    given = None if tools is None else tuple(tools)
    request = host.Spawn(
        context.key, agent.state.evidence.cite(task), role, instructions, model, given, limits
    )
    return f"Started {await agent.host.ask(request)}."


@tool
async def send_message(context: ToolContext, to: str, text: str) -> str:
    """Send a message to an agent's id, or to "parent". Passages that you cite as [n] go with it.

    A finished agent takes it as a follow-up task, and reports again.
    """
    agent = context.agent
    body = agent.state.evidence.cite(text)
    agent.record(findings_in(body, agent.id))
    return await agent.host.ask(host.Send(context.key, to, body))


@tool(timeout=math.inf)
async def wait_agents(
    context: ToolContext,
    until: Literal["all", "first"] = "all",
    ids: list[str] | None = None,
    timeout: float | None = None,
) -> ToolOutput:
    """Sleep, at no cost, until your children report or a message comes. Returns the reports and messages.

    Args:
        timeout: Seconds.
    """
    agent = context.agent
    await agent.host.ask(host.Wait(until, tuple(ids or ()), timeout))
    children = [a for a in await agent.host.ask(host.ListAgents()) if a.parent == agent.id]
    running = ", ".join([child.id for child in children if child.stop_reason is None][:LISTED])
    return ToolOutput(
        f"Still running: {running}." if running else "No child is running.", mail=tuple(agent.inbox)
    )


@tool
async def list_agents(context: ToolContext) -> str:
    """List the run's agents, with their progress and spending."""
    me = context.agent.spec
    agents = await context.agent.host.ask(host.ListAgents())
    agents.sort(key=lambda a: (a.parent != me.id, a.id != me.parent, a.parent != me.parent))
    lines = [
        f"{a.id} (works for {a.parent}): {a.status}{f' ({a.stop_reason})' if a.stop_reason else ''}, "
        f"{a.usage.steps} steps, {a.usage.tool_calls} tool calls, ${a.usage.cost_usd:.4f}"
        for a in agents[:LISTED]
    ]
    return "\n".join(lines + [f"and {len(agents) - LISTED} more"] * (len(agents) > LISTED))


@tool
async def cancel_agent(context: ToolContext, id: str) -> str:
    """Stop an agent that works for you, and all that work for it. What they found is kept."""
    await context.agent.host.ask(host.Cancel(id))
    return f"Cancelled {id}."
