"""The real selection loop, on simulated models of known quality and price.

Each configuration is right on each task by a draw of its own. Real models tend to fail on the same tasks,
which makes a paired test stronger, so this is the hard case. No setting changes a model's quality.
"""

import random
from dataclasses import dataclass
from functools import cache

from ray_agents.core.budget import Usage
from ray_agents.evals.configuration import Configuration
from ray_agents.evals.gate import Split
from ray_agents.evals.grading import Grade
from ray_agents.evals.outcomes import Measurement, Outcome
from ray_agents.evals.selection import Proposal, select
from ray_agents.evals.suite import Task
from ray_agents.evals.variants import neighbours, one_at_a_time
from ray_agents.testing import ScriptedModel

INCUMBENT = 0.5  # its quality, on every suite


@dataclass(frozen=True)
class Candidate:
    quality: float
    cost: float = 1.0  # times the incumbent's
    private: float | None = None  # its quality on a private suite of 100 tasks, if there is one


@cache
def configurations():
    incumbent = Configuration.of({"model": ScriptedModel([], name="old"), "search": []})
    candidate = incumbent.with_model(ScriptedModel([], name="new"))
    return incumbent, [candidate, *one_at_a_time(candidate, neighbours(candidate))]


async def trial(candidate, seed, tasks=300):
    """The decision, and how many runs it took."""
    incumbent, contenders = configurations()
    dice, outcomes = random.Random(seed), {}
    public = [Task(f"public-{n}", f"Question {n} of trial {seed}") for n in range(tasks)]
    private = (
        {"own": [Task(f"own-{n}", f"Own question {n}") for n in range(100)]} if candidate.private else {}
    )

    def run(configuration, task):
        if (key := (configuration.name, task.id)) not in outcomes:
            quality = candidate.private if task.id.startswith("own") else candidate.quality
            quality, cost = (INCUMBENT, 1.0) if configuration is incumbent else (quality, candidate.cost)
            usage = Usage(cost_usd=cost * dice.uniform(0.8, 1.2))
            outcomes[key] = Outcome(task, Grade(float(dice.random() < quality)), usage)
        return outcomes[key]

    async def measure(stage, plan):
        return [Measurement(c, [run(c, task) for task in some]) for c, some in plan]

    async def investigate(entries):
        return Proposal("Try again.", {"max_steps": dice.randint(31, 999)})

    return await select(incumbent, contenders, Split.of(public, private), measure, investigate), len(outcomes)


async def promotions(candidate, trials=200):
    return sum([(await trial(candidate, seed))[0].passed for seed in range(trials)])
