"""The workings of a `Researcher`: it prepares runs, hands them to the orchestrator and passes on the news."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from ray_agents import protocol
from ray_agents.catalog.paths import home
from ray_agents.config.options import WHOLE, Settings, ambient, check
from ray_agents.config.resolve import Recipe, assemble, reassemble
from ray_agents.core.caller_objects import Resources
from ray_agents.core.errors import RayAgentsError, UsageError
from ray_agents.core.log import log_to_stderr, wanted_level
from ray_agents.core.result import Result
from ray_agents.core.specs import RunSpec
from ray_agents.driver.prepare import provide
from ray_agents.driver.run import Run, Team
from ray_agents.driver.traces import Traces
from ray_agents.journal import Journal
from ray_agents.runtime.launch import Runtime


@dataclass(frozen=True)
class Ready:
    """A recipe whose documents are indexed, whose model is up, and whose kit can travel."""

    spec: RunSpec
    kit: protocol.Packed
    warnings: list[str]
    output: Any


class Desk:
    def __init__(self, options: Mapping[str, Any]) -> None:
        log_to_stderr(wanted_level())
        self._options = ambient() | {name: value for name, value in options.items() if value is not None}
        self._whole = check(self._options)
        self._runtime = Runtime(home(), **{name: getattr(self._whole, name) for name in WHOLE})
        self.journal = Journal(self._runtime.home)
        self._resources = Resources()  # the local model, apart from Ray so that both can start at once
        self._hubs = Resources()
        self._traces = Traces()
        self._runs: dict[str, Run] = {}
        self._preparing: list[tuple[object, asyncio.Task[Ready]]] = []

    async def close(self) -> None:
        for _, task in self._preparing:
            task.cancel()
        await asyncio.gather(*(task for _, task in self._preparing), return_exceptions=True)
        async with self._resources, self._hubs:
            self._resources, self._hubs = Resources(), Resources()
        await self._traces.close()
        self.journal.close()

    async def get(self, run_id: str) -> Run:
        if run_id not in self._runs:
            run_id = (await asyncio.to_thread(self.journal.find, run_id.strip().lower())).run_id
        return self._runs.get(run_id) or self._handle(await asyncio.to_thread(self.journal.spec, run_id))

    async def resume(self, run_id: str, settings: Settings) -> Run:
        run = await self.get(run_id)
        if run.id in self._runs:
            return run
        if self.journal.find(run.id).status in ("completed", "cancelled"):
            return self._handle(run.spec, None, settings.output)
        ready = await self._make_ready(await asyncio.to_thread(reassemble, run.spec, settings), settings)
        if run.id in self._runs:
            return self._runs[run.id]
        async with self._tracking(ready.spec, ready.output) as (hub, run):
            await hub.resume(ready.spec, ready.kit)
        return run

    def settings(self, options: Mapping[str, Any]) -> Settings:
        given = {name: value for name, value in options.items() if value is not None}
        if misplaced := [name for name in WHOLE if name in given]:
            raise UsageError(f"`{misplaced[0]}` is for a whole Researcher. Give it to Researcher(…).")
        return check(self._options | given) if given else self._whole

    async def prepare(self, settings: Settings, driven: bool = False) -> Ready:
        """Runs that start together share the work of reading files. Later ones read them afresh."""

        async def prepare() -> Ready:
            try:
                return await self._make_ready(await asyncio.to_thread(assemble, settings, driven), settings)
            finally:
                self._preparing = [entry for entry in self._preparing if entry[0] is not key]

        key = (settings, driven)
        if not (task := next((task for other, task in self._preparing if other == key), None)):
            self._preparing.append((key, task := asyncio.create_task(prepare())))
        return await asyncio.shield(task)

    async def _make_ready(self, recipe: Recipe, settings: Settings) -> Ready:
        recipe = await provide(recipe, self._runtime.home, self._resources)
        kit = self._runtime.pack(recipe.kit)
        await self.hub()
        return Ready(recipe.spec, kit, recipe.warnings, settings.output)

    async def launch(self, ready: Ready, question: str, **changes: Any) -> Run:
        spec = replace(ready.spec, id=secrets.token_hex(6), question=question, today=date.today(), **changes)
        async with self._tracking(spec, ready.output) as (hub, run):
            await hub.start(spec, ready.kit, ready.warnings)
        return run

    @asynccontextmanager
    async def _tracking(self, spec: RunSpec, output: Any) -> AsyncIterator[tuple[protocol.Hub, Run]]:
        hub = await self.hub()
        run = self._runs[spec.id] = self._handle(spec, hub, output)
        began = time.time()
        try:
            yield hub, run
            self._traces.follow(run, began)
        except asyncio.CancelledError:
            await self._suspend(run)
            raise
        except Exception:
            self._runs.pop(spec.id, None)
            raise

    def _handle(self, spec: RunSpec, hub: protocol.Hub | None = None, output: Any = None) -> Run:
        return (Team if spec.driven else Run)(spec, self.journal, hub, output)

    async def see_through(self, run: Run) -> Result:
        try:
            return await run.result()
        except asyncio.CancelledError:
            await self._suspend(run)
            raise

    async def _suspend(self, run: Run) -> None:
        if run.id in self._runs:
            with suppress(RayAgentsError):
                await asyncio.shield((await self.hub()).suspend(run.id))

    async def hub(self) -> protocol.Hub:
        return await self._hubs.get(self._open_hub)

    @asynccontextmanager
    async def _open_hub(self) -> AsyncIterator[protocol.Hub]:
        async with self._runtime.open() as hub:
            listener = asyncio.create_task(self._listen(hub))
            try:
                yield hub
            finally:
                listener.cancel()
                for id in list(self._runs):
                    self._runs.pop(id)._hear(protocol.Ended(id, protocol.interrupted(id)))

    async def _listen(self, hub: protocol.Hub) -> None:
        while True:
            for news in await hub.news():
                assert not isinstance(news, protocol.Hire)
                for id in news.runs if isinstance(news, protocol.Advanced) else (news.run,):
                    if run := self._runs.get(id):
                        run._hear(news)
                if isinstance(news, protocol.Ended):
                    self._runs.pop(news.run, None)
