"""What each node of a cluster has installed."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import anyio
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ray_agents.runtime.connection import connected

SECONDS = 60.0


@dataclass(frozen=True)
class Node:
    address: str
    cpus: float
    versions: dict[str, str]  # of Python, Ray and ray-agents. Empty if the node did not answer


async def survey(address: str) -> list[Node]:
    def versions() -> dict[str, str]:  # nested, so it travels whole and runs where we are not installed
        import platform
        from importlib import metadata

        found = {"Python": platform.python_version(), "Ray": metadata.version("ray")}
        try:
            return found | {"ray-agents": metadata.version("ray-agents")}
        except metadata.PackageNotFoundError:
            return found | {"ray-agents": "missing"}

    async def visit(id: str, host: str, cpus: float) -> Node:
        place = NodeAffinitySchedulingStrategy(id, soft=False)
        with anyio.move_on_after(SECONDS), suppress(ray.exceptions.RayError):
            return Node(host, cpus, await task.options(scheduling_strategy=place).remote())
        return Node(host, cpus, {})

    async with connected(address):
        task = ray.remote(num_cpus=0, max_calls=1, max_retries=0)(versions)
        alive = [node for node in await asyncio.to_thread(ray.nodes) if node["Alive"]]
        visits = (visit(n["NodeID"], n["NodeManagerAddress"], n["Resources"].get("CPU", 0)) for n in alive)
        return await asyncio.gather(*visits)
