"""A configuration: a name, and the options of the runs that are measured under it."""

import hashlib
import inspect
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from pydantic_core import to_jsonable_python

from ray_agents.catalog.level_file import changed
from ray_agents.catalog.levels import load_level
from ray_agents.catalog.paths import home
from ray_agents.config.options import check
from ray_agents.config.resolve import resolve_run
from ray_agents.core.errors import UsageError
from ray_agents.core.specs import Level, RunSpec
from ray_agents.models.providers import PROVIDERS, lookup_price

Options = dict[str, Any]

MODEL_OPTIONS = ("model", "small_model", "fallback_model", "base_url", "price", "small_price")
_SERVER = ("context_window", "extra_headers", "extra_body")
_PACE = ("stream", "requests_per_minute", "tokens_per_minute", "max_concurrency")
_ALSO_OPTIONS = ("max_steps", "max_tool_calls", "max_cost", "timeout")  # as options, they bind a role too


@dataclass(frozen=True, eq=False)
class Configuration:
    name: str
    options: Options  # whose `effort` is a Level, so that a promotion elsewhere cannot move it
    changes: dict[str, Any] = field(default_factory=dict)  # to the level that it started from

    @classmethod
    def of(cls, options: Mapping[str, Any], name: str | None = None) -> Self:
        effort = options.get("effort", "medium")
        level = effort if isinstance(effort, Level) else load_level(str(effort))
        return cls(name or (level.name if effort is level else str(effort)), {**options, "effort": level})

    @property
    def level(self) -> Level:
        level: Level = self.options["effort"]
        return level

    @cached_property
    def spec(self) -> RunSpec:
        """What a run would be given. Reading it finds a mistake in the options."""
        return resolve_run(check(self.options)).spec

    @property
    def model(self) -> str:
        return self.spec.models["main"].name

    @cached_property
    def key(self) -> str:
        """Equal for configurations that would answer alike. Python objects are told apart by our name."""
        models = {key: replace(model, rate_limit=None) for key, model in self.spec.models.items()}
        spec = replace(self.spec, today=date.min, models=models, labels={})
        return digest(to_jsonable_python(spec), list(_stamps(spec)), self.holds_objects and self.stem)

    @property
    def stem(self) -> str:
        return self.name.removesuffix(_describe(self.changes))

    @property
    def holds_objects(self) -> bool:
        """Whether it has Python objects, whose code we cannot tell from an earlier version's."""
        return len(self.spec.needs) > len(self.spec.imports)

    def but(self, name: str, **options: Any) -> Self:
        return replace(self, name=name, options=self.options | options)

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        """With other values for keys of a level's file, such as `middleware_options.extraction.method`."""
        level, changes = changed(self.level, settings), self.changes | dict(settings)
        limits = {key: getattr(level.limits, key) for key in _ALSO_OPTIONS if key in settings}
        return type(self)(self.stem + _describe(changes), self.options | limits | {"effort": level}, changes)

    def with_model(self, model: Any) -> Self:
        """With another main model. A small model that is not just the main one stays."""
        rest = {k: v for k, v in self.options.items() if k not in (*MODEL_OPTIONS, *_SERVER)}
        options = rest | self.reach(model)
        if (small := self.spec.models["small"]).name != self.model:
            given = self.options.get("small_model")
            options["small_model"] = small if isinstance(given, str | None) else given
            options["small_price"] = self.options.get("small_price")
        return type(self)(str(getattr(options["model"], "name", options["model"])), options)

    def reach(self, model: Any = None) -> Options:
        """The options for one model: ours, an object, or "NAME[=IN,OUT]". One on our server shares it."""
        ours = {key: self.options[key] for key in ("base_url", *_SERVER, *_PACE) if key in self.options}
        if model is None:
            price = self.options.get("price")
            return ours | {"model": self.options.get("model") or self.model, "price": price}
        if not isinstance(model, str):
            return {"model": model}
        name, _, price = (part.strip() for part in model.partition("="))
        listed, provider = lookup_price(name), name.partition("/")[0].lower()
        if provider != self.spec.models["main"].provider:
            ours = {"base_url": ours.get("base_url")} if provider == "chat" else {}
        elif name == self.model or not PROVIDERS[provider].hosted or (listed is None and "base_url" in ours):
            price = price or self.options.get("price")
        return ours | {"model": name, "price": price or None}

    def need_prices(self, why: str) -> None:
        if unpriced := [model.name for model in self.spec.models.values() if model.price is None]:
            raise UsageError(
                f"{why} needs a price for {unpriced[0]}. Give one with --price IN,OUT, or as NAME=IN,OUT."
            )


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def _describe(changes: Mapping[str, Any]) -> str:
    return "".join(f" {key.removeprefix('middleware_options.')}={value}" for key, value in changes.items())


def _stamps(spec: RunSpec) -> Iterator[tuple[str, int, int]]:
    """The size and age of the files behind a run, so that an edit to one makes a new configuration."""
    ours = home()
    code = [name.partition(":")[0] for name in (*spec.imports, *spec.level.middleware) if ":" in name]
    for root in map(Path, (*spec.sources.docs, *(inspect.getfile(resolve_name(name)) for name in code))):
        for path in (root, *sorted(root.rglob("[!.]*"))):
            hidden = any(part.startswith(".") for part in path.relative_to(root).parts)
            if not hidden and not path.is_relative_to(ours) and path.is_file():
                yield str(path), (stat := path.stat()).st_size, stat.st_mtime_ns
