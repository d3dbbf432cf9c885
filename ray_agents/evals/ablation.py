"""Ablation: take away or change one thing at a time, and compare on the same tasks."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from ray_agents.config.extensions import caller_middleware
from ray_agents.config.options import check
from ray_agents.core import events as ev
from ray_agents.core.caller_objects import CallerObjects
from ray_agents.core.specs import Skill
from ray_agents.evals.configuration import Configuration
from ray_agents.evals.harness import EvalOptions, Harness, Setup
from ray_agents.evals.outcomes import Comparison, Measurement
from ray_agents.evals.suite import Task, load_suite
from ray_agents.evals.variants import Sweep, distinct, neighbours, one_at_a_time

SWEPT = ("max_steps", "search_tokens")


@dataclass(frozen=True)
class Ablation:
    """What `ablate` found.

    Attributes:
        baseline: The level as it is.
        comparisons: Each variant against it.
        load_rates: By skill: the share of tasks on which the baseline loaded it.
    """

    baseline: Measurement
    comparisons: list[Comparison]
    load_rates: dict[str, float]

    @property
    def measurements(self) -> list[Measurement]:
        """The baseline, and then each variant."""
        return [self.baseline, *(comparison.changed for comparison in self.comparisons)]

    def to_list(self) -> list[dict[str, Any]]:
        """Return the measurements as JSON data."""
        first = self.baseline.to_dict() | {"load_rates": self.load_rates}
        return [first, *(c.changed.to_dict() | c.to_dict() for c in self.comparisons)]


async def ablate(
    suite: str | Path, *, sweep: Sweep | None = None, **options: Unpack[EvalOptions]
) -> Ablation:
    """Measure what each skill and each middleware of a level is worth, and what its budgets buy.

    Args:
        suite: A file of tasks.
        sweep: Values to try, one at a time. The default is half and twice the steps and search tokens.
        **options: See `EvalOptions`.

    Returns:
        The baseline, and each variant compared with it.

    Raises:
        UsageError: The suite or an option is wrong.
    """
    setup = Setup.of(options)
    loaded, base = load_suite(suite, setup.limit), Configuration.of(setup.options)
    if sweep is None:
        sweep = {key: values for key, values in neighbours(base).items() if key in SWEPT}
    variants = distinct([*_preloaded(base), *_without_middleware(base), *one_at_a_time(base, sweep)], base)
    async with setup.open("ablate", [loaded], base) as harness:
        [baseline] = await harness.measure("baseline", [(base, loaded.tasks)])
        done, users = (
            [outcome.task for outcome in baseline.outcomes],
            await _users_of_skills(harness, baseline),
        )
        # Where a skill was never loaded, all that its absence could show is noise.
        plan = [(_without_skill(base, s), users[s.name]) for s in _offered(base) if users[s.name]]
        measured = await harness.measure("variants", [*plan, *((variant, done) for variant in variants)])
    rates = {skill.name: len(users[skill.name]) / max(1, len(done)) for skill in _offered(base)}
    return Ablation(baseline, [Comparison(baseline, measurement) for measurement in measured], rates)


def _offered(base: Configuration) -> list[Skill]:
    spec = base.spec
    tools = {*spec.level.tools, *(tool for role in spec.roles.values() for tool in role.tools or ())}
    return [skill for skill in spec.skills.values() if tools >= {*skill.tools} and spec.models["main"].plans]


async def _users_of_skills(harness: Harness, baseline: Measurement) -> dict[str, list[Task]]:
    users = defaultdict(list)
    for outcome in baseline.outcomes if _offered(baseline.configuration) else ():
        names: set[str] = set()
        async for event in (await harness.runner.researcher.get(outcome.run_id)).events():
            if isinstance(event, ev.SkillLoaded):
                names.add(event.name)
            elif isinstance(event, ev.AgentSpawned):
                names.update(event.spec.skills)
        for name in names:
            users[name].append(outcome.task)
    return users


def _without_skill(base: Configuration, skill: Skill) -> Configuration:
    """A skill cannot be uninstalled. So an empty one takes its name, and needs a tool that nobody has."""
    absent = replace(skill, description="", instructions="", files={}, tools=("(withheld)",))
    level = replace(base.level, preload_skills=tuple(n for n in base.level.preload_skills if n != skill.name))
    return base.but(f"without skill {skill.name}", effort=level, skills=[*check(base.options).skills, absent])


def _preloaded(base: Configuration) -> Iterator[Configuration]:
    if names := tuple(skill.name for skill in _offered(base)):
        yield base.but("all skills preloaded", effort=replace(base.level, preload_skills=names))


def _without_middleware(base: Configuration) -> Iterator[Configuration]:
    """The built-in ones, and the caller's own too."""
    objects = CallerObjects()
    stack = {
        name: objects.middleware.get(name, name)
        for name in caller_middleware(check(base.options), base.level, objects)
    }
    for name in stack:
        yield base.but(f"without {name}", middleware=[item for key, item in stack.items() if key != name])
