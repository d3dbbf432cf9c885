"""The back ends that are HTTP services. Each says how to ask, and how to read the reply."""

import html
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any, ClassVar

import httpx
from httpx_aiohttp import HttpxAiohttpClient

from ray_agents.models.network import UNTRUSTED, trusted_certificates
from ray_agents.web.backends import KEY_NAMES, Hit, Query, SearchError
from ray_agents.web.filters import earliest, excluded, included, period, with_sites

MAX_REPLY_BYTES = 5_000_000


def open_client() -> httpx.AsyncClient:
    timeout = httpx.Timeout(None, connect=10)  # the caller sets a deadline
    return HttpxAiohttpClient(timeout=timeout, verify=trusted_certificates())


class Service(ABC):
    name: str
    price: float  # dollars per search
    interval: float  # seconds between searches, for all agents together
    url = ""
    advice: ClassVar[dict[int, str]] = {}  # by HTTP status, where it means more than usual

    def __init__(self, client: httpx.AsyncClient, url: str | None, keys: Mapping[str, str]) -> None:
        self.client = client
        self.url = url or self.url
        self.key = keys.get(KEY_NAMES.get(self.name, ""), "")

    @abstractmethod
    def request(self, query: Query) -> httpx.Request: ...

    @abstractmethod
    def hits(self, reply: Any) -> list[Hit]: ...

    async def search(self, query: Query) -> list[Hit]:
        body = bytearray()
        try:
            response = await self.client.send(self.request(query), stream=True)
            try:
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise SearchError(f"its reply is over {MAX_REPLY_BYTES:,} bytes", billed=True)
            finally:
                await response.aclose()
        except httpx.HTTPError as error:
            # The transport reports a connection that broke after the request as a failure to connect.
            unsent = isinstance(error, httpx.ConnectTimeout) or hasattr(error.__cause__, "os_error")
            if hasattr(error.__cause__, "certificate_error"):
                raise SearchError(f"the certificate of {self.url} is not trusted. {UNTRUSTED}") from None
            raise SearchError(
                f"no reply from {self.url}: {error}", retry_after=0, billed=not unsent
            ) from None
        if response.status_code != 200:
            raise self._refusal(response, body.decode(errors="replace"))
        try:
            return self.hits(json.loads(body))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            start = self._quote(body.decode(errors="replace"))
            raise SearchError(f"{self.url} did not reply with search results: {start}", billed=True) from None

    def _refusal(self, response: httpx.Response, body: str) -> SearchError:
        status = response.status_code
        usual = {402: "out of credit", 429: "rate limited"}
        if self.name in KEY_NAMES and (status in (401, 403) or "SUBSCRIPTION_TOKEN_INVALID" in body):
            usual[status] = f"check {KEY_NAMES[self.name]}"  # Brave answers a wrong key with 422
        if response.has_redirect_location:  # not followed, because the key would go along
            usual[status] = f"it has moved to {response.headers['location'].partition('?')[0]}"
        asked = response.headers.get("retry-after", "")
        wait = float(asked) if re.fullmatch(r"\d+(\.\d+)?", asked) else 0.0
        return SearchError(
            f"HTTP {status}, {(usual | self.advice).get(status) or self._quote(body)}",
            retry_after=wait if status in (408, 429) or status >= 500 else None,
            throttled=status == 429,
        )

    def _quote(self, body: str) -> str:
        body = body.replace(self.key, "(key removed)") if self.key else body  # before a cut can split it
        return " ".join(body[:200].split()) or "an empty body"


class Perplexity(Service):
    name, price, interval, url = "perplexity", 0.005, 0.02, "https://api.perplexity.ai"
    search_type = "web"

    def request(self, query: Query) -> httpx.Request:
        filters = query.filters
        wanted = included(filters.domains)  # it takes up to 20, of one kind
        body = _given(
            query=query.text,
            max_results=min(query.limit, 50 if query.people else 20),
            search_type="people" if query.people else self.search_type,
            search_domain_filter=wanted or filters.domains[:20] if len(wanted) <= 20 else None,
            search_recency_filter=filters.recency,
            search_after_date_filter=filters.after and f"{filters.after:%m/%d/%Y}",
            search_before_date_filter=filters.before and f"{filters.before:%m/%d/%Y}",
        )
        headers = {"Authorization": f"Bearer {self.key}"}
        return self.client.build_request("POST", f"{self.url}/search", json=body, headers=headers)

    def hits(self, reply: Any) -> list[Hit]:
        return [_hit(r, r["snippet"], r.get("date")) for r in reply["results"]]


class PerplexityFast(Perplexity):
    name, price, search_type = "perplexity-fast", 0.001, "fast"
    people_price = Perplexity.price


