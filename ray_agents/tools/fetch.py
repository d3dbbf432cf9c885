"""The `fetch_url` tool: a web page or one of the run's documents, a part at a time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ray_agents.core.agent import Agent, ToolContext
from ray_agents.core.errors import ToolError
from ray_agents.core.events import Stored
from ray_agents.core.evidence import Passage, render
from ray_agents.core.host import Pace
from ray_agents.core.text import estimate_tokens
from ray_agents.core.tool import tool
from ray_agents.core.tool_output import ToolOutput
from ray_agents.documents.sections import in_section, on_pages, page_number, split_pages

PART_TOKENS = 6000
CHOSEN_TOKENS = 12_000  # a part of pages or a section that the agent has chosen
PARTS_PER_WINDOW = 6  # on a small window, a part is at most this share of it


@dataclass(frozen=True)
class Page:
    """A document or a web page, or the `chosen` pages or section of one."""

    url: str
    title: str
    passages: tuple[Passage, ...]
    warnings: Sequence[str] = ()  # the parts that could not be read
    chosen: bool = False

    @property
    def text(self) -> str:
        return "\n\n".join(passage.text for passage in self.passages)


@tool
async def fetch_url(context: ToolContext, url: str, focus: str = "", part: int | None = None) -> ToolOutput:
    """Read a web page, PDF or document.

    Args:
        focus: What you want from it, if narrower than your task.
        part: Read this part (1, 2, ...) in full.
    """
    return _shown(context.agent, await fetch(context.agent, url), focus, part)


@tool(name="fetch_url")
async def fetch_pages(
    context: ToolContext,
    url: str,
    pages: str = "",
    section: str = "",
    focus: str = "",
    part: int | None = None,
) -> ToolOutput:
    """Read a web page, PDF or document. Pages or a section come in full.

    Args:
        url: Or a document's name.
        pages: Such as 48 or 48-52.
        section: A heading, or words of one.
        focus: What you want from it, if narrower than your task.
        part: Read this part (1, 2, ...) in full.
    """
    return _shown(context.agent, await fetch(context.agent, url, pages, section), focus, part)


def _shown(agent: Agent, page: Page, focus: str, part: int | None) -> ToolOutput:
    most = CHOSEN_TOKENS if page.chosen else PART_TOKENS
    parts = _parts(page.passages, min(most, agent.model.context_window // PARTS_PER_WINDOW))
    one_page = page_number(page.passages[0]) and len(set(map(page_number, page.passages))) == 1
    if part is None and page.chosen and (one_page or not focus.strip() or len(parts) == 1):
        part = 1  # what was asked for by its number or heading is not for extraction to cut
    if part is None:
        note = agent.run.prompt("page", parts=len(parts))
        return ToolOutput(" ".join([note, *page.warnings]), parts[0], page=page.passages)
    if not 1 <= part <= len(parts):
        raise ToolError(f"There is no part {part}: this page has parts 1 to {len(parts)}.")
    note = agent.run.prompt("page_part", part=part, parts=len(parts))
    return ToolOutput(" ".join([note, *page.warnings]), parts[part - 1])


async def fetch(agent: Agent, url: str, pages: str = "", section: str = "") -> Page:
    """The whole page or what is chosen of it, with at least one passage. Raises `ToolError`."""
    url, in_url = split_pages(url.strip().strip("<>"))
    page = await _fetch_whole(agent, url)
    passages = page.passages
    if not any(map(page_number, passages)):
        in_url = ""  # a site may mean anything by it
    if pages := pages.strip() or in_url:
        passages = tuple(on_pages(passages, pages))
    if section.strip():
        passages = tuple(in_section(passages, section))
    return replace(page, passages=passages, chosen=bool(pages or section.strip()))


async def _fetch_whole(agent: Agent, url: str) -> Page:
    sources = agent.run.sources
    if sources.has_documents:
        from ray_agents.retrieval.documents import read_document

        if passages := await read_document(agent, url):
            return Page(url, passages[0].title, tuple(passages))
        if not url.lower().startswith(("http://", "https://")):
            raise ToolError(
                f"{url[:300]} is not among the indexed documents that can be opened. "
                "Use a name or URL that you were shown, or search for more of it."
            )
    elif url.lower().startswith("file:"):
        raise ToolError("This run has no documents, and no other file can be read.")
    return await _fetch_from_web(agent, url)


async def _fetch_from_web(agent: Agent, typed: str) -> Page:
    from ray_agents.web.download import open_downloader
    from ray_agents.web.fetcher import Fetcher, parse_url
    from ray_agents.web.guard import Guard

    sources, url = agent.run.sources, parse_url(typed)

    async def download() -> dict[str, Any]:
        guard = Guard.of(sources.allow_hosts, public=bool(sources.search) or not sources.has_documents)
        downloader = await agent.shared.get(open_downloader, guard, sources.fetch_proxy)
        fetcher = Fetcher(downloader, agent.once, lambda key, interval: agent.host.ask(Pace(key, interval)))
        page = await fetcher.read(url)
        for warning in page.warnings:
            agent.warn(warning)
        return {
            "url": page.url,
            "title": page.title,
            "passages": [(p.url.removeprefix(page.url), p.text) for p in page.passages],
            "places": [(p.context, p.place, p.ocr) for p in page.passages],
            "warnings": page.warnings,
        }

    try:
        stored = await agent.once(f"page/1:{url}", download)
    except ToolError as error:
        for spelling in dict.fromkeys([str(url), typed.partition("#")[0]]):
            agent.emit(Stored(f"unread/1:{spelling}", agent.redact(str(error))))
        agent.warn(f"A web page could not be read: {_cause(str(error), url.host or '')}")
        raise
    found, title = stored["url"], stored["title"]
    places = stored.get("places") or [()] * len(stored["passages"])  # which the first release did not store
    pairs = zip(stored["passages"], places, strict=True)
    passages = tuple(Passage(found + at, title, text, *place) for (at, text), place in pairs)
    return Page(found, title, passages, stored.get("warnings", ()))


def _cause(message: str, host: str) -> str:
    """Without the address, so that a thousand pages that fail for one cause give one warning."""
    cause = re.sub(r"^[\w ]+ \S+://\S+: | Try another source\.$", "", message)
    cause = re.sub(r"\S+://\S*[^\s.,:]", "its address", cause)
    return re.sub(rf"{re.escape(host)}(:\d+)?", "its host", cause) if host else cause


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
