"""The caller's side of the actors: it creates them all, carries calls to them, and replaces the dead."""

import asyncio
import pickle
import sys
from collections import Counter
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import anyio
import ray
from ray.exceptions import RayError, RuntimeEnvSetupError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ray_agents import protocol
from ray_agents.core.errors import RayAgentsError, describe
from ray_agents.core.host import Ask, Cancel
from ray_agents.core.log import log, wanted_level
from ray_agents.core.specs import USER, RunSpec
from ray_agents.journal import Journal, patiently
from ray_agents.runtime.actors import AgentActor, Call, OrchestratorActor, Setup
from ray_agents.runtime.serialization import check_nodes

MAX_FALSE_STARTS = 3  # of the orchestrator, in a row
CLOSING_SECONDS = 10.0
SHARING_SECONDS = 5.0  # for a scarce resource to be granted again, before agents share an actor that has it


@dataclass
class _Live:
    spec: RunSpec
    objects: protocol.SerializedObjects
    launched: bool = False  # an orchestrator has confirmed it
    cancelled: bool = False


class ActorPool:
    """An `OrchestratorClient` for an orchestrator in an actor. Ray must stay connected while it is open."""

    def __init__(
        self, home: Path, journal: str | None, max_actors: int | None, placement_timeout: float
    ) -> None:
        self._journal = Journal(home, journal, lazy=True)
        self._journal_url = journal
        self._setup = Setup(home, ray.get_runtime_context().get_node_id(), sys.path[:], wanted_level())
        cpus = ray.cluster_resources().get("CPU", 0)
        self._max_actors = max_actors or max(4, int(2 * cpus))
        self._placement_timeout = placement_timeout
        self._updates: protocol.Outbox[protocol.ToCaller] = protocol.Outbox()
        self._calls: protocol.Outbox[Call] = protocol.Outbox()
        self._open: dict[int, tuple[Call, asyncio.Future[Any]]] = {}
        self._request_ids = count()
        self._runs: dict[str, _Live] = {}
        self._workers: dict[int, protocol.Needs | None] = {}  # each one's needs, once it has started
        self._actors_on: Counter[str] = Counter()  # by node, with those that failed to start there
        self._checks: dict[tuple[str, ...], asyncio.Task[None]] = {}
        self._failure: RayAgentsError | None = None
        self._task = asyncio.create_task(self._supervise())

    async def start(self, spec: RunSpec, objects: protocol.SerializedObjects, warnings: list[str]) -> None:
        await self._launch("start", spec, objects, warnings)

    async def resume(self, spec: RunSpec, objects: protocol.SerializedObjects, warnings: list[str]) -> None:
        await self._launch("resume", spec, objects, warnings)

    async def _launch(
        self, method: str, spec: RunSpec, objects: protocol.SerializedObjects, warnings: list[str]
    ) -> None:
        await self._check(spec, objects)
        self._runs[spec.id] = _Live(spec, objects)
        await self._call(method, spec, objects, warnings)

    async def ask(self, run: str, request: Ask[Any]) -> Any:
        if request == Cancel(USER) and run in self._runs:
            self._runs[run].cancelled = True
        return await self._call("ask", run, request)

    async def suspend(self, run: str) -> None:
        await self._call("suspend", run)

    async def drain(self, seconds: float) -> None:
        await self._call("drain", seconds)

    async def warm(self) -> None:
        await self._call("warm")
        while len(self._workers) < self._max_actors - 1 or None in self._workers.values():
            await asyncio.sleep(0.02)
            await self._call("warm")

    async def updates(self) -> list[protocol.ToCaller]:
        return await self._updates.take()

    async def close(self) -> None:
        if self._runs and not self._failure and not self._task.cancelling():
            with anyio.move_on_after(CLOSING_SECONDS):
                await self._call("close")
        self._task.cancel()
        await asyncio.wait([self._task])
        self._fail(RayAgentsError("The Researcher was closed."))
        self._journal.close()

    async def _check(self, spec: RunSpec, objects: protocol.SerializedObjects) -> None:
        """Once for each set of the caller's objects, by name: a check starts a process on every node."""
        assert isinstance(objects, bytes)
        if (key := spec.needs) not in self._checks:
            self._checks[key] = asyncio.create_task(check_nodes(objects, self._setup.import_paths))
        try:
            await asyncio.shield(self._checks[key])
        except RayAgentsError:
            self._checks.pop(key, None)  # the user may mend the node and try again
            raise

    async def _call(self, method: str, *args: object) -> Any:
        if self._failure:
            raise self._failure
        call, answer = Call(next(self._request_ids), method, args), asyncio.get_running_loop().create_future()
        self._open[call.request_id] = (call, answer)
        self._calls.put(call)
        return await answer

    # The orchestrator

    async def _supervise(self) -> None:
        false_starts = 0
        while True:
            here = NodeAffinitySchedulingStrategy(self._setup.node, soft=False)
            orchestrator = None
            try:
                orchestrator = _create(OrchestratorActor, scheduling_strategy=here)
                false_starts += 1
                await orchestrator.open.remote(self._setup, self._journal_url, self._max_actors)
                false_starts = 0
                await self._drive(orchestrator)
            except Exception as error:
                cause = describe(error).strip().splitlines()[-1]
                if orchestrator is None or false_starts >= MAX_FALSE_STARTS or not _is_rays(error):
                    return self._fail(RayAgentsError(f"Ray cannot run the orchestrator: {cause}"))
                log.info("replacing the orchestrator", cause=cause)
            finally:
                _kill(orchestrator)

    async def _drive(self, orchestrator: Any) -> None:
        await self._recover(orchestrator)
        kept: dict[int, anyio.CancelScope] = {}

        async def keep(request: protocol.CreateWorker) -> None:
            with kept[request.slot]:
                await self._keep_worker(orchestrator, request)
            del kept[request.slot]

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._send, orchestrator)
            while True:
                for item in pickle.loads(await orchestrator.updates.remote()):
                    if isinstance(item, protocol.CreateWorker):
                        kept[item.slot] = anyio.CancelScope()
                        tasks.start_soon(keep, item)
                    elif isinstance(item, protocol.RemoveWorker):
                        if item.slot in kept:
                            kept[item.slot].cancel()
                    else:
                        self._receive(item)

    async def _send(self, orchestrator: Any) -> None:
        while True:
            await orchestrator.call.remote(pickle.dumps(await self._calls.take()))

    def _receive(self, item: protocol.ToCaller | protocol.Response) -> None:
        if not isinstance(item, protocol.Response):
            if isinstance(item, protocol.Ended):
                self._runs.pop(item.run, None)
            return self._updates.put(item)
        if item.request_id not in self._open:
            return None
        call, answer = self._open.pop(item.request_id)
        if call.method in ("start", "resume") and (run := self._runs.get(call.args[0].id)):
            run.launched = True
            if item.error:
                del self._runs[run.spec.id]
        if not answer.done():
            answer.set_exception(item.error) if item.error else answer.set_result(item.value)
        return None

    async def _recover(self, orchestrator: Any) -> None:
        """Have a new orchestrator take up the old one's runs, and then the calls that it left unanswered."""
        self._calls, unanswered = protocol.Outbox(), [call for call, _ in self._open.values()]
        runs = [(run.spec, run.objects, run.cancelled) for run in self._runs.values() if run.launched]
        if runs:
            await orchestrator.recover.remote(pickle.dumps(runs))
        for call in unanswered:
            begun = (
                await patiently(self._journal.last_event, call.args[0].id) if call.method == "start" else None
            )
            if begun:
                call.method, call.args = "resume", (*call.args, True)
            self._calls.put(call)

    def _fail(self, error: RayAgentsError) -> None:
        self._failure = error
        for _, answer in self._open.values():
            if not answer.done():
                answer.set_exception(error)
        for run in self._runs:
            self._updates.put(protocol.Ended(run, RayAgentsError(f"{error} {protocol.interrupted(run)}")))
        self._open.clear()
        self._runs.clear()

    # The workers

    async def _emptiest_node(self, avoid: set[str]) -> str:
        """Ray's SPREAD is best effort: for actors that reserve no CPU it often leaves a node empty."""
        nodes = [node["NodeID"] for node in await asyncio.to_thread(ray.nodes) if node["Alive"]]
        avoid = avoid - {self._setup.node}  # we are running, so ours has not frozen
        node: str = min(nodes, key=lambda id: (id in avoid, self._actors_on[id], id == self._setup.node))
        self._actors_on[node] += 1
        return node

    async def _keep_worker(self, orchestrator: Any, request: protocol.CreateWorker) -> None:
        """Keep one worker for as long as it lives, and then tell the orchestrator."""
        needs = request.needs
        scarce = bool(needs.resources) and needs in self._workers.values()
        patience = min(SHARING_SECONDS, self._placement_timeout) if scarce else self._placement_timeout
        self._workers[request.slot], worker, unplaced = None, None, None
        node = ""
        try:
            node = "" if needs.resources else await self._emptiest_node(request.avoid)
            where = NodeAffinitySchedulingStrategy(node, soft=False) if node else "SPREAD"
            worker = _create(AgentActor, scheduling_strategy=where, **_asking_for(needs))
            with anyio.fail_after(patience):
                await worker.open.remote(self._setup, orchestrator, request.slot)
            self._workers[request.slot] = needs
            await worker.serve.remote()
        except TimeoutError:
            wanted = f" with {_described(needs)}" if needs else ""
            unplaced = (
                f"Ray placed no actor{wanted} in {patience:g} s. Add a node, or raise placement_timeout."
            )
        except (ValueError, TypeError) as error:
            unplaced = f"Ray refuses an actor with {_described(needs)}: {error}"
        except RuntimeEnvSetupError as error:
            unplaced = f"Ray could not set up the role's runtime_env: {str(error).strip().splitlines()[-1]}"
        except RayError as error:
            log.info("a worker died", slot=request.slot, cause=type(error).__name__)
            if self._workers[request.slot] is None and isinstance(error, ray.exceptions.RayTaskError):
                unplaced = f"An actor could not start: {describe(error.cause)}"
        finally:
            self._actors_on[node] -= self._workers.pop(request.slot) is not None
            _kill(worker)
        self._calls.put(Call(next(self._request_ids), "slot_lost", (request.slot, unplaced)))


