"""Each back end on a loopback server. Where there is an official SDK, it must send and read the same."""

from datetime import date
from types import SimpleNamespace

import pytest

from ray_agents.core.specs import Filters
from ray_agents.web.backends import KEY_NAMES, Hit, Query, SearchError
from ray_agents.web.keyfree import Ddgs
from ray_agents.web.services import SERVICES, open_client
from tests.support.site import Reply, Site, as_json

KEY = "key-0123456789"
URL, TITLE, TEXT = "https://a.test/otters", "Otters & kelp", "Otters wrap themselves in kelp."
DAY, TODAY = date(2026, 2, 3), date(2026, 3, 10)
HIT = Hit(URL, TITLE, TEXT, DAY)
DATED = Query("otters", 7, Filters(("a.test",), after=date(2026, 1, 2), before=date(2026, 3, 4)), today=TODAY)
RECENT = Query("otters", 7, Filters(("-b.test",), recency="week"), today=TODAY)


@pytest.fixture
def ask(site):
    async def ask(name, reply, query=DATED):
        site.routes["/search"] = site.routes["/res/v1/web/search"] = reply
        async with open_client() as client:
            keys = dict.fromkeys(KEY_NAMES.values(), KEY)
            return await SERVICES[name](client, site.url(), keys).search(query)

    return ask


def assert_same_requests(site, key_header):
    ours, theirs = ((r.method, r.path, r.headers[key_header], r.json) for r in site.requests)
    assert ours == theirs


@pytest.mark.parametrize(
    ("name", "query", "arguments"),
    [
        (
            "perplexity",
            DATED,
            {
                "search_type": "web",
                "search_domain_filter": ["a.test"],
                "search_after_date_filter": "01/02/2026",
                "search_before_date_filter": "03/04/2026",
            },
        ),
        (
            "perplexity-fast",
            RECENT,
            {"search_type": "fast", "search_domain_filter": ["-b.test"], "search_recency_filter": "week"},
        ),
        ("perplexity-fast", Query("otters", 7, people=True), {"search_type": "people"}),
    ],
)
async def test_perplexity_agrees_with_its_sdk(ask, site, name, query, arguments):
    from perplexity import Perplexity
    from perplexity.generated.api import ApiSearchRequestInput, ApiSearchResponseOutput

    reply = {"id": "1", "results": [{"title": TITLE, "url": URL, "snippet": TEXT, "date": "2026-02-03"}]}
    assert await ask(name, as_json(reply), query) == [HIT]
    with Perplexity(api_key=KEY, base_url=site.url()) as sdk:
        [theirs] = sdk.search.create(query="otters", max_results=7, **arguments).results
    assert (theirs.url, theirs.title, theirs.snippet, theirs.date) == (URL, TITLE, TEXT, str(DAY))
    assert_same_requests(site, "Authorization")
    ApiSearchRequestInput.model_validate(site.requests[0].json)
    ApiSearchResponseOutput.model_validate(reply)


@pytest.mark.parametrize(
    ("query", "arguments"),
    [
        (DATED, {"include_domains": ["a.test"], "start_date": "2026-01-02", "end_date": "2026-03-04"}),
        (RECENT, {"exclude_domains": ["b.test"], "time_range": "week"}),
        (
            Query("otters", 7, Filters(after=DAY, before=DAY)),
            {"start_date": "2026-02-02", "end_date": "2026-02-03"},
        ),
    ],
)
async def test_tavily_agrees_with_its_sdk(ask, site, query, arguments):
    from tavily import TavilyClient

    reply = as_json({"results": [{"title": TITLE, "url": URL, "content": TEXT, "score": 0.9}]})
    assert await ask("tavily", reply, query) == [Hit(URL, TITLE, TEXT)]
    with TavilyClient(KEY, api_base_url=site.url()) as sdk:
        sdk.search("otters", max_results=7, search_depth="basic", **arguments)
    assert_same_requests(site, "Authorization")


