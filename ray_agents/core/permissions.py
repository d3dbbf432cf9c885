"""Which tools an agent may use.

`granted_tools` decides that once, when the agent is spawned. `permitted_tool` checks every call against the
decision, whether the model makes the call, or a script, or middleware that changed one.
"""

from ray_agents.core.agent import Agent, Tool
from ray_agents.core.errors import ToolError
from ray_agents.core.progress import Progress
from ray_agents.core.specs import USER, Role


def granted_tools(
    progress: Progress, parent: str, role: Role, asked: tuple[str, ...] | None
) -> tuple[str, ...]:
    """The role's tools or those `asked` for, less any that its own role or an ancestor's disallows."""
    run = progress.spec
    above = [progress.agents[id].spec for id in (parent, *progress.ancestors(parent)) if id != USER]
    roles = [role, *(run.roles[spec.role] for spec in above if spec.role in run.roles)]
    denied = {name for each in roles for name in each.disallowed_tools}
    tools = run.level.tools if role.tools is None else role.tools
    if asked is not None:
        allowed = [
            name for name in dict.fromkeys(tools + (above[0].tools if above else ())) if name not in denied
        ]
        if unknown := [name for name in asked if name not in allowed]:
            raise ToolError(f"There is no tool {unknown[0]!r} to give. The tools are: {', '.join(allowed)}.")
        tools = asked
    if tools and (above or run.driven):
        tools = (*tools, "send_message")
    return tuple(name for name in dict.fromkeys(tools) if name not in denied)


def permitted_tool(agent: Agent, name: str) -> Tool:
    if name not in agent.tools:
        raise ToolError(f"There is no tool {name!r}. The tools are: {', '.join(agent.tools) or 'none'}.")
    return agent.tools[name]
