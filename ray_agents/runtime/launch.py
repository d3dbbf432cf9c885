"""The orchestrator, in an actor or in this process."""

import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ray_agents.core.caller_objects import CallerObjects
from ray_agents.protocol import OrchestratorClient, SerializedObjects


@dataclass(frozen=True)
class Runtime:
    home: Path
    inline: bool
    address: str | None
    max_actors: int | None
    placement_timeout: float
    journal: str | None = field(repr=False)  # may hold a password

    def pack(self, objects: CallerObjects) -> SerializedObjects:
        if self.inline:
            return objects
        from ray_agents.runtime.serialization import pack

        return pack(objects)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[OrchestratorClient]:
        async with AsyncExitStack() as stack:
            orchestrator: OrchestratorClient
            if self.inline:
                from ray_agents.orchestrator.orchestrator import Orchestrator

                orchestrator = Orchestrator(self.home, self.journal, None, socket.gethostname())
            else:
                from ray_agents.runtime.actor_pool import ActorPool
                from ray_agents.runtime.connection import connected

                await stack.enter_async_context(connected(self.address))
                orchestrator = ActorPool(self.home, self.journal, self.max_actors, self.placement_timeout)
            stack.push_async_callback(orchestrator.close)
            yield orchestrator
