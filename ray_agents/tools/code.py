"""`run_code`: Python in a sandbox, for work too wide to pass through a context."""

from ray_agents.core.errors import ToolError
from ray_agents.core.tool import ToolContext, ToolOutput, tool


@tool(timeout=3600)
async def run_code(context: ToolContext, code: str) -> ToolOutput:
    """Run Python in your sandbox. You get back what it prints.

    Args:
        code: The script.
    """
    raise ToolError("The sandbox is not written yet.")
