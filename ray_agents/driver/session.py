"""The state behind a `Researcher`, and the steps that start a run.

A question goes through them once, downward: check the options, resolve them (`config`), prepare this node
(`prepare`), and submit the spec to the orchestrator, whose updates then go to the run's handle.
"""

import asyncio
import secrets
import time
import warnings
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import anyio

from ray_agents import protocol
from ray_agents.catalog.paths import home
from ray_agents.config.options import RESEARCHER_OPTIONS, Settings, check, check_text, configured_options
from ray_agents.config.plans import Plan, load_plan
from ray_agents.config.resolve import ResolvedRun, resolve_resumed_run, resolve_run
from ray_agents.core.errors import RayAgentsError, UsageError, describe
from ray_agents.core.evidence import Cited
from ray_agents.core.log import log_to_stderr, wanted_level
from ray_agents.core.resources import Resources
from ray_agents.core.result import Result
from ray_agents.core.specs import RunSpec
from ray_agents.driver.follow_up import background
from ray_agents.driver.plans import RunningPlans
from ray_agents.driver.prepare import prepare_node
from ray_agents.driver.run import Run
from ray_agents.driver.team import Team
from ray_agents.driver.traces import Traces
from ray_agents.journal import Journal, patiently
from ray_agents.runtime.launch import Runtime


@dataclass(frozen=True)
class PreparedRun:
    """A resolved run whose documents are indexed, whose model is up, and whose objects are serialized."""

    spec: RunSpec
    objects: protocol.SerializedObjects
    warnings: list[str]
    output: Any
    plan: Plan | None


