"""One search, page, outline or list of documents, as a script asks for them and gets them."""

from collections.abc import Awaitable, Callable
from datetime import date
from itertools import groupby
from typing import Any, Literal
from urllib.parse import urlsplit

import anyio
from pydantic import BaseModel, ConfigDict

from ray_agents.core.agent import Agent
from ray_agents.core.approval import refuse_unapproved
from ray_agents.core.calls import call_from_script
from ray_agents.core.errors import ToolError
from ray_agents.core.evidence import Passage
from ray_agents.core.permissions import permitted_tool
from ray_agents.core.specs import Filters
from ray_agents.core.tool_output import ToolOutput
from ray_agents.documents.sections import outline_of
from ray_agents.tools.documents import listed, passages_for_outline
from ray_agents.tools.fetch import Page, fetch
from ray_agents.tools.sdk.quotes import Retrieved
from ray_agents.tools.search import find
from ray_agents.tools.search import search_with_documents as search_tool

PER_PAGE = 1000  # documents


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid")

    query: str = ""
    within: str = ""
    where: tuple[str, ...] = ()
    company: str | None = None
    location: str | None = None
    domains: tuple[str, ...] = ()
    recency: Literal["hour", "day", "week", "month", "year"] | None = None
    after: date | None = None
    before: date | None = None


class Place(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    url: str
    pages: str = ""
    section: str = ""


class Listing(BaseModel):
    filter: str
    where: tuple[str, ...]
    page: int


async def search(agent: Agent, retrieved: Retrieved, raw: Any, *, limit: int, people: bool) -> list[Any]:
    """One hit per URL, best first."""
    query = Query.model_validate({"query": raw} if isinstance(raw, str) else raw)
    text = " ".join(filter(None, [query.query, query.company, query.location])).strip()
    if not text:
        raise ToolError("The query is empty.")

    async def work(arguments: dict[str, Any]) -> ToolOutput:
        asked = search_tool.parse(arguments)
        filters = Filters(asked["domains"], asked["recency"], asked["after"], asked["before"])
        narrowed = {name: asked[name] for name in ("people", "within", "where")}
        found = await find(agent, asked["query"], limit=limit, filters=filters, **narrowed)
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
            "domain": _domain(url),
            "snippet": "\n…\n".join(passage.text for passage in found),
        }
        | {name: value for name in ("place", "context") if (value := getattr(found[0], name))}
        for url, found in by_url.items()
    ]


def _domain(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:  # a retriever's identifiers need not be URLs
        return ""


def _place(raw: Any) -> Place:
    if not isinstance(raw, str) and not (isinstance(raw, dict) and raw.keys() <= Place.model_fields.keys()):
        raise ToolError('A URL is a string, such as hit["url"], or a dict of url, and pages or section.')
    return Place.model_validate({"url": raw} if isinstance(raw, str) else raw)


async def list_documents(agent: Agent, raw: Any) -> list[dict[str, str]]:
    asked = Listing.model_validate(raw)
    found = []

    async def work(arguments: dict[str, Any]) -> ToolOutput:
        found.extend((await listed(agent, size=PER_PAGE, **vars(Listing.model_validate(arguments))))[0])
        return ToolOutput()

    await _call(agent, "list_documents", asked.model_dump(mode="json"), work)
    return [vars(info) for info in found]


async def outline(agent: Agent, raw: Any) -> list[dict[str, Any]]:
    permitted_tool(agent, "outline")
    refuse_unapproved(agent, "outline")
    return [vars(entry) for entry in outline_of(await passages_for_outline(agent, **vars(_place(raw))))]


async def read(agent: Agent, retrieved: Retrieved, raw: Any) -> dict[str, str]:
    place, fetched = _place(raw), None

    async def work(arguments: dict[str, Any]) -> ToolOutput:
        nonlocal fetched
        fetched = await fetch(
            agent, arguments["url"], arguments.get("pages", ""), arguments.get("section", "")
        )
        return ToolOutput(passages=fetched.passages)  # with no `page`, extraction leaves it whole

    output = await _call(agent, "fetch_url", place.model_dump(exclude_defaults=True), work)
    page = fetched or Page(place.url, "", ())
    if page.passages != output.passages:  # middleware changed them
        page = Page(page.url, page.title, output.passages)
    # A quote may run over several passages, and should still get its own anchor, such as a PDF's page.
    sections = groupby(page.passages, lambda passage: (passage.url, passage.title))
    retrieved.add(Passage(*source, "\n\n".join(p.text for p in section)) for source, section in sections)
    return {"url": page.url, "title": page.title, "text": page.text or output.text}


async def _call(
    agent: Agent, name: str, arguments: dict[str, Any], work: Callable[..., Awaitable[ToolOutput]]
) -> ToolOutput:
    """With the time that the tool would get, so that one stuck item cannot hold up the rest."""
    seconds = agent.run.level.tool_timeout
    with anyio.move_on_after(seconds):
        return await call_from_script(agent, name, arguments, work)
    raise ToolError(f"No answer within {seconds:g} seconds.")
