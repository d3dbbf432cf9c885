"""The commands for the sources alone, with no language model: search and index."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ray_agents.cli.flags import Json, with_options
from ray_agents.cli.terminal import counted, dollars, one_line, out, out_json, run_async, say

if TYPE_CHECKING:
    from ray_agents.core.evidence import Passage

commands = typer.Typer()

_EMBEDDING = ("embed_model", "embed_base_url", "embed_price")
_RERANKING = ("rerank_model", "rerank_base_url", "rerank_price")


@commands.command()
@with_options(
    *("docs", "retrievers", "search", "domains", "recency", "after", "before", "max_cost"),
    *_EMBEDDING,
    *_RERANKING,
)
def search(
    queries: Annotated[list[str], typer.Argument(metavar="QUERY...")],
    options: dict[str, Any],
    within: Annotated[str, typer.Option(metavar="NAME", help="Only this file, folder or pattern.")] = "",
    where: Annotated[
        list[str] | None, typer.Option(metavar="CONDITION", help="Only such records, as with 'year>=2020'.")
    ] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Hits per query.")] = 10,
    as_json: Json = False,
) -> None:
    """Search your documents or the web."""
    from ray_agents.driver.search import search_sources

    async def show() -> None:
        async for query, hits in search_sources(queries, limit, options, _warn, within, where or ()):
            if as_json:
                out_json({"query": query, "hits": [vars(hit) | {"title": _title(hit)} for hit in hits]})
                continue
            out(f"# {query}\n" if hits else f"# {query}\n\nNo results.\n")
            for n, hit in enumerate(hits, 1):
                place = "" if hit.place in hit.context else hit.place
                under = one_line(" · ".join(filter(None, [place, *hit.context.splitlines()])), 400)
                lines = [f"{n}. {hit.title} <{hit.url}>", under, one_line(hit.text, 400)]
                out("\n   ".join(filter(None, lines)) + "\n")

    run_async(show())


def _title(hit: Passage) -> str:
    """With the top of its table, without which a program that shows title and text shows bare numbers."""
    return f"{hit.title}\n{hit.context}" if "\n|" in f"\n{hit.context}" else hit.title


def _warn(text: str) -> None:
    say(f"Warning: {text}")


@commands.command()
@with_options(*_EMBEDDING, "max_cost")
def index(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="As you will give them to --docs.")],
    options: dict[str, Any],
    address: Annotated[
        str | None,
        typer.Option(metavar="RAY", help="Spread the work over a Ray cluster: auto, or HOST:PORT."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Index files and folders ahead of time. If it is interrupted, run it again to carry on."""
    from ray_agents.documents.files import totals
    from ray_agents.driver.indexing import index_documents

    began = time.monotonic()
    done = run_async(index_documents(options | {"docs": paths, "address": address}, _warn))
    update, passages = done.update, sum(file.passages for file in done.files)
    if as_json:
        sizes = {"files": len(done.files), "passages": passages, "embedded": done.embedded}
        return out_json(sizes | vars(update) | {"cost_usd": done.cost, "index": done.folder})
    out(f"Indexed {totals(done.files)}, in {counted(passages, 'passage')}.")
    out(
        f"Files: {update.read:,} read now, {update.unchanged:,} unchanged, {update.removed:,} removed, "
        f"{update.failed:,} unreadable, {update.passed_over:,} passed over."
    )
    if done.embedded:
        out(f"Embedded {counted(done.embedded, 'passage')}{f' for {dollars(done.cost)}' * bool(done.cost)}.")
    return out(f"That took {time.monotonic() - began:.1f} s. The index is in {done.folder}.")
