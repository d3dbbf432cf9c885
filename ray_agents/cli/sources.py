"""The command that shows what an agent would find, with no model: search."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from ray_agents.cli.flags import Json, with_options
from ray_agents.cli.terminal import one_line, out, out_json, run_async, say

commands = typer.Typer()


@commands.command()
@with_options("docs", "search", "domains", "recency", "after", "before")
def search(
    queries: Annotated[list[str], typer.Argument(metavar="QUERY...")],
    options: dict[str, Any],
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Hits per query.")] = 10,
    as_json: Json = False,
) -> None:
    """Search your documents or the web."""
    from ray_agents.driver.search import search_sources

    async def show() -> None:
        async for query, hits in search_sources(
            queries, limit, options, warn=lambda text: say(f"Warning: {text}")
        ):
            if as_json:
                out_json({"query": query, "hits": [vars(hit) for hit in hits]})
                continue
            out(f"# {query}\n" if hits else f"# {query}\n\nNo results.\n")
            for n, hit in enumerate(hits, 1):
                out(f"{n}. {hit.title} <{hit.url}>\n   {one_line(hit.text, 400)}\n")

    run_async(show())
