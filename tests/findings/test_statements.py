"""Which statements code joins, and which it reports as conflicts."""

import random
from dataclasses import replace

import pytest

from ray_agents.core.evidence import Finding, Passage
from ray_agents.core.findings import Conflict
from ray_agents.core.verdicts import Verdict
from ray_agents.findings.merge import merge, sides


def said(*texts):
    """Each text from an agent and a source of its own."""
    return [
        Finding(text, (Passage(f"https://example.org/{n}", "", text),), (f"agent-{n}",))
        for n, text in enumerate(texts)
    ]


def joined(pairs):
    return [pair for pair in pairs if len(merge(said(*pair))[0]) == 1]


def test_statements_that_differ_only_in_case_spacing_numbers_and_dates_are_one():
    pairs = [
        ("It cost $1.5 million.", "it  cost **$1,500,000**"),
        ("It cost USD 2bn.", "It cost 2 billion dollars."),
        ("Orb has twenty-one sites in the U.S.", "ORB HAS 21 SITES IN THE US"),
        ("Sales rose 5.0%.", "Sales rose five percent."),
        ("It opened on 5 March 1932.", "It opened on Mar. 5th, 1932."),
        ("It opened on 1932-03-25.", "It opened on 25/03/1932."),
        ("Es kostet 1,5 Mio. €.", "Es kostet 1.500.000 Euro"),
        ("Die Straße öffnete am 5. März 1932.", "DIE STRASSE ÖFFNETE AM 05.03.1932"),
        ("Abrió el 5 de marzo de 1932.", "Abrió el 1932-03-05."),
        ("Café « Orb » a fermé.", "Cafe\u0301 Orb a ferme\u0301"),
        ("该桥于1932年3月5日开通，耗资1.2亿元。", "该桥于 1932-03-05 开通, 耗资１２０００万元"),
    ]
    assert joined(pairs) == pairs


def test_the_same_words_to_another_effect_stay_apart():
    pairs = [
        ("Halden bought Pryor.", "Pryor bought Halden."),
        ("It needs version 3.10.", "It needs version 3.1."),
        ("Es kostet 1.200 €.", "Es kostet 1,2 €."),
        ("It cost $5 million.", "It cost €5 million."),
        ("Rates rose 2%.", "Rates rose 2 percentage points."),
        ("It emits 5 mW.", "It emits 5 MW."),
        ("It was -5 °C.", "It was 5 °C."),
        ("Profit was $(5) million.", "Profit was $5 million."),
        ("It opened on 3/5/1932.", "It opened on 5/3/1932."),
        ("The match ended 2-1.", "The match ended 1-2."),
        ("It holds 10² items.", "It holds 102 items."),
        ("It holds < 5 items.", "It holds > 5 items."),
        ("The bond is rated A-.", "The bond is rated A."),
        ("It is in C++.", "It is in C."),
        ("The check is x != y.", "The check is x = y."),
        ("The bridge opened.", "The bridge opened?"),
        ("यह काम है", "यह कम है"),
        ("| Halden | ✅ |", "| Halden | ❌ |"),
        ("...", "!"),
    ]
    assert joined(pairs) == []


def test_a_merged_finding_keeps_its_first_wording_and_every_source_and_agent():
    first, other, second = said(
        "Halden bought Orb in 2018.", "Orb is in Leeds.", "Halden bought “Orb” in 2018"
    )
    merged = Finding(first.text, first.passages + second.passages, ("agent-0", "agent-2"))
    assert merge([first, other, second, first]) == ([merged, other], [])


def test_one_passage_under_several_spellings_of_its_address_counts_once():
    urls = ["https://www.Example.org/a/?x=1&utm_source=z", "http://example.org:80/a?x=1#:~:text=Orb"]
    others = ["https://example.org/a?x=2", "https://example.org/A?x=1", "https://example.org/a?x=1#page=2"]
    findings = [
        Finding("Orb grew.", (Passage(url, "", "Orb grew."),)) for url in [*urls, *others, "http://["]
    ]
    [merged], _ = merge(findings)
    assert [passage.url for passage in merged.passages] == [urls[0], *others, "http://["]


@pytest.mark.parametrize(
    ("about", "texts"),
    [
        ("number", ["Orb employs 300 people.", "Orb employs 1,500 people.", "Orb employs 3k people."]),
        ("number", ["Orb's revenue was $5M in 2020.", "In 2020, Orb's revenue was $6 million."]),
        ("number", ["该公司有300名员工。", "该公司有400名员工。"]),
        ("date", ["Orb was founded in 1962.", "In 1963, Orb was founded."]),
        ("date", ["Le pont a ouvert le 5 mars 1932.", "Le pont a ouvert le 5 avril 1932."]),
        ("negation", ["The policy covers floods.", "The policy doesn't cover floods."]),
        ("negation", ["Orb has won the cup.", "Orb has never won the cup."]),
        ("negation", ["Das Mittel ist zugelassen.", "Das Mittel ist nicht zugelassen."]),
        ("negation", ["这种药适合孕妇。", "这种药不适合孕妇。"]),
    ],
)
def test_a_contradiction_is_a_conflict(about, texts):
    findings = said("Something else happened.", *texts)
    assert merge(findings) == (findings, [Conflict(list(range(1, len(findings))), about)])


