"""What a run needs that cannot be journalled: the caller's keys and Python objects, and live connections."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ray_agents.core.messages import Model
from ray_agents.core.middleware import Middleware
from ray_agents.core.tool import Tool

T = TypeVar("T")


@dataclass(frozen=True)
class CallerObjects:
    """Sent to actors in memory only. A `RunSpec` refers to its parts by name."""

    keys: dict[str, str] = field(default_factory=dict, repr=False)  # by environment variable
    tools: dict[str, Tool] = field(default_factory=dict)
    middleware: dict[str, Middleware] = field(default_factory=dict)
    models: dict[str, Model] = field(default_factory=dict)
    backends: dict[str, Any] = field(default_factory=dict)  # the caller's own search back ends

    @property
    def by_name(self) -> dict[str, object]:
        """The caller's Python objects, under names for people: "tool lookup", "model scripted"."""
        return {
            **{f"tool {name}": part for name, part in self.tools.items()},
            **{f"middleware {name}": part for name, part in self.middleware.items()},
            **{f"model {name}": part for name, part in self.models.items()},
            **{f"back end {name}": part for name, part in self.backends.items()},
        }

    def redact(self, text: str) -> str:
        for key in self.keys.values():
            if len(key) >= 8:  # a placeholder such as "none" is no secret, and is part of other words
                text = text.replace(key, "(key removed)")
        return text


class Resources(AsyncExitStack):
    """Things that are opened on first use and closed with their owner."""

    def __init__(self) -> None:
        super().__init__()
        self._open: dict[object, Any] = {}
        self._lock = asyncio.Lock()

    async def get(self, opener: Callable[..., AbstractAsyncContextManager[T]], *args: object) -> T:
        """What `opener(*args)` yields. The arguments are part of its identity, so must be hashable."""
        key = (opener, args)
        if key not in self._open:
            async with self._lock:
                if key not in self._open:
                    self._open[key] = await self.enter_async_context(opener(*args))
        resource: T = self._open[key]
        return resource
