"""The three hooks of the loop."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from ray_agents.core.messages import Message, Reply, Request, ToolCall
from ray_agents.core.tool import ToolOutput

if TYPE_CHECKING:
    from ray_agents.core.agent import Agent

CallModel = Callable[[Request], Awaitable[Reply]]
CallTool = Callable[[ToolCall], Awaitable[ToolOutput]]


class Middleware:
    """Override the seams that you need.

    One instance serves many agents, and an agent may move to another actor, so keep no state on
    `self`: read it from the agent and its history.
    """

    async def rewrite(self, agent: Agent, history: tuple[Message, ...]) -> tuple[Message, ...]:
        """Change the context for good, before a step. Appending keeps the provider's cache valid."""
        return history

    async def call_model(self, agent: Agent, request: Request, proceed: CallModel) -> Reply:
        """Wrap each of the agent's own model calls. The ledger is beneath `proceed`."""
        return await proceed(request)

    async def call_tool(self, agent: Agent, call: ToolCall, proceed: CallTool) -> ToolOutput:
        """Wrap each tool call. Passages get their numbers afterwards."""
        return await proceed(call)
