"""Which models a run uses."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from ray_agents.config.checker import choose_checker
from ray_agents.config.gateway import body_of, headers_of
from ray_agents.config.options import Settings
from ray_agents.core.budget import Price
from ray_agents.core.caller_objects import CallerObjects
from ray_agents.core.errors import UsageError
from ray_agents.core.messages import Model
from ray_agents.core.specs import Level, ModelChoice, ModelSpec, RunSpec
from ray_agents.models.credentials import CLOUDS, variables_for
from ray_agents.models.failures import secrets_in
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
    headers, body = (*headers_of(settings.extra_headers),), body_of(settings.extra_body)
    for key, model in wanted.items():
        if model is not None:
            spec = _describe(model, settings, wanted["main"], models.objects)
            if key == "small" and settings.small_price:
                spec = replace(spec, price=settings.small_price)
            as_main = key == "main" or spec.provider == models.specs["main"].provider
            models.specs[key] = replace(
                spec,
                reasoning=spec.reasoning or {"small": "none", "check": None}.get(key, level.reasoning),
                stream=spec.stream and settings.stream,
                echo_reasoning=spec.echo_reasoning and settings.echo_reasoning,
                rate_limit=spec.rate_limit or (settings.rate_limit if as_main else None),
                extra_headers=spec.extra_headers or (headers if as_main else ()),
                extra_body=(body if as_main else {}) | spec.extra_body,
            )
    return models


def with_access(objects: CallerObjects, spec: RunSpec, settings: Settings) -> CallerObjects:
    """Add what reaches the models beside their keys. It is read for each run and resume, and never stored."""
    models, headers = spec.models.values(), headers_of(settings.extra_headers)
    if missing := [name for model in models for name in model.extra_headers if name not in headers]:
        raise UsageError(f"The run sends the header {missing[0]}, whose value is not stored: give --header.")
    clouds = {
        m.provider: variables_for(m.provider) for m in models if m.provider in CLOUDS and not m.key_name
    }
    keys = dict(objects.keys)  # whatever is among them is removed from errors and from tools' output
    for values in (headers, *clouds.values()):
        keys |= secrets_in(values)
    return replace(objects, keys=keys, headers=headers, clouds=clouds)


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
