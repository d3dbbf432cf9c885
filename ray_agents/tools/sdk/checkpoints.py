"""`Checkpoint`: finished items, kept in the run's store."""

import json
from typing import Any

from ray_agents.tools.sdk.batch import digest
from ray_agents.tools.sdk.store import Store

LARGEST_VALUE = 1_000_000  # characters of JSON
MOST_RECORDED = 64_000_000  # characters, by one script


class Checkpoints:
    """Keys are any JSON data, so that an instruction and a schema can be part of one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._recorded = 0

    async def has(self, name: str, key: Any) -> bool:
        return await self.get(name, key) is not None

    async def get(self, name: str, key: Any) -> Any:
        return (await self._store.namespace(_namespace(name))).get(digest(key))

    async def record(self, name: str, key: Any, value: Any) -> bool:
        """None, the result of a failure, is not recorded. The rest is on disk before the next paid call."""
        if value is None:
            return False
        size = len(json.dumps(value, ensure_ascii=False))
        if size > LARGEST_VALUE or self._recorded + size > MOST_RECORDED:
            raise ValueError(
                f"Checkpoints take {LARGEST_VALUE:,} characters per value and {MOST_RECORDED:,} per script. "
                "Record what you extracted, not the pages."
            )
        self._recorded += size
        self._store.put(_namespace(name), digest(key), value)
        return True

    async def read_all(self, name: str) -> list[Any]:
        """Every row, oldest first. A value that is a list counts as its rows."""
        values = (await self._store.namespace(_namespace(name))).values()
        return [row for value in values for row in (value if isinstance(value, list) else [value])]


def _namespace(name: str) -> str:
    return f"checkpoint:{digest(name)}"