@pytest.mark.parametrize(
    "texts",
    [
        ["Ana Ruiz was born in 1950.", "Tom Hale was born in 1950.", "Jon Hale was born in 1951."],
        ["Orb opened in March 2020.", "Orb opened in 2020."],
        ["The prize went to Curie.", "The prize went to Marie Curie."],
        ["Revenue was $5 million in 2022.", "Revenue was $5 million in 2023."],
        ["Revenue was $5 million in 2022.", "Revenue was $6 million in 2023."],
        ["Revenue was $1.5 billion.", "Revenue was $1,532 million."],
        ["Revenue was $5 million.", "Revenue was €4 million."],
        ["Orb has over 200 sites.", "Orb has over 300 sites."],
        ["Line 4 is closed.", "Line 5 is closed."],
        ["Anderson signed the letter.", "Anders never signed the letter."],
        [f"The catalogue lists item {n}." for n in range(20)],
    ],
)
def test_statements_that_can_all_be_true_are_no_conflict(texts):
    assert merge(said(*texts)) == (said(*texts), [])


def test_one_agent_that_states_both_is_making_a_list_and_a_remark_disputes_nothing():
    listed = [replace(f, agents=("a",)) for f in said("Orb won the cup in 2019.", "Orb won the cup in 2021.")]
    remarks = [replace(f, passages=()) for f in said("I ran 3 searches.", "I ran 5 searches.")]
    assert merge(listed + remarks) == (listed + remarks, [])


def test_a_side_has_everyone_who_takes_it_in_whatever_words():
    findings, [conflict] = merge(
        said(
            "The Ness Bridge opened in 1932.",
            "The Ness Bridge opened in 1923.",
            "It was in 1932 that the Ness Bridge was opened to traffic.",
            "The Gull Bridge opened in 1932.",
        )
    )
    assert sides(findings, conflict) == [[0, 2], [1]]


def test_a_wording_that_is_flagged_gives_way_to_one_that_is_not():
    doubted, sound = said("Orb has 5 sites.", "Orb has five sites.")
    [merged], _ = merge([replace(doubted, verdict=Verdict("unsupported", flag="No 5")), sound])
    assert (merged.text, merged.verdict) == (sound.text, None)


WORDINGS = [
    "{a} {did}bought {b} for ${n},000,000 on 5 March {year}.",
    "{a} {did}bought {b} for {n} million dollars, on March 5, {year}",
    "{a} {did}BOUGHT “{b}” for ${n}M on {year}-03-05.",
]


@pytest.mark.parametrize("seed", range(5))
def test_wordings_of_one_fact_are_joined_and_nothing_else_is_in_any_order(seed):
    rng = random.Random(seed)
    texts, facts = [], []
    for _ in range(150):
        a, b = rng.sample(["Halden", "Pryor Labs", "Orb"], 2)
        fact = {"a": a, "b": b, "n": rng.choice([4, 40]), "year": rng.choice([2018, 2019])}
        facts.append(fact := fact | {"did": rng.choice(["", "never "])})
        texts.append(rng.choice(WORDINGS).format(**fact))
    findings = said(*texts)
    expected = {frozenset(f"agent-{n}" for n, other in enumerate(facts) if other == fact) for fact in facts}
    rng.shuffle(findings)

    merged, conflicts = merge(findings)
    assert {frozenset(finding.agents) for finding in merged} == expected
    assert {p for f in merged for p in f.passages} == {p for f in findings for p in f.passages}
    assert {conflict.about for conflict in conflicts} == {"number", "negation"}
    assert merge(merged) == (merged, conflicts)


@pytest.mark.parametrize("seed", range(5))
def test_any_text_is_accepted_and_no_agent_is_lost(seed):
    rng = random.Random(seed)
    parts = (
        "the of by in was is and , ( 's Orb Ann sold has been 5 -3 $ 1.50 2020 May 31 half a million to İ ſ"
    )
    parts = [*parts.split(), "\0", "\ud800", "٣", "@m1", "²", "\n", "ſix", "9" * 5000]
    texts = [rng.choice([" ", " ", ""]).join(rng.choices(parts, k=rng.randrange(12))) for _ in range(400)]
    merged, _ = merge(said(*texts))
    assert sorted(a for finding in merged for a in finding.agents) == sorted(f"agent-{n}" for n in range(400))
