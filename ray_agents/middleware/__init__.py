"""The built-in middleware. It uses the same hooks as a user's."""

from functools import cache
from pkgutil import resolve_name
from typing import Any

from ray_agents.core.agent import Middleware
from ray_agents.core.errors import UsageError, describe

BUILT_IN = ("compaction", "reminders", "extraction", "caching")


def load_middleware(name: str, options: dict[str, Any]) -> Middleware:
    """Make a built-in middleware by its name, or any other by "module:Class"."""
    if name not in BUILT_IN and ":" not in name:
        raise UsageError(f"There is no middleware {name!r}. Use {', '.join(BUILT_IN)}, or module:Class.")
    try:
        made = (_built_in if name in BUILT_IN else resolve_name)(name)(**options)
    except Exception as error:
        raise UsageError(f"Cannot make the middleware {name!r}: {describe(error)}") from None
    if not isinstance(made, Middleware):
        raise UsageError(f"{name} must be a subclass of ray_agents.Middleware.")
    return made


@cache
def _built_in(name: str) -> Any:
    return resolve_name(f"{__name__}.{name}:{name.title()}")
