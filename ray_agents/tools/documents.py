"""`list_documents` and `outline`: the tools for finding one's way around the documents."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import Any

from ray_agents.core.agent import Agent, ToolContext
from ray_agents.core.calls import call_from_script
from ray_agents.core.errors import ToolError
from ray_agents.core.evidence import Passage
from ray_agents.core.specs import Filters
from ray_agents.core.text import estimate_tokens
from ray_agents.core.tool import tool
from ray_agents.core.tool_output import ToolOutput
from ray_agents.documents.files import counted, line_of
from ray_agents.documents.retriever import DocumentInfo
from ray_agents.documents.sections import Entry, outline_of, page_number
from ray_agents.retrieval import documents
from ray_agents.tools.fetch import fetch
from ray_agents.tools.search import document_query

PER_PAGE = 50
OUTLINE_TOKENS = 3000


@tool
async def list_documents(
    context: ToolContext, filter: str = "", where: tuple[str, ...] = (), page: int = 1
) -> str:
    """List the user's documents, or the records of one file.

    Args:
        filter: A folder, a pattern such as *2023*.pdf, or words of a name or title.
        where: Conditions on fields, such as status=open or date>=2024-03-01.
    """
    found, more = await listed(context.agent, filter, where, page, PER_PAGE)
    if not found:
        return "No documents fit." if page == 1 else f"The list has no page {page}."
    return "\n".join([*map(line_of, found), *[f"There are more: ask for page={page + 1}."] * more])


async def listed(
    agent: Agent, filter: str, where: Sequence[str], page: int, size: int
) -> tuple[list[DocumentInfo], bool]:
    """One page of the list, and whether there is another."""
    if page < 1:
        raise ToolError("Pages are counted from 1.")
    query = document_query(agent, filter, size + 1, Filters(), "", where)
    lists = await documents.list_documents(agent, query, (min(page, 10**9) - 1) * size)
    return [info for found in lists for info in found[:size]], any(found[size:] for found in lists)


@tool
async def outline(context: ToolContext, url: str, pages: str = "", section: str = "") -> str:
    """Show the headings and tables of a document or web page, with their pages.

    Args:
        pages: Only these, such as 40-60, in more detail.
        section: Only under this heading, in more detail.
    """
    agent = context.agent
    passages = await passages_for_outline(agent, url, pages, section)
    last = page_number(passages[-1])
    size = f"about {sum(estimate_tokens(p.text) for p in passages):,} tokens"
    size += f", up to page {last}" * bool(last)
    head = agent.run.prompt("outline", title=" ".join(passages[0].title.split()), size=size)
    if not (entries := list(outline_of(passages))):
        return f"{head}\nIt has no headings or tables. Search within it, or fetch it."
    return "\n".join([head, *_fitted(entries, min(OUTLINE_TOKENS, agent.model.context_window // 6))])


async def passages_for_outline(agent: Agent, url: str, pages: str, section: str) -> tuple[Passage, ...]:
    """Read as by `fetch_url`, so that a role or middleware that governs that tool governs this one too."""

    async def work(arguments: dict[str, Any]) -> ToolOutput:
        return ToolOutput(passages=(await fetch(agent, arguments["url"], pages, section)).passages)

    output = await call_from_script(agent, "fetch_url", {"url": url}, work)
    if not output.passages:
        raise ToolError(output.text or f"{url} holds no text.")
    return output.passages


def _fitted(entries: list[Entry], tokens: int) -> list[str]:
    """All of them or else, so that the end is never lost, the highest levels that fit."""
    depths = sorted({entry.level for entry in entries}, reverse=True)
    views = [entries, *([e for e in entries if e.level <= n and not e.is_table] for n in depths)]
    tops = [view for view in views if view]
    # Where even the top level is too long, every second of its entries, or third, and so on.
    steps = (tops[-1][::step] for step in range(2, len(entries) + 2))
    for kept in chain(tops, steps):
        if estimate_tokens("\n".join(lines := list(_lines(kept)))) <= tokens:
            break
    if left := len(entries) - len(kept):
        lines.append(f"Left out: {counted(left, 'line')} of detail. Give pages or section to see them.")
    return lines


def _lines(entries: Sequence[Entry]) -> Iterator[str]:
    """A line for each place."""
    for place, group in groupby(entries, lambda entry: entry.place):
        titles = [f"Table: {e.title}" if e.is_table else f"{'#' * e.level} {e.title}" for e in group]
        yield f"{place}: {' '.join(titles)}" if place else "\n".join(titles)
