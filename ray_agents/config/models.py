"""Which models a run uses."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from ray_agents.config.checker import choose_checker
from ray_agents.config.options import Settings
from ray_agents.core.budget import Price
from ray_agents.core.errors import UsageError
from ray_agents.core.messages import Model
from ray_agents.core.specs import Level, ModelChoice, ModelSpec
from ray_agents.models.providers import PROVIDERS, has_key, resolve


@dataclass
class ResolvedModels:
    specs: dict[str, ModelSpec] = field(default_factory=dict)  # as in `RunSpec.models`
    objects: dict[str, Model] = field(default_factory=dict)  # the caller's own, by name


def resolve_models(settings: Settings, level: Level, others: Iterable[str]) -> ResolvedModels:
    """The main, small and fallback models, and the `others` that roles or a mix of researchers name."""
    if settings.model is None:
        choice = _levels_choice(level)
        wanted = {"main": choice.main, "small": choice.small, "fallback": choice.fallback}
    else:
        wanted = {"main": settings.model, "small": settings.model}
    given = {"small": settings.small_model, "fallback": settings.fallback_model}
    given["check"] = choose_checker(settings.check_model).chat
    wanted |= {key: model for key, model in given.items() if model is not None}
    wanted |= {name: name for name in others if name not in wanted}
    if settings.base_url and settings.model is None and not str(wanted["main"]).startswith("chat/"):
        raise UsageError("A base URL needs the model's name too: add --model chat/NAME.")

    models = ResolvedModels()
    for key, model in wanted.items():
        if model is not None:
            spec = _describe(model, settings, wanted["main"], models.objects)
            if key == "small" and settings.small_price:
                spec = replace(spec, price=settings.small_price)
            limited = key == "main" or spec.provider == models.specs["main"].provider
            models.specs[key] = replace(
                spec,
                reasoning=spec.reasoning or (level.reasoning if key not in ("small", "check") else None),
                stream=spec.stream and settings.stream,
                echo_reasoning=spec.echo_reasoning and settings.echo_reasoning,
                rate_limit=spec.rate_limit or (settings.rate_limit if limited else None),
            )
    return models


def _levels_choice(level: Level) -> ModelChoice:
    for provider, choice in level.models.items():
        if has_key(provider) or (provider in PROVIDERS and not PROVIDERS[provider].hosted):
            return choice
    return ModelChoice("local", "local")


def _describe(model: Any, settings: Settings, main: Any, objects: dict[str, Model]) -> ModelSpec:
    if isinstance(model, ModelSpec):
        return model
    if not isinstance(model, str):
        return _describe_object(model, settings, objects)
    if model == main:
        return resolve(
            model, base_url=settings.base_url, price=settings.price, context_window=settings.context_window
        )
    if not isinstance(main, str) or _provider(model) != _provider(main):
        return resolve(model, base_url=settings.base_url if _provider(model) == "chat" else None)
    # Another model on the main one's server takes from it what no price table says.
    spec = resolve(model, base_url=settings.base_url)
    if spec.price is None or not PROVIDERS[spec.provider].hosted:
        spec = resolve(
            model, base_url=settings.base_url, price=settings.price, context_window=settings.context_window
        )
    return spec


def _describe_object(model: Any, settings: Settings, objects: dict[str, Model]) -> ModelSpec:
    if not callable(getattr(model, "complete", None)):
        raise UsageError(f"{model!r:.60} is no model. Give PROVIDER/NAME, or an object that has `complete`.")
    name = str(getattr(model, "name", type(model).__name__))
    while objects.setdefault(name, model) is not model:
        name += "+"
    price: Price | None = settings.price or getattr(model, "price", None)
    window = settings.context_window or getattr(model, "context_window", 128_000)
    return ModelSpec(name, price=price, context_window=window, max_output_tokens=min(32_000, window // 4))


def _provider(name: str) -> str:
    return name.strip().partition("/")[0].lower()