def _create(kind: type, **options: Any) -> Any:
    # Agents mostly wait, so they reserve no CPU: parents could otherwise starve their children.
    options = {"num_cpus": 0, "max_concurrency": 100_000, "enable_task_events": False} | options
    return ray.remote(kind).options(**options).remote()


def _described(needs: protocol.Needs) -> str:
    wanted = [needs.resources and str(needs.resources), needs.runtime_env and "the role's runtime_env"]
    return " and ".join(part for part in wanted if isinstance(part, str))


def _asking_for(needs: protocol.Needs) -> dict[str, Any]:
    resources = needs.resources
    named = {"cpu": "num_cpus", "gpu": "num_gpus", "memory": "memory"}
    named |= {option: option for option in named.values()}
    own = {named[name.lower()]: amount for name, amount in resources.items() if name.lower() in named}
    custom = {name: amount for name, amount in resources.items() if name.lower() not in named}
    return own | {"resources": custom, "runtime_env": needs.runtime_env or None}


def _kill(actor: Any) -> None:
    if actor is not None and ray.is_initialized():
        ray.kill(actor)


def _is_rays(error: BaseException) -> bool:
    return (
        bool(error.subgroup(RayError))
        if isinstance(error, BaseExceptionGroup)
        else isinstance(error, RayError)
    )