@pytest.mark.parametrize(
    ("query", "arguments"),
    [
        (
            DATED,
            {
                "include_domains": ["a.test"],
                "start_published_date": "2026-01-02T00:00:00.000Z",
                "end_published_date": "2026-03-04T23:59:59.999Z",
            },
        ),
        (RECENT, {"exclude_domains": ["b.test"], "start_published_date": "2026-03-03T00:00:00.000Z"}),
        (Query("otters", 7, people=True), {"category": "people"}),
    ],
)
async def test_exa_agrees_with_its_sdk(ask, site, query, arguments):
    from exa_py import Exa

    result = {
        "id": URL,
        "url": URL,
        "title": TITLE,
        "publishedDate": f"{DAY}T08:00:00Z",
        "highlights": [TEXT],
    }
    assert await ask("exa", as_json({"results": [result]}), query) == [HIT]
    sdk = Exa(KEY, base_url=site.url())
    [theirs] = sdk.search(
        "otters", num_results=7, type="auto", contents={"highlights": True}, **arguments
    ).results
    assert (theirs.url, theirs.title, theirs.highlights) == (URL, TITLE, [TEXT])
    assert theirs.published_date.startswith(str(DAY))
    assert_same_requests(site, "x-api-key")


@pytest.mark.parametrize(
    ("query", "q", "freshness"),
    [(DATED, "otters site:a.test", "2026-01-02to2026-03-04"), (RECENT, "otters -site:b.test", "pw")],
)
async def test_brave(ask, site, query, q, freshness):
    result = {"title": "Otters &amp; kelp", "url": URL, "description": TEXT, "page_age": f"{DAY}T08:00:00"}
    reply = {"type": "search", "web": {"results": [result | {"extra_snippets": [TEXT, "It&#x27;s warm."]}]}}
    assert await ask("brave", as_json(reply), query) == [Hit(URL, TITLE, f"{TEXT}\nIt's warm.", DAY)]
    [request] = site.requests
    assert (request.method, request.path) == ("GET", "/res/v1/web/search")
    assert request.headers["X-Subscription-Token"] == KEY
    fixed = {"count": "7", "extra_snippets": "true", "text_decorations": "false"}
    assert request.query == {"q": q, "freshness": freshness, **fixed}


@pytest.mark.parametrize("word", ["a", "antidisestablishmentarian"])
async def test_a_long_question_is_cut_to_braves_limits_and_keeps_its_filter(ask, site, word):
    query = Query(f"{word} " * 200, 100, Filters(("a.test", "b.test")))
    assert await ask("brave", as_json({"type": "search"}), query) == []
    sent = site.requests[0].query
    assert (len(sent["q"]) <= 400, len(sent["q"].split()) <= 50, sent["count"]) == (True, True, "20")
    assert sent["q"].endswith(" site:a.test OR site:b.test")


async def test_searxng_gets_the_query_as_text(ask, site):
    result = {"url": URL, "title": TITLE, "content": TEXT, "publishedDate": f"{DAY}T08:00:00"}
    reply = as_json({"results": [result], "unresponsive_engines": [["bing", "timeout"]]})
    query = Query("!!g :fr otters&format=csv", filters=RECENT.filters)
    assert await ask("searxng", reply, query) == [HIT]
    [request] = site.requests
    assert request.query == {
        "q": "g fr otters&format=csv -site:b.test",
        "format": "json",
        "time_range": "week",
    }
    assert KEY not in str(request.headers)


