"""The settings to try around a configuration."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

from ray_agents.core.errors import UsageError
from ray_agents.evals.configuration import Configuration

MAX_VARIANTS = 64
REASONING = ("low", "medium", "high")

Sweep = Mapping[str, Sequence[Any]]  # values to try, by their key in a level's file


def neighbours(configuration: Configuration) -> dict[str, list[Any]]:
    """A notch down and a notch up, for each setting that can matter to this configuration."""
    level = configuration.spec.level
    amounts: dict[str, int | None] = {"search_tokens": level.search_tokens}
    sweep: dict[str, list[Any]] = {}
    if configuration.spec.models["main"].plans:
        if level.reasoning in REASONING:
            place = REASONING.index(level.reasoning)
            sweep["reasoning"] = [effort for i, effort in enumerate(REASONING) if abs(i - place) == 1]
        amounts["max_steps"] = level.limits.max_steps
        if level.limits.max_steps != 1:
            amounts["max_tool_calls"] = level.limits.max_tool_calls
        if "extraction" in level.middleware and "fetch_url" in level.tools:
            from ray_agents.middleware.extraction import Extraction

            kept = Extraction(**level.middleware_options.get("extraction", {})).max_passages
            amounts["middleware_options.extraction.max_passages"] = kept
    return sweep | {key: [max(1, now // 2), 2 * now] for key, now in amounts.items() if now}


def one_at_a_time(configuration: Configuration, sweep: Sweep) -> list[Configuration]:
    _check_size(sum(map(len, sweep.values())))
    return [configuration.with_settings({key: value}) for key, values in sweep.items() for value in values]


def every_mix(configuration: Configuration, sweep: Sweep) -> list[Configuration]:
    _check_size(math.prod(map(len, sweep.values())))
    mixes = product(*sweep.values()) if sweep else ()
    return [configuration.with_settings(dict(zip(sweep, mix, strict=True))) for mix in mixes]


def distinct(variants: Iterable[Configuration], *known: Configuration) -> list[Configuration]:
    """Without those that would run just as another does."""
    found = {configuration.key: configuration for configuration in known}
    return [variant for variant in variants if found.setdefault(variant.key, variant) is variant]


def parse_sweep(texts: Iterable[str]) -> dict[str, list[Any]]:
    """From "max_steps=5,15" and the like. "none" is a sweep of nothing."""
    sweep: dict[str, list[Any]] = {}
    for text in (text for text in texts if text.strip().lower() != "none"):
        key, _, listed = text.partition("=")
        if not key.strip() or not (
            values := [_value(part.strip()) for part in listed.split(",") if part.strip()]
        ):
            raise UsageError(f"Write the sweep {text[:60]!r} as KEY=A,B, such as max_steps=5,15.")
        sweep.setdefault(key.strip().lower().replace("-", "_"), []).extend(values)
    return sweep


def _value(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _check_size(variants: int) -> None:
    if variants > MAX_VARIANTS:
        raise UsageError(
            f"The sweep has {variants:,} variants, and the most is {MAX_VARIANTS}. List fewer values."
        )
