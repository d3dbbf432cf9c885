"""Research agents on Ray: cited answers, inside a budget."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from ray_agents.config.options import Options
    from ray_agents.core import events
    from ray_agents.core.agent import Agent, Middleware, Tool, ToolContext
    from ray_agents.core.budget import Limits, Price, RateLimit, Tokens, Usage
    from ray_agents.core.checker import Checker, Claim
    from ray_agents.core.composition import compose
    from ray_agents.core.contribution import Contribution
    from ray_agents.core.errors import ModelError, OverBudget, RayAgentsError, ToolError, UsageError
    from ray_agents.core.evidence import Cited, Finding, Passage
    from ray_agents.core.findings import Citation, CitedFinding, Conflict, Statement
    from ray_agents.core.input import InputRequest
    from ray_agents.core.messages import Message, Model, Reply, Request, ToolCall, ToolSchema
    from ray_agents.core.result import AgentSummary, Report, Result
    from ray_agents.core.specs import AgentSpec, Filters, Level, ModelChoice, ModelSpec, Role, RunSpec, Skill
    from ray_agents.core.tool import tool
    from ray_agents.core.tool_output import ToolOutput
    from ray_agents.core.verdicts import Verdict
    from ray_agents.documents.blocks import Block
    from ray_agents.documents.document import Document, Reader
    from ray_agents.documents.readers import register_reader
    from ray_agents.documents.retriever import DocumentInfo, DocumentQuery, Retriever
    from ray_agents.driver.check import check
    from ray_agents.driver.run import Run
    from ray_agents.driver.team import Team
    from ray_agents.export import save, to_bytes
    from ray_agents.journal import RunRecord
    from ray_agents.researcher import Researcher, ask
    from ray_agents.web.backends import Hit, Query, SearchBackend, SearchError

__all__ = [
    "Agent",
    "AgentSpec",
    "AgentSummary",
    "Block",
    "Checker",
    "Citation",
    "Cited",
    "CitedFinding",
    "Claim",
    "Conflict",
    "Contribution",
    "Document",
    "DocumentInfo",
    "DocumentQuery",
    "Filters",
    "Finding",
    "Hit",
    "InputRequest",
    "Level",
    "Limits",
    "Message",
    "Middleware",
    "Model",
    "ModelChoice",
    "ModelError",
    "ModelSpec",
    "Options",
    "OverBudget",
    "Passage",
    "Price",
    "Query",
    "RateLimit",
    "RayAgentsError",
    "Reader",
    "Reply",
    "Report",
    "Request",
    "Researcher",
    "Result",
    "Retriever",
    "Role",
    "Run",
    "RunRecord",
    "RunSpec",
    "SearchBackend",
    "SearchError",
    "Skill",
    "Statement",
    "Team",
    "Tokens",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolOutput",
    "ToolSchema",
    "Usage",
    "UsageError",
    "Verdict",
    "ask",
    "check",
    "compose",
    "events",
    "register_reader",
    "save", "to_bytes",
    "tool",
]  # fmt: skip

# Imported on first use, so that `--help` is quick and an actor loads only what it runs.
_HOMES = {
    "core.agent": "Agent Middleware Tool ToolContext",
    "core.budget": "Limits Price RateLimit Tokens Usage",
    "core.composition": "compose",
    "core.contribution": "Contribution",
    "core.checker": "Checker Claim",
    "core.errors": "ModelError OverBudget RayAgentsError ToolError UsageError",
    "core.evidence": "Cited Finding Passage",
    "core.findings": "Citation CitedFinding Conflict Statement",
    "core.input": "InputRequest",
    "core.messages": "Message Model Reply Request ToolCall ToolSchema",
    "core.result": "AgentSummary Report Result",
    "core.specs": "AgentSpec Filters Level ModelChoice ModelSpec Role RunSpec Skill",
    "core.tool": "tool",
    "core.tool_output": "ToolOutput",
    "core.verdicts": "Verdict",
    "config.options": "Options",
    "documents.blocks": "Block",
    "documents.document": "Document Reader",
    "documents.readers": "register_reader",
    "documents.retriever": "DocumentInfo DocumentQuery Retriever",
    "driver.check": "check",
    "driver.run": "Run",
    "driver.team": "Team",
    "export": "save to_bytes",
    "journal": "RunRecord",
    "researcher": "Researcher ask",
    "web.backends": "Hit Query SearchBackend SearchError",
}


def __getattr__(name: str) -> Any:
    if name == "events":
        return import_module(f"{__name__}.core.events")
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
