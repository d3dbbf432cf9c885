"""The front door, and the one place where the parts are put together."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Self, Unpack

from ray_agents.catalog.paths import home
from ray_agents.core.errors import RayAgentsError, UsageError
from ray_agents.core.evidence import Cited
from ray_agents.core.kit import Resources
from ray_agents.core.log import log_to_stderr, wanted_level
from ray_agents.core.result import Result
from ray_agents.core.specs import RunSpec
from ray_agents.front.assembly import Recipe, assemble, reassemble
from ray_agents.front.batch import Batch, Item
from ray_agents.front.follow_up import background
from ray_agents.front.options import WHOLE, Options, Settings, ambient, check
from ray_agents.front.provisions import provide
from ray_agents.front.run import Run, Team, checked_text
from ray_agents.front.traces import Traces
from ray_agents.journal import Journal, RunRecord
from ray_agents.runtime.hub import Runtime
from ray_agents.team import wire


@dataclass(frozen=True)
class _Ready:
    """A recipe whose documents are indexed, whose model is up, and whose kit can travel."""

    spec: RunSpec
    kit: wire.Packed
    warnings: list[str]
    output: Any


class Researcher:
    """Answers questions, any number at once. Use it with `async with`.

    Its options are defaults for its calls. Ray starts with the first run, and stops with the block.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self._options = ambient() | {name: value for name, value in options.items() if value is not None}
        self._whole = check(self._options)
        self._runtime = Runtime(home(), **{name: getattr(self._whole, name) for name in WHOLE})
        self._journal = Journal(self._runtime.home)
        self._resources = Resources()  # the local model, apart from Ray so that both can start at once
        self._hubs = Resources()
        self._traces = Traces()
        self._runs: dict[str, Run] = {}
        self._preparing: list[tuple[object, asyncio.Task[_Ready]]] = []
        log_to_stderr(wanted_level())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Stop the actors, and Ray if we started it. Unfinished runs can be resumed."""
        for _, task in self._preparing:
            task.cancel()
        await asyncio.gather(*(task for _, task in self._preparing), return_exceptions=True)
        async with self._resources, self._hubs:
            self._resources, self._hubs = Resources(), Resources()
        await self._traces.close()
        self._journal.close()

    async def prepare(self) -> None:
        """Check the options, index the documents and start the local model now, not with the first run."""
        await self._prepare(self._whole)

    async def warm(self) -> None:
        """Start Ray and the whole pool of actors now, so that no run waits for them."""
        await (await self._hub()).warm()

    async def ask(self, question: str, *, follows: str | None = None, **options: Unpack[Options]) -> Result:
        """Research a question. If this call is cancelled, the run stops and can be resumed."""
        return await self._see_through(await self.start(question, follows=follows, **options))

    async def start(
        self, question: str, *, follows: str | Cited | None = None, **options: Unpack[Options]
    ) -> Run:
        """Begin a run and return its handle. It `follows` a finished run's id, or an exchange of your own."""
        question = checked_text(question, "question")
        earlier = await self._background(follows) if follows and isinstance(follows, str) else follows or None
        return await self._launch(await self._prepare(self._settings(options)), question, background=earlier)

    async def team(self, question: str, **options: Unpack[Options]) -> Team:
        """Begin a run in which your code spawns the agents. `question` is what the merger will answer."""
        question = checked_text(question, "question")
        team = await self._launch(await self._prepare(self._settings(options), driven=True), question)
        assert isinstance(team, Team)
        return team

    async def resume(self, run_id: str, **options: Unpack[Options]) -> Run:
        """Carry on an interrupted or failed run. Of the options, it takes only the Python objects."""
        settings, run = self._settings(options), await self.get(run_id)
        if run.id in self._runs:
            return run
        if self._journal.find(run.id).status in ("completed", "cancelled"):
            return self._handle(run.spec, None, settings.output)
        ready = await self._make_ready(await asyncio.to_thread(reassemble, run.spec, settings), settings)
        if run.id in self._runs:
            return self._runs[run.id]
        async with self._tracking(ready.spec, ready.output) as (hub, run):
            await hub.resume(ready.spec, ready.kit)
        return run

    async def get(self, run_id: str) -> Run:
        """A handle on any run in the journal, even one that another process drives. A prefix will do."""
        if run_id not in self._runs:
            run_id = (await asyncio.to_thread(self._journal.find, run_id.strip().lower())).run_id
        return self._runs.get(run_id) or self._handle(await asyncio.to_thread(self._journal.spec, run_id))

    async def runs(self, limit: int = -1, **labels: str) -> list[RunRecord]:
        """The runs in the journal that have these labels, newest first."""
        return await asyncio.to_thread(self._journal.runs, limit, **labels)

    async def delete(self, run_id: str) -> None:
        """Remove a run that is not running from the journal."""
        await asyncio.to_thread(self._journal.delete, (await self.get(run_id)).id)

    async def ask_many(
        self,
        questions: Iterable[str | Mapping[str, Any]],
        *,
        name: str | None = None,
        concurrency: int = 32,
        max_cost_each: float | None = None,
        **options: Unpack[Options],
    ) -> AsyncIterator[tuple[int, Result]]:
        """Yield each question's index and result as it ends. Here, `max_cost` caps them all together.

        A question may be a mapping with "question", an "id" and options of its own. Under the same `name`,
        a batch carries on where it stopped. Raises `OverBudget` at the end if some were never asked.
        """
        total = check({"max_cost": options.pop("max_cost", None)}).max_cost
        check({"max_concurrency": concurrency, "max_cost": max_cost_each})
        recipes: list[tuple[Settings, _Ready]] = []

        def settings_of(item: Item) -> Settings:
            own = {key: value for key, value in item.items() if key not in ("question", "id")}
            return self._settings({**options, "max_cost": max_cost_each, **own})

        async def ready(item: Item) -> _Ready:
            settings = settings_of(item)
            if not (found := next((ready for key, ready in recipes if key == settings), None)):
                recipes[:] = [(settings, found := await self._prepare(settings)), *recipes[:63]]
            return found

        async def cap_of(item: Item) -> float | None:
            spec = (await ready(item)).spec
            if total is not None and (unpriced := [m.name for m in spec.models.values() if m.price is None]):
                raise UsageError(
                    f"A dollar cap needs a price for {unpriced[0]}. Give one with --price IN,OUT."
                )
            return spec.level.limits.max_cost

        async def ask(item: Item, cap: float | None, labels: dict[str, str]) -> Result:
            made, question = await ready(item), checked_text(item["question"], "question")
            level = replace(made.spec.level, limits=replace(made.spec.level.limits, max_cost=cap))
            run = await self._launch(made, question, level=level, labels=made.spec.labels | labels)
            return await self._see_through(run)

        async def resume(item: Item, run_id: str) -> Result:
            own = {key: value for key, value in item.items() if key not in ("question", "id")}
            return await self._see_through(await self.resume(run_id, **{**options, **own}))

        batch = Batch(name or secrets.token_hex(8), self._journal, cap_of, ask, resume)
        async with aclosing(batch.run(questions, total, concurrency)) as results:  # type: ignore[type-var]
            async for pair in results:
                yield pair

    def _settings(self, options: Mapping[str, Any]) -> Settings:
        given = {name: value for name, value in options.items() if value is not None}
        if misplaced := [name for name in WHOLE if name in given]:
            raise UsageError(f"`{misplaced[0]}` is for a whole Researcher. Give it to Researcher(…).")
        return check(self._options | given) if given else self._whole

    async def _prepare(self, settings: Settings, driven: bool = False) -> _Ready:
        """Runs that start together share the work of reading files. Later ones read them afresh."""

        async def prepare() -> _Ready:
            try:
                return await self._make_ready(await asyncio.to_thread(assemble, settings, driven), settings)
            finally:
                self._preparing = [entry for entry in self._preparing if entry[0] is not key]

        key = (settings, driven)
        if not (task := next((task for other, task in self._preparing if other == key), None)):
            self._preparing.append((key, task := asyncio.create_task(prepare())))
        return await asyncio.shield(task)

    async def _make_ready(self, recipe: Recipe, settings: Settings) -> _Ready:
        recipe = await provide(recipe, self._runtime.home, self._resources)
        kit = self._runtime.pack(recipe.kit)
        await self._hub()
        return _Ready(recipe.spec, kit, recipe.warnings, settings.output)

    async def _launch(self, ready: _Ready, question: str, **changes: Any) -> Run:
        spec = replace(ready.spec, id=secrets.token_hex(6), question=question, today=date.today(), **changes)
        async with self._tracking(spec, ready.output) as (hub, run):
            await hub.start(spec, ready.kit, ready.warnings)
        return run

    @asynccontextmanager
    async def _tracking(self, spec: RunSpec, output: Any) -> AsyncIterator[tuple[wire.Hub, Run]]:
        hub = await self._hub()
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

    def _handle(self, spec: RunSpec, hub: wire.Hub | None = None, output: Any = None) -> Run:
        return (Team if spec.driven else Run)(spec, self._journal, hub, output)

    async def _see_through(self, run: Run) -> Result:
        try:
            return await run.result()
        except asyncio.CancelledError:
            await self._suspend(run)
            raise

    async def _suspend(self, run: Run) -> None:
        if run.id in self._runs:
            with suppress(RayAgentsError):
                await asyncio.shield((await self._hub()).suspend(run.id))

    async def _background(self, run_id: str) -> Cited:
        run = await self.get(run_id)
        if not (result := await asyncio.to_thread(self._journal.result, run.id)):
            raise UsageError(f"Run {run.id} has not ended, so it cannot be followed up yet.")
        return background(run.spec, result)

    async def _hub(self) -> wire.Hub:
        return await self._hubs.get(self._open_hub)

    @asynccontextmanager
    async def _open_hub(self) -> AsyncIterator[wire.Hub]:
        async with self._runtime.open() as hub:
            listener = asyncio.create_task(self._listen(hub))
            try:
                yield hub
            finally:
                listener.cancel()
                for id in list(self._runs):
                    self._runs.pop(id)._hear(wire.Ended(id, wire.interrupted(id)))

    async def _listen(self, hub: wire.Hub) -> None:
        while True:
            for news in await hub.news():
                assert not isinstance(news, wire.Hire)
                for id in news.runs if isinstance(news, wire.Advanced) else (news.run,):
                    if run := self._runs.get(id):
                        run._hear(news)
                if isinstance(news, wire.Ended):
                    self._runs.pop(news.run, None)


def ask(question: str, *, follows: str | None = None, **options: Unpack[Options]) -> Result:
    """Research one question, and block until there is a result. It works in a notebook too."""
    loop = asyncio.new_event_loop()

    async def research() -> Result:
        async with Researcher(**options) as researcher:
            return await researcher.ask(question, follows=follows)

    # On a thread of its own, since this one may have a loop running already.
    with ThreadPoolExecutor(1, "ask") as thread:
        task = loop.create_task(research())
        ended = thread.submit(loop.run_until_complete, asyncio.wait([task]))
        try:
            ended.result()
        finally:  # after Ctrl-C, let it stop its actors
            loop.call_soon_threadsafe(task.cancel)
            ended.result()
            thread.submit(loop.run_until_complete, loop.shutdown_default_executor()).result()
            loop.close()
    return task.result()
