"""Getting the caller's Python objects to the actors, and finding out before any spending if we cannot."""

import asyncio
from importlib.metadata import version

import anyio
import ray
from ray import cloudpickle
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ray_agents.core.caller_objects import CallerObjects
from ray_agents.core.errors import UsageError, describe

CHECK_SECONDS = 60.0


def pack(objects: CallerObjects) -> bytes:
    for name, part in objects.by_name.items():
        try:
            cloudpickle.dumps(part)  # type: ignore[no-untyped-call]
        except Exception as error:
            raise UsageError(
                f"The {name} cannot be sent to a Ray actor ({describe(error)}). Open clients and "
                "locks inside it, keep them in a Ray actor of your own, or use inline=True."
            ) from None
    packed: bytes = cloudpickle.dumps(objects)  # type: ignore[no-untyped-call]
    return packed


async def check_nodes(packed: bytes, import_paths: list[str]) -> None:
    """Raise if a node of the cluster has another version of us, or cannot load `packed`."""
    nodes = [node for node in await asyncio.to_thread(ray.nodes) if node["Alive"]]
    if len(nodes) < 2:
        return
    ours = version("ray-agents")

    def check() -> str | None:  # nested, so it travels whole and runs where we are not installed
        import pickle
        import sys
        from importlib import metadata

        sys.path += [path for path in import_paths if path not in sys.path]
        try:
            if (theirs := metadata.version("ray-agents")) != ours:
                return f"has ray-agents {theirs}, and this node has {ours}"
            pickle.loads(packed)
        except metadata.PackageNotFoundError:
            return f"lacks ray-agents {ours}"
        except Exception as error:
            return f"cannot load your tools, models or middleware ({type(error).__name__}: {error})"
        return None

    task = ray.remote(num_cpus=0, max_calls=1, max_retries=0)(check)
    checks = {
        f"{node['NodeManagerAddress']} ({node['NodeID'][:8]})": task.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote()
        for node in nodes
    }
    with anyio.move_on_after(CHECK_SECONDS):
        for node, answer in checks.items():
            try:
                fault = await answer
            except ray.exceptions.RayError:
                continue  # the node has gone, so no agent will be put there
            if fault:
                raise UsageError(f"Node {node} {fault}. Install the same packages on every node.")