class Session:
    def __init__(self, options: Mapping[str, Any]) -> None:
        log_to_stderr(wanted_level())
        self._options = configured_options() | {
            name: value for name, value in options.items() if value is not None
        }
        self._defaults = check(self._options)
        self._runtime = Runtime(
            home(), **{name: getattr(self._defaults, name) for name in RESEARCHER_OPTIONS}
        )
        self.journal = Journal(self._runtime.home, self._runtime.journal)
        self._resources = Resources()  # the local model, apart from Ray so that both can start at once
        self._connection = Resources()
        self._traces = Traces()
        self._plans = RunningPlans()
        self._closer: asyncio.Task[None] | None = None
        self._runs: dict[str, Run] = {}
        self._preparing: list[tuple[object, asyncio.Task[PreparedRun]]] = []

    async def _close_with_loop(self) -> None:
        """`asyncio.run` cancels every task as it ends, which is the last chance to close in good order."""
        try:
            await asyncio.Event().wait()
        finally:
            if self._closer:
                warnings.warn("A Researcher was not closed. Use it with `async with`.", ResourceWarning, 1)
                self._closer = None
                await self.close()

    async def drain(self, seconds: float) -> None:
        if seconds and self._runs:
            with suppress(RayAgentsError), anyio.move_on_after(seconds + 1):
                await (await self.orchestrator()).drain(seconds)

    async def close(self) -> None:
        closer, self._closer = self._closer, None
        if closer:
            closer.cancel()
        for _, task in self._preparing:
            task.cancel()
        await asyncio.gather(*(task for _, task in self._preparing), return_exceptions=True)
        await self._plans.close()
        async with self._resources, self._connection:
            self._resources, self._connection = Resources(), Resources()
        await self._traces.close()
        self.journal.close()

    async def start(
        self,
        question: str,
        options: Mapping[str, Any],
        follows: object = None,
        driven: bool = False,
        attended: bool = False,
    ) -> Run:
        """An `attended` run has a caller who can pass on what it asks of a person."""
        question, settings = check_text(question, "question"), self.settings(options)
        earlier = await self._background(follows) if follows else None
        patient = {"input_timeout": None} if attended and settings.input_timeout is None else {}
        return await self.launch(
            await self.prepare(settings, driven), question, background=earlier, **patient
        )

    async def _background(self, follows: object) -> Cited:
        if isinstance(follows, Cited):
            return follows
        if not isinstance(follows, str):
            raise UsageError(f"`follows` takes the id of one run, not {follows!r:.60}.")
        run = await self.get(follows)
        if not (result := await asyncio.to_thread(self.journal.result, run.id)):
            raise UsageError(f"Run {run.id} has not ended, so it cannot be followed up yet.")
        return background(run.spec, result)

    async def get(self, run_id: str) -> Run:
        if run_id not in self._runs:
            run_id = (await asyncio.to_thread(self.journal.find, run_id.strip().lower())).run_id
        return self._runs.get(run_id) or self._handle(await asyncio.to_thread(self.journal.spec, run_id))

    async def resume(self, run_id: str, settings: Settings, given: Mapping[str, Any]) -> Run:
        run = await self.get(run_id)
        if run.id in self._runs:
            return run
        if (await patiently(self.journal.find, run.id)).status in ("completed", "cancelled"):
            return self._handle(run.spec, None, settings.output)
        resolved = await asyncio.to_thread(resolve_resumed_run, run.spec, settings, given)
        for text in resolved.warnings:  # the result has them too, but by then the money is spent
            warnings.warn(text, stacklevel=3)
        prepared = await self._prepare(resolved, settings)
        if run.id in self._runs:
            return self._runs[run.id]
        async with self._tracking(prepared.spec, prepared.output) as (orchestrator, run):
            await orchestrator.resume(prepared.spec, prepared.objects, prepared.warnings)
        self._plans.start(prepared.plan, run)
        return run

    def settings(self, options: Mapping[str, Any]) -> Settings:
        given = {name: value for name, value in options.items() if value is not None}
        if misplaced := [name for name in RESEARCHER_OPTIONS if name in given]:
            raise UsageError(f"`{misplaced[0]}` is for a whole Researcher. Give it to Researcher(…).")
        return check(self._options | given) if given else self._defaults

    async def prepare(self, settings: Settings, driven: bool = False) -> PreparedRun:
        """Runs that start together share the work of reading files. Later ones read them afresh."""

        async def prepare() -> PreparedRun:
            try:
                return await self._prepare(await asyncio.to_thread(resolve_run, settings, driven), settings)
            finally:
                self._preparing = [entry for entry in self._preparing if entry[0] is not key]

        key = (settings, driven)
        if not (task := next((task for other, task in self._preparing if other == key), None)):
            self._preparing.append((key, task := asyncio.create_task(prepare())))
        return await asyncio.shield(task)

    async def _prepare(self, resolved: ResolvedRun, settings: Settings) -> PreparedRun:
        name = "" if resolved.spec.driven else resolved.spec.level.plan
        plan = await asyncio.to_thread(load_plan, name, settings.plan) if name else None
        resolved = await prepare_node(resolved, self._runtime.home, self._resources)
        objects = self._runtime.pack(resolved.objects)
        await self.orchestrator()
        return PreparedRun(resolved.spec, objects, resolved.warnings, settings.output, plan)

    async def launch(self, prepared: PreparedRun, question: str, **changes: Any) -> Run:
        spec = replace(
            prepared.spec, id=secrets.token_hex(6), question=question, today=date.today(), **changes
        )
        async with self._tracking(spec, prepared.output) as (orchestrator, run):
            await orchestrator.start(spec, prepared.objects, prepared.warnings)
        self._plans.start(prepared.plan, run)
        return run

    @asynccontextmanager
    async def _tracking(
        self, spec: RunSpec, output: Any
    ) -> AsyncIterator[tuple[protocol.OrchestratorClient, Run]]:
        orchestrator = await self.orchestrator()
        run = self._runs[spec.id] = self._handle(spec, orchestrator, output)
        began = time.time()
        try:
            yield orchestrator, run
            self._traces.follow(run, began)
        except asyncio.CancelledError:
            await self._suspend(run)
            raise
        except Exception as error:
            self._runs.pop(spec.id, None)
            # `get` may have given this handle out.
            run._receive(protocol.Ended(spec.id, RayAgentsError(describe(error))))
            raise

    def _handle(
        self, spec: RunSpec, orchestrator: protocol.OrchestratorClient | None = None, output: Any = None
    ) -> Run:
        return (Team if spec.driven else Run)(spec, self.journal, orchestrator, output)

    async def result_of(self, run: Run) -> Result:
        try:
            return await run.result()
        except asyncio.CancelledError:
            await self._suspend(run)
            raise

    async def _suspend(self, run: Run) -> None:
        if run.id in self._runs:
            with suppress(RayAgentsError):
                await asyncio.shield((await self.orchestrator()).suspend(run.id))

    async def orchestrator(self) -> protocol.OrchestratorClient:
        self._closer = self._closer or asyncio.create_task(self._close_with_loop())
        return await self._connection.get(self._connect)

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[protocol.OrchestratorClient]:
        async with self._runtime.open() as orchestrator:
            listener = asyncio.create_task(self._listen(orchestrator))
            try:
                yield orchestrator
            finally:
                listener.cancel()
                for id in list(self._runs):
                    self._runs.pop(id)._receive(protocol.Ended(id, protocol.interrupted(id)))

    async def _listen(self, orchestrator: protocol.OrchestratorClient) -> None:
        while True:
            for update in await orchestrator.updates():
                assert not isinstance(update, protocol.CreateWorker | protocol.RemoveWorker)
                for id in update.runs if isinstance(update, protocol.Committed) else (update.run,):
                    if run := self._runs.get(id):
                        run._receive(update)
                if isinstance(update, protocol.Ended):
                    self._runs.pop(update.run, None)
