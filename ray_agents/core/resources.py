"""Connections and other things that are opened on first use."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Any, TypeVar

T = TypeVar("T")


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
