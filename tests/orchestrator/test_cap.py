"""The dollar cap, by the model server's own count."""

import random
import threading

import pytest

from ray_agents import Researcher
from ray_agents.core import meter
from tests.support.model_server import Answer, Call, Cut, Fail, ModelServer


def filler(size: int) -> str:
    return "lorem ipsum " * (size // 12)


async def spend(script, price, cap, **options):
    with ModelServer(script, record=False) as server:
        settings = {
            "model": "chat/m",
            "base_url": server.url,
            "search": [],
            "tools": [filler],
            "inline": True,
        }
        async with Researcher(price=price, **settings | options) as researcher:
            result = await researcher.ask("Go on.", max_cost=cap)
    return result, (price[0] * server.tokens.input + price[1] * server.tokens.output) / 1e6


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
async def test_it_holds_over_random_trees_prices_and_failures(seed, monkeypatch):
    monkeypatch.setattr(meter, "FIRST_BACKOFF", 0.001)
    dice, lock = random.Random(seed), threading.Lock()
    price = (dice.uniform(0.1, 10), dice.uniform(0.1, 50))
    cap = dice.choice([0.5, 5, 30, 100]) * (2500 * price[0] + 200 * price[1]) / 1e6
    faults = dice.choice([0, 0.1, 0.4])

    def script(turn):
        with lock:
            limit = turn.body.get("max_tokens") or turn.body["max_completion_tokens"]
            if dice.random() < faults:
                return dice.choice([Fail(500), Fail(429, headers={"Retry-After": "0"}), Cut(), Fail(400)])
            calls = [
                Call(
                    "spawn_agent", task="Go.", **dice.choice([{}, {"max_cost": cap * dice.uniform(0.05, 2)}])
                ),
                Call("filler", size=dice.choice([100, 5000, 30_000])),
                Call("wait_agents", until="first"),
            ]
            chosen = dice.choices(calls, k=dice.choice([0, 1, 1, 1, 2, 3, 4])) if turn.can_call else []
            return Answer("So.", chosen, output=min(limit, dice.choice([50, 500, 10**6])))

    result, spent = await spend(script, price, cap, effort=dice.choice(["xhigh", "ultra"]))
    assert spent <= result.usage.cost_usd + 1e-9 <= cap + 2e-9
    assert result.answer and all(agent.stop_reason for agent in result.agents)


def tireless(turn):
    return Call("filler", size=1000 + turn.n) if turn.can_call else "The model wrote this."


def assert_well_spent(result, spent, cap):
    assert 0.7 * cap <= spent <= cap
    assert (result.answer, result.stop_reason) == ("The model wrote this.", "max_cost")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
async def test_most_of_it_is_used_and_the_model_writes_the_answer(seed):
    dice = random.Random(seed)
    price = (cheap := dice.uniform(0.1, 10), cheap * dice.choice([1, 4, 8]))
    cap = dice.choice([50, 80, 150]) * (2500 * price[0] + 20 * price[1]) / 1e6  # a first call is about this
    fanout = dice.choice([None, 2, 3, 8, 20])
    assert_well_spent(*await spend(tireless, price, cap, effort="xhigh", fanout=fanout), cap)


@pytest.mark.parametrize("fanout", [20, 200])
async def test_the_same_on_ray(ray_cluster, fanout):
    cap = fanout * 0.022
    result, spent = await spend(
        tireless, (1, 4), cap, effort="ultra@2026-12-25.0", fanout=fanout, inline=False
    )
    assert_well_spent(result, spent, cap)
    # With a user's tool in the run, no agent shares the orchestrator's actor.
    assert len(result.agents) == fanout + 1 and len({agent.pid for agent in result.agents}) >= 3
