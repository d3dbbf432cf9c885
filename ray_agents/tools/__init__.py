"""What a model can call. The built-in tools are made with `@tool`, as a user's are."""

from functools import cache
from pkgutil import resolve_name

from ray_agents.core.agent import Tool
from ray_agents.core.specs import RunSpec

BUILT_IN = {
    "search": "search",
    "fetch_url": "fetch",
    "list_documents": "documents",
    "outline": "documents",
    "load_skill": "skills",
    "run_code": "code",
    "spawn_agent": "team",
    "send_message": "team",
    "wait_agents": "team",
    "list_agents": "team",
    "cancel_agent": "team",
    "ask_user": "user",
}
# What takes the place of these two in a level that has `document_tools`
_WITH_DOCUMENTS = {"search": "search_with_documents", "fetch_url": "fetch_pages"}


def load_tool(name: str, run: RunSpec) -> Tool:
    """A built-in tool, imported on first use."""
    newer = run.level.document_tools and (name != "search" or run.sources.has_documents)
    return _imported(BUILT_IN[name], _WITH_DOCUMENTS.get(name, name) if newer else name)


@cache
def _imported(module: str, name: str) -> Tool:
    tool: Tool = resolve_name(f"{__name__}.{module}:{name}")
    return tool
