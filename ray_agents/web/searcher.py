"""An agent's web search: paced, paid for, retried, passed to a fallback, and made once per run."""

import hashlib
from dataclasses import replace
from datetime import date, datetime
from typing import Any

import anyio
from pydantic_core import to_json

from ray_agents.core.agent import Agent
from ray_agents.core.errors import OverBudget, ToolError, describe
from ray_agents.core.host import Pace
from ray_agents.web.backends import Hit, Query, SearchBackend, SearchError
from ray_agents.web.filters import passes

TIMEOUT = 30.0
BACKOFF = (0.5, 1.5)  # seconds before the second and third attempts
LONGEST_WAIT = 10.0
THROTTLED_INTERVAL = 1.1  # seconds; the slowest plans allow one search a second
MAX_TITLE, MAX_TEXT, MAX_URL = 200, 8000, 2000  # characters of one hit


async def search_web(agent: Agent, query: Query) -> list[Hit]:
    """The hits of the first back end that works. Raises `ToolError` or `OverBudget` if none does."""
    digest = hashlib.sha256(to_json(query)).hexdigest()[:32]
    stored: list[dict[str, Any]] = await agent.once(f"search/1:{digest}", lambda: _first_answer(agent, query))
    return [
        Hit(hit["url"], hit["title"], hit["text"], hit["published"] and date.fromisoformat(hit["published"]))
        for hit in stored
    ]


async def _first_answer(agent: Agent, query: Query) -> list[Hit]:
    failures = []
    unaffordable = None
    for name in agent.run.sources.search:
        try:
            hits = await _persist(agent, await _backend(agent, name), query)
        except OverBudget as error:  # a later one may be free
            unaffordable = error
        except SearchError as error:
            failures.append(agent.redact(f"Search with {name} failed: {str(error).rstrip('.')}."))
            agent.warn(failures[-1])
        else:
            own = name in agent.backends
            return [hit for hit in hits if len(hit.url) <= MAX_URL and passes(hit, query, own)][: query.limit]
    raise unaffordable or ToolError(" ".join(failures))


async def _backend(agent: Agent, name: str) -> SearchBackend:
    if name in agent.backends:
        own: SearchBackend = agent.backends[name]
        return own
    if name == "ddgs":
        from ray_agents.web.keyfree import Ddgs

        return Ddgs()
    from ray_agents.web.services import SERVICES, open_client

    client = await agent.shared.get(open_client)
    return SERVICES[name](client, agent.run.sources.search_urls.get(name), agent.keys)


async def _persist(agent: Agent, backend: SearchBackend, query: Query) -> list[Hit]:
    for backoff in BACKOFF:
        try:
            return await _attempt(agent, backend, query)
        except SearchError as error:
            if error.retry_after is None or error.retry_after > LONGEST_WAIT:
                raise
            await anyio.sleep(error.retry_after or backoff)
            if error.throttled:  # or those who were refused together would come back together
                with anyio.move_on_after(LONGEST_WAIT):
                    await agent.host.ask(Pace(f"throttled:{backend.name}", THROTTLED_INTERVAL))
    return await _attempt(agent, backend, query)


async def _attempt(agent: Agent, backend: SearchBackend, query: Query) -> list[Hit]:
    price = getattr(backend, "price", 0.0)
    if interval := getattr(backend, "interval", 0.0):
        await agent.host.ask(Pace(f"search:{backend.name}", interval))
    async with agent.charge(getattr(backend, "people_price", price) if query.people else price, "search"):
        try:
            with anyio.fail_after(TIMEOUT):
                return [_tidy(hit) for hit in await backend.search(query)]
        except SearchError:
            raise
        except TimeoutError:
            raise SearchError(f"no reply within {TIMEOUT:g} seconds", billed=True) from None
        except Exception as error:  # a user's back end may raise anything
            raise SearchError(describe(error)) from None


def _tidy(hit: Hit) -> Hit:
    """Bounded, and free of the half characters that a service's own cuts leave and no journal can hold."""
    title = " ".join(hit.title.split())[:MAX_TITLE]
    url, title, text = (
        part.encode(errors="ignore").decode() for part in (hit.url, title, hit.text.strip()[:MAX_TEXT])
    )
    day = hit.published.date() if isinstance(hit.published, datetime) else hit.published
    return replace(hit, url=url.strip(), title=title, text=text or title, published=day)
