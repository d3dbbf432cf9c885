"""Which statements code joins, and which it reports as conflicts."""

import random
from pathlib import Path

import pytest

from ray_agents.core.evidence import Finding, Passage
from ray_agents.core.findings import Conflict
from ray_agents.findings.merge import merge

DATA = Path(__file__).parents[2] / "benchmarks" / "data"


def said(*texts):
    """Each text from an agent and a source of its own."""
    return [
        Finding(text, (Passage(f"https://example.org/{n}", "", text),), (f"agent-{n}",))
        for n, text in enumerate(texts)
    ]


def labelled(name, wanted):
    for line in (DATA / name).read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            label = line[1:].split()[0]
        elif line and not line.startswith("#") and label == wanted:
            yield line.split(" | ")


def joined(pairs):
    return [pair for pair in pairs if len(merge(said(*pair))[0]) == 1]


@pytest.mark.parametrize("name", sorted(path.name for path in DATA.glob("merge-pairs*.txt")))
def test_no_hard_negative_is_merged_and_most_light_rewordings_are(name):
    light = list(labelled(name, "light"))
    assert joined(labelled(name, "different")) == []
    assert len(joined(light)) >= 0.7 * len(light) > 60


@pytest.mark.parametrize(
    "pair",
    [
        ("Revenue in Asia rose while costs fell.", "Revenue rose while costs in Asia fell."),
        ("The CEO of Tessel met the founder.", "The CEO met the founder of Tessel."),
        ("Only Smith signed the letter.", "Smith signed only the letter."),
        ("The plant in Leeds supplies Halden.", "The plant supplies Halden in Leeds."),
        ("Halden bought Pryor and Tessel bought Orb.", "Halden bought Tessel and Pryor bought Orb."),
        ("Halden agreed in 2018 to buy Pryor.", "Halden agreed to buy Pryor in 2018."),
        ("It rose from 5% in 2020 to 7% in 2021.", "It rose to 7% in 2020 from 5% in 2021."),
        ("He resigns if the vote fails in May.", "He resigns in May if the vote fails."),
        ("If prices rise, wages fall.", "Prices rise if wages fall."),
        ("She fought for France.", "She fought with France."),
        ("He taught at the University of Washington.", "He taught at Washington University."),
        ("Ruiz leads Tessel.", "Ruiz led Tessel."),
        ("Few banks passed.", "A few banks passed."),
        ("Roberts won.", "Robert won."),
        ("It needs version 3.10.", "It needs version 3.1."),
        ("Es kostet 1.200 €.", "Es kostet 1,2 €."),
        ("The bond is rated A-.", "The bond is rated A."),
        ("The check is x != y.", "The check is x = y."),
        ("| Halden | Pryor | 2018 |", "| Pryor | Halden | 2018 |"),
        ("| Halden | ✅ |", "| Halden | ❌ |"),
        ("...", "!"),
        ("The bank declined the loan.", "The bank reduced the loan."),
        ("Orb won 12 bids.", "Orb received 12 bids."),
        ("Orb raised the question.", "Orb increased the question."),
    ],
)
def test_the_same_words_to_another_effect_stay_apart(pair):
    assert joined([pair]) == []


def test_a_merged_finding_keeps_its_first_wording_and_every_source_and_agent():
    first, other, second = said(
        "Halden bought Orb in 2018.", "Orb is in Leeds.", "In 2018, Halden bought Orb."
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
        ("number", ["Orb's revenue was $5M in 2020.", "In 2020, the revenue of Orb was $6 million."]),
        ("date", ["Orb was founded in 1962.", "In 1963, Orb was founded."]),
        ("name", ["Orb is based in Utrecht.", "Orb is based in Leiden."]),
        ("name", ["Ana Ruiz founded Orb.", "Orb was founded by Ana Diaz."]),
        ("negation", ["The policy covers floods.", "The policy doesn't cover floods."]),
        ("negation", ["Orb has won the cup.", "Orb has never won the cup."]),
        ("negation", ["Exports rose 8%.", "Exports fell by 8%."]),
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
        ["It opened in 1990.", "It opened in 1991."],
        [f"The catalogue lists item {n}." for n in range(20)],
    ],
)
def test_statements_that_can_all_be_true_are_no_conflict(texts):
    assert merge(said(*texts)) == (said(*texts), [])


def test_one_agent_that_names_several_is_making_a_list():
    findings = [Finding(f"Orb has an office in {city}.", (), ("a",)) for city in ("Leeds", "York")]
    assert merge(findings) == (findings, [])


WORDINGS = [
    "{a} {did}bought {b} for ${n},000,000 on 5 March {year}.",
    "On March 5, {year}, {a} {did}bought {b} for ${n} million",
    "{a} {did}bought “{b}” on {year}-03-05 for about ${n}M.",
]


@pytest.mark.parametrize("seed", range(20))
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
    assert {conflict.about for conflict in conflicts} == {"number", "date", "name", "negation"}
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
