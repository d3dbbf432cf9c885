"""A model's part in the merge: which pairs it is asked about, and what becomes of its verdicts."""

import json
import random
from dataclasses import replace

import pytest

from ray_agents import Conflict, Message, OverBudget, Reply
from ray_agents.catalog.levels import load_level
from ray_agents.findings.entailment import DEFAULT_MODEL
from ray_agents.findings.merge import chat_judge, has_candidates, judge_pairs, local_judge, merge, sides
from ray_agents.findings.merge.statements import pair_key
from tests.findings.test_statements import said

pytestmark = pytest.mark.anyio


def scripted(verdict, asked=None):
    async def complete(request):
        pairs = [json.loads(line) for line in request.messages[0].text.splitlines()]
        texts = [(pair["a"]["statement"], pair["b"]["statement"]) for pair in pairs]
        if asked is not None:
            asked.append(texts)
        lines = [f"{n}. **{verdict(*pair)}**" for n, pair in enumerate(texts, 1)]
        return Reply(Message("assistant", "\n".join(["Here they are:", *reversed(lines)])))

    return chat_judge(complete, load_level("ultra").prompts["merge_pairs"])


async def judged(findings, judge, known=None):
    return {k: v async for batch in judge_pairs(findings, judge, known or {}) for k, v in batch.items()}


async def test_paraphrases_are_one_side_of_a_conflict_and_nothing_is_asked_twice():
    findings = said(
        "The Ness Bridge opened in 1932.",
        "Die Ness Bridge wurde 1932 eröffnet.",
        "Traffic first crossed the Ness Bridge in 1923.",
        "Gull Light stands 41 metres high.",
    )
    judge = scripted(lambda a, b: "conflict" if "1923" in a + b else "same", asked := [])
    merged, conflicts = merge(findings, verdicts := await judged(findings, judge))
    assert [finding.agents for finding in merged] == [("agent-0", "agent-1"), ("agent-2",), ("agent-3",)]
    assert conflicts == [Conflict([0, 1], "date")] and sides(merged, conflicts[0]) == [[0], [1]]
    assert len(asked) == 1 and "Gull" not in str(asked)
    assert not has_candidates(findings, verdicts) and await judged(findings, judge, verdicts) == {}


@pytest.mark.parametrize(
    "pair",
    [
        ("Orb employs 300 people.", "Orb has a staff of 400."),
        ("Orb employs 300 people.", "Orb employs many people."),
        ("Orb has two sites.", "Orb hat drei Standorte."),
        ("Sales rose in Q3.", "Sales rose in Q4."),
        ("It went from 5% to 7%.", "It went from 7% to 5%."),
        ("It opened on 5 March 1932.", "It opened on 5 May 1932."),
        ("公司有三家工厂。", "公司有四家工厂。"),
        ("The drug is safe.", "The drug is unsafe."),
        ("The policy covers floods.", "Floods aren’t covered."),
        ("Le vaccin protège.", "Le vaccin ne protège pas."),
        ("Суд принял иск.", "Суд не принял иск."),
        ("Soud žalobu přijal.", "Soud žalobu nepřijal."),
        ("Şirket borcunu ödedi.", "Şirket borcunu ödemedi."),
        ("この薬は使える。", "この薬は使えない。"),
        ("정부는 승인했다.", "정부는 승인하지 않았다."),
        ("यह सच है", "यह सच नहीं है"),
    ],
)
def test_no_model_can_join_statements_that_differ_in_a_figure_or_a_negation(pair):
    assert len(merge(said(*pair), {pair_key(*pair): "same"})[0]) == 2


async def test_a_model_clears_a_conflict_only_by_saying_that_both_can_hold():
    findings = said("Orb won the cup in 2019.", "Orb won the cup in 2021.")
    assert merge(findings, await judged(findings, scripted(lambda *_: "compatible")))[1] == []
    assert merge(findings, await judged(findings, scripted(lambda *_: "hmm")))[1] == [
        Conflict([0, 1], "date")
    ]


async def test_calls_grow_linearly_and_each_paraphrase_is_found_among_many():
    async def pairs_asked(size):
        rng = random.Random(0)
        firms = ["".join(rng.choices("bcdfghklmnprst", k=8)).title() for _ in range(size)]
        texts = [text.format(firm) for firm in firms for text in ("{} makes valves.", "Valves come from {}.")]
        rng.shuffle(texts)
        judge = scripted(
            lambda a, b: "same" if {*a[:-1].split()} & {*b[:-1].split()} & {*firms} else "no", asked := []
        )
        assert len(merge(findings := said(*texts), await judged(findings, judge))[0]) == size
        return sum(map(len, asked))

    few, many = await pairs_asked(50), await pairs_asked(200)
    assert many <= 3 * 400 and many < 4.5 * few


async def test_what_was_paid_for_is_handed_over_before_a_failure():
    def verdict(a, b):
        if len(asked) == 2:
            raise OverBudget("No room.")
        return "compatible"

    findings = said(
        *(f"Orb makes {thing}." for thing in ["valves", "pumps", "pipes", "taps", "seals", "tanks"])
    )
    judge, batches = replace(scripted(verdict, asked := []), batch=2, concurrency=3), []
    with pytest.raises(OverBudget):
        async for batch in judge_pairs(findings, judge, {}):
            batches.append(batch)
    assert (len(asked), [*map(len, batches)]) == (3, [2, 2])


@pytest.mark.slow
async def test_a_real_entailment_model_joins_paraphrases_and_finds_conflicts():
    findings = said(
        "Halden bought Pryor in 2018.",
        "In 2018, Pryor was bought by Halden.",
        "Pryor was bought by Halden in 2019.",
        "Tessel bought Orb in 2020.",
        "The policy covers floods.",
        "Floods are not covered by the policy.",
        "At least 18 people were hurt.",
        "18 people were hurt.",
        "Exports rose 8%.",
        "Exports fell 8%.",
    )
    merged, conflicts = merge(findings, await judged(findings, local_judge(DEFAULT_MODEL)))
    assert [finding.text for finding in merged] == [f.text for f in findings if f is not findings[1]]
    assert conflicts == [Conflict([0, 1], "date"), Conflict([3, 4], "negation"), Conflict([7, 8], "negation")]
