"""One search and one page, as a script asks for them and gets them."""

from collections.abc import Awaitable, Callable
from datetime import date
from itertools import groupby
from typing import Any, Literal
from urllib.parse import urlsplit

import anyio
from pydantic import BaseModel, ConfigDict

from ray_agents.core.agent import Agent
from ray_agents.core.calls import call_from_script
from ray_agents.core.errors import ToolError
from ray_agents.core.evidence import Passage
from ray_agents.core.specs import Filters
from ray_agents.core.tool_output import ToolOutput
from ray_agents.documents.readers import Page
from ray_agents.tools.fetch import fetch
from ray_agents.tools.sdk.quotes import Retrieved
from ray_agents.tools.search import find
from ray_agents.tools.search import search as search_tool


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

    async def work(arguments: dict[str, Any]) -> ToolOutput:
        asked = search_tool.parse(arguments)
        filters = Filters(asked["domains"], asked["recency"], asked["after"], asked["before"])
        found = await find(agent, asked["query"], limit=limit, filters=filters, people=asked["people"])
        return ToolOutput(passages=tuple(found))

    given = query.model_dump(mode="json", exclude_defaults=True, exclude={"company", "location"})
    arguments = given | {"query": text} | ({"people": True} if people else {})
    passages = (await _call(agent, "search", arguments, work)).passages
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
    fetched = None

    async def work(arguments: dict[str, Any]) -> ToolOutput:
        nonlocal fetched
        fetched = await fetch(agent, arguments["url"])
        return ToolOutput(passages=fetched.passages)  # with no `page`, extraction leaves it whole

    output = await _call(agent, "fetch_url", {"url": url}, work)
    page = fetched or Page(url, "", ())
    if page.passages != output.passages:  # middleware changed them
        page = Page(page.url, page.title, output.passages)
    # A quote may run over several passages, and should still get its own anchor, such as a PDF's page.
    sections = groupby(page.passages, lambda passage: (passage.url, passage.title))
    retrieved.add(Passage(*place, "\n\n".join(p.text for p in section)) for place, section in sections)
    return {"url": page.url, "title": page.title, "text": page.text or output.text}


async def _call(
    agent: Agent, name: str, arguments: dict[str, Any], work: Callable[..., Awaitable[ToolOutput]]
) -> ToolOutput:
    """With the time that the tool would get, so that one stuck item cannot hold up the rest."""
    seconds = agent.run.level.tool_timeout
    with anyio.move_on_after(seconds):
        return await call_from_script(agent, name, arguments, work)
    raise ToolError(f"No answer within {seconds:g} seconds.")
