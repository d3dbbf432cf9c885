"""A run's store of JSON values, which also sees to it that only one agent makes each."""

import asyncio
from bisect import bisect_left, insort
from typing import Any

from ray_agents.core import events as ev


class Store:
    def __init__(self) -> None:
        self._values: dict[str, ev.Stored] = {}
        self._keys: list[tuple[str, int]] = []  # sorted, each with its place in the order of storing
        self._claims: dict[str, tuple[str, asyncio.Event]] = {}

    def apply(self, event: ev.Event) -> None:
        if isinstance(event, ev.Stored):
            if event.key not in self._values:
                insort(self._keys, (event.key, len(self._keys)))
            self._values[event.key] = event
            if claim := self._claims.pop(event.key, None):
                claim[1].set()

    async def claim(self, agent: str, key: str) -> ev.Stored | None:
        while key in self._claims:
            await self._claims[key][1].wait()
        if key not in self._values:
            self._claims[key] = (agent, asyncio.Event())
        return self._values.get(key)

    def release(self, agent: str, key: str | None = None) -> None:
        """Let another agent try for `key`, or for all that `agent` had claimed."""
        for claimed in [key] if key else list(self._claims):
            if claimed in self._claims and self._claims[claimed][0] == agent:
                self._claims.pop(claimed)[1].set()

    def recall(self, prefix: str) -> dict[str, Any]:
        first, end = (bisect_left(self._keys, (key, 0)) for key in (prefix, prefix + "\U0010ffff"))
        oldest_first = sorted(self._keys[first:end], key=lambda entry: entry[1])
        return {key: self._values[key].value for key, _ in oldest_first}
