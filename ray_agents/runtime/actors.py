"""The two kinds of actor. Each is a thin shell around an object that knows nothing of Ray.

Batches cross as bytes that we pickled ourselves: Ray's own serialiser costs several times as much.
"""

import asyncio
import gc
import pickle
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray

from ray_agents import protocol
from ray_agents.core.errors import RayAgentsError, describe
from ray_agents.core.garbage import collect_less_often
from ray_agents.core.log import log_to_stderr


@dataclass(frozen=True)
class Setup:
    """What an actor needs to know of the caller."""

    home: Path
    node: str
    import_paths: list[str]  # so that the caller's own modules are found wherever they exist
    log_level: int | None

    def apply(self) -> None:
        sys.path += [path for path in self.import_paths if path not in sys.path]
        log_to_stderr(self.log_level)
        gc.freeze()
        collect_less_often()


@dataclass
class Call:
    """One of `OrchestratorClient`'s methods. Its `protocol.Response` comes back among the updates."""

    request_id: int
    method: str
    args: tuple[Any, ...]


class OrchestratorActor:
    def __init__(self) -> None:
        self._outbox: protocol.Outbox[protocol.ToCaller | protocol.Response] = protocol.Outbox()
        self._tasks: set[asyncio.Task[None]] = set()

    async def open(self, setup: Setup, journal: str | None, max_actors: int) -> None:
        setup.apply()
        from ray_agents.orchestrator.orchestrator import Orchestrator
        from ray_agents.runtime.search_actors import SearchActors

        searchers = SearchActors(setup.home, setup.node, setup.import_paths)
        self._orchestrator = Orchestrator(setup.home, journal, max_actors, setup.node, searchers)
        self._tasks.add(asyncio.create_task(self._forward_updates()))

    async def call(self, batch: bytes) -> None:
        for call in pickle.loads(batch):
            self._tasks.add(task := asyncio.create_task(self._perform(call)))
            task.add_done_callback(self._tasks.discard)

    async def recover(self, runs: bytes) -> None:
        for spec, objects, cancelled in pickle.loads(runs):
            try:
                await self._orchestrator.resume(spec, objects, [], recovered=True, cancel=cancelled)
            except RayAgentsError as error:
                self._outbox.put(protocol.Ended(spec.id, error))

    async def updates(self) -> bytes:
        return pickle.dumps(await self._outbox.take())

    async def pull(self, slot: int, node: str) -> bytes:
        return pickle.dumps(await self._orchestrator.pull(slot, node))

    async def push(self, batch: bytes) -> None:
        await self._orchestrator.push(pickle.loads(batch))

    async def _perform(self, call: Call) -> None:
        answer = protocol.Response(call.request_id)
        try:
            answer.value = await getattr(self._orchestrator, call.method)(*call.args)
        except Exception as error:
            answer.error = error if isinstance(error, RayAgentsError) else RayAgentsError(describe(error))
        self._outbox.put(answer)

    async def _forward_updates(self) -> None:
        while True:
            for item in await self._orchestrator.updates():
                self._outbox.put(item)


class AgentActor:
    async def open(self, setup: Setup, orchestrator: Any, slot: int) -> None:
        setup.apply()
        from ray_agents.worker.worker import Worker

        node = ray.get_runtime_context().get_node_id()
        self._worker = Worker(_Remote(orchestrator, node), slot, node, setup.node)

    async def serve(self) -> None:
        await self._worker.serve()


@dataclass
class _Remote:
    orchestrator: Any
    node: str

    async def pull(self, slot: int) -> list[protocol.ToWorker]:
        batch: list[protocol.ToWorker] = pickle.loads(await self.orchestrator.pull.remote(slot, self.node))
        return batch

    async def push(self, batch: list[protocol.FromWorker]) -> None:
        await self.orchestrator.push.remote(pickle.dumps(batch))
