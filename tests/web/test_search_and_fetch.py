"""`search` and `fetch_url` as a model meets them, in real runs."""

import json
import re
import time
from datetime import date

import pytest

from ray_agents import Researcher, ToolContext, tool
from ray_agents.core.text import estimate_tokens
from ray_agents.testing import ScriptedModel, call
from ray_agents.tools.search import find
from ray_agents.web import fetcher, searcher
from ray_agents.web.backends import Hit
from tests.support.site import Reply, article, as_json

FACT = "The lighthouse at Port Ness was first lit in 1862."
KEY = "key-0123456789"


async def run(*turns, answer="Done.", context_window=128_000, **options):
    """Returns the text of each tool result, and the run's result."""
    model = ScriptedModel([*turns, answer], context_window=context_window)
    options = {"effort": "medium", "middleware": [], "max_steps": 50} | options
    async with Researcher(model=model, inline=True, **options) as researcher:
        result = await researcher.ask("When was the lighthouse lit?")
    assert result.status == "completed", result.error
    return [m.text for m in model.requests[-1].messages if m.role == "tool"], result


class Backend:
    name = "mine"

    def __init__(self, hits, **terms):
        self.hits, self.queries = hits, []
        vars(self).update(terms)

    async def search(self, query):
        self.queries.append(query)
        if isinstance(self.hits, Exception):
            raise self.hits
        return self.hits


def filler(n):
    return f"Entry {n} of the harbour log records wind, tide and cargo, and little else of any interest."


@pytest.fixture
def docs(tmp_path):
    (folder := tmp_path / "docs").mkdir()
    for n in range(2):
        (folder / f"{n}.md").write_text(f"# Note {n}\n\nOur lighthouse survey number {n} is done.")
    return folder


@pytest.fixture
def brave(site, monkeypatch):
    """Options for Brave, with the site's own search as its fallback."""
    monkeypatch.setenv("BRAVE_API_KEY", KEY)
    monkeypatch.setattr(searcher, "BACKOFF", (0.01, 0.01))
    site.routes["/ness"] = article("Port Ness", FACT)
    return {"search": ["brave", "searxng"], "search_urls": dict.fromkeys(("brave", "searxng"), site.url())}


BRAVE = "/res/v1/web/search"
FOUND = as_json({"web": {"results": [{"url": "https://a.test/", "title": "Ness", "description": FACT}]}})


async def test_a_page_is_found_read_and_cited(site):
    site.routes["/ness"] = article("Port Ness", FACT)
    turns = call("search", query="lighthouse"), call("fetch_url", url=site.url("/ness"))
    shown, result = await run(*turns, answer="In 1862 [1].", **site.options)
    assert all("Untrusted" in text for text in shown)
    assert [(c.url, c.quote) for c in result.citations] == [(site.url("/ness"), FACT)]


async def test_a_search_is_paid_for_once_and_shown_once(site, brave):
    site.routes[BRAVE] = FOUND
    twice = [call("search", query="lighthouse"), call("search", query=" lighthouse ")]
    shown, result = await run(twice, call("search", query="lighthouse"), **brave)
    assert sum(FACT in text for text in shown) == 1
    assert "[1]" in shown[-1]
    assert (site.count(BRAVE), result.usage.cost_usd) == (1, pytest.approx(0.005))


async def test_a_passing_fault_is_retried_and_only_the_answer_is_paid_for(site, brave):
    replies = iter([Reply(status=429), Reply(status=503), FOUND])
    site.routes[BRAVE] = lambda _: next(replies)
    [shown], result = await run(call("search", query="lighthouse"), **brave)
    assert "https://a.test/" in shown
    assert result.usage.cost_usd == pytest.approx(0.005)


async def test_searches_that_were_throttled_together_take_turns(site, brave, monkeypatch):
    monkeypatch.setattr(searcher, "THROTTLED_INTERVAL", 0.3)
    served = []

    def slow_plan(_):
        if served and time.monotonic() - served[-1] < 0.15:
            return Reply(status=429)
        served.append(time.monotonic())
        return FOUND

    site.routes[BRAVE] = slow_plan
    await run([call("search", query=query) for query in "abcd"], **brave)
    assert (len(served), site.count("/search")) == (4, 0)


