"""Tuning a level: the selection loop on real runs, and the promotion that may follow."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, Unpack

from ray_agents.core.errors import OverBudget, UsageError
from ray_agents.evals.configuration import Configuration
from ray_agents.evals.gate import COST_TOLERANCE, Split
from ray_agents.evals.harness import EvalOptions, Plan, Setup
from ray_agents.evals.investigator import Investigator, investigator_for
from ray_agents.evals.outcomes import Measurement
from ray_agents.evals.promotion import check_promotable, promote
from ray_agents.evals.selection import INVESTIGATIONS, Decision, select
from ray_agents.evals.suite import Suite, load_suite
from ray_agents.evals.variants import Sweep, distinct, every_mix, neighbours, one_at_a_time

Paths = str | Path | Sequence[str | Path]


class TuneOptions(EvalOptions, total=False):
    """`EvalOptions`, and these.

    Attributes:
        private: Suites on which a candidate may not lose. The sweep never sees them.
        sweep: Every mix of these values is tried. None tries a notch up and down from each setting.
        cost_tolerance: The share by which a better candidate may cost more.
        investigator: The model that looks into a regression, given like `judge`.
        investigations: How often it may do so.
        promote: Save a candidate that passes as the level's new version.
    """

    private: Paths
    sweep: Sweep | None
    cost_tolerance: float
    investigator: Any
    investigations: int
    promote: bool


async def tune(suites: Paths, candidates: Sequence[Any] = (), **options: Unpack[TuneOptions]) -> Decision:
    """Look for something better than the level in `effort`, and return the decision.

    Args:
        suites: Files of tasks.
        candidates: Models, as "PROVIDER/NAME[=IN,OUT]" or objects. With none, only settings are tuned.
        **options: See `TuneOptions`.

    Raises:
        UsageError: The suite or an option is wrong.
        OverBudget: The cap ran out before anything was decided.
    """
    tuner = Tuner.of(suites, options)
    models = [candidates] if isinstance(candidates, str) else candidates
    starts = [tuner.incumbent.with_model(model) for model in models]
    if len({start.name for start in starts}) < len(starts):
        raise UsageError("Two candidates have the same name. List each once, or name them apart.")
    return await tuner.decide(starts or [tuner.incumbent], tuner.incumbent, *starts)


@dataclass
class Tuner:
    setup: Setup
    incumbent: Configuration
    suites: list[Suite]
    split: Split
    sweep: Sweep | None = None
    cost_tolerance: float = COST_TOLERANCE
    investigator: Any = None
    investigations: int = INVESTIGATIONS
    promote: bool = False

    @classmethod
    def of(cls, suites: Paths, given: Mapping[str, Any]) -> Self:
        options = {name: value for name, value in given.items() if value is not None}
        names = ("sweep", "cost_tolerance", "investigator", "investigations", "promote")
        own = {name: options.pop(name) for name in names if name in options}
        if not 0 <= own.get("cost_tolerance", 0) < math.inf:
            raise UsageError("The cost tolerance is a share, 0 or more, such as 0.05 for 5%.")
        paths, setup = options.pop("private", ()), Setup.of(options)
        public, private = ([load_suite(p, setup.limit) for p in _listed(group)] for group in (suites, paths))
        split = Split.of([task for s in public for task in s.tasks], {s.name: s.tasks for s in private})
        tuner = cls(setup, Configuration.of(setup.options), [*public, *private], split, **own)
        tuner.contenders([tuner.incumbent])  # so that a mistake shows now, and not when a model turns up
        if tuner.investigations:
            helper = investigator_for(tuner.incumbent.reach(tuner.investigator))
            helper.need_prices("The investigator")
        return tuner

    def contenders(self, starts: Sequence[Configuration]) -> list[Configuration]:
        for configuration in (self.incumbent, *starts):
            configuration.need_prices("The gate compares costs, so it")
        if self.promote:
            check_promotable(self.incumbent, starts)
        found: list[Configuration] = []
        for start in starts:
            varied = (
                one_at_a_time(start, neighbours(start))
                if self.sweep is None
                else every_mix(start, self.sweep)
            )
            found += [start, *varied]
        return [c for c in distinct(found, self.incumbent) if c is not self.incumbent]

    async def decide(self, starts: Sequence[Configuration], *command: Configuration) -> Decision:
        """`command` names the cap that this counts against."""
        if not (contenders := self.contenders(starts)):
            raise UsageError(
                "There is nothing to try but the incumbent. Give another --candidate, or a --sweep."
            )
        async with self.setup.open("tune", self.suites, *command) as harness:

            async def measure(stage: str, plan: Plan) -> list[Measurement]:
                measurements = await harness.measure(stage, plan)
                if any(m.not_run for m in measurements):
                    raise OverBudget(
                        f"The cap of ${self.setup.max_cost or 0:g} ran out at the {stage} stage, so nothing "
                        "is decided. Raise it and run the same command again to go on."
                    )
                return measurements

            investigate = Investigator(harness.runner, self.incumbent.reach(self.investigator))
            decision = await select(
                self.incumbent,
                contenders,
                self.split,
                measure,
                investigate,
                self.investigations,
                self.cost_tolerance,
            )
            decision = replace(decision, spent_usd=await harness.runner.spent())
        if not (decision.passed and self.promote):
            return decision
        level = promote(decision, self.suites, harness.judges["single"].model if harness.judges else None)
        self.incumbent = Configuration.of(decision.candidate.options | {"effort": level})
        return replace(decision, promoted=level.pin)


def _listed(paths: Paths) -> Sequence[str | Path]:
    return [paths] if isinstance(paths, str | Path) else paths
