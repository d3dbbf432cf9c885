"""Finding a plan by its name. A run's journal holds only that name, and a resume finds the plan again."""

import inspect
import re
import sys
from collections.abc import Awaitable, Callable
from dataclasses import replace
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from ray_agents.catalog.files import unknown
from ray_agents.config.options import Settings
from ray_agents.core.errors import UsageError, describe
from ray_agents.core.specs import Level

Plan = Callable[[Any], Awaitable[Any]]  # takes a `Team`, which is above this layer

BUILT_IN = ("ensemble", "split", "report")
PROJECT_PLANS = Path(".agents/plans")
_UNIMPORTABLE = "<python>:"  # starts the name of a function that only its own program has


def with_plan(level: Level, settings: Settings) -> Level:
    """The level, with the name of the plan that the settings or the level itself ask for."""
    plan = settings.plan or level.plan or (level.fanout_plan if level.fanout else "")
    return replace(level, plan=plan and name_of(plan), wave=settings.wave or level.wave)


def plan_names() -> list[str]:
    """The plans that a bare name chooses."""
    return list(dict.fromkeys([*BUILT_IN, *_project_files()]))


def name_of(plan: object) -> str:
    """The name under which a run keeps its plan. It means the same from any folder."""
    if not isinstance(plan, str | Path):
        _check(plan, repr(plan)[:60])
        module, name = getattr(plan, "__module__", ""), getattr(plan, "__qualname__", type(plan).__name__)
        if module == "ray_agents.plans." + name and name in BUILT_IN:
            return name
        importable = module != "__main__" and getattr(sys.modules.get(module), name, None) is plan
        return f"{module}:{name}" if importable else _UNIMPORTABLE + name.rpartition(".")[2]
    text = str(plan).strip()
    if file := _in_file(text):
        return f"{file[0].expanduser().resolve()}:{file[1]}"
    if ":" in text:
        return text
    if path := _project_files().get(name := text.lower()):
        return name_of(path)
    if name not in BUILT_IN:
        raise UsageError(unknown("plan", text, plan_names()))
    return name


def load_plan(name: str, given: object = None) -> Plan:
    """The plan that `name_of` called `name`. `given` is the caller's `plan` option."""
    if callable(given) and name_of(given).rpartition(":")[2] == name.rpartition(":")[2]:
        return given
    if name.startswith(_UNIMPORTABLE):
        raise UsageError(
            f"The run's plan is the Python function {name.removeprefix(_UNIMPORTABLE)}, which a journal "
            "cannot hold. Resume it from Python, with that function as `plan`."
        )
    if (here := str(Path.cwd())) not in sys.path and name not in BUILT_IN:
        sys.path.append(here)
    try:
        if file := _in_file(name):
            plan = getattr(_run_file(file[0]), file[1])
        else:
            plan = resolve_name(f"ray_agents.plans.{name}:{name}" if name in BUILT_IN else name)
    except (Exception, SystemExit) as error:
        raise UsageError(f"Cannot load the plan {name}: {describe(error)}") from None
    return _check(plan, name)


def _project_files() -> dict[str, Path]:
    return {path.stem.lower(): path for path in sorted(PROJECT_PLANS.glob("[!_.]*.py"))}


def _in_file(text: str) -> tuple[Path, str] | None:
    """FILE.py:FUNCTION. Without the second part, the function is named as the file is."""
    if match := re.fullmatch(r"(.+\.py)(?::(\w+))?", text):
        return Path(match[1]), match[2] or Path(match[1]).stem.replace("-", "_")
    return None


def _run_file(path: Path) -> object:
    spec = spec_from_file_location(f"ray_agents_plan_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)  # where dataclasses and Pydantic look for it
    spec.loader.exec_module(module)
    return module


def _check(plan: Any, name: str) -> Plan:
    if not callable(plan) or not any(map(inspect.iscoroutinefunction, (plan, type(plan).__call__))):
        raise UsageError(f"{name} is no plan. A plan is an `async def` function that takes a Team.")
    checked: Plan = plan
    return checked