class Brave(Service):
    name, price, interval, url = "brave", 0.005, 0.02, "https://api.search.brave.com"

    def request(self, query: Query) -> httpx.Request:
        filters, first = query.filters, earliest(query)
        freshness = None
        if filters.recency:
            freshness = f"p{(period(query) or 'year')[0]}"
        elif first or filters.before:
            freshness = f"{first or date(1970, 1, 1)}to{filters.before or query.today}"
        sites = with_sites("", filters.domains)
        sites = sites if len(sites) <= 200 else ""
        text = " ".join(query.text.split()[: 50 - len(sites.split())])[: 400 - len(sites)]
        params = _given(
            q=text + sites,
            count=min(query.limit, 20),
            freshness=freshness,
            extra_snippets="true",
            text_decorations="false",
        )
        headers = {"X-Subscription-Token": self.key, "Accept": "application/json"}
        return self.client.build_request(
            "GET", f"{self.url}/res/v1/web/search", params=params, headers=headers
        )

    def hits(self, reply: Any) -> list[Hit]:
        if "web" not in reply and reply["type"] == "search":  # nothing matched
            return []
        found = []
        for result in reply["web"]["results"]:
            texts = filter(None, [result.get("description"), *(result.get("extra_snippets") or ())])
            result["title"] = html.unescape(result.get("title") or "")
            found.append(_hit(result, html.unescape("\n".join(dict.fromkeys(texts))), result.get("page_age")))
        return found


class Tavily(Service):
    name, price, interval, url = "tavily", 0.008, 0.6, "https://api.tavily.com"
    advice: ClassVar = dict.fromkeys((432, 433), "the plan or spending limit is used up")

    def request(self, query: Query) -> httpx.Request:
        filters, first = query.filters, query.filters.after
        if first and first == filters.before:  # it refuses a range of one day
            first -= timedelta(1)
        body = _given(
            query=query.text[:400],
            max_results=min(query.limit, 20),
            search_depth="basic",
            time_range=filters.recency and period(query),
            start_date=first and str(first),
            end_date=filters.before and str(filters.before),
            include_domains=included(filters.domains),
            exclude_domains=excluded(filters.domains),
        )
        headers = {"Authorization": f"Bearer {self.key}"}
        return self.client.build_request("POST", f"{self.url}/search", json=body, headers=headers)

    def hits(self, reply: Any) -> list[Hit]:
        return [_hit(r, r["content"], r.get("published_date")) for r in reply["results"]]


class Exa(Service):
    name, price, interval, url = "exa", 0.007, 0.1, "https://api.exa.ai"

    def request(self, query: Query) -> httpx.Request:
        domains, first, last = query.filters.domains, earliest(query), query.filters.before
        limits = _given(
            includeDomains=included(domains),
            excludeDomains=None if included(domains) else excluded(domains),
            startPublishedDate=first and f"{first}T00:00:00.000Z",
            endPublishedDate=last and f"{last}T23:59:59.999Z",
        )
        body = {
            "query": query.text,
            "numResults": min(query.limit, 10),  # more would cost more than `price`
            "type": "auto",
            "contents": {"highlights": True},
            **({"category": "people"} if query.people else limits),  # a category may refuse filters
        }
        headers = {"x-api-key": self.key}
        return self.client.build_request("POST", f"{self.url}/search", json=body, headers=headers)

    def hits(self, reply: Any) -> list[Hit]:
        return [
            _hit(r, "\n".join(r.get("highlights") or ()) or r.get("text"), r.get("publishedDate"))
            for r in reply["results"]
        ]


class SearXNG(Service):
    name, price, interval = "searxng", 0.0, 0.02
    advice: ClassVar = {403: "add json to search.formats in its settings.yml"}

    def request(self, query: Query) -> httpx.Request:
        # At the start of a word, these would choose an engine, a language or a timeout.
        text = re.sub(r"(?<!\S)[!:<]+", "", query.text)
        params = _given(q=with_sites(text, query.filters.domains), format="json", time_range=period(query))
        return self.client.build_request("GET", f"{self.url}/search", params=params)

    def hits(self, reply: Any) -> list[Hit]:
        if not reply["results"] and (silent := reply.get("unresponsive_engines")):
            reasons = ", ".join(": ".join(map(str, engine)) for engine in silent)
            raise SearchError(f"its engines did not answer ({reasons[:200]})")
        return [_hit(r, r.get("content"), r.get("publishedDate")) for r in reply["results"]]


SERVICES: dict[str, type[Service]] = {
    service.name: service for service in (Perplexity, PerplexityFast, Brave, Tavily, Exa, SearXNG)
}


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _hit(result: Mapping[str, Any], text: str | None, published: object) -> Hit:
    try:
        day = date.fromisoformat(str(published)[:10])
    except ValueError:
        day = None
    return Hit(str(result.get("url") or ""), str(result.get("title") or ""), str(text or ""), day)
