"""The `search` tool: the run's documents and the web, cut to the level's token budget."""

from dataclasses import dataclass, field, replace
from datetime import date
from itertools import zip_longest

from ray_agents.core.agent import Agent, ToolContext
from ray_agents.core.errors import OverBudget, ToolError, UsageError
from ray_agents.core.evidence import Passage, render
from ray_agents.core.host import SearchDocs
from ray_agents.core.specs import Filters
from ray_agents.core.text import estimate_tokens
from ray_agents.core.tool import tool
from ray_agents.core.tool_output import ToolOutput
from ray_agents.documents.ranking import snippet
from ray_agents.web.backends import Hit, Query
from ray_agents.web.filters import Recency, narrow
from ray_agents.web.searcher import search_web

DOCUMENT_HITS = 20
WEB_HITS = 10  # never fewer, so that searches which differ only in their limit are paid for once
MAX_WEB_QUERY = 2000  # characters; code searches for whole questions, so a longer one is cut, not refused
SNIPPET_TOKENS = 400
RESULTS_PER_WINDOW = 6  # on a small window, one search takes at most this share of it
LEAST_RESULTS = 3  # snippets shrink so that a small budget still holds this many


@dataclass
class _Found:
    passages: list[Passage]
    notes: list[str] = field(default_factory=list)  # what the model must know to read them rightly


@tool
async def search(
    context: ToolContext,
    query: str,
    domains: tuple[str, ...] = (),
    recency: Recency | None = None,
    after: date | None = None,
    before: date | None = None,
    people: bool = False,
) -> ToolOutput:
    """Search for passages, one topic per query. The optional filters apply to the web only.

    Args:
        domains: Such as example.org, or -example.org to exclude it.
        people: Look for people's profiles.
    """
    agent = context.agent
    filters = Filters(domains, recency, after, before)
    found = await _find(agent, query, DOCUMENT_HITS, WEB_HITS, filters, people)
    if not found.passages:
        return ToolOutput(" ".join(["No results.", *found.notes]))
    if any(not passage.url.startswith("file:") for passage in found.passages):
        found.notes.append(agent.run.prompt("search_results"))
    text = " ".join(found.notes)
    return ToolOutput(text, _fit(agent, query, found.passages, estimate_tokens(text)))


async def find(
    agent: Agent, query: str, *, limit: int, filters: Filters | None = None, people: bool = False
) -> list[Passage]:
    """Up to `limit` passages, uncut, best first. Raises `ToolError` or `OverBudget`."""
    if limit < 1:
        raise ToolError("The limit must be 1 or more.")
    found = await _find(agent, query, limit, max(limit, WEB_HITS), filters or Filters(), people)
    return found.passages[:limit]


async def _find(
    agent: Agent, text: str, document_hits: int, web_hits: int, filters: Filters, people: bool
) -> _Found:
    sources, text = agent.run.sources, " ".join(text.split())
    if not text:
        raise ToolError("The query is empty. Say what to search for.")
    if not (sources.docs or sources.search):
        raise ToolError("This run has neither documents nor a web search back end.")
    documents = await agent.host.ask(SearchDocs(text, document_hits)) if sources.docs else []
    if not sources.search:
        return _Found(documents)
    try:
        filters = narrow(sources.filters, filters, agent.run.today)
    except UsageError as error:
        raise ToolError(str(error)) from None
    try:
        hits = await search_web(
            agent, Query(text[:MAX_WEB_QUERY], web_hits, filters, people, agent.run.today)
        )
    except (ToolError, OverBudget) as error:
        if not documents:
            raise
        return _Found(documents, [f"These are from the documents only. {error}"])
    mixed = (passage for pair in zip_longest(documents, map(_passage, hits)) for passage in pair)
    passages = list(dict.fromkeys(passage for passage in mixed if passage and passage.text))
    return _Found(passages, _caveats(hits, filters))


def _passage(hit: Hit) -> Passage:
    return Passage(hit.url, f"{hit.title} ({hit.published})" if hit.published else hit.title, hit.text)


def _caveats(hits: list[Hit], filters: Filters) -> list[str]:
    if not hits and filters != Filters():
        applied = (", ".join(filters.domains), filters.recency, filters.after, filters.before)
        named = zip(("domains", "recency", "after", "before"), applied, strict=True)
        return [f"The web had nothing for: {'; '.join(f'{name} {value}' for name, value in named if value)}."]
    if (filters.recency or filters.after or filters.before) and not all(hit.published for hit in hits):
        return ["Web results without a date may be from outside the period asked for."]
    return []


def _fit(agent: Agent, query: str, passages: list[Passage], used: int) -> tuple[Passage, ...]:
    """Snippets of the best passages that the budget holds. What is in the context already is free."""
    budget = min(agent.run.level.search_tokens, agent.model.context_window // RESULTS_PER_WINDOW)
    longest = max(16, min(SNIPPET_TOKENS, budget // (LEAST_RESULTS + 1)))
    urls = {passage.url for passage in passages}
    seen = [p for p in map(agent.state.evidence.get, sorted(agent.state.visible)) if p and p.url in urls]
    chosen: dict[Passage, None] = {}
    for passage in passages:
        if estimate_tokens(passage.text) > longest and not agent.sees(passage):
            passage = replace(passage, text=snippet(query, passage.text, longest))
        known = next((p for p in seen if p.url == passage.url and passage.text in p.text), None)
        cost = 0 if known else estimate_tokens(f"{render([(9999, passage)])}\n\n")
        if used + cost <= budget or known or not chosen:
            chosen[known or passage] = None
            used += cost
    return tuple(chosen)
