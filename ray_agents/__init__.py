"""Research agents on Ray: cited answers, inside a budget."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ray_agents.core import events
    from ray_agents.core.agent import Agent
    from ray_agents.core.budget import Price
    from ray_agents.core.errors import ModelError, OverBudget, RayAgentsError, ToolError, UsageError
    from ray_agents.core.evidence import Passage
    from ray_agents.core.messages import Message, Reply, Request, ToolCall
    from ray_agents.core.middleware import Middleware
    from ray_agents.core.result import Result
    from ray_agents.core.specs import Role, Skill
    from ray_agents.core.tool import ToolContext, ToolOutput, tool
    from ray_agents.driver.run import Run, Team
    from ray_agents.researcher import Researcher, ask
    from ray_agents.web.backends import Hit, Query, SearchError

__all__ = [
    "Agent", "Hit", "Message", "Middleware", "ModelError", "OverBudget", "Passage", "Price", "Query",
    "RayAgentsError", "Reply", "Request", "Researcher", "Result", "Role", "Run", "SearchError", "Skill",
    "Team", "ToolCall", "ToolContext", "ToolError", "ToolOutput", "UsageError", "ask", "events", "tool",
]  # fmt: skip

# Imported on first use, so that `--help` is quick and an actor loads only what it runs.
_HOMES = {
    "core.agent": ["Agent"],
    "core.budget": ["Price"],
    "core.errors": ["ModelError", "OverBudget", "RayAgentsError", "ToolError", "UsageError"],
    "core.evidence": ["Passage"],
    "core.messages": ["Message", "Reply", "Request", "ToolCall"],
    "core.middleware": ["Middleware"],
    "core.result": ["Result"],
    "core.specs": ["Role", "Skill"],
    "core.tool": ["ToolContext", "ToolOutput", "tool"],
    "driver.run": ["Run", "Team"],
    "researcher": ["Researcher", "ask"],
    "web.backends": ["Hit", "Query", "SearchError"],
}


def __getattr__(name: str) -> Any:
    if name == "events":
        return import_module(f"{__name__}.core.events")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
