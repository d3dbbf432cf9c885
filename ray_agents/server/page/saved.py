"""A run as one HTML file, which needs no server."""

from collections import defaultdict
from contextlib import closing

from ray_agents.core.events import Event
from ray_agents.journal import Journal
from ray_agents.server.page import page
from ray_agents.server.page.history import history
from ray_agents.server.page.paths import result_without_paths, without_paths
from ray_agents.server.page.sources import Quote, Sources
from ray_agents.server.page.view import View

MOST_QUOTES, MOST_PICTURES, MOST_HISTORIES = 1000, 20, 200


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
        update["csv"] = result_without_paths(result, spec).export("csv") if result.table else None
        with closing(Sources(spec, journal, spec.sources.docs if docs is None else docs)) as sources:
            for n, cited in [*update["result"]["citations"].items()][:MOST_QUOTES]:
                quote = Quote(*(cited[name] for name in ("url", "quote", "context", "place", "span")))
                cited["source"] = sources.around(quote) | {"file": None, "more": False}
                if int(n) <= min(MOST_PICTURES, len(result.citations)):
                    cited["source"]["page"] = sources.printed(quote)
    return page(without_paths(update, spec))
