"""Runs plans in the caller's process, so that one that blocks or crashes cannot stop the orchestrator."""

import asyncio
import traceback
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ray_agents.config.extensions import keys_for
from ray_agents.config.plans import Plan
from ray_agents.core import events as ev
from ray_agents.core import host
from ray_agents.core.errors import OverBudget, RayAgentsError, ToolError, describe
from ray_agents.core.evidence import Cited
from ray_agents.core.result import Report, Result
from ray_agents.core.specs import USER, RunSpec
from ray_agents.core.team_requests import EndPlan, WaitOnce
from ray_agents.driver.run import Run
from ray_agents.driver.team import Team


class RunningPlans:
    """A task for each live run that has a plan. It starts from the top again whenever the run is resumed."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, plan: Plan | None, run: Run) -> None:
        if plan:
            self._tasks.add(task := asyncio.create_task(_lead(plan, run)))
            task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


async def _lead(plan: Plan, run: Run) -> None:
    team = _PlanTeam(run)
    leading = asyncio.create_task(_lead_to_the_end(plan, team))
    try:
        await run._ended.wait()
        if team.ending:  # it ended the run itself, and may have more to do with the result
            await asyncio.wait([leading])
    finally:
        leading.cancel()
        await asyncio.wait([leading])


async def _lead_to_the_end(plan: Plan, team: "_PlanTeam") -> None:
    with suppress(RayAgentsError):  # the run has ended or was interrupted, and its handle says which
        try:
            answer = await plan(team)
            await (team.merge() if answer is None or isinstance(answer, Result) else team.finish(answer))
        except OverBudget:
            await team.merge()
        except (Exception, SystemExit) as error:
            await team.finish(_failure(team.spec, error))


class _PlanTeam(Team):
    """The plan's own handle. Whoever started the run has another, whose messages are no part of a replay."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.spec, run._journal, run._orchestrator)
        self.ending = False
        self._run = run
        self._spawned: dict[str, None] = {}  # by this pass through the plan, in order

    async def result(self) -> Result:
        return await self._run.result()

    def events(self, after: int = 0) -> AsyncIterator[ev.Event]:
        return self._run.events(after)

    async def wait(
        self, *agents: str, until: Literal["all", "first"] = "all", timeout: float | None = None
    ) -> list[Report]:
        return await self._once(WaitOnce("", host.Wait(until, agents or tuple(self._spawned), timeout)))

    async def _ask(self, request: host.Ask[host.T]) -> host.T:
        if self._run._ended.is_set():  # by now, a resume may have the plan at work again
            raise ToolError(f"Run {self.id} has ended.")
        self.ending |= isinstance(request, EndPlan)
        reply = await super()._ask(request)
        if isinstance(request, host.Spawn):
            self._spawned[str(reply)] = None
        return reply


def _failure(run: RunSpec, error: BaseException) -> Report:
    ours = Path(__file__).parents[1]
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not Path(f.filename).is_relative_to(ours)
    ]
    place = f" at {Path(frames[0].filename).name}:{frames[0].lineno}" if frames else ""
    text = f"The plan failed{place}: {describe(error)}"
    for key in keys_for(run).values():
        text = text.replace(key, "(key removed)") if len(key) >= 8 else text
    return Report(USER, "failed", "error", Cited(""), error=text)
