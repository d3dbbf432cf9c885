"""One live run inside the orchestrator: it answers its agents' requests, and runs its plan."""

import asyncio
import math
import time
from typing import Any

import anyio

from ray_agents.core import events as ev
from ray_agents.core import host
from ray_agents.core.answer import list_findings
from ray_agents.core.errors import describe
from ray_agents.core.evidence import Finding
from ray_agents.core.result import Report, Result
from ray_agents.core.specs import USER
from ray_agents.core.team_requests import TeamAsk
from ray_agents.findings.entailment import entail
from ray_agents.models.credentials import sign
from ray_agents.orchestrator import plans
from ray_agents.orchestrator.agent_tree import AgentTree
from ray_agents.orchestrator.input_requests import InputRequests
from ray_agents.orchestrator.rate_limits import Pacer
from ray_agents.orchestrator.results import build_result
from ray_agents.orchestrator.scheduler import Scheduler
from ray_agents.orchestrator.services import Services
from ray_agents.orchestrator.state import RunState
from ray_agents.orchestrator.team_requests import answer_team

GRACE = 2.0  # seconds past the run's timeout, after which agents that do not respond are cut off
AGENT_GRACE = 1.0  # the same for an agent's own deadline. It comes out of its reader's time


class LiveRun:
    def __init__(self, state: RunState, scheduler: Scheduler, services: Services, pacer: Pacer) -> None:
        self.state = state
        self.scheduler = scheduler
        self.tree = AgentTree(state, scheduler)
        self._inputs = InputRequests(self.tree)
        self._services = services
        self._pacer = pacer
        self._plan = anyio.CancelScope()
        self._in_time = anyio.CancelScope()

    def resume(self, recovered: bool) -> None:
        """Carry on after an interruption. If the run had failed, the agents that failed it try again."""
        state, tree = self.state, self.tree
        failed = state.progress.result is not None
        state.record(ev.RunResumed(recovered, state.run.level.limits.max_cost))
        for id in [id for id, agent in tree.agents.items() if not agent.report]:
            tree.restart(id)
        if failed:
            for id in [id for id in tree.children[USER] if tree.agents[id].spec.answers] or tree.children[
                USER
            ]:
                if tree.agents[id].status == "failed":
                    tree.reopen(id)

    def cancel(self) -> None:
        self.tree.closed = True
        self._plan.cancel()

    def stop(self) -> None:
        """Take every agent off its actor, and stop the clock, until `resume`."""
        self.state.progress.stopped = True
        for id in self.tree.at_work():
            self.scheduler.stop(id)

    def check(self, now: float) -> None:
        """Called a few times a second for every run, so there is usually nothing to do."""
        progress = self.state.progress
        due = now >= self.tree.next_deadline or progress.request_ids
        if due and not self.tree.closed and not progress.stopped:
            self._inputs.check()
            self._check_deadlines()

    def _check_deadlines(self) -> None:
        """Agents keep to their own deadlines, unless they are blocked or their node froze."""
        now, timeout = self.state.progress.clock(), self.state.run.level.limits.timeout or math.inf
        if now > timeout + GRACE:
            self._in_time.cancel()
        agents = {id: self.tree.agents[id] for id in self.tree.at_work()}
        deadlines = {id: a.spec.deadline for id, a in agents.items() if a.spec.deadline is not None}
        self.tree.next_deadline = time.time() + min([timeout, *deadlines.values()]) - now
        for id, deadline in deadlines.items():
            if not agents[id].report and deadline < timeout and now > deadline + AGENT_GRACE:
                self._warn_if_silent(id)
                self.tree.time_out(id)

    def _warn_if_silent(self, id: str) -> None:
        if self.scheduler.is_silent(id):
            tools = " or ".join(dict.fromkeys(self.tree.agents[id].working_calls.values()))
            cause = f"The tool {tools} blocked its actor, or its" if tools else "Its actor is blocked, or its"
            self.state.warn(
                f"An agent did not respond, and was cut off with its findings. {cause} node froze."
            )

    async def finish(self) -> Result:
        state, tree = self.state, self.tree
        report = error = None
        try:
            with self._plan, self._in_time:
                report = await plans.lead(tree)
        except Exception as cause:
            error = describe(cause)
        tree.closed = True
        for id in tree.at_work():
            self._warn_if_silent(id)
        for id in sorted(tree.running[USER]):
            tree.abort(id)
        report = report or self._without_answer(error)
        if sum(len(agent.findings) for agent in tree.agents.values()) > 100:
            return await asyncio.to_thread(build_result, state, report)
        return build_result(state, report)

    def handle_event(self, event: ev.Event) -> None:
        match event:
            case ev.Settled():
                self.state.settle(event)
            case ev.Unclaimed():
                self.state.store.release(event.agent, event.key)
            case ev.Warned():
                self.state.warn(event.text)
            case ev.ModelReplied() | ev.ToolFinished():
                self.state.record(event)
                if isinstance(event, ev.ModelReplied) or not self.tree.agents[event.agent].working_calls:
                    self.scheduler.clear(event.agent)
            case _:
                self.state.record(event)

    async def answer(self, agent: str, request: host.Ask[Any]) -> Any:
        state, tree = self.state, self.tree
        match request:
            case host.Reserve():
                return await state.reserve(agent, request)
            case host.Finish():
                if finished := tree.finish(request.report):
                    self.scheduler.stop(agent)
                return finished
            case host.Pace():
                return await self._pacer.wait(request.key, request.interval)
            case host.Claim():
                return await state.store.claim(agent, request.key)
            case host.Recall():
                return state.store.recall(request.prefix)
            case host.LookUp():
                return await self._services.look_up(state.run.sources, request)
            case host.Entail():
                return await asyncio.to_thread(entail, request.model, request.pairs)
            case host.Relay():
                return await self._services.relay(request)
            case host.Sign():
                return await sign(request)
            case host.Spawn():
                return tree.spawn(agent, request)
            case host.Send():
                return tree.send(agent, request)
            case host.Wait():
                async with self.scheduler.waiting(agent):
                    return await tree.wait(agent, request)
            case host.RequestInput():
                return await self._inputs.ask(agent, request)
            case host.GiveInput():
                return self._inputs.give(request.reply)
            case host.ListAgents():
                return [progress.summary() for progress in tree.agents.values()]
            case host.Cancel(agent=id):
                return self.cancel() if id == agent == USER else tree.cancel(agent, id)
            case host.ListFindings():
                return [finding for id in request.agents for finding in tree.agents[id].findings]
            case TeamAsk():
                return await answer_team(tree, request)
            case host.Merge():
                return state.record(ev.MergeRequested())
        raise TypeError(f"Unknown request {request!r}")

    def _without_answer(self, error: str | None) -> Report:
        findings = [finding for agent in self.tree.agents.values() for finding in agent.findings]
        retrieved = dict.fromkeys(p for a in self.tree.agents.values() if not a.findings for p in a.passages)
        findings += [Finding(" ".join(passage.text.split()), (passage,)) for passage in retrieved]
        if error:
            return Report(USER, "failed", "error", list_findings(findings, "error"), error=error)
        if self._plan.cancel_called:
            return Report(USER, "cancelled", "cancelled", list_findings(findings, "cancelled"))
        return Report(USER, "completed", "timeout", list_findings(findings, "timeout"))
