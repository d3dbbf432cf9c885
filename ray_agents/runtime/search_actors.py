"""Searches, served by actors across the cluster. Each other node gets a copy of the index, through Ray.

The orchestrator creates these actors itself. They hold nothing that is lost when they die with it.
"""

import asyncio
import pickle
import shutil
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray
from filelock import FileLock, Timeout
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ray_agents.core.errors import RayAgentsError, ToolError, describe
from ray_agents.core.host import LookUp
from ray_agents.core.log import log
from ray_agents.core.specs import Sources

MAX_ACTORS = 32  # unless more are asked for
WAITED_SECONDS = 3.0  # that searches have spent in the queue, in all, before actors are worth starting
START_SECONDS = 120.0
MAX_FALSE_STARTS = 3  # on one node, which is then left alone
CHUNK = 8 * 2**20


class SearchActor:
    def __init__(self, home: Path, import_paths: list[str], cores: int) -> None:
        sys.path += [path for path in import_paths if path not in sys.path]
        from ray_agents.models.encoders import use_cores
        from ray_agents.retrieval.service import LookUpService

        use_cores(cores)
        self._service = LookUpService(home)
        self._copies: dict[str, Path] = {}

    def open(self) -> str:
        """Returns where this node keeps its copies of indexes: in the folder of Ray's session."""
        context = ray.get_runtime_context()
        return str(
            Path(context.get_temp_dir(), context.get_session_name(), "ray-agents", context.get_node_id())
        )

    def answer(self, message: bytes) -> bytes:
        name, folder, request = pickle.loads(message)
        if (earlier := self._copies.get(name, folder)) != folder:
            self._service.forget(earlier)
        self._copies[name] = folder
        try:
            return pickle.dumps((self._service.answer(folder, request), None))
        except Exception as error:  # only our own errors are sure to survive the trip
            return pickle.dumps(
                (None, error if isinstance(error, RayAgentsError) else ToolError(describe(error)))
            )

    def write(self, path: Path, offset: int, data: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("r+b" if offset else "wb") as file:
            file.seek(offset)
            file.write(data)

    def delete(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)


@dataclass(eq=False)
class _Member:
    actor: Any
    node: str
    root: Path  # of its node's copies
    busy: int = 0


@dataclass
class SearchActors:
    """Until an actor can answer, and whenever none can, the orchestrator's own process does."""

    home: Path
    node: str  # the caller's, whose actors read the index itself
    import_paths: list[str]
    _members: list[_Member] = field(default_factory=list)
    _copies: dict[tuple[str, Path], tuple[str, Path]] = field(default_factory=dict)  # revision and place
    _tasks: dict[object, asyncio.Task[None]] = field(default_factory=dict)
    _false_starts: Counter[str] = field(default_factory=Counter)
    _grown: tuple[object, float] = (None, 0.0)  # for which wish, and when
    _queued: int = 0
    _waited: float = 0.0

    async def answer(
        self, folder: Path, request: LookUp, sources: Sources, here: Callable[[], Awaitable[Any]]
    ) -> Any:
        if sources.search_actors == 0:
            return await here()
        local_models = any(m and m.provider == "local" for m in (sources.embed_model, sources.rerank_model))
        if sources.search_actors or self._waited > WAITED_SECONDS:
            await self._keep_up(sources.search_actors, local_models)
        while places := await self._places(folder, request, wait=bool(sources.search_actors)):
            member = min(places, key=lambda member: member.busy)
            self._members.append(self._members.pop(self._members.index(member)))  # equals take turns
            member.busy += 1
            try:
                message = pickle.dumps((folder.name, places[member], request))
                value, error = pickle.loads(await member.actor.answer.remote(message))
            except RayError as error:
                self._lose(member, error)
                continue
            finally:
                member.busy -= 1
            if error is None:
                return value
            break  # the request is at fault, or that node lacks a model: only this node can tell which
        began, queued = time.monotonic(), self._queued
        self._queued += 1
        try:
            return await here()
        finally:
            self._queued -= 1
            self._waited += (time.monotonic() - began) * (queued > 1)

    async def aclose(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        by_node = {member.node: member for member in self._members}
        with suppress(TimeoutError):
            async with asyncio.timeout(3):
                deleted = (
                    by_node[node].actor.delete.remote(place)
                    for (node, _), (_, place) in self._copies.items()
                    if node in by_node
                )
                await asyncio.gather(*deleted, return_exceptions=True)
        for member in self._members:
            ray.kill(member.actor)

    def _in_background(
        self, key: object, work: Callable[[], Coroutine[Any, Any, None]]
    ) -> asyncio.Task[None]:
        if key not in self._tasks or self._tasks[key].done():
            self._tasks[key] = asyncio.create_task(work())
        return self._tasks[key]

    def _lose(self, member: _Member, error: Exception) -> None:
        if member in self._members:
            log.info("a search actor died", cause=type(error).__name__)
            self._members.remove(member)
            ray.kill(member.actor)
            self._grown = (self._grown[0], 0.0)

    # Starting actors

    async def _keep_up(self, wanted: int | None, local_models: bool) -> None:
        """Replace the dead and use new nodes, now and then. A number that is asked for is awaited once."""
        wish, when = self._grown
        if wish != (wanted, local_models) or time.monotonic() - when > 10:
            task = self._in_background("grow", lambda: self._grow(wanted, local_models))
            if wanted and wish != (wanted, local_models):
                await asyncio.shield(task)

    async def _grow(self, wanted: int | None, local_models: bool) -> None:
        nodes = {
            node["NodeID"]: int(node["Resources"].get("CPU", 0))
            for node in await asyncio.to_thread(ray.nodes)
            if node["Alive"] and self._false_starts[node["NodeID"]] < MAX_FALSE_STARTS
        }
        # A model is loaded once on a node, and uses all its cores. By words, an actor can use only one.
        fitting = len(nodes) if local_models else min(sum(nodes.values()), MAX_ACTORS)
        count = wanted or (fitting if fitting > 1 else 0)
        held, chosen = Counter(member.node for member in self._members), []
        for _ in range(count - len(self._members) if nodes else 0):
            share = (lambda id: held[id]) if local_models else (lambda id: held[id] / max(1, nodes[id]))
            chosen.append(min(nodes, key=lambda id: (share(id), id == self.node)))
            held[chosen[-1]] += 1
        await asyncio.gather(*(self._start(node, max(1, nodes[node] // held[node])) for node in chosen))
        self._grown = ((wanted, local_models), time.monotonic())

    async def _start(self, node: str, cores: int) -> None:
        where = NodeAffinitySchedulingStrategy(node, soft=False)
        options = {"num_cpus": 0, "scheduling_strategy": where, "enable_task_events": False}
        actor = ray.remote(SearchActor).options(**options).remote(self.home, self.import_paths, cores)
        try:
            async with asyncio.timeout(START_SECONDS):
                self._members.append(_Member(actor, node, Path(await actor.open.remote())))  # type: ignore[attr-defined]
        except (RayError, TimeoutError) as error:
            log.info("a search actor did not start", cause=describe(error))
            self._false_starts[node] += 1
            ray.kill(actor)  # type: ignore[arg-type]

    # Copying indexes

    async def _places(self, folder: Path, request: LookUp, wait: bool) -> dict[_Member, Path]:
        """The members that can answer, each with the folder in which it finds the index as it is now."""
        from ray_agents.documents.store import revision
        from ray_agents.retrieval.service import OF_A_MODEL

        if not self._members or request.method in OF_A_MODEL:
            return dict.fromkeys(self._members, folder)
        now = revision(folder)

        def stale() -> list[_Member]:
            others = (member for member in self._members if member.node != self.node)
            return [member for member in others if self._copies.get((member.node, folder), [""])[0] != now]

        if behind := stale():
            task = self._in_background(folder, lambda: self._copy(folder, behind))
            if wait and len(behind) == len(self._members):
                await asyncio.shield(task)
                behind = stale()
        return {
            member: folder if member.node == self.node else self._copies[member.node, folder][1]
            for member in self._members
            if member not in behind
        }

    async def _copy(self, folder: Path, members: list[_Member]) -> None:
        from ray_agents.documents.store import lock_of, revision

        lock = FileLock(lock_of(folder), thread_local=False)
        try:
            lock.acquire(timeout=0)
        except Timeout:  # it is being updated, so a later search tries again
            return
        try:
            now, name = revision(folder), f"{folder.name}-{time.time_ns()}"
            writers = [*{member.node: member for member in members}.values()]
            chunks = _chunks(folder)
            while writers and (chunk := await asyncio.to_thread(next, chunks, None)):
                path, offset, data = chunk
                sent = [
                    member.actor.write.remote(member.root / name / path, offset, data) for member in writers
                ]
                for member, error in zip(
                    writers[:], await asyncio.gather(*sent, return_exceptions=True), strict=True
                ):
                    if isinstance(error, Exception):  # as when its disk is full
                        self._false_starts[member.node] += 1
                        writers.remove(member)
                        self._lose(member, error)
        finally:
            lock.release()
        for member in writers:
            if earlier := self._copies.get((member.node, folder)):
                member.actor.delete.remote(earlier[1])
            self._copies[member.node, folder] = (now, member.root / name)


def _chunks(folder: Path) -> Iterator[tuple[Path, int, bytes]]:
    """SQLite's log goes first. A reader that closes may then move it into the database, which is safe."""
    for path in sorted(folder.rglob("*"), key=lambda path: not path.name.endswith("-wal")):
        if path.is_file() and not path.name.endswith("-shm"):
            with suppress(FileNotFoundError), path.open("rb") as file:
                while (data := file.read(CHUNK)) or not file.tell():
                    yield path.relative_to(folder), file.tell() - len(data), data
                    if not data:
                        break
