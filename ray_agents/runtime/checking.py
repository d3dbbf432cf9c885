"""Checking claims on a cluster, with one actor to a node, so that each node loads the model once."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ray_agents.core.errors import RayAgentsError, describe
from ray_agents.runtime.indexing import cluster_cpus, joined

T = TypeVar("T")
R = TypeVar("R")


class _Node:
    def run(self, work: Callable[[T], R], batch: T) -> R:
        return work(batch)


async def map_on_cluster(address: str, work: Callable[[T], R], batches: Iterable[T]) -> AsyncGenerator[R]:
    """The results in order. The actor of a node that is lost starts again on another."""
    async with joined(address):
        cluster_cpus()
        actor: Any = ray.remote(num_cpus=0, max_restarts=2, max_task_retries=2)(_Node)
        known: list[dict[str, Any]] = ray.nodes()  # type: ignore[no-untyped-call]
        nodes = [node["NodeID"] for node in known if node["Alive"] and node["Resources"].get("CPU")]
        actors = [
            actor.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True)).remote()
            for node in nodes
        ]
        running = deque[asyncio.Future[R]]()
        try:
            for number, batch in enumerate(batches):
                running.append(
                    asyncio.wrap_future(actors[number % len(actors)].run.remote(work, batch).future())
                )
                if len(running) > 2 * len(actors):
                    yield await running.popleft()
            while running:
                yield await running.popleft()
        except RayError as error:
            cause = describe(error.cause if isinstance(error, RayTaskError) else error).splitlines()[0]
            raise RayAgentsError(f"A node could not check its claims: {cause}") from None
        finally:
            for each in actors:
                ray.kill(each)
