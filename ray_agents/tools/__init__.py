"""What a model can call. The built-in tools are made with `@tool`, as a user's are."""

from functools import cache
from pkgutil import resolve_name

from ray_agents.core.agent import Tool

BUILT_IN = {
    "search": "search",
    "fetch_url": "fetch",
    "load_skill": "skills",
    "run_code": "code",
    "spawn_agent": "team",
    "send_message": "team",
    "wait_agents": "team",
    "list_agents": "team",
    "cancel_agent": "team",
}


@cache
def load_tool(name: str) -> Tool:
    """A built-in tool, imported on first use."""
    tool: Tool = resolve_name(f"{__name__}.{BUILT_IN[name]}:{name}")
    return tool
