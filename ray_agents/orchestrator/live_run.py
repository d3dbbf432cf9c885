"""One live run inside the orchestrator: it answers its agents' requests and carries its plan to a result."""

import asyncio
from typing import Any

import anyio

from ray_agents.core import events as ev
from ray_agents.core import host
from ray_agents.core.answer import list_findings
from ray_agents.core.errors import describe
from ray_agents.core.result import Report, Result
from ray_agents.core.specs import USER
from ray_agents.orchestrator import plans
from ray_agents.orchestrator.agent_tree import Team
from ray_agents.orchestrator.rate_limits import Pacer
from ray_agents.orchestrator.results import build_result
from ray_agents.orchestrator.scheduler import ActorStage
from ray_agents.orchestrator.services import Services
from ray_agents.orchestrator.state import Books

GRACE = 2.0  # seconds past the run's timeout, after which agents that do not respond are cut off


class LiveRun:
    def __init__(self, books: Books, stage: ActorStage, services: Services, pacer: Pacer) -> None:
        self.books = books
        self.stage = stage
        self.team = Team(books, stage)
        self._services = services
        self._pacer = pacer
        self._plan = anyio.CancelScope()

    def pick_up(self, recovered: bool) -> None:
        """Carry on after an interruption. If the run had failed, the agents that failed it try again."""
        books, team = self.books, self.team
        failed = books.progress.result is not None
        books.record(ev.RunResumed(recovered))
        for id in [id for id, agent in team.agents.items() if not agent.report]:
            team.restart(id)
        if failed:
            for id in [id for id in team.children[USER] if team.agents[id].spec.answers] or team.children[
                USER
            ]:
                if team.agents[id].status == "failed":
                    team.reopen(id)

    def cancel(self) -> None:
        self.team.closed = True
        self._plan.cancel()

    async def finish(self) -> Result:
        books, team = self.books, self.team
        timeout = books.run.level.limits.timeout
        report = error = None
        try:
            with self._plan, anyio.move_on_after(timeout and timeout + GRACE - books.progress.clock()):
                report = await plans.lead(team)
        except Exception as cause:
            error = describe(cause)
        team.closed = True
        for id in sorted(team.running[USER]):
            team.abort(id)
        report = report or self._without_answer(error)
        if sum(len(agent.findings) for agent in team.agents.values()) > 100:
            return await asyncio.to_thread(build_result, books, report)
        return build_result(books, report)

    def hear(self, event: ev.Event) -> None:
        match event:
            case ev.Settled():
                self.books.settle(event)
            case ev.Unclaimed():
                self.books.store.release(event.agent, event.key)
            case ev.Warned():
                self.books.warn(event.text)
            case _:
                self.books.record(event)

    async def answer(self, agent: str, request: host.Ask[Any]) -> Any:
        books, team = self.books, self.team
        match request:
            case host.Reserve():
                return await books.reserve(agent, request)
            case host.Finish():
                if finished := team.finish(request.report):
                    self.stage.stop(agent)
                return finished
            case host.Pace():
                return await self._pacer.wait(request.key, request.interval)
            case host.Claim():
                return await books.store.claim(agent, request.key)
            case host.Recall():
                return books.store.recall(request.prefix)
            case host.SearchDocs() | host.ReadDoc():
                return await self._services.look_up(books.run.sources.docs, request)
            case host.Relay():
                return await self._services.relay(request)
            case host.Spawn():
                return team.spawn(agent, request)
            case host.Send():
                return team.send(agent, request)
            case host.Wait():
                async with self.stage.resting(agent):
                    return await team.wait(agent, request)
            case host.ListAgents():
                return [progress.summary() for progress in team.agents.values()]
            case host.Cancel(agent=id):
                return self.cancel() if id == agent == USER else team.cancel(agent, id)
            case host.Merge():
                return books.record(ev.MergeRequested())
        raise TypeError(f"Unknown request {request!r}")

    def _without_answer(self, error: str | None) -> Report:
        findings = [finding for agent in self.team.agents.values() for finding in agent.findings]
        if error:
            return Report(USER, "failed", "error", list_findings(findings, "error"), error=error)
        if self._plan.cancel_called:
            return Report(USER, "cancelled", "cancelled", list_findings(findings, "cancelled"))
        return Report(USER, "completed", "timeout", list_findings(findings, "timeout"))
