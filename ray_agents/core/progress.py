"""Where a run stands, as a fold over its events. The orchestrator and every display read the same one."""

import time
from dataclasses import dataclass, field

from ray_agents.core import events as ev
from ray_agents.core.budget import Usage
from ray_agents.core.evidence import Finding, Passage
from ray_agents.core.input import InputReply
from ray_agents.core.messages import ToolCall
from ray_agents.core.result import AgentSummary, Report, Result
from ray_agents.core.specs import USER, AgentSpec, RunSpec

KEPT_PASSAGES = 5


@dataclass
class AgentProgress:
    spec: AgentSpec
    usage: Usage = field(default_factory=Usage)
    report: Report | None = None
    node: str | None = None
    pid: int | None = None
    call: ToolCall | None = None  # the tool that it is in now
    context_tokens: int = 0
    compactions: int = 0
    pending: dict[str, str] = field(default_factory=dict)  # the tools of its unfinished calls, by call id
    asking: set[str] = field(default_factory=set)  # the calls that wait for a person
    recoveries: int = 0  # from deaths of the orchestrator, since it last got anything done
    unread: dict[str, ev.Mail] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    passages: tuple[
        Passage, ...
    ] = ()  # the first that it retrieved, to show if it is cut off with no finding

    @property
    def status(self) -> str:
        if self.report:
            return self.report.status
        return "waiting" if self.asking else "running" if self.pid else "queued"

    @property
    def idle(self) -> bool:
        """It does nothing but wait, for a person or for other agents."""
        return bool(self.asking or self.pending) and not self.working_calls

    @property
    def working_calls(self) -> dict[str, str]:
        """Its unfinished calls, less those that only wait."""
        waiting = self.asking
        return {id: tool for id, tool in self.pending.items() if tool != "wait_agents" and id not in waiting}

    def summary(self) -> AgentSummary:
        spec, report = self.spec, self.report
        reason, error = (report.stop_reason, report.error) if report else (None, None)
        return AgentSummary(
            spec.id, spec.parent, spec.role, self.status, reason, error, self.node, self.pid, self.usage
        )


@dataclass
class Progress:
    spec: RunSpec
    agents: dict[str, AgentProgress] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)  # an ordered set
    result: Result | None = None
    seq: int = 0
    seconds: float = 0.0  # on the run's clock, at the last event
    requests: dict[int, ev.InputRequested] = field(default_factory=dict)  # that wait for a person
    request_ids: dict[tuple[str, str, str], int] = field(default_factory=dict)  # by agent, call and kind
    replies: dict[int, InputReply] = field(default_factory=dict)
    stopped: bool = False  # by its orchestrator, until it is resumed
    _at: float = 0.0

    @property
    def paused(self) -> bool:
        """Its clock stands still, as it does while an agent can only wait for a person."""
        if self.stopped or not self.requests:  # asked on every event
            return self.stopped
        return any(self.agents[asked.agent].idle for asked in self.requests.values())

    @property
    def usage(self) -> Usage:
        return sum((agent.usage for agent in self.agents.values()), Usage())

    def ancestors(self, id: str) -> list[str]:
        """The agent's parent, that one's parent, and so on up to `USER`."""
        parents = [] if id == USER else [self.agents[id].spec.parent]
        return parents and parents + self.ancestors(parents[0])

    def clock(self) -> float:
        """Seconds that a live run has been running. Time spent interrupted or paused does not count."""
        return self.seconds + (0.0 if self.paused else max(0.0, time.time() - self._at))

    def apply(self, event: ev.Event) -> None:
        if not isinstance(event, (ev.RunStarted, ev.RunResumed)) and not self.paused:
            self.seconds += max(0.0, event.at - self._at)
        self.seq, self._at = event.seq, event.at
        if (agent := self.agents.get(event.agent)) and _apply_to_agent(agent, event):
            return
        match event:
            case ev.AgentSpawned(spec=spec):
                self.agents[spec.id] = AgentProgress(spec)
            case ev.MailSent(mail=mail) if mail.to in self.agents:
                self.agents[mail.to].unread[mail.id] = mail
            case ev.Warned(text=text):
                self.warnings[text] = None
            case ev.InputRequested(request=request):
                self.requests[request.id] = event
                self.request_ids[event.agent, request.call_id, request.kind] = request.id
                self.agents[event.agent].asking.add(request.call_id)
            case ev.InputGiven(reply=reply):
                self.replies[reply.request] = reply
                self.agents[event.agent].asking.discard(self.requests.pop(reply.request).request.call_id)
            case ev.RunFinished(result=result):
                self.result = result
            case ev.RunResumed():
                reports = (agent.report for agent in self.agents.values())
                if self.result and any(r and r.error and r.stop_reason == "timeout" for r in reports):
                    self.seconds = 0.0  # its time went on waiting for a model that did not reply
                self.result, self.stopped = None, False
                for agent in self.agents.values():
                    agent.recoveries = agent.recoveries + (not agent.idle) if event.recovered else 0


def _apply_to_agent(agent: AgentProgress, event: ev.Event) -> bool:
    usage = agent.usage
    match event:
        case ev.Settled(cost=cost, tokens=tokens, outcome=outcome):
            usage.cost_usd += cost
            usage.unconfirmed_cost_usd += cost if outcome == "unknown" else event.unconfirmed
            usage.estimated_calls += outcome == "estimated"
            if tokens:
                usage.input_tokens += tokens.input
                usage.cached_tokens += tokens.cached
                usage.output_tokens += tokens.output
        case ev.ModelReplied():
            usage.steps += not event.closing
            agent.context_tokens = event.context_tokens or agent.context_tokens
            agent.pending = {call.id: call.name for call in event.message.calls}
            agent.recoveries = 0
        case ev.ToolStarted(call=call):
            usage.tool_calls += 1
            agent.call = call
        case ev.MessageAdded(mail_ids=mail_ids):
            agent.call = None
            if agent.pending.pop(event.message.call_id or "", None):
                agent.recoveries = 0
            for mail_id in mail_ids:
                agent.unread.pop(mail_id, None)
        case ev.MailReturned(mail_id=mail_id):
            agent.unread.pop(mail_id, None)
        case ev.Found(findings=findings):
            agent.findings += findings
        case ev.PassagesNumbered(passages=passages):
            agent.passages = (*agent.passages, *passages)[:KEPT_PASSAGES]
        case ev.ContextRewritten():
            agent.compactions += 1
        case ev.AgentStarted():
            agent.node, agent.pid = event.node, event.pid
        case ev.AgentFinished(report=report):
            agent.report, agent.call = report, None
        case ev.AgentReopened():
            agent.report, agent.recoveries = None, 0
        case _:
            return False
    return True
