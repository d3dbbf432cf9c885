"""The `search` tool: the run's documents and the web, cut to the level's token budget."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import zip_longest

from ray_agents.core.agent import Agent, ToolContext
from ray_agents.core.errors import OverBudget, ToolError, UsageError
from ray_agents.core.evidence import Passage, render
from ray_agents.core.specs import AgentSpec, Filters, RunSpec
from ray_agents.core.text import estimate_tokens
from ray_agents.core.tool import tool
from ray_agents.core.tool_output import ToolOutput
from ray_agents.documents.passages import narrowed
from ray_agents.documents.retriever import DocumentQuery, conditions
from ray_agents.documents.snippets import is_titled, snippet
from ray_agents.web.backends import Hit, Query
from ray_agents.web.filters import Recency, earliest, narrow
from ray_agents.web.searcher import search_web

DOCUMENT_HITS = 20
FEWER_HITS = 6  # where the agent can find its way to the rest
WEB_HITS = 10  # never fewer, so that searches which differ only in their limit are paid for once
MAX_WEB_QUERY = 2000  # characters; code searches for whole questions, so a longer one is cut, not refused
SNIPPET_TOKENS = 400
BRIEF_TOKENS = 50  # for the other hits, when the query is the title of the best one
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
    agent, filters = context.agent, Filters(domains, recency, after, before)
    return _shown(agent, query, await _find(agent, query, DOCUMENT_HITS, WEB_HITS, filters, people))


def _guide(run: RunSpec, agent: AgentSpec) -> str:
    parts = [run.prompt("documents", overview=run.sources.overview)] * bool(run.sources.overview)
    if {"fetch_url", "outline", "list_documents"} <= set(agent.tools):
        parts.append(run.prompt("documents_tools"))
    return "\n\n".join(parts)


@tool(name="search", guide=_guide)
async def search_with_documents(
    context: ToolContext,
    query: str,
    within: str = "",
    where: tuple[str, ...] = (),
    domains: tuple[str, ...] = (),
    recency: Recency | None = None,
    after: date | None = None,
    before: date | None = None,
    people: bool = False,
) -> ToolOutput:
    """Search for passages, one topic per query. Dates filter the web, and the documents that have one.

    Args:
        within: Search only this document or folder, or those that fit a pattern such as *2023*.pdf.
        where: Search only records that meet these conditions, such as status=open or year>=2020.
        domains: For the web: such as example.org, or -example.org to exclude it.
        people: For the web: look for people's profiles.
    """
    agent, filters = context.agent, Filters(domains, recency, after, before)
    hits = DOCUMENT_HITS if agent.spec.limits.max_steps == 1 else FEWER_HITS
    return _shown(agent, query, await _find(agent, query, hits, WEB_HITS, filters, people, within, where))


def _shown(agent: Agent, query: str, found: _Found) -> ToolOutput:
    if not found.passages:
        return ToolOutput(" ".join(["No results.", *found.notes]))
    if any(passage.listed for passage in found.passages):
        found.notes.append(agent.run.prompt("search_results"))
    text = " ".join(found.notes)
    return ToolOutput(text, _fit(agent, query, found.passages, estimate_tokens(text)))


async def find(
    agent: Agent,
    query: str,
    *,
    limit: int,
    filters: Filters | None = None,
    people: bool = False,
    within: str = "",
    where: Sequence[str] = (),
) -> list[Passage]:
    """Up to `limit` passages, uncut, best first. Raises `ToolError` or `OverBudget`."""
    if limit < 1:
        raise ToolError("The limit must be 1 or more.")
    found = await _find(
        agent, query, limit, max(limit, WEB_HITS), filters or Filters(), people, within, where
    )
    return found.passages[:limit]


def document_query(
    agent: Agent, text: str, limit: int, filters: Filters, within: str, where: Sequence[str]
) -> DocumentQuery:
    """Under the run's own dates too. The first tools told the model that its dates are for the web only."""
    run = agent.run
    asked = replace(filters, domains=()) if run.level.document_tools else Filters()
    try:
        dates = narrow(replace(run.sources.filters, domains=()), asked, run.today)
        after = earliest(Query("", filters=dates, today=run.today))
        return DocumentQuery(text, limit, within.strip(), conditions(where), after, dates.before)
    except UsageError as error:
        raise ToolError(str(error)) from None


async def _find(
    agent: Agent,
    text: str,
    document_hits: int,
    web_hits: int,
    filters: Filters,
    people: bool,
    within: str = "",
    where: Sequence[str] = (),
) -> _Found:
    sources, text = agent.run.sources, " ".join(text.split())
    if not text:
        raise ToolError("The query is empty. Say what to search for.")
    if not (sources.has_documents or sources.search):
        raise ToolError("This run has neither documents nor a web search back end.")
    documents_only = bool(within.strip() or where) or not sources.search
    if documents_only and not sources.has_documents:
        raise ToolError("`within` and `where` are for documents, and there are none.")
    found = _Found([])
    if sources.has_documents:
        from ray_agents.retrieval.documents import search_documents

        query = document_query(agent, text, document_hits, filters, within, where)
        try:
            found.passages = await search_documents(agent, query, found.notes)
        except (ToolError, OverBudget) as error:
            if documents_only:
                raise
            found.notes.append(f"These are from the web only. {error}")
    if documents_only:
        return found
    try:
        filters = narrow(sources.filters, filters, agent.run.today)
    except UsageError as error:
        raise ToolError(str(error)) from None
    try:
        hits = await search_web(
            agent, Query(text[:MAX_WEB_QUERY], web_hits, filters, people, agent.run.today)
        )
    except (ToolError, OverBudget) as error:
        if not found.passages:
            raise
        return _Found(found.passages, [*found.notes, f"These are from the documents only. {error}"])
    mixed = (passage for pair in zip_longest(found.passages, map(_passage, hits)) for passage in pair)
    passages = list(dict.fromkeys(passage for passage in mixed if passage and passage.text))
    return _Found(passages, [*found.notes, *_caveats(hits, filters)])


def _passage(hit: Hit) -> Passage:
    title = f"{hit.title} ({hit.published})" if hit.published else hit.title
    return Passage(hit.url, title, hit.text, listed=True)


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
    can_read_on = agent.run.level.document_tools and "fetch_url" in agent.tools and agent.steps_left > 1
    by_title = can_read_on and is_titled(passages[0], query)
    for passage in passages:
        size = min(longest, BRIEF_TOKENS) if by_title and not is_titled(passage, query) else longest
        if estimate_tokens(passage.text) > size and not agent.sees(passage):
            passage = narrowed(passage, snippet(query, passage.text, size))
        known = next((p for p in seen if p.url == passage.url and passage.text in p.text), None)
        cost = 0 if known else estimate_tokens(f"{render([(9999, passage)])}\n\n")
        if used + cost <= budget or known or not chosen:
            chosen[known or passage] = None
            used += cost
    return tuple(chosen)
