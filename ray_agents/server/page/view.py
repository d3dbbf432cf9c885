"""A run as the page shows it: a fold over its events, sent as updates that hold only what has changed."""

import json
from dataclasses import dataclass, field

from ray_agents.core import events as ev
from ray_agents.core.evidence import Passage, strip_markers
from ray_agents.core.messages import ToolCall
from ray_agents.core.progress import Progress
from ray_agents.core.specs import USER, RunSpec
from ray_agents.core.stop_reasons import why_stopped
from ray_agents.core.text import clip
from ray_agents.server.page import Json
from ray_agents.server.page.outcome import outcome_of, prose

TASK_SIZE, MESSAGE_SIZE, ACTION_SIZE = 600, 2000, 120  # characters
SEARCHABLE_ACTIONS = 10  # of each agent


@dataclass
class Activity:
    """What the page shows of an agent, beyond its `AgentProgress`. Times are on the run's clock."""

    began: float | None = None
    ended: float | None = None
    context: list[int | None] = field(default_factory=list)  # its size at each step; None is a compaction
    actions: list[str] = field(default_factory=list)
    trouble: str = ""  # why its last call failed, while it tries again
    introduced: bool = False  # the page has what never changes about it


class View:
    def __init__(self, spec: RunSpec) -> None:
        self.progress = Progress(spec)
        self._activity: dict[str, Activity] = {}
        self._passages: dict[Passage, Passage] = {}  # with their context and place, which citations lack
        self._changed: dict[str, None] = {}
        self._messages: list[Json] = []
        self._receipts: dict[str, str] = {}  # what became of messages, by id
        self._draft, self._sent_draft = "", ""
        self._earlier = 0.0  # seconds before a resume set the clock back

    def apply(self, event: ev.Event) -> None:
        if isinstance(event, ev.TextStreamed):
            self._draft = event.text if event.fresh else self._draft + event.text
            return
        before = self.progress.seconds
        self.progress.apply(event)
        self._earlier += max(0.0, before - self.progress.seconds)
        now = self._earlier + self.progress.seconds
        if activity := self._activity.get(event.agent):
            self._changed[event.agent] = None
            _note(activity, event, now)
        match event:
            case ev.AgentSpawned(spec=spec):
                self._activity[spec.id], self._changed[spec.id] = Activity(), None
            case ev.AgentFinished(report=report) | ev.PlanEnded(report=report) if report:
                self._passages |= {passage: passage for passage in report.answer.passages}
            case ev.PassagesNumbered(passages=passages):
                self._passages |= {p: p for p in passages if p not in self._passages}
            case ev.Found(findings=findings):
                self._passages |= {p: p for finding in findings for p in finding.passages}
            case ev.MailSent(mail=mail):
                text = clip(strip_markers(mail.body.text), MESSAGE_SIZE)
                sent = {"id": mail.id, "from": mail.sender, "to": mail.to, "kind": mail.kind, "text": text}
                self._messages.append(sent | {"seconds": now})
            case ev.MessageAdded(mail_ids=mail_ids):
                self._receipts |= dict.fromkeys(mail_ids, "read")
            case ev.MailReturned(mail_id=mail_id):
                self._receipts[mail_id] = "returned"

    def update(self, status: str = "running") -> Json:
        """The run's totals, and the agents, messages and draft that the last update did not have."""
        progress, spec = self.progress, self.progress.spec
        seconds = progress.clock() if status == "running" and progress.seq else progress.seconds
        update = {
            "id": spec.id,
            "question": spec.question,
            "follows": json.loads(spec.labels.get("echo", "{}")).get("previous_response_id"),
            "effort": spec.level.pin,
            "model": spec.models["main"].name,
            "status": status,
            "seconds": seconds,
            "elapsed": self._earlier + seconds,
            "limits": vars(spec.level.limits),
            "usage": vars(progress.usage),
            "agents": [self._agent(id) for id in self._changed],
            "messages": self._messages,
            "receipts": self._receipts,
            "requests": [vars(asked.request) for asked in progress.requests.values()],
        }
        if self._draft != self._sent_draft:
            update["draft"], self._sent_draft = prose(strip_markers(self._draft)), self._draft
        self._messages, self._receipts, self._changed = [], {}, {}
        return update

    def last_update(self, status: str) -> Json:
        """`status` is for a run that has no result. A large result takes a while, so use a thread."""
        if not (result := self.progress.result):
            return self.update(status)
        return self.update(result.status) | {"result": outcome_of(result, self.progress, self._passages)}

    def _agent(self, id: str) -> Json:
        agent, activity = self.progress.agents[id], self._activity[id]
        spec, report = agent.spec, agent.report
        now = {
            "id": id,
            "status": agent.status,
            "stopped": report and why_stopped(report.stop_reason),
            "error": report and report.error,
            "report": report and clip(strip_markers(report.answer.text), TASK_SIZE),
            "action": agent.call and action(agent.call),
            "actions": activity.actions[:SEARCHABLE_ACTIONS],
            "trouble": activity.trouble,
            "usage": vars(agent.usage),
            "context": activity.context,
            "began": activity.began,
            "ended": activity.ended,
            "place": agent.pid and f"process {agent.pid} on {(agent.node or '')[:12]}",
        }
        if activity.introduced:
            return now
        activity.introduced = True
        return now | {
            "parent": None if spec.parent == USER else spec.parent,
            "role": spec.role,
            "task": clip(strip_markers(spec.task.text), TASK_SIZE),
            "limits": vars(spec.limits),
            "window": self.progress.spec.models[spec.model].context_window,
        }


def action(call: ToolCall) -> str:
    return f"{call.name} {str(next(iter(call.arguments.values()), ''))[:ACTION_SIZE]}".strip()


def _note(activity: Activity, event: ev.Event, now: float) -> None:
    match event:
        case ev.AgentStarted():
            activity.began, activity.ended = now if activity.began is None else activity.began, None
        case ev.AgentFinished():
            activity.ended, activity.trouble = now, ""
        case ev.Settled(error=error, tokens=tokens) if error or tokens:
            activity.trouble = error
        case ev.ModelReplied(context_tokens=int(tokens)):
            activity.context.append(tokens)
        case ev.ContextRewritten():
            activity.context.append(None)
        case ev.ToolStarted(call=call):
            activity.actions.append(action(call))
        case ev.ToolFinished():
            activity.trouble = ""  # a tool may have done without the call that failed
