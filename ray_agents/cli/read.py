"""The `read` command: the text that is indexed and quoted, with no model."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ray_agents.cli.flags import Json, with_options
from ray_agents.cli.terminal import out, out_json, run_async, say
from ray_agents.core.errors import RayAgentsError, ToolError, UsageError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ray_agents.config.options import Settings
    from ray_agents.documents.document import Document

commands = typer.Typer()


@commands.command()
@with_options("allow_hosts", "fetch_proxy")
def read(
    places: Annotated[list[str], typer.Argument(metavar="PATH_OR_URL...")],
    options: dict[str, Any],
    as_json: Json = False,
) -> None:
    """Print the text of files or web pages. FILE#page=48-52 prints only those pages."""
    from ray_agents.config.options import check, configured_options
    from ray_agents.documents.sections import split_pages

    settings = check(configured_options() | options)
    failures: list[RayAgentsError] = []
    for place, pages in map(split_pages, places):
        try:
            for document in _documents(place, settings):
                _show(_only(pages, document) if pages else document, as_json)
        except (UsageError, ToolError) as error:
            failures.append(error)
            say(f"Error: {error}")
    if failures:
        raise typer.Exit(2 if len(failures) == len(places) and isinstance(failures[0], UsageError) else 1)


def _only(pages: str, document: Document) -> Document:
    from ray_agents.documents.sections import on_pages

    wanted = {passage.url.rpartition("#")[2] for passage in on_pages(document.passages, pages)}
    return replace(document, blocks=[block for block in document.blocks if block.fragment in wanted])


def _show(document: Document, as_json: bool) -> None:
    if as_json:
        shown = {name: getattr(document, name) for name in ("url", "title", "text", "metadata", "warnings")}
        out_json(shown | {"passages": [vars(passage) for passage in document.passages]})
    else:
        out(f"# {document.title} <{document.url}>\n\n{document.text}\n")
    for warning in document.warnings:
        say(f"Warning: {warning}")
    if scanned := list(dict.fromkeys(block.place for block in document.blocks if block.ocr)):
        where = ", ".join(filter(None, scanned[:10])) + ", …" * (len(scanned) > 10)
        say(f"Read by OCR, which makes mistakes: {document.title}{where and f' ({where})'}.")


def _documents(place: str, settings: Settings) -> Iterator[Document]:
    from pathlib import Path

    from ray_agents.documents.parallel import read_files
    from ray_agents.documents.readers import name_of

    if place.lower().startswith(("http://", "https://")):
        from ray_agents.web.fetcher import read_url

        yield run_async(read_url(place, settings.allow_hosts, settings.fetch_proxy))
        return
    for reading in read_files([Path(name_of(place))]):
        if reading.problem:
            raise UsageError(reading.problem)
        if place.startswith("file:") and "#" in place:  # a citation's URL may name one record
            documents = list(reading.documents)
            yield from [document for document in documents if document.url == place] or documents
        else:
            yield from reading.documents
