"""The `search` tool: the run's documents and the web, cut to the level's token budget."""

from ray_agents.core.agent import Agent
from ray_agents.core.errors import ToolError
from ray_agents.core.evidence import Passage, render
from ray_agents.core.host import SearchDocs
from ray_agents.core.specs import Filters
from ray_agents.core.text import estimate_tokens
from ray_agents.core.tool import ToolContext, ToolOutput, tool


@tool
async def search(context: ToolContext, query: str) -> ToolOutput:
    """Search for passages. Ask one thing per query."""
    agent = context.agent
    room, chosen = agent.run.level.search_tokens, []
    for passage in await find(agent, query, limit=20):
        cost = 0 if agent.sees(passage) else estimate_tokens(render([(999, passage)]))
        if cost <= room:
            chosen.append(passage)
            room -= cost
    return ToolOutput("" if chosen else "No results.", tuple(chosen))


async def find(
    agent: Agent, query: str, *, limit: int, filters: Filters | None = None, people: bool = False
) -> list[Passage]:
    if not agent.run.sources.docs:
        raise ToolError("This run has no documents to search.")
    return await agent.host.ask(SearchDocs(query, limit))
