"""The runs of one server: how many there may be at once, and taking over those that another left."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from typing import Any

from ray_agents.catalog.paths import home
from ray_agents.core.errors import RayAgentsError, describe
from ray_agents.core.events import Event
from ray_agents.core.evidence import Cited
from ray_agents.core.log import log
from ray_agents.driver.run import Run
from ray_agents.journal import Busy, Journal, RunRecord, Unavailable, patiently
from ray_agents.researcher import Researcher
from ray_agents.server.errors import Refusal
from ray_agents.server.keys import ApiKey
from ray_agents.server.metrics import Metrics
from ray_agents.server.policy import Policy
from ray_agents.server.quota import within_limit

SWEEP = 1.0  # seconds between looks for runs that nobody drives
TAKEOVERS = 32  # at once
RETRY_TAKEOVER = 60.0  # seconds after one that failed
EXPIRY = 600.0  # seconds between looks for old runs


@dataclass(frozen=True)
class Operation:
    """The operator's settings for the server as a whole."""

    keys: Sequence[ApiKey]
    max_runs: int
    expire_after: float | None  # days
    shutdown_grace: float


class Service:
    def __init__(
        self, researcher: Researcher, journal: Journal, policy: Policy, operation: Operation, metrics: Metrics
    ) -> None:
        self.researcher = researcher
        self.policy = policy
        self.journal = journal
        self.metrics = metrics
        self.stopping = False
        self._operation = operation
        self._starting = 0
        self._running: dict[str, asyncio.Task[None]] = {}
        self._waiting: set[str] = set()  # for a person, as of the last sweep
        self._takeovers: dict[str, asyncio.Task[None]] = {}
        self._not_before: dict[str, float] = {}  # for runs that could not be resumed here
        metrics.active.set_function(lambda: len(self._running))
        metrics.waiting.set_function(lambda: len(self._waiting & self._running.keys()))

    @property
    def busy(self) -> int:
        """A run that waits for a person takes no place."""
        working = sum(not task.done() and id not in self._waiting for id, task in self._running.items())
        return self._starting + len(self._takeovers) + working

    async def start(
        self, question: str, *, follows: str | Cited | None = None, key: ApiKey | None = None, **options: Any
    ) -> Run:
        self._check_room()
        self._starting += 1
        try:
            options = await asyncio.to_thread(self._admit, question, key, options)
            run = await self.researcher.start(question, follows=follows, **options)
        finally:
            self._starting -= 1
        self.metrics.started.inc()
        self._count(run)
        return run

    async def resume(self, id: str) -> None:
        """Carry on a run that failed or was interrupted."""
        self._check_room()
        self._starting += 1
        try:
            run = await self.researcher.resume(id)
        finally:
            self._starting -= 1
        if id not in self._running:
            self._not_before.pop(id, None)
            self._count(run)

    def _check_room(self) -> None:
        if self.stopping:
            raise Refusal(503, "This server is stopping. Try again.")
        if self.busy >= (most := self._operation.max_runs):
            raise Refusal(429, f"This server is at its limit of {most} runs at once. Try again soon.")

    def _admit(self, question: str, key: ApiKey | None, options: dict[str, Any]) -> dict[str, Any]:
        self.journal.ping()  # a run would wait for the database, but its caller should hear at once
        options = self.policy.confine(options)
        return (
            within_limit(key, self.journal.spending, self.policy.settings, question, options)
            if key
            else options
        )

    async def record(self, run: Run) -> RunRecord:
        return await asyncio.to_thread(self.journal.find, run.id)

    async def is_running(self, run: Run) -> bool:
        return (await self.record(run)).status == "running"

    async def current(self, run: Run) -> Run:
        """A handle on the run as it is now. If it is in the background and nobody drives it, we do."""
        if not _in_background(run) or (await self.record(run)).status != "interrupted":
            return run
        if task := self._take_over(run.id):
            await asyncio.wait([task])
        return await self.researcher.get(run.id)

    async def events(self, run: Run) -> AsyncIterator[Event]:
        """As `run.events()`, but a background run is followed from one server to the next.

        Raises:
            RayAgentsError: At the end, if the run was interrupted and does not go on.
        """
        after = 0
        while True:
            async for event in run.events(after):
                after = max(after, event.seq)
                yield event
            try:
                await run.result()
                return
            except RayAgentsError:
                if not _in_background(run) or self.stopping or run.id in self._not_before:
                    raise
            while True:
                await asyncio.sleep(0.1)
                with suppress(Unavailable):
                    run = await self.current(await self.researcher.get(run.id))
                    break

    async def sweep(self) -> None:
        """Take over background runs that nobody drives, as far as there is room. Nobody waits for others."""
        background = await asyncio.to_thread(self.journal.unfinished, "background", "true")
        attached = (
            await asyncio.to_thread(self.journal.unfinished, "background", "false") if self._running else []
        )
        self._waiting = {record.run_id for record in (*background, *attached) if record.waiting}
        left = [record for record in background if record.status == "interrupted"]
        self._not_before = {
            r.run_id: self._not_before[r.run_id] for r in left if r.run_id in self._not_before
        }
        for record in random.sample(left, len(left)):  # so that replicas seldom go for the same one
            if len(self._takeovers) < TAKEOVERS and (record.waiting or self.busy < self._operation.max_runs):
                self._take_over(record.run_id)

    async def keep_sweeping(self) -> None:
        while True:
            try:
                await self.sweep()
                self.metrics.journal_up.set(1)
            except RayAgentsError as error:
                log.info("the journal does not answer", error=str(error))
                self.metrics.journal_up.set(0)
            await asyncio.sleep(SWEEP)

    async def keep_expiring(self) -> None:
        while days := self._operation.expire_after:
            try:
                await patiently(self.journal.delete_older, time.time() - days * 86400)
            except RayAgentsError as error:
                log.warning("old runs not deleted", error=str(error))
            await asyncio.sleep(min(EXPIRY, max(SWEEP, days * 86400)))

    async def stop(self) -> None:
        """Let calls in flight end, and release every run for another server to take over."""
        self.stopping = True
        for task in (takeovers := list(self._takeovers.values())):
            task.cancel()
        await asyncio.gather(*takeovers, return_exceptions=True)
        await self.researcher.close(self._operation.shutdown_grace)

    def _take_over(self, id: str) -> asyncio.Task[None] | None:
        due = time.monotonic() >= self._not_before.get(id, 0)
        if due and not self.stopping and id not in self._takeovers and id not in self._running:
            self._takeovers[id] = task = asyncio.create_task(self._resume(id))
            task.add_done_callback(lambda _: self._takeovers.pop(id))
        return self._takeovers.get(id)

    async def _resume(self, id: str) -> None:
        try:
            if (await asyncio.to_thread(self.journal.find, id)).status == "interrupted":
                self._count(await self.researcher.resume(id))
                self._not_before.pop(id, None)
                self.metrics.taken_over.inc()
        except (Busy, Unavailable):  # another server was faster, or the next sweep will try again
            pass
        except Exception as error:
            log.warning("run not resumed", run_id=id, error=describe(error))
            self.metrics.errors.labels("takeover_failed").inc()
            self._not_before[id] = time.monotonic() + RETRY_TAKEOVER

    def _count(self, run: Run) -> None:
        async def wait() -> None:
            try:
                self.metrics.finished(await run.result())
            except RayAgentsError:
                self.metrics.errors.labels("run_interrupted").inc()
            finally:
                self._running.pop(run.id, None)

        self._running[run.id] = asyncio.create_task(wait())


@asynccontextmanager
async def open_service(
    options: dict[str, Any], policy: Policy, operation: Operation, metrics: Metrics
) -> AsyncIterator[Service]:
    """A mistake of the operator's shows here, and the first caller waits for nothing to start."""
    async with Researcher(**options) as researcher:
        await researcher.prepare()
        await researcher.warm()
        with closing(Journal(home(), policy.settings.journal)) as journal:
            journal.spending.set_limits({key.name: key.limits for key in operation.keys})
            service = Service(researcher, journal, policy, operation, metrics)
            chores = [*map(asyncio.create_task, (service.keep_sweeping(), service.keep_expiring()))]
            try:
                yield service
            finally:
                for chore in chores:
                    chore.cancel()
                await service.stop()


def _in_background(run: Run) -> bool:
    return run.spec.labels.get("background") == "true"
