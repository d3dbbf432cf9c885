"""The settings in force, and the run that they make. No secret is shown."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ray_agents.catalog.files import unknown
from ray_agents.config.options import FILE, Settings
from ray_agents.config.resolve import ResolvedRun
from ray_agents.core.specs import ModelSpec, Sources
from ray_agents.driver.doctor.line import Line
from ray_agents.models import local
from ray_agents.models.providers import ASSUMED_WINDOW, PROVIDERS
from ray_agents.models.weights import ready_file
from ray_agents.web.backends import KEY_NAMES

_OTHER_VARIABLES = ("RAY_AGENTS_HOME", "RAY_AGENTS_LOG", "RAY_AGENTS_API_KEYS")
_CLOUD_CREDENTIALS = (
    "AZURE_CLIENT_SECRET",
    "AWS_ACCESS_KEY_ID",
    "AWS_PROFILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
)


def settings(configured: Mapping[str, Any], flags: Mapping[str, Any]) -> Iterator[Line]:
    variables = {name: f"RAY_AGENTS_{name.upper()}" for name in Settings.model_fields}
    for name, value in (given := {**configured, **flags}).items():
        origin = "a flag" if name in flags else variables[name] if _is_set(variables[name]) else FILE
        yield Line("settings", f"{name} = {_shown(name, value)}, from {origin}")
    if not given:
        yield Line("settings", f"all are the defaults: no flag, RAY_AGENTS_ variable or {FILE} sets one")
    known = [*variables.values(), *_OTHER_VARIABLES]
    for variable in sorted(os.environ):
        if variable.startswith("RAY_AGENTS_") and variable not in known:
            yield Line("settings", unknown("variable", variable, known), "warn")


def describe(resolved: ResolvedRun) -> Iterator[Line]:
    spec, limits = resolved.spec, resolved.spec.level.limits
    stated = {
        "{} steps": limits.max_steps,
        "{} tool calls": limits.max_tool_calls,
        "${:g}": limits.max_cost,
        "{:g} s": limits.timeout,
    }
    budget = ", ".join(unit.format(limit) for unit, limit in stated.items() if limit is not None)
    yield Line("level", f"{spec.level.pin}: {budget or 'no limits'}")
    uses: dict[str, list[str]] = {}
    for use, model in spec.models.items():
        uses.setdefault(model.name, []).append(use)
    for name, its in uses.items():
        yield from _model(
            spec.models[its[0]], " and ".join("a role's" if use == name else use for use in its)
        )
    yield from _sources(spec.sources)
    yield from (Line("run", warning, "warn") for warning in resolved.warnings)


def keys() -> Line:
    names = [*(key for provider in PROVIDERS.values() for key in provider.keys), *KEY_NAMES.values()]
    found = [name for name in dict.fromkeys([*names, *_CLOUD_CREDENTIALS]) if _is_set(name)]
    return Line("keys", ", ".join(found) or "none is set")


def _model(model: ModelSpec, use: str) -> Iterator[Line]:
    price, provider = model.price, PROVIDERS[model.provider]
    cost = "no price" if not price else f"${price.input:g} in, ${price.output:g} out per million"
    facts = [f"{model.context_window:,} tokens", "free" if price and not price.worst(1, 1) else cost]
    if model.provider != "local":
        key = (
            model.key_name
            if _is_set(model.key_name)
            else "cloud credentials"
            if provider.hosted
            else "no key"
        )
        facts.append(f"at {model.base_url} with {key}")
    yield Line("model", f"{use}: {model.name}, {', '.join(facts)}")
    if model.provider == "local":
        yield from _local(model)
    elif model.provider == "ollama" and model.context_window == provider.context_window:
        remedy = "Set OLLAMA_CONTEXT_LENGTH for it, and give the same as --context-window."
        yield Line("model", f"Ollama's smallest window is assumed. {remedy}", "warn")
    elif model.provider == "chat" and model.context_window == ASSUMED_WINDOW:
        yield Line("model", "That window is a guess until the server tells it. Set --context-window.", "warn")


def _local(model: ModelSpec) -> Iterator[Line]:
    if not local.is_installed():
        yield Line("model", local.NOT_INSTALLED, "fail")
        return
    if not ready_file(model.name):
        if model.name.lower().endswith(".gguf"):
            yield Line("model", "There is no such file. An absolute path is written local//PATH.", "fail")
            return
        yield Line("model", "It will be downloaded from Hugging Face on the first run.")
    if not model.plans:
        remedy = "For research in several steps, set a provider's key or name a model that uses tools."
        yield Line("model", f"It only reads the results of one search. {remedy}", "warn")


def _sources(sources: Sources) -> Iterator[Line]:
    for path in sources.docs:
        if Path(path).exists():
            yield Line("documents", path)
        else:
            yield Line("documents", f"{path} does not exist. Correct --docs.", "fail")
    public = " (no key: queries go to public search engines)" * ("ddgs" in sources.search)
    yield Line("web", ", then ".join(sources.search) + public if sources.search else "off")
    proxied = any(_is_set(name) for name in ("HTTPS_PROXY", "https_proxy"))
    if sources.search and proxied and not sources.fetch_proxy:
        yield Line(
            "web", "HTTPS_PROXY is set, but pages do not use it. If they must, add --fetch-proxy.", "warn"
        )


def _shown(name: str, value: Any) -> str:
    if not Settings.model_fields[name].repr:
        return "(hidden)"
    text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    text = re.sub(r"(?<=://)\S*@|(?<=\?)\w+=\S*", "…", text)  # an address may hold a password
    return " ".join(text.split())[:200]


def _is_set(variable: str) -> bool:
    return bool(os.environ.get(variable, "").strip())
