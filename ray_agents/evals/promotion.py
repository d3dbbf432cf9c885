"""Writing a candidate that passed the gate into the user's catalog."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from ray_agents.catalog.levels import list_levels, save_level
from ray_agents.config.options import check
from ray_agents.core.errors import UsageError
from ray_agents.core.specs import Level, ModelChoice, ModelSpec
from ray_agents.evals.configuration import Configuration, digest
from ray_agents.evals.selection import Decision
from ray_agents.evals.suite import Suite


def check_promotable(incumbent: Configuration, candidates: Sequence[Configuration]) -> None:
    level = incumbent.level
    current = next((other.pin for other in list_levels() if other.name == level.name), level.pin)
    if current != level.pin:
        raise UsageError(
            f"{level.name} follows {current}, so beating {level.pin} is no ground to replace it. "
            f"Tune with --effort {level.name}."
        )
    for candidate in candidates:
        if _is_object(model := candidate.options.get("model")) and model is not incumbent.options.get(
            "model"
        ):
            raise UsageError(
                f"A level's file cannot name {candidate.name}, a Python object, so it cannot be promoted."
            )


def promote(decision: Decision, suites: Sequence[Suite], judge: str | None) -> Level:
    check_promotable(decision.incumbent, [])  # again, for the name may have moved while we measured
    spec = decision.candidate.spec
    evidence: dict[str, Any] = decision.to_dict() | {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "suites": {s.name: digest([(t.question, t.answers) for t in s.tasks]) for s in suites},
        "judge": judge,
        "conditions": {"sources": spec.sources, "role": spec.role, "instructions": spec.instructions},
        "prices": {
            model.name: model.price
            for side in (decision.incumbent, decision.candidate)
            for model in side.spec.models.values()
        },
        "runs": {
            check.name: [[old.task.id, old.run_id, new.run_id] for old, new in check.comparison.pairs]
            for check in decision.checks
            if check.name != "cost"  # it has the same runs as quality
        },
    }
    del evidence["promoted"]
    return save_level(_as_level(decision.candidate), evidence)


def _as_level(candidate: Configuration) -> Level:
    """With the limits and models that were measured. Other providers keep theirs, but come after."""
    level, models = candidate.level, candidate.spec.models
    level = replace(level, limits=check(candidate.options).limits.over(level.limits))
    if any(_is_object(candidate.options.get(key)) for key in ("model", "small_model", "fallback_model")):
        return level
    fallback = models["fallback"].name if "fallback" in models else None
    first = {models["main"].provider: ModelChoice(models["main"].name, models["small"].name, fallback)}
    return replace(level, models=first | level.models | first)


def _is_object(model: object) -> bool:
    return not isinstance(model, str | ModelSpec | None)
