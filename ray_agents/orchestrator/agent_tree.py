"""One run's tree of agents: spawning, routing messages, waiting, and ending each agent."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable

import anyio

from ray_agents.core import events as ev
from ray_agents.core.answer import list_findings
from ray_agents.core.codec import check_storable
from ray_agents.core.errors import ToolError
from ray_agents.core.evidence import Cited
from ray_agents.core.host import Send, Spawn, Wait
from ray_agents.core.input import InputReply
from ray_agents.core.progress import AgentProgress
from ray_agents.core.result import Report
from ray_agents.core.specs import USER, AgentSpec
from ray_agents.orchestrator.scheduler import Scheduler
from ray_agents.orchestrator.spawn import describe_agent
from ray_agents.orchestrator.state import RunState

PARENT_SHARE = 0.15  # of an agent's money, kept from its children so that it can read their reports
MAX_CRASHES = 4  # in a row, with nothing done between them


class AgentTree:
    def __init__(self, state: RunState, scheduler: Scheduler) -> None:
        self.state = state
        self.scheduler = scheduler
        self.agents = state.progress.agents
        self.children: defaultdict[str, list[str]] = defaultdict(list)
        self.running: defaultdict[str, set[str]] = defaultdict(set)  # children, by parent
        self.closed = False
        self.next_deadline = 0.0  # none can pass before this time of day
        self._changed: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        for id, agent in self.agents.items():
            self.children[agent.spec.parent].append(id)
            if not agent.report:
                self.running[agent.spec.parent].add(id)

    def at_work(self) -> list[str]:
        """The agents that have not ended."""
        return [id for running in self.running.values() for id in running]

    def spawn(self, parent: str, request: Spawn, *, answers: bool = False, among: int = 4) -> str:
        state = self.state
        if id := state.effects.get(request.key):
            return id
        if self.closed:
            raise ToolError("The run has ended.")
        if parent != USER:
            self._check_room_in_tree(parent)
        spec = describe_agent(state, parent, request, answers=answers, among=among)
        check_storable(spawned := ev.AgentSpawned(spec, request.key, agent=parent))
        if parent != USER and math.isfinite(room := state.ledger.room(parent)):
            state.record(ev.HeldBack(max(PARENT_SHARE * room, state.ledger.holdback(parent)), agent=parent))
        state.record(spawned)
        self.children[parent].append(spec.id)
        self._start(spec)
        return spec.id

    def send(self, sender: str, request: Send) -> str:
        if request.to is None:
            receivers = [id for id in self.children[sender] if id in self.running[sender]]
            for id in receivers:
                self.send(sender, Send(f"{request.key}/{id}", id, request.body))
            return f"Sent to {_some(receivers)}." if receivers else "Undelivered: no agent is running."
        to = self.agents[sender].spec.parent if request.to == "parent" and sender != USER else request.to
        if request.key in self.state.effects:
            return f"Sent to {to}."
        if to == sender:
            raise ToolError("You cannot send a message to yourself.")
        mail = ev.Mail(request.key, sender, to, request.body)
        if to == USER or not (report := self._agent(to).report):
            self._post(mail)
            return f"Sent to {to}."
        spec = self.agents[to].spec
        orphan = spec.parent != USER and self.agents[spec.parent].report
        if (
            self.closed
            or orphan
            or report.status != "completed"
            or report.stop_reason in ("max_cost", "timeout")
        ):
            return f"Undelivered: {to} has ended ({report.stop_reason})."
        self._post(mail)
        self.reopen(to)
        return f"Sent to {to}, which had finished and now takes this as a follow-up task."

    async def wait(self, waiter: str, request: Wait) -> list[Report]:
        children, running = self.children[waiter], self.running[waiter]
        if unknown := set(request.agents).difference(children):
            raise ToolError(f"{min(unknown)!r} is not your child. Your children are: {_some(children)}.")
        unread = self.agents[waiter].unread if waiter != USER else {}
        awaited = set(request.agents or running | {m.sender for m in unread.values() if m.kind == "report"})

        def ready() -> bool:
            if any(mail.kind != "report" for mail in unread.values()):
                return True
            if not awaited:  # then it waits for a message, if it said for how long
                return request.timeout is None
            return running.isdisjoint(awaited) if request.until == "all" else not awaited <= running

        clock = self.state.progress.clock if request.run_clock else time.monotonic
        end = clock() + (math.inf if request.timeout is None else request.timeout)
        while not ready() and (left := end - clock()) > 0:
            with anyio.move_on_after(max(left, 0.05)):
                await self.wait_until(waiter, ready)
        return [report for id in request.agents or children if (report := self.agents[id].report)]

    async def wait_until(self, waiter: str, ready: Callable[[], bool]) -> None:
        """Sleep until `ready()`, looking again whenever a child of `waiter` ends or mail comes for it."""
        while not ready():
            self._changed[waiter].clear()
            await self._changed[waiter].wait()

    def cancel(self, caller: str, id: str) -> None:
        if caller not in self.state.progress.ancestors(self._agent(id).spec.id):
            raise ToolError(f"{id} does not work for you. Your children are: {_some(self.children[caller])}.")
        self.abort(id)

    def finish(self, report: Report) -> bool:
        """An agent that answered with mail unread must read it first."""
        agent = self.agents[report.agent]
        if report.stop_reason == "answered" and agent.unread and not agent.spec.job:
            return False
        self._end(report)
        return True

    def abort(self, id: str, error: str | None = None) -> None:
        """End an agent from outside, as cancelled or failed. Its findings are its report."""
        if not (agent := self.agents[id]).report:
            self.scheduler.stop(id)
            if error:
                self._end(Report(id, "failed", "error", list_findings(agent.findings, "error"), error=error))
            else:
                self._end(Report(id, "cancelled", "cancelled", list_findings(agent.findings, "cancelled")))

    def time_out(self, id: str) -> None:
        """End an agent that did not end itself by its deadline."""
        self.scheduler.stop(id)
        self._end(Report(id, "completed", "timeout", list_findings(self.agents[id].findings, "timeout")))

    def blame(self, id: str) -> None:
        self.scheduler.crashes[id] += 1

    def restart(self, id: str) -> None:
        """Rebuild an agent whose actor is gone."""
        self.state.write_off(id)
        agent = self.agents[id]
        if max(self.scheduler.crashes[id], agent.recoveries) >= MAX_CRASHES:
            tools = " or ".join(dict.fromkeys(agent.working_calls.values()))
            cause = f"The tool {tools}" if tools else "Its model or middleware"
            self.abort(id, f"Its actor died {MAX_CRASHES} times in a row. {cause} may be crashing it.")
        elif not agent.report:
            self.scheduler.start(id)

    def reopen(self, id: str) -> None:
        self.state.record(ev.AgentReopened(agent=id))
        self._start(self.agents[id].spec)

    def _start(self, spec: AgentSpec) -> None:
        self.running[spec.parent].add(spec.id)
        self.next_deadline = 0.0
        self.scheduler.start(spec.id)

    def _end(self, report: Report) -> None:
        id, state = report.agent, self.state
        agent = self.agents[id]
        for child in sorted(self.running[id]):  # no agent outlives the one it works for
            self.abort(child)
        state.write_off(id)
        self.scheduler.crashes.pop(id, None)
        for request in [n for n, asked in state.progress.requests.items() if asked.agent == id]:
            state.record(ev.InputGiven(InputReply(request, "none"), agent=id))
        state.record(ev.AgentFinished(report, agent=id))
        for mail in list(agent.unread.values()):
            state.record(ev.MailReturned(mail.id, agent=id))
            if mail.kind == "message":
                self._bounce(mail)
        parent = agent.spec.parent
        self.running[parent].discard(id)
        if parent != USER:
            heading = f"Status: {report.status} ({report.error or report.stop_reason})."
            body = Cited(f"{heading}\n{report.answer.text}", report.answer.passages)
            self._post(ev.Mail(f"report/{state.progress.seq}", id, parent, body, "report"))
        self._changed[parent].set()

    def _bounce(self, mail: ev.Mail) -> None:
        opening = mail.body.text[:80]
        text = f"Undelivered: {mail.to} ended before it read the message from {mail.sender}: {opening!r}"
        if mail.sender == USER or self.agents[mail.sender].report:
            self.state.warn(text)
        else:
            self._post(ev.Mail(f"{mail.id}/returned", mail.to, mail.sender, Cited(text), "notice"))

    def _post(self, mail: ev.Mail) -> None:
        self.state.record(ev.MailSent(mail, agent=mail.sender))
        self.scheduler.deliver(mail)
        self._changed[mail.to].set()

    def _agent(self, id: str) -> AgentProgress:
        if id not in self.agents:
            raise ToolError(f"There is no agent {id!r}. The agents are: {_some(list(self.agents))}.")
        return self.agents[id]

    def _check_room_in_tree(self, parent: str) -> None:
        level = self.state.run.level
        if len(self.state.progress.ancestors(parent)) > level.max_depth:
            raise ToolError(f"The team is at its greatest depth ({level.max_depth}). Do this task yourself.")
        if len(self.agents) - len(self.children[USER]) >= level.max_agents:
            raise ToolError(
                f"The run has spawned all the agents it may ({level.max_agents}). Do this task yourself."
            )


def _some(ids: list[str], most: int = 30) -> str:
    return (", ".join(ids[:most]) or "none") + (f" and {len(ids) - most} more" if len(ids) > most else "")
