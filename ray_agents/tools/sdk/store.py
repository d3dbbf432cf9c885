"""The run's store, as one script uses it."""

import base64
from typing import Any

from ray_agents.core.agent import Agent
from ray_agents.core.events import Stored
from ray_agents.core.host import FILES, Recall

VERSION = "sdk1"  # of the keys and values below; it starts every key


class Store:
    """Values in namespaces. Each is read once, so what other agents add shows in the next script."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._namespaces: dict[str, dict[str, Any]] = {}

    async def namespace(self, name: str) -> dict[str, Any]:
        if name not in self._namespaces:
            self._namespaces[name] = await recall(self._agent, f"{VERSION}:{name}:")
        return self._namespaces[name]

    def put(self, name: str, key: str, value: Any) -> None:
        self._namespaces.get(name, {})[key] = value
        self._agent.emit(Stored(f"{VERSION}:{name}:{key}", value))


async def recall(agent: Agent, prefix: str) -> dict[str, Any]:
    return {key.removeprefix(prefix): value for key, value in (await agent.host.ask(Recall(prefix))).items()}


async def load_files(agent: Agent) -> dict[str, bytes]:
    stored = await recall(agent, FILES)
    return {name: base64.b64decode(text) for name, text in stored.items() if text is not None}


def save_files(agent: Agent, before: dict[str, bytes], after: dict[str, bytes]) -> list[str]:
    """Store only what changed, which leaves other agents' files alone. Returns the names written."""
    for name in before.keys() - after.keys():
        agent.emit(Stored(FILES + name, None))
    written = [name for name, data in after.items() if before.get(name) != data]
    for name in written:
        agent.emit(Stored(FILES + name, base64.b64encode(after[name]).decode()))
    return written
