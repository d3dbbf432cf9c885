"""What a run needs that cannot be journalled: the caller's keys and Python objects."""

from dataclasses import dataclass, field
from typing import Any

from ray_agents.core.agent import Middleware, Tool
from ray_agents.core.checker import Checker
from ray_agents.core.messages import Model


@dataclass(frozen=True)
class CallerObjects:
    """Sent to actors in memory only. A `RunSpec` refers to its parts by name."""

    keys: dict[str, str] = field(default_factory=dict, repr=False)  # by environment variable
    tools: dict[str, Tool] = field(default_factory=dict)
    middleware: dict[str, Middleware] = field(default_factory=dict)
    models: dict[str, Model] = field(default_factory=dict)
    backends: dict[str, Any] = field(default_factory=dict)  # the caller's own search back ends
    headers: dict[str, str] = field(default_factory=dict, repr=False)  # extra ones, for a gateway
    clouds: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)  # variables, by provider
    checker: Checker | None = None

    @property
    def by_name(self) -> dict[str, object]:
        """The caller's Python objects, under names for people: "tool lookup", "model scripted"."""
        return {
            **{f"tool {name}": part for name, part in self.tools.items()},
            **{f"middleware {name}": part for name, part in self.middleware.items()},
            **{f"model {name}": part for name, part in self.models.items()},
            **{f"back end {name}": part for name, part in self.backends.items()},
            **({"checker": self.checker} if self.checker else {}),
        }
