"""A team's own search engine, in place of our index or beside it."""

import runpy
from pathlib import Path

import psycopg
import pytest

from ray_agents import Passage, Researcher, UsageError
from ray_agents.testing import call
from tests.retrieval.agents import explore, sources
from tests.support.cli import cli_json
from tests.support.postgres import postgres

EXAMPLE = Path(__file__).parents[2] / "examples" / "postgres_retriever.py"


class Engine:
    """The least that a retriever can be."""

    name = "engine"

    def __init__(self, found=None, **more):
        self.found = found or [
            Passage("doc-17", "Lamps", "The lamp burns oil."),
            Passage(18, None, "A lamp."),
        ]
        self.queries = []
        vars(self).update(more)

    async def search(self, query):
        self.queries.append(query)
        if isinstance(self.found, Exception):
            raise self.found
        return self.found


async def test_hits_can_be_cited_with_no_way_to_open_or_list_them():
    (_, fetched, listed), result, request = await explore(
        call("search", query="lamp"),
        call("fetch_url", url="doc-17"),
        call("list_documents"),
        answer="It burns oil [1].",
        retrievers=Engine(description="notes on lamps"),
        search=None,
    )
    assert [(c.url, c.quote) for c in result.citations] == [("doc-17", "The lamp burns oil.")]
    assert "engine: notes on lamps" in request.system
    assert "search for more of it" in fetched and "cannot be listed" in listed


async def test_a_filter_that_it_does_not_apply_is_applied_for_it_or_named():
    (within, dated), result, _ = await explore(
        call("search", query="lamp", within="doc-*"),
        call("search", query="lamp", after="2025-01-01"),
        retrievers=Engine(),
    )
    assert sources(within) == ["doc-17"]
    assert result.warnings == ["engine cannot filter by dates, so it did not."] == dated.splitlines()[:1]


@pytest.mark.parametrize(("found", "cause"), [(OSError("down"), "OSError: down"), (["text"], "not str")])
async def test_one_that_fails_is_named_and_the_others_still_answer(docs, found, cause):
    (shown,), result, _ = await explore(
        call("search", query="lighthouse"), docs=docs, retrievers=Engine(found)
    )
    assert sources(shown) == ["light.md"]
    assert [cause in text for text in (shown, *result.warnings)] == [True, True]


async def test_a_search_that_costs_money_is_paid_for_once_and_within_the_cap():
    engine = Engine(price=0.3)
    searches = [call("search", query=text) for text in ("lamp", "lamp", "oil")]
    (*_, refused), result, _ = await explore(*searches, retrievers=engine, max_cost=0.5)
    assert (len(engine.queries), result.usage.cost_usd) == (1, pytest.approx(0.3))
    assert "no money left" in refused


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (object(), "needs a `name` and a `search`"),
        ("no.such:thing", "Cannot import"),
        ([Engine(), Engine()], "Two"),
    ],
)
async def test_a_wrong_retriever_is_refused_before_the_run(given, message):
    async with Researcher(model="chat/m", base_url="http://127.0.0.1:9/v1", inline=True) as researcher:
        with pytest.raises(UsageError, match=message):
            await researcher.ask("Why?", retrievers=given)


@pytest.mark.slow
async def test_the_example_against_a_real_postgresql(monkeypatch, capsys):
    with postgres() as server:
        monkeypatch.setenv("DATABASE_URL", url := server.new_database())
        example = runpy.run_path(str(EXAMPLE), run_name="__main__")
        assert "wiki:ops/cranes: Lifting stops when the wind passes 38 knots." in capsys.readouterr().out

        (recent, listed, outline, section, hostile), result, _ = await explore(
            call("search", query="wind that stops lifting", after="2020-01-01"),
            call("list_documents", filter="cranes"),
            call("outline", url="wiki:ops/cranes"),
            call("fetch_url", url="wiki:hr/leave", section="holidays"),
            call("search", query="'); DROP TABLE wiki_sections; -- & | !"),
            retrievers=example["Wiki"](url),
        )
        assert sources(recent) == ["wiki:ops/cranes"]
        assert listed.splitlines()[0] == "- wiki:archive/cranes: Cranes in 2009 (edited 2009-05-11)"
        assert outline.splitlines()[1:] == ["# Loads", "# Weather"]
        assert ("28 days" in section, hostile, result.warnings) == (True, "No results.", [])
        with psycopg.connect(url) as connection:
            assert connection.execute("SELECT count(*) FROM wiki_sections").fetchone() == (4,)

        monkeypatch.chdir(EXAMPLE.parent)
        found = cli_json("search", "holidays", "--retriever", "postgres_retriever:Wiki")
        assert [hit["url"] for hit in found["hits"]] == ["wiki:hr/leave"]
