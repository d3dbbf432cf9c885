"""The `mcp` command."""

from importlib.util import find_spec
from typing import Any

import typer

from ray_agents.cli.flags import with_options
from ray_agents.cli.terminal import run_async
from ray_agents.core.errors import UsageError

commands = typer.Typer()


@commands.command()
@with_options()
def mcp(options: dict[str, Any]) -> None:
    """Offer research as a tool to an MCP host, over stdin and stdout. The limits are for each run."""
    if not find_spec("mcp"):
        raise UsageError("MCP is not installed: run pip install 'ray-agents[mcp]'.")
    from ray_agents.server.mcp import create_server

    run_async(create_server(**options).run_stdio_async())
