"""The runs of one server: how many there may be at once, and which carry on after a restart."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from typing import Any

from ray_agents.catalog.paths import home
from ray_agents.core.errors import RayAgentsError
from ray_agents.core.evidence import Cited
from ray_agents.core.log import log
from ray_agents.driver.run import Run
from ray_agents.journal import Journal, RunRecord
from ray_agents.researcher import Researcher
from ray_agents.server.errors import Refusal
from ray_agents.server.policy import Policy


class Service:
    def __init__(self, researcher: Researcher, journal: Journal, policy: Policy, max_runs: int) -> None:
        self.researcher = researcher
        self.policy = policy
        self.journal = journal
        self._max_runs = max_runs
        self._starting = 0
        self._running: set[asyncio.Task[None]] = set()

    @property
    def busy(self) -> int:
        return self._starting + sum(not task.done() for task in self._running)

    async def start(self, question: str, *, follows: str | Cited | None = None, **options: Any) -> Run:
        if self.busy >= self._max_runs:
            raise Refusal(
                429, f"This server is at its limit of {self._max_runs} runs at once. Try again soon."
            )
        self._starting += 1
        try:
            options = await asyncio.to_thread(self.policy.confine, options)
            run = await self.researcher.start(question, follows=follows, **options)
        finally:
            self._starting -= 1
        self._count(run)
        return run

    async def record(self, run: Run) -> RunRecord:
        return await asyncio.to_thread(self.journal.find, run.id)

    async def is_running(self, run: Run) -> bool:
        return (await self.record(run)).status == "running"

    async def pick_up(self) -> None:
        """Resume the background runs that an earlier server left. Nobody waits for its other runs."""
        for record in await self.researcher.runs(background="true"):
            if record.status == "interrupted":
                try:
                    self._count(await self.researcher.resume(record.run_id))
                except RayAgentsError as error:
                    log.warning("run not resumed", run_id=record.run_id, error=str(error))

    def _count(self, run: Run) -> None:
        async def wait() -> None:
            with suppress(RayAgentsError):
                await run.result()

        self._running.add(task := asyncio.create_task(wait()))
        task.add_done_callback(self._running.discard)


@asynccontextmanager
async def open_service(options: dict[str, Any], policy: Policy, max_runs: int) -> AsyncIterator[Service]:
    """A mistake of the operator's shows here, and the first caller waits for nothing to start."""
    async with Researcher(**options) as researcher:
        await researcher.prepare()
        await researcher.warm()
        with closing(Journal(home())) as journal:
            service = Service(researcher, journal, policy, max_runs)
            await service.pick_up()
            yield service
