"""The `fetch_url` tool: a web page or one of the run's documents, a part at a time."""

from collections.abc import Sequence
from typing import Any

from ray_agents.core.agent import Agent, ToolContext
from ray_agents.core.errors import ToolError
from ray_agents.core.evidence import Passage, render
from ray_agents.core.host import Pace, ReadDoc
from ray_agents.core.text import estimate_tokens
from ray_agents.core.tool import tool
from ray_agents.core.tool_output import ToolOutput
from ray_agents.documents.readers import Page

PART_TOKENS = 6000
PARTS_PER_WINDOW = 6  # on a small window, a part is at most this share of it


@tool
async def fetch_url(context: ToolContext, url: str, focus: str = "", part: int | None = None) -> ToolOutput:
    """Read a web page, PDF or document.

    Args:
        focus: What you want from it, if narrower than your task.
        part: Read this part (1, 2, ...) in full.
    """
    agent = context.agent
    page = await fetch(agent, url)
    parts = _parts(page.passages, min(PART_TOKENS, agent.model.context_window // PARTS_PER_WINDOW))
    if part is None:
        return ToolOutput(agent.run.prompt("page", parts=len(parts)), parts[0], page=page.passages)
    if not 1 <= part <= len(parts):
        raise ToolError(f"There is no part {part}: this page has parts 1 to {len(parts)}.")
    return ToolOutput(agent.run.prompt("page_part", part=part, parts=len(parts)), parts[part - 1])


async def fetch(agent: Agent, url: str) -> Page:
    """The whole page, with at least one passage. Raises `ToolError`."""
    sources, url = agent.run.sources, url.strip().strip("<>")
    if url.lower().startswith("file:") and not sources.docs:
        raise ToolError("This run has no documents, and no other file can be read.")
    if sources.docs and not url.lower().startswith(("http://", "https://")):
        if not (passages := await agent.host.ask(ReadDoc(url))):
            raise ToolError(f"{url} holds no text.")
        return Page(url, passages[0].title, tuple(passages))
    return await _fetch_from_web(agent, url)


async def _fetch_from_web(agent: Agent, typed: str) -> Page:
    from ray_agents.web.download import open_downloader
    from ray_agents.web.fetcher import Fetcher, parse_url
    from ray_agents.web.guard import Guard

    sources, url = agent.run.sources, parse_url(typed)

    async def download() -> dict[str, Any]:
        guard = Guard.of(sources.allow_hosts, public=bool(sources.search) or not sources.docs)
        downloader = await agent.shared.get(open_downloader, guard)
        fetcher = Fetcher(downloader, agent.once, lambda key, interval: agent.host.ask(Pace(key, interval)))
        page = await fetcher.read(url)
        anchored = [(p.url.removeprefix(page.url), p.text) for p in page.passages]
        return {"url": page.url, "title": page.title, "passages": anchored}

    stored = await agent.once(f"page/1:{url}", download)
    found, title = stored["url"], stored["title"]
    return Page(found, title, tuple(Passage(found + at, title, text) for at, text in stored["passages"]))


def _parts(passages: Sequence[Passage], tokens: int) -> list[tuple[Passage, ...]]:
    parts: list[list[Passage]] = []
    room = 0
    for passage in passages:
        same_source = parts and parts[-1][-1].url == passage.url
        size = estimate_tokens(f"[9999] {passage.text}\n" if same_source else render([(9999, passage)]))
        if size > room:
            parts.append([])
            room, size = tokens, estimate_tokens(render([(9999, passage)]))
        parts[-1].append(passage)
        room -= size
    return [tuple(part) for part in parts]
