"""A run's documents, as an agent uses them: our own index and the caller's retrievers, all alike."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any

import anyio

from ray_agents.core.agent import Agent
from ray_agents.core.errors import OverBudget, ToolError, describe
from ray_agents.core.evidence import Passage
from ray_agents.documents.files import fits
from ray_agents.documents.retriever import DocumentInfo, DocumentQuery, Retriever
from ray_agents.models.encoders import identity
from ray_agents.retrieval.semantic import RERANKED, embed_within_run, look_up, once, query_vector, reranked
from ray_agents.web.backends import SearchError

TIMEOUT = 30.0  # for one call of the caller's retriever


@dataclass
class IndexRetriever:
    """The index of the run's files. A search actor, or the caller's node, does the work."""

    agent: Agent
    name = "documents"
    filters = ("within", "where", "dates")

    async def search(self, query: DocumentQuery) -> Sequence[Passage]:
        agent, by_meaning = self.agent, ("", b"")
        if (query.after or query.before) and (undated := await look_up(agent, "undated")):
            agent.warn(
                f"Date filters had no effect on the documents that have no date ({undated:,} of them)."
            )
        model = agent.run.sources.embed_model
        if model and (
            model.provider == "local" or await agent.once("embedded/1", partial(embed_within_run, agent))
        ):
            by_meaning = (identity(model), await query_vector(agent, query.text))
        found: list[Passage] = await look_up(agent, "search", query, *by_meaning)
        return found

    async def read(self, url: str) -> Sequence[Passage]:
        if url.lower().startswith(("http://", "https://")):
            return ()
        found: list[Passage] = await look_up(self.agent, "read", url)
        return found

    async def list_documents(self, query: DocumentQuery, offset: int) -> Sequence[DocumentInfo]:
        found: list[DocumentInfo] = await look_up(self.agent, "list_documents", query, offset)
        return found


def retrievers(agent: Agent) -> list[Retriever]:
    sources = agent.run.sources
    return [*[IndexRetriever(agent)] * bool(sources.docs), *(agent.backends[n] for n in sources.retrievers)]


async def search_documents(agent: Agent, query: DocumentQuery, notes: list[str]) -> list[Passage]:
    """The best of each retriever in turn, reranked. What the model must know of them goes into `notes`."""
    wide = replace(query, limit=max(query.limit, RERANKED)) if agent.run.sources.rerank_model else query
    lists, failures = [], list[ToolError | OverBudget]()
    for retriever in retrievers(agent):
        try:
            lists.append(await _search(agent, retriever, wide, notes))
        except (ToolError, OverBudget) as error:
            failures.append(error)
    found = list(dict.fromkeys(passage for row in zip_longest(*lists) for passage in row if passage))
    if failures and not found:
        raise failures[0]
    notes += map(str, failures)
    return [found[n] for n in await reranked(agent, query.text, found)][: query.limit]


async def _search(
    agent: Agent, retriever: Retriever, query: DocumentQuery, notes: list[str]
) -> list[Passage]:
    applied, price = getattr(retriever, "filters", ()), getattr(retriever, "price", 0.0)
    for name, used in {"where": query.where, "dates": query.after or query.before}.items():
        if used and name not in applied:
            notes.append(
                f"{retriever.name} cannot filter by {name.replace('where', 'fields')}, so it did not."
            )
            agent.warn(notes[-1])
    checked = bool(query.within) and "within" not in applied
    asked = replace(query, limit=5 * query.limit) if checked else query

    async def search() -> list[Passage]:
        async with agent.charge(price, "search"), _guarded(agent, retriever):
            return _passages(await retriever.search(asked))[: asked.limit]

    if price:
        found = [Passage(**hit) for hit in await once(agent, "retrieved", (retriever.name, asked), search)]
    else:
        found = await search()
    if checked:
        found = [
            p for p in found if fits(p.url.partition("#")[0], query.within) or fits(p.title, query.within)
        ]
    return found[: query.limit]


async def read_document(agent: Agent, url: str) -> list[Passage]:
    """From the first retriever that has it. Nothing if none has."""
    for retriever in retrievers(agent):
        if read := getattr(retriever, "read", None):
            async with _guarded(agent, retriever):
                if passages := _passages(await read(url) or ()):
                    return passages
    return []


async def list_documents(agent: Agent, query: DocumentQuery, offset: int) -> list[list[DocumentInfo]]:
    """A list from each retriever that can make one."""
    lists = []
    for retriever in retrievers(agent):
        if listing := getattr(retriever, "list_documents", None):
            async with _guarded(agent, retriever):
                found = list(await listing(query, offset))[: query.limit]
                lists.append(
                    [DocumentInfo(str(d.url), str(d.title or ""), str(d.details or "")) for d in found]
                )
    if not lists:
        raise ToolError("These documents cannot be listed. Search them.")
    return lists


@asynccontextmanager
async def _guarded(agent: Agent, retriever: Retriever) -> AsyncIterator[None]:
    """A `ToolError` is for the model to act on. Any other failure is one for the user to hear of too."""
    try:
        # Ours may have vectors to make first, and keeps to the tool's own time.
        with anyio.fail_after(None if isinstance(retriever, IndexRetriever) else TIMEOUT):
            yield
    except (ToolError, OverBudget):
        raise
    except Exception as error:
        late = isinstance(error, TimeoutError)
        cause = f"no reply within {TIMEOUT:g} seconds" if late else " ".join(describe(error).split())[:300]
        agent.warn(message := agent.redact(f"The retriever {retriever.name} failed: {cause.rstrip('.')}."))
        raise SearchError(message, billed=late) from None


def _passages(found: Any) -> list[Passage]:
    passages = list(found)
    if strange := [item for item in passages if not isinstance(item, Passage)]:
        raise TypeError(f"it must return Passages, and not {type(strange[0]).__name__}")
    return [passage for passage in passages if passage.text.strip()]