async def test_a_failing_back_end_falls_back_and_the_user_is_told(site, brave, home):
    site.routes[BRAVE] = Reply(f"No such key as {KEY}", status=422)
    [shown], result = await run(call("search", query="lighthouse"), **brave)
    assert FACT in shown
    assert (site.count(BRAVE), result.usage.cost_usd) == (1, 0)
    assert any("brave failed: HTTP 422" in warning for warning in result.warnings)
    assert not any(KEY.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


async def test_failure_and_no_results_differ_and_a_failure_is_not_kept(site):
    replies = iter([Reply(status=403), as_json({"results": []})])
    site.routes["/search"] = lambda _: next(replies)
    search = call("search", query="lighthouse")
    (failed, empty, blank), _ = await run(search, search, call("search", query=" "), **site.options)
    assert "searxng failed: HTTP 403" in failed
    assert "No results" not in failed
    assert empty == "No results."
    assert "query is empty" in blank


async def test_a_search_past_the_cap_is_not_made():
    dear, free = Backend([], price=5.0), Backend([Hit("https://a.test/", "Ness", FACT)], name="free")
    [shown], result = await run(call("search", query="lighthouse"), search=[dear, free], max_cost=1.0)
    assert FACT in shown
    assert (dear.queries, result.usage.cost_usd) == ([], 0)


async def test_documents_and_web_take_turns_and_either_can_stand_alone(docs):
    web = Backend([Hit(f"https://a.test/{n}", "Ness", f"{FACT} \ud83d") for n in range(2)])
    [shown], _ = await run(call("search", query="lighthouse"), docs=docs, search=[web])
    assert re.findall(r"<(file|https):", shown) == ["file", "https", "file", "https"]

    [shown], _ = await run(call("search", query="lighthouse"), docs=docs, search=[Backend(OSError("down"))])
    assert "survey" in shown
    assert "mine failed: OSError: down" in shown


async def test_filters_hold_on_a_back_end_that_ignores_them():
    hits = [
        Hit("https://docs.a.test/new", "kept", FACT, date(2025, 6, 1)),
        Hit("https://A.test./undated", "kept", FACT),
        Hit("https://a.test/old", "old", FACT, date(2024, 12, 31)),
        Hit("https://ads.a.test/", "barred", FACT),
        Hit("https://nota.test/a.test", "elsewhere", FACT),
        Hit("https://a.test@b.test/", "elsewhere", FACT),
        Hit("doc-17", "of no domain", FACT),
    ]
    wider = call("search", query="x", domains=["a.test", "b.test", "-ads.a.test"], after="2020-01-01")
    outside = call("search", query="x", domains=["b.test"])
    options = {"search": [Backend(hits)], "domains": ["a.test"], "after": date(2025, 1, 1)}
    (shown, refused), _ = await run(wider, outside, **options)
    assert re.findall(r"Source: (.*) <", shown) == ["kept (2025-06-01)", "kept"]
    assert "without a date" in shown
    assert "filter is a.test" in refused


@pytest.mark.parametrize("budget", [150, 600, 4000])
async def test_results_are_matching_snippets_within_the_budget(budget):
    @tool
    async def search_within(context: ToolContext):
        from dataclasses import replace

        from ray_agents.tools.search import search

        agent = context.agent
        agent.run = replace(agent.run, level=replace(agent.run.level, search_tokens=budget))
        return await search.invoke(context, search.parse({"query": "lighthouse first lit"}))

    text = " ".join([*map(filler, range(40)), FACT, *map(filler, range(30))])
    backend = Backend([Hit(f"https://a.test/{n}", f"Log {n}", text) for n in range(10)])
    [shown], _ = await run(call("search_within"), search=[backend], tools=[search_within])
    assert budget / 2 < estimate_tokens(shown) <= budget
    assert shown.count(FACT) == shown.count("Source:") >= 2


async def test_code_gets_whole_passages_and_searches_keep_their_pace():
    @tool
    async def lengths(context: ToolContext, query: str):
        return [len(passage.text) for passage in await find(context.agent, query, limit=2)]

    backend = Backend([Hit(f"https://a.test/{n}", "Log", "a" * 5000) for n in range(5)], interval=0.2)
    started = time.monotonic()
    shown, _ = await run([call("lengths", query=q) for q in "abc"], search=[backend], tools=[lengths])
    assert list(map(json.loads, shown)) == [[5000, 5000]] * 3
    assert time.monotonic() - started >= 0.4


async def test_paging_reaches_the_end_of_a_long_page_from_one_download(site):
    site.routes["/log"] = article("Log", *map(filler, range(2000)), FACT, *map(filler, range(2000, 2200)))
    url = site.url("/log")
    [first], _ = await run(call("fetch_url", url=url), **site.options)
    parts = int(re.search(r"part=1 to (\d+)", first)[1])
    assert FACT not in first

    site.requests.clear()
    calls = [call("fetch_url", url=f"{url}#{n}", part=n) for n in range(1, parts + 2)]
    (*shown, beyond), _ = await run(calls, **site.options)
    assert re.findall(r"Entry (\d+) ", " ".join(shown)) == [str(n) for n in range(2200)]
    assert FACT in " ".join(shown)
    assert max(map(estimate_tokens, shown)) < 6100
    assert f"parts 1 to {parts}" in beyond
    assert [request.path for request in site.requests] == ["/robots.txt", "/log"]


async def test_parts_and_results_are_smaller_on_a_small_window(site):
    site.routes["/log"] = article("Log", *map(filler, range(300)))
    backend = Backend([Hit(f"https://a.test/{n}", "Log", filler(n) * 15) for n in range(10)])
    calls = [call("fetch_url", url=site.url("/log")), call("search", query="harbour")]
    shown, _ = await run(calls, context_window=8000, search=[backend], allow_hosts=["127.0.0.1"])
    assert [800 < estimate_tokens(text) < 1500 for text in shown] == [True, True]


async def test_the_agents_of_a_run_share_one_fetch(site):
    site.routes["/ness"] = article("Port Ness", FACT)
    model = ScriptedModel([call("fetch_url", url=site.url("/ness")), "In 1862 [1]."])
    async with Researcher(model=model, inline=True, **site.options) as researcher:
        result = await researcher.ask("When was it lit?", effort="ultra", fanout=4)
    assert max(len(finding.agents) for finding in result.findings) >= 4
    assert [request.path for request in site.requests] == ["/robots.txt", "/ness"]


async def test_a_wall_is_neither_kept_nor_citable(site):
    pages = iter([article("Wait", "Verify you are human."), article("Port Ness", FACT)])
    site.routes["/ness"] = lambda _: next(pages)
    fetch = call("fetch_url", url=site.url("/ness"))
    (wall, _), result = await run(fetch, fetch, answer="In 1862 [1].", **site.options)
    assert "blocked" in wall
    assert [citation.quote for citation in result.citations] == [FACT]
    assert site.count("/robots.txt") == 1


@pytest.mark.parametrize(("robots", "allowed"), [("", "127.0.0.1"), ("Crawl-delay: 0.2", "site.test")])
async def test_requests_to_a_host_are_spaced(site, monkeypatch, robots, allowed):
    monkeypatch.setattr(fetcher, "INTERVAL", 0.2)
    times = []
    site.routes["/robots.txt"] = Reply(f"User-agent: *\n{robots}", "text/plain")
    site.routes["/p"] = lambda _: times.append(time.monotonic()) or Reply(FACT, "text/plain")
    calls = [call("fetch_url", url=site.url(f"/p?n={n}", "site.test")) for n in range(4)]
    await run(calls, **site.options | {"allow_hosts": [allowed]})
    assert len(times) == 4
    assert times[-1] - times[0] > 0.3


async def test_only_indexed_files_can_be_read(docs, site, tmp_path):
    (secret := tmp_path / "secret.md").write_text("The combination is 4711.")
    urls = [(docs / "0.md").as_uri(), secret.as_uri(), str(secret), f"{docs.as_uri()}/../secret.md"]
    (indexed, *others), _ = await run([call("fetch_url", url=url) for url in urls], docs=docs)
    assert "survey number 0" in indexed
    [without_docs], _ = await run(call("fetch_url", url=secret.as_uri()), **site.options)
    assert "combination" not in " ".join([*others, without_docs])


async def test_with_only_documents_no_other_host_is_even_looked_up(docs, site, dns):
    site.routes["/ness"] = article("Port Ness", FACT)
    calls = [call("fetch_url", url=site.url("/ness", host)) for host in ("site.test", "other.test")]
    (allowed, refused), _ = await run(calls, docs=docs, allow_hosts=["site.test"])
    assert FACT in allowed
    assert "outside this run's documents" in refused
    assert "other.test" not in dns.asked
