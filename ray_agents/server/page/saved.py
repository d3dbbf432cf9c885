"""A run to pass on: as one HTML file, or as a document, without the paths of this machine."""

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import TypeAdapter

from ray_agents.catalog.paths import home
from ray_agents.core.events import Event
from ray_agents.core.result import Result
from ray_agents.core.specs import RunSpec
from ray_agents.journal import Journal
from ray_agents.server.page import page
from ray_agents.server.page.history import history
from ray_agents.server.page.sources import Quote, Sources
from ray_agents.server.page.view import View

MOST_QUOTES, MOST_PICTURES, MOST_HISTORIES = 1000, 20, 200
_VERBATIM = ("quote", "span", "context", "before", "after", "image")  # a source's own words
_FILE_URL = re.compile(r"file://[^\s<>\"'#]*/([^\s<>\"'#/]*)")


def saved_page(run: str, journal: Journal, docs: list[str] | None = None) -> str:
    """Only documents that are among `docs` are opened. The default is all that the run had."""
    view, by_agent = View(spec := journal.spec(run)), defaultdict[str, list[Event]](list)
    for event in journal.events(run):
        view.apply(event)
        by_agent[event.agent].append(event)
    update = view.last_update(journal.find(run).status)
    agents = [*view.progress.agents]
    update["histories"] = {
        id: history(by_agent[id], with_sources=False)
        for id in {*agents[: MOST_HISTORIES - 10], *agents[-10:]}  # a merger comes last
    }
    if result := view.progress.result:
        update["csv"] = without_paths(result, spec).export("csv") if result.table else None
        with closing(Sources(spec, journal, spec.sources.docs if docs is None else docs)) as sources:
            for n, cited in [*update["result"]["citations"].items()][:MOST_QUOTES]:
                quote = Quote(*(cited[name] for name in ("url", "quote", "context", "place", "span")))
                cited["source"] = sources.around(quote) | {"file": None, "more": False}
                if int(n) <= min(MOST_PICTURES, len(result.citations)):
                    cited["source"]["page"] = sources.printed(quote)
    return page(_changed(update, _shortener(spec), _VERBATIM))


def without_paths(result: Result, run: RunSpec) -> Result:
    """The answer stays as it is, since its statements are known by their places in it."""
    data = _changed(result.to_dict(), _shortener(run), (*_VERBATIM, "answer"))
    return TypeAdapter(Result).validate_python(data)


def _shortener(run: RunSpec) -> Callable[[str], str]:
    """A document keeps its name from its folder on. Any other file keeps what follows a known folder."""
    folders = {*(Path(path).parent for path in run.sources.docs), home().resolve(), Path.cwd(), Path.home()}
    starts = [f"{start}/" for f in folders if f != f.parent for start in (f.as_uri(), f"file://{f}", str(f))]
    known = "|".join(map(re.escape, sorted(starts, key=len, reverse=True)))
    path = re.compile(rf"(?<![\w/])({known})([^\s<>\"'#]*)")

    def shorten(text: str) -> str:
        text = path.sub(lambda found: unquote(found[2]) if found[1].startswith("file:") else found[2], text)
        return _FILE_URL.sub(lambda found: unquote(found[1]), text)

    return lambda text: shorten(text) if "/" in text else text


def _changed(data: Any, change: Callable[[str], str], kept: tuple[str, ...]) -> Any:
    match data:
        case str():
            return change(data)
        case list() | tuple():
            return [_changed(item, change, kept) for item in data]
        case dict():
            return {k: v if k in kept else _changed(v, change, kept) for k, v in data.items()}
    return data
