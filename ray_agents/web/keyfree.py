"""The back end that needs no key: the ddgs library, which reads public search engines' result pages."""

import re

import anyio

from ray_agents.web.backends import Hit, Query, SearchError
from ray_agents.web.filters import period, with_sites


class Ddgs:
    name, price, interval = "ddgs", 0.0, 1.0

    async def search(self, query: Query) -> list[Hit]:
        return await anyio.to_thread.run_sync(self._search, query, abandon_on_cancel=True)

    def _search(self, query: Query) -> list[Hit]:
        from ddgs import DDGS
        from ddgs.exceptions import DDGSException

        text = re.sub(r"(?<!\S)!+", "", query.text)  # a word such as !w would redirect to another site
        span = period(query)
        try:
            results = DDGS().text(
                with_sites(text[:400], query.filters.domains),
                max_results=min(query.limit, 20),
                timelimit=span and span[0],
            )
        except DDGSException as error:
            # It says "No results found" when engines turn it away too, so that cannot be passed on as such.
            reason = "none matched, or they turned us away" if "No results" in str(error) else str(error)
            raise SearchError(f"its engines gave nothing ({reason[:200]})") from None
        return [Hit(result["href"], result["title"], result["body"]) for result in results]
