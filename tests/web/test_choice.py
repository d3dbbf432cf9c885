from datetime import date

import pytest

from ray_agents.core.errors import UsageError
from ray_agents.core.specs import Filters
from ray_agents.web.backends import choose_backends
from ray_agents.web.filters import narrow

TODAY = date(2026, 3, 10)


def test_with_nothing_set_up_the_key_free_back_end_is_used(monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", " ")
    assert choose_backends([], {}) == (("ddgs",), {}, {})


def test_braves_key_has_two_spellings(monkeypatch):
    monkeypatch.setenv("BRAVE_SEARCH_API_KEY", "brave-key")
    assert choose_backends([], {}) == (("brave",), {}, {"BRAVE_API_KEY": "brave-key"})


def test_all_that_is_set_up_is_used_in_order(monkeypatch):
    monkeypatch.setenv("EXA_API_KEY", "exa-key\r\n")
    monkeypatch.setenv("PERPLEXITY_API_KEY", "pplx-key")
    monkeypatch.setenv("SEARXNG_URL", "http://site.test:8888/")
    assert choose_backends([], {}) == (
        ("perplexity", "exa", "searxng"),
        {"searxng": "http://site.test:8888"},
        {"PERPLEXITY_API_KEY": "pplx-key", "EXA_API_KEY": "exa-key"},
    )
    assert choose_backends([" Exa", "ddgs", "exa"], {}) == (("exa", "ddgs"), {}, {"EXA_API_KEY": "exa-key"})


@pytest.mark.parametrize(
    "entry", ["searxng=http://site.test/x", "HTTP://site.test/x/", "http://site.test/x/search?q=otters"]
)
def test_a_url_means_searxng(entry):
    assert choose_backends([entry], {}) == (("searxng",), {"searxng": "http://site.test/x"}, {})


@pytest.mark.parametrize(
    ("entry", "why"),
    [
        ("google", "Choose from perplexity"),
        ("brave", "set BRAVE_API_KEY"),
        ("tavily", "TAVILY_API_KEY holds a line break"),
        ("searxng", "searxng=URL"),
        ("searxng=site.test:8888", "must look like http"),
        ("http://site.test:port", "must look like http"),
        ("http://me:secret@site.test", "cannot hold a password"),
        ("ddgs=http://site.test", "no base URL"),
    ],
)
def test_a_bad_choice_names_its_remedy(entry, why, monkeypatch):
    monkeypatch.setenv("TAVILY_API_KEY", "secret\nkey")
    with pytest.raises(UsageError, match=why) as caught:
        choose_backends([entry], {})
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("run", "model", "both"),
    [
        ("a.test", "", "a.test"),
        ("", "HTTPS://A.test/, *.b.test bücher.test", "a.test b.test xn--bcher-kva.test"),
        ("a.test b.test", "docs.a.test c.test", "docs.a.test"),
        ("docs.a.test", ".test", "docs.a.test"),
        ("-a.test", "a.test b.test -c.test", "b.test -a.test -c.test"),
    ],
)
def test_a_model_can_only_narrow_domains(run, model, both):
    assert narrow(Filters((run,)), Filters((model,)), TODAY).domains == tuple(both.split())


def test_a_model_can_only_narrow_dates():
    week = Filters(recency="week")
    assert narrow(week, Filters(recency="year"), TODAY) == week
    assert narrow(week, Filters(after=date(2020, 1, 1)), TODAY) == Filters(after=date(2026, 3, 3))
    assert narrow(Filters(before=date(2020, 1, 1)), Filters(before=TODAY), TODAY).before == date(2020, 1, 1)


@pytest.mark.parametrize(
    ("model", "why"),
    [
        (Filters(("nota.test",)), "filter is a.test"),
        (Filters(("-a.test",)), "No domain is left"),
        (Filters(("a.test/blog",)), "not a domain"),
        (Filters(("site:a.test",)), "not a domain"),
        (Filters(after=TODAY), "No date"),
    ],
)
def test_filters_that_leave_nothing_say_so(model, why):
    with pytest.raises(UsageError, match=why):
        narrow(Filters(("a.test",), before=date(2020, 1, 1)), model, TODAY)
