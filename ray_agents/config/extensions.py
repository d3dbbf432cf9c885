"""The parts of a run that the caller supplies: tools, middleware, sources, a schema and keys."""

import os
import re
import sys
from collections.abc import Collection, Iterable
from datetime import date
from functools import lru_cache
from inspect import isfunction
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel

from ray_agents.catalog.files import unknown
from ray_agents.catalog.tool_names import with_mcp
from ray_agents.config.options import Settings
from ray_agents.config.retrieval import checked_retriever, encoder, encoders, retriever_name
from ray_agents.core.agent import Middleware, Tool
from ray_agents.core.caller_objects import CallerObjects
from ray_agents.core.errors import UsageError, describe
from ray_agents.core.messages import JsonSchema
from ray_agents.core.specs import Filters, Level, ModelSpec, RunSpec, Sources
from ray_agents.core.tool import tool
from ray_agents.models.providers import PROVIDERS
from ray_agents.web.backends import KEY_NAMES, choose_backends
from ray_agents.web.filters import narrow

_tool_of = lru_cache(256)(tool)  # the same tool pickles the same, so actors need not load it for each run


def caller_tools(given: tuple[Any, ...]) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    for item in (imported(item) if isinstance(item, str) and ":" in item else item for item in given):
        if not isinstance(item, str):
            if not (isinstance(item, Tool) or callable(item)):
                raise UsageError(f"{item!r:.60} is no tool. Give a function, or module:function.")
            made = item if isinstance(item, Tool) else _tool_of(item) if isfunction(item) else tool(item)
            if tools.setdefault(made.name, made).schema != made.schema:
                raise UsageError(f"Two tools are called {made.name}. Rename one with @tool(name=…).")
    return tools


def imported(name: str, kind: str = "tool") -> Any:
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        return resolve_name(name)
    except Exception as error:
        raise UsageError(f"Cannot import the {kind} {name}: {describe(error)}") from None


def tools_to_approve(given: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
    """A name that matches no tool is an error, since the tool that was meant would run unasked."""
    names: list[str] = []
    for name in (part for item in given for part in item.replace(",", " ").split()):
        found = with_mcp([name], known)
        if name != "*" and not (found and set(found) <= set(known)):
            raise UsageError(f"`approve`: {unknown('tool', name, known)}")
        names += found
    return tuple(dict.fromkeys(names))


def caller_middleware(settings: Settings, level: Level, objects: CallerObjects) -> tuple[str, ...]:
    """The names of the run's middleware. The caller's own objects go into `objects`."""
    names: list[str] = []
    for item in (...,) if settings.middleware is None else settings.middleware:
        if item is ... or item == "...":
            names += level.middleware
        elif isinstance(item, str):
            names.append(item)
        elif isinstance(item, Middleware):
            name = type(item).__name__
            while objects.middleware.setdefault(name, item) is not item:
                name += "+"
            names.append(name)
        else:
            raise UsageError(f"{item!r:.60} is no middleware. Give a name, or an instance of a Middleware.")
    return tuple(dict.fromkeys(names))


def caller_backends(settings: Settings, earlier: Iterable[str] = ()) -> dict[str, Any]:
    """Web search back ends and retrievers. `earlier` names those of a run that is being resumed."""
    own = [item for item in settings.search or () if not isinstance(item, str)]
    if strange := [item for item in own if not (hasattr(item, "name") and hasattr(item, "search"))]:
        raise UsageError(f"{strange[0]!r:.60} is no search back end. It needs a `name` and a `search`.")
    backends = {item.name: item for item in own}
    for item in (*(name for name in earlier if re.fullmatch(r"[\w.]+:[\w.]+", name)), *settings.retrievers):
        retriever = checked_retriever(imported(item.strip(), "retriever") if isinstance(item, str) else item)
        if (name := retriever_name(item)) in backends and not isinstance(item, str):
            raise UsageError(f"Two retrievers or back ends are called {name}. Give each a name of its own.")
        backends[name] = retriever
    return backends


def sources_of(settings: Settings) -> Sources:
    names: list[str] = []
    urls: dict[str, str] = {}
    default = () if settings.docs or settings.retrievers else ("auto",)
    for item in default if settings.search is None else settings.search:
        if not isinstance(item, str):
            names.append(item.name)
        elif item.strip().lower() != "none":
            found, found_urls, _ = choose_backends(
                [] if item == "auto" else item.split(","), settings.search_urls
            )
            names += found
            urls |= found_urls
    if settings.allow_hosts:
        from ray_agents.web.guard import Guard

        Guard.of(settings.allow_hosts)
    filters = Filters(settings.domains, settings.recency, settings.after, settings.before)
    return Sources(
        docs=tuple(str(path.expanduser().resolve()) for path in settings.docs),
        search=tuple(dict.fromkeys(names)),
        search_urls=urls,
        filters=narrow(filters, Filters(), date.today()),
        allow_hosts=settings.allow_hosts,
        fetch_proxy=settings.fetch_proxy,
        retrievers=tuple(dict.fromkeys(map(retriever_name, settings.retrievers))),
        embed_model=encoder("embed", settings),
        rerank_model=encoder("rerank", settings),
        search_actors=settings.search_actors,
    )


def schema_of(output: Any) -> JsonSchema | None:
    if output is None:
        return None
    if isinstance(output, type) and issubclass(output, BaseModel):
        return output.model_json_schema()
    import jsonschema

    try:
        jsonschema.Draft202012Validator.check_schema(output)
    except jsonschema.SchemaError as error:
        raise UsageError(
            f"`output` must be a Pydantic model or a JSON schema: {error.message:.120}"
        ) from None
    return dict(output)


def keys_for(spec: RunSpec) -> dict[str, str]:
    """Read afresh for each run and each resume, since they are never stored."""
    needed = {m.key_name: m.name for m in spec.models.values() if m.key_name and PROVIDERS[m.provider].hosted}
    ranking = {model.key_name: model for model in encoders(spec.sources).values() if model.key_name}
    needed |= {name: model.name for name, model in ranking.items() if model.provider != "chat"}
    own = {part.removeprefix("back end ") for part in spec.needs}
    needed |= {KEY_NAMES[name]: name for name in spec.sources.search if name in KEY_NAMES.keys() - own}
    names = {*needed, *ranking, *(model.key_name for model in spec.models.values())}
    keys = {name: key for name in sorted(names) if (key := os.environ.get(name, "").strip())}
    if missing := sorted(needed.keys() - keys.keys()):
        raise UsageError(f"{needed[missing[0]]} needs a key: set {missing[0]}.")
    return keys


def require_prices(models: Iterable[ModelSpec]) -> None:
    if unpriced := [model.name for model in models if model.price is None]:
        raise UsageError(f"A dollar cap needs a price for {unpriced[0]}. Give one with --price IN,OUT.")