@pytest.mark.parametrize(
    ("name", "reply", "why", "retry_after", "billed"),
    [
        ("perplexity", Reply(f"bad key {KEY}", status=401), "check PERPLEXITY_API_KEY", None, False),
        ("perplexity", Reply(f"{'.' * 195}{KEY}", status=400), "HTTP 400", None, False),
        (
            "brave",
            as_json({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}, 422),
            "check BRAVE",
            None,
            False,
        ),
        ("exa", Reply(status=402), "out of credit", None, False),
        ("tavily", as_json({"detail": {"error": "plan"}}, 432), "limit is used up", None, False),
        ("brave", Reply(status=429, headers={"Retry-After": "2"}), "rate limited", 2, False),
        ("brave", Reply("<h1>Bad\nGateway", status=502), "Bad Gateway", 0, False),
        ("searxng", Reply(status=403), "search.formats", None, False),
        (
            "searxng",
            as_json({"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]}),
            "bing: CAPTCHA",
            None,
            False,
        ),
        ("exa", Reply([b"{"], headers={"Content-Length": "99"}), "no reply", 0, True),
        ("exa", Reply(b" " * 5_000_001), "over 5,000,000 bytes", None, True),
    ],
)
async def test_a_refusal_says_why(ask, name, reply, why, retry_after, billed):
    with pytest.raises(SearchError, match=why) as caught:
        await ask(name, reply)
    assert (caught.value.retry_after, caught.value.billed) == (retry_after, billed)
    assert KEY[:4] not in str(caught.value)


@pytest.mark.parametrize("name", SERVICES)
@pytest.mark.parametrize("body", ["<html>Log in", '{"error": "down"}', '{"results": null}', "[]", "[" * 9999])
async def test_a_reply_that_is_not_results_is_never_taken_for_none(ask, name, body):
    with pytest.raises(SearchError, match="did not reply with search results"):
        await ask(name, Reply(body))


async def test_a_key_does_not_follow_a_redirect(ask):
    with Site() as other:
        with pytest.raises(SearchError, match="has moved"):
            await ask("brave", Reply(status=307, headers={"Location": other.url("/search")}))
        assert not other.requests


async def test_a_search_goes_through_the_users_proxy(site, monkeypatch):
    site.routes["/search"] = as_json({"results": [{"url": URL, "title": TITLE, "content": TEXT}]})
    monkeypatch.setenv("HTTP_PROXY", site.url())
    monkeypatch.setenv("no_proxy", "")
    async with open_client() as client:
        assert await SERVICES["searxng"](client, "http://unknown.test", {}).search(DATED) == [
            Hit(URL, TITLE, TEXT)
        ]


async def test_only_a_search_that_was_never_sent_is_free(ask):
    def hang_up(_):
        raise ConnectionResetError

    with pytest.raises(SearchError) as caught:
        await ask("exa", hang_up)
    assert caught.value.billed
    async with open_client() as client:
        with pytest.raises(SearchError) as caught:
            await SERVICES["exa"](client, "http://unknown.test", {}).search(DATED)
    assert not caught.value.billed


@pytest.fixture
def engines(monkeypatch, site):
    """Stands in for primp, through which ddgs makes all its requests. Other engines turn it away."""
    engines = SimpleNamespace(duckduckgo=None, forms=[])

    class Client:
        def __init__(self, **_):
            pass

        def headers_update(self, *_):
            pass

        set_cookies = headers_update

        def request(self, method, url, data=None, **_):
            page = engines.duckduckgo if "duckduckgo" in url else None
            engines.forms += [data] if page else []
            return SimpleNamespace(status_code=200 if page else 429, text=page or "", content=b"")

    monkeypatch.setattr("primp.Client", Client)
    monkeypatch.setenv("DDGS_PROXY", site.url())  # should a later ddgs get round that, it still ends here
    return engines


async def test_ddgs(engines):
    engines.duckduckgo = f'<html><div class="body"><h2>{TITLE}</h2><a href="{URL}">{TEXT}</a></div></html>'
    assert await Ddgs().search(RECENT) == [Hit(URL, TITLE, TEXT)]
    [form] = engines.forms
    assert (form["q"], form["df"]) == ("otters -site:b.test", "w")


async def test_ddgs_being_turned_away_is_a_failure(engines):
    with pytest.raises(SearchError, match="gave nothing"):
        await Ddgs().search(RECENT)
