"""The statistics of promotion, on simulated models."""

import pytest

from ray_agents import UsageError
from ray_agents.evals.gate import Split
from ray_agents.evals.stats import interval, p_greater
from ray_agents.evals.suite import Task
from tests.support.simulation import Candidate, configurations, promotions, trial

pytestmark = pytest.mark.slow


async def test_a_candidate_that_is_no_better_is_seldom_promoted():
    assert await promotions(Candidate(0.5)) <= 10


async def test_one_that_is_15_points_better_is_mostly_promoted():
    assert await promotions(Candidate(0.65)) >= 160


async def test_a_loss_on_a_private_suite_refuses_a_public_gain():
    decisions = [(await trial(Candidate(0.63, private=0.3), seed))[0] for seed in range(20)]
    assert not any(decision.passed for decision in decisions)
    assert sum(decision.checks[-1].name == "private own" for decision in decisions) >= 10


async def test_a_better_but_dearer_one_is_refused():
    assert await promotions(Candidate(0.8, cost=1.2), trials=20) == 0


async def test_poor_candidates_are_dropped_early_and_investigated_twice_at_most():
    decision, runs = await trial(Candidate(0.05), seed=0)
    assert [check.name for check in decision.checks] == ["sweep"] and len(decision.proposals) == 2
    assert runs < len(configurations()[1]) * 75 / 2


def test_a_question_stays_on_its_side_of_the_split():
    tasks = [Task(str(n), f"Question {n}?") for n in range(200)]
    first, grown = Split.of(tasks[:100], {}), Split.of([*reversed(tasks), Task("x", "question 1")], {})
    assert {t.question for t in first.sweep} - {"Question 1?"} <= {t.question for t in grown.sweep}
    assert not set(grown.sweep) & set(grown.held_out) and len(grown.sweep) + len(grown.held_out) == 200
    with pytest.raises(UsageError, match="too few"):
        Split.of(tasks[:4], {})


def test_statistics_match_values_worked_out_by_hand():
    assert interval([1] * 8 + [0] * 2) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert p_greater([1] * 9 + [-1] + [0] * 50) == 11 / 1024
    assert p_greater([0.5, 0.25, 1, 0.75]) == pytest.approx(1 / 16, abs=0.01)
    assert p_greater([0, 0]) == 1
