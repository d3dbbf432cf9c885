"""The commands that show what an agent would see, with no model: search and read."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from ray_agents.cli.flags import Json, with_options
from ray_agents.cli.terminal import one_line, out, out_json, run_async, say
from ray_agents.core.errors import RayAgentsError, ToolError, UsageError

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ray_agents.documents.readers import Page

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


@commands.command()
@with_options("allow_hosts")
def read(
    places: Annotated[list[str], typer.Argument(metavar="PATH_OR_URL...")],
    options: dict[str, Any],
    as_json: Json = False,
) -> None:
    """Print the text of files or web pages."""
    from ray_agents.config.options import check, configured_options

    allowed = check(configured_options() | options).allow_hosts
    failures: list[RayAgentsError] = []
    for place in places:
        try:
            for page in _pages(place, allowed):
                if as_json:
                    out_json({"url": page.url, "title": page.title, "text": page.text})
                else:
                    out(f"# {page.title} <{page.url}>\n\n{page.text}\n")
        except (UsageError, ToolError) as error:
            failures.append(error)
            say(f"Error: {error}")
    if failures:
        raise typer.Exit(2 if len(failures) == len(places) and isinstance(failures[0], UsageError) else 1)


def _pages(place: str, allow_hosts: tuple[str, ...]) -> Iterable[Page]:
    from urllib.parse import unquote, urlsplit

    if place.lower().startswith(("http://", "https://")):
        from ray_agents.web.fetcher import read_url

        return [run_async(read_url(place, allow_hosts))]
    from ray_agents.documents.readers import read_file

    if not place.startswith("file:"):
        return read_file(place)
    pages = list(read_file(unquote(urlsplit(place).path)))
    return [page for page in pages if page.url == place] or pages
