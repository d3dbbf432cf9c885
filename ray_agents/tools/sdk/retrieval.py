"""One search and one page, as a script asks for them and gets them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import date
from itertools import groupby
from typing import Any, Literal
from urllib.parse import urlsplit

import anyio
from pydantic import BaseModel, ConfigDict

from ray_agents.core.agent import Agent
from ray_agents.core.errors import ToolError
from ray_agents.core.evidence import Passage
from ray_agents.core.specs import Filters
from ray_agents.tools.fetch import fetch
from ray_agents.tools.sdk.quotes import Retrieved
from ray_agents.tools.search import find


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid")

    query: str = ""
    company: str | None = None
    location: str | None = None
    domains: tuple[str, ...] = ()
    recency: Literal["hour", "day", "week", "month", "year"] | None = None
    after: date | None = None
    before: date | None = None


async def search(agent: Agent, retrieved: Retrieved, raw: Any, *, limit: int, people: bool) -> list[Any]:
    """One hit per URL, best first."""
    query = Query.model_validate({"query": raw} if isinstance(raw, str) else raw)
    text = " ".join(filter(None, [query.query, query.company, query.location])).strip()
    if not text:
        raise ToolError("The query is empty.")
    filters = Filters(query.domains, query.recency, query.after, query.before)
    async with _deadline(agent):
        passages = await find(agent, text, limit=limit, filters=filters, people=people)
    retrieved.add(passages)
    by_url: dict[str, list[Passage]] = {}
    for passage in passages:
        by_url.setdefault(passage.url, []).append(passage)
    return [
        {
            "url": url,
            "title": found[0].title,
            "domain": urlsplit(url).hostname or "",
            "snippet": "\n…\n".join(passage.text for passage in found),
        }
        for url, found in by_url.items()
    ]


async def read(agent: Agent, retrieved: Retrieved, url: Any) -> dict[str, str]:
    if not isinstance(url, str):
        raise ToolError('A URL is a string, such as hit["url"].')
    async with _deadline(agent):
        page = await fetch(agent, url)
    # A quote may run over several passages, and should still get its own anchor, such as a PDF's page.
    sections = groupby(page.passages, lambda passage: (passage.url, passage.title))
    retrieved.add(Passage(*place, "\n\n".join(p.text for p in section)) for place, section in sections)
    return {"url": page.url, "title": page.title, "text": page.text}


@asynccontextmanager
async def _deadline(agent: Agent) -> AsyncIterator[None]:
    """The time that the same call would get as a tool, so that one stuck item cannot hold up the rest."""
    seconds = agent.run.level.tool_timeout
    with anyio.move_on_after(seconds) as scope:
        yield
    if scope.cancelled_caught:
        raise ToolError(f"No answer within {seconds:g} seconds.")
