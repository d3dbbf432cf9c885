"""Rows with one key."""

import pytest

from ray_agents.core.evidence import Finding, Passage
from ray_agents.core.findings import Conflict
from ray_agents.findings.merge import merge


def row(agent, key="Orb", **fields):
    return Finding(key, (Passage(f"https://example.org/{agent}", "", "Said so."),), (agent,), key, fields)


def test_rows_merge_by_key_with_every_field_and_source():
    a, b = row("a", "Orb, Inc.", city="Leeds", staff=None), row("b", " orb inc", staff=40, city="unknown")
    [merged], conflicts = merge([a, b])
    assert (merged.key, merged.fields, conflicts) == ("Orb, Inc.", {"city": "Leeds", "staff": 40}, [])
    assert (merged.passages, merged.agents) == (a.passages + b.passages, ("a", "b"))
    assert merged.text == "Orb, Inc. — city: Leeds; staff: 40"


@pytest.mark.parametrize(
    ("less", "more"),
    [
        ("Engineer", "Senior optical engineer"),
        ("Short bio", "A longer account, in other words"),
        ("Curie", "Marie Curie"),
        (1967, "5 March 1967"),
        ("$5M", "$5 million"),
        (None, 0),
        ("", False),
        ({"a": 1}, {"a": 1, "b": 2}),
        ("https://example.org/1", "https://example.org/22"),
    ],
)
def test_the_fuller_value_is_kept_whichever_comes_first(less, more):
    for first, second in ((less, more), (more, less)):
        [merged], conflicts = merge([row("a", value=first), row("b", value=second)])
        assert (merged.fields, conflicts) == ({"value": more}, [])


def test_lists_are_joined():
    [merged], _ = merge([row("a", tags=["x", "y"]), row("b", tags=["Y", "z"]), row("c", tags="w")])
    assert merged.fields == {"tags": ["x", "y", "z", "w"]}


@pytest.mark.parametrize(
    ("one", "other", "about"),
    [
        (40, 41, "number"),
        ("$5 million", "$5 billion", "number"),
        (1967, "1968", "date"),
        ("Leeds", "New York", "name"),
        ("active", "closed", "name"),
        (True, False, "negation"),
        ({"listed": "yes"}, {"listed": "no"}, "negation"),
    ],
)
def test_rows_that_contradict_each_other_stay_apart_as_a_conflict(one, other, about):
    merged, conflicts = merge([row("a", value=one), row("b", value=other), row("c", value=one)])
    assert [(f.fields["value"], f.agents) for f in merged] == [(one, ("a", "c")), (other, ("b",))]
    assert conflicts == [Conflict([0, 1], about)]


def test_keys_that_differ_stay_apart_and_a_row_is_no_statement():
    keys = ["C", "C++", "1.5", "15", "-3", "3", "https://example.org/a", "https://example.org/A", "!", "?"]
    findings = [*(row("a", key) for key in keys), Finding("C", ())]
    assert merge(findings) == (findings, [])
