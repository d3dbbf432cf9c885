"""The TOML form of a level."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, fields
from pathlib import Path
from string import Formatter
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, ValidationError

from ray_agents.catalog.files import (
    TOO_DEEP,
    Amount,
    Count,
    Positive,
    broken,
    first_fault,
    parse_toml,
    read_text,
    unknown,
)
from ray_agents.catalog.prompt_sets import load_prompts, prompt_sets, versions
from ray_agents.core.budget import Limits
from ray_agents.core.errors import UsageError
from ray_agents.core.specs import Level, ModelChoice

FORMAT = 1
MAX_BYTES = 256 * 1024

_LIMITS = [field.name for field in fields(Limits)]


def _model_name(name: str) -> str:
    if name != "local" and not re.fullmatch(r"[^/]+/.+", name):
        raise ValueError("It should be provider/name, such as openai/gpt-6-luna")
    return name


_ModelName = Annotated[str, AfterValidator(_model_name)]
# TOML has no null, so `inf` lifts a limit that the extended level sets, and "" clears a text.
_UNSET = BeforeValidator(lambda value: None if value in (math.inf, "") else value)


class _Models(BaseModel):
    model_config = ConfigDict(defer_build=True)

    main: _ModelName
    small: _ModelName | None = None
    fallback: Annotated[_ModelName | None, _UNSET] = None


class _Settings(BaseModel):
    model_config = ConfigDict(defer_build=True)

    description: str
    max_steps: Annotated[Positive | None, _UNSET] = None
    max_tool_calls: Annotated[Count | None, _UNSET] = None
    max_cost: Annotated[Amount | None, _UNSET] = None
    timeout: Annotated[Amount | None, _UNSET] = None
    reasoning: Annotated[str | None, _UNSET] = None
    max_output_tokens: Positive
    tools: tuple[str, ...]
    tool_timeout: Amount
    sandbox: Literal["monty", "cpython"]
    opening_search: bool
    max_repeats: Count
    search_tokens: Positive
    middleware: tuple[str, ...]
    preload_skills: tuple[str, ...]
    fanout: Count
    max_depth: Count
    max_agents: Count
    max_concurrent: Positive
    models: dict[str, _Models]
    middleware_options: dict[str, dict[str, JsonValue]]
    prompts: dict[str, str]
    shipped_roles: tuple[str, ...]
    plan: str
    fanout_plan: str
    plan_roles: tuple[str, ...]
    wave: Count
    min_novelty: Annotated[float, Field(ge=0, le=1)]
    whole_reports: bool
    compare_findings: bool
    document_tools: bool
    overview_tokens: Positive
    mend_flags: bool


class _Fault(Exception):
    """Its arguments are a key and what is wrong with it."""


def read_level(path: Path, name: str, version: str, find: Callable[[str], Level]) -> Level:
    """The level in a file. `find` opens the level that it extends."""
    text = read_text(path, MAX_BYTES)
    try:
        return _level(parse_toml(path, text), name, version, find)
    except RecursionError:
        raise broken(path, None, TOO_DEEP) from None
    except _Fault as fault:
        key, problem = fault.args
        spot = re.search(rf"^[ \t]*(?:\[[\w.]*)?\b{re.escape(key)}\b[ \t]*[=.\]]", text, re.MULTILINE)
        raise broken(path, spot and text.count("\n", 0, spot.start()) + 1, problem) from None


def to_toml(level: Level) -> str:
    """The whole level, so that the file depends on no other."""
    import tomli_w

    header = {"format": FORMAT, "prompt_set": prompt_sets()[-1]}
    try:
        return tomli_w.dumps(header | _table(level), multiline_strings=True)
    except TypeError as error:
        raise UsageError(f"Level {level.name} holds a value that TOML cannot: {error}.") from None


def changed(level: Level, settings: Mapping[str, Any]) -> Level:
    """`level` with other values for keys of its file, which may be dotted. They are checked as in a file."""
    table: dict[str, Any] = {}
    for key, value in settings.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        table = _merged(table, value)
    try:
        _check_keys("setting", table, _Settings.model_fields)
        return _level(table | {"extends": level.pin}, level.name, level.version, lambda _: level)
    except _Fault as fault:
        raise UsageError(fault.args[1]) from None


def _level(table: dict[str, Any], name: str, version: str, find: Callable[[str], Level]) -> Level:
    if (stated := str(table.pop("format", FORMAT))) != str(FORMAT):
        raise _Fault("format", f"This release reads format {FORMAT}, not {stated!r}. Upgrade ray-agents.")
    for key, value in (("name", name), ("version", version)):
        if table.pop(key, value) != value:
            raise _Fault(key, f"The file's name sets `{key}`: NAME.toml or NAME@YYYY-MM-DD.N.toml.")
    _check_keys("key", table, ["extends", "prompt_set", *_Settings.model_fields])
    extends, prompt_set = table.pop("extends", None), table.pop("prompt_set", None)
    base = _table(Level(name, version) if extends is None else find(str(extends)))
    if prompt_set or not base["prompts"]:
        # A version never changes, so one that names no set keeps the set of the first release.
        chosen = str(prompt_set or prompt_sets()[0 if version else -1])
        if chosen not in prompt_sets():
            raise _Fault("prompt_set", unknown("prompt set", chosen, prompt_sets()))
        base["prompts"] = load_prompts(chosen)
    if isinstance(models := table.get("models"), dict):
        for choice in models.values():
            _check_keys("key", choice if isinstance(choice, dict) else (), _Models.model_fields)
        base["models"] = dict.fromkeys(models) | base["models"]  # the file's providers are preferred
    try:
        settings = _Settings.model_validate(_merged(base, table))
    except ValidationError as error:
        raise _Fault(*first_fault(error)) from None
    _check_prompts(settings.prompts)
    if extends is None and "tools" not in table:  # most likely, `extends` was forgotten
        raise _Fault("extends", 'Add `extends = "medium"` to build on a level, or `tools` to start afresh.')
    values = dict(settings)
    limits = Limits(**{key: values.pop(key) for key in _LIMITS})
    values["models"] = {
        provider: ModelChoice(choice.main, choice.small or choice.main, choice.fallback)
        for provider, choice in settings.models.items()
    }
    return Level(name, version, limits=limits, **values)


def _table(level: Level) -> dict[str, Any]:
    table = asdict(level, dict_factory=lambda pairs: {k: v for k, v in pairs if v is not None})
    del table["name"], table["version"]
    limits: dict[str, Any] = table.pop("limits")
    return limits | table


def _merged(base: Any, changes: Any) -> Any:
    """Tables merge key by key. Anything else, a list too, is replaced."""
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    return changes


def _check_keys(kind: str, keys: Collection[str], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            raise _Fault(key, unknown(kind, key, known))


def _check_prompts(prompts: dict[str, str]) -> None:
    """A placeholder that nothing fills would fail in the middle of a paid run."""
    _check_keys("prompt", prompts, versions())
    for name, text in prompts.items():
        if text in versions()[name].values():
            continue
        allowed = {field for shipped in versions()[name].values() for field in _placeholders(shipped)}
        try:
            if _placeholders(text) <= allowed:
                continue
        except ValueError:  # a brace without its partner
            pass
        offer = ", ".join(f"{{{field}}}" for field in sorted(allowed)) or "no placeholders"
        raise _Fault(name, f"The prompt {name!r} may use {offer}. Write other braces as {{{{ and }}}}.")


def _placeholders(template: str) -> set[str]:
    """Each with its format, which suits one type of value only."""
    return {
        field + (f"!{conversion}" if conversion else "") + (f":{spec}" if spec else "")
        for _, field, spec, conversion in Formatter().parse(template)
        if field is not None
    }
