"""The orchestrator, in an actor or in this process."""

import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from ray_agents.core.caller_objects import Kit
from ray_agents.protocol import Hub, Packed


@dataclass(frozen=True)
class Runtime:
    home: Path
    inline: bool
    address: str | None
    max_actors: int | None
    placement_timeout: float

    def pack(self, kit: Kit) -> Packed:
        if self.inline:
            return kit
        from ray_agents.runtime.serialization import pack

        return pack(kit)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Hub]:
        async with AsyncExitStack() as stack:
            hub: Hub
            if self.inline:
                from ray_agents.orchestrator.orchestrator import Orchestrator

                hub = Orchestrator(self.home, 1, socket.gethostname())
            else:
                from ray_agents.runtime.actor_pool import Fleet
                from ray_agents.runtime.connection import connected

                await stack.enter_async_context(connected(self.address))
                hub = Fleet(self.home, self.max_actors, self.placement_timeout)
            stack.push_async_callback(hub.close)
            yield hub
