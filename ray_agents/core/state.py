"""One agent's context, as a fold over its events. A live agent and a rebuilt one share this code."""

from dataclasses import dataclass, field

from ray_agents.core import events as ev
from ray_agents.core.evidence import Evidence, Finding, numbers_shown, without_passages
from ray_agents.core.messages import Message, ToolCall
from ray_agents.core.result import StopReason

_ONLY_QUOTE = ("search", "fetch_url", "wait_agents")  # tools whose results are passages and reports


@dataclass(frozen=True)
class Measured:
    """The first `messages` of the history came to `tokens`, system prompt and tools included."""

    model: str = ""
    messages: int = 0
    tokens: int = 0


@dataclass
class AgentState:
    history: list[Message] = field(default_factory=list)
    evidence: Evidence = field(default_factory=Evidence)
    visible: set[int] = field(default_factory=set)  # passages whose text is in the history now
    findings: list[Finding] = field(default_factory=list)
    skills: list[str] = field(default_factory=list)
    calls: dict[str, ToolCall] = field(default_factory=dict)  # every call that was started, by id
    call_ids: set[str] = field(default_factory=set)  # of every call that was asked for
    pending: list[ToolCall] = field(default_factory=list)  # of the last reply, still without a result
    last_reply: ev.ModelReplied | None = None
    measured: Measured = field(default_factory=Measured)
    steps: int = 0
    replies: int = 0
    rewrites: int = 0
    closing: StopReason | None = None
    draft: ev.ModelReplied | None = None  # an answer whose flagged statements it was asked to mend
    outputs: list[tuple[str, str]] = field(default_factory=list)  # by tool: results that may hold figures
    received: list[str] = field(default_factory=list)  # from other agents: its task, mail and reports

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.ModelReplied(message=message):
                self.history.append(message)
                self.pending = list(message.calls)
                self.call_ids.update(call.id for call in message.calls)
                self.last_reply = event
                self.replies += 1
                self.steps += not event.closing
                if event.context_tokens is not None:
                    self.measured = Measured(event.model, len(self.history), event.context_tokens)
            case ev.ToolStarted(call=call):
                self.calls[call.id] = call
            case ev.MessageAdded(message=message, mail_ids=mail_ids):
                self.history.insert(self._place(message), message)
                self.pending = [call for call in self.pending if call.id != message.call_id]
                self.visible |= numbers_shown(message.text)
                if message.tag == "flags":
                    self.draft = self.last_reply
                if (called := self.calls.get(message.call_id or "")) and called.name not in _ONLY_QUOTE:
                    self.outputs.append((called.name, without_passages(message.text)))
                if mail_ids or message.tag == "task" or (called and called.name == "wait_agents"):
                    self.received.append(message.text)
            case ev.PassagesNumbered(passages=passages):
                for passage in passages:
                    self.evidence.number(passage)
            case ev.ContextRewritten(history=history):
                self.history = list(history)
                self.visible = {n for m in history if m.role != "assistant" for n in numbers_shown(m.text)}
                self.measured = Measured()
                self.rewrites += 1
            case ev.Found(findings=findings):
                self.findings += findings
            case ev.SkillLoaded(name=name):
                self.skills.append(name)
            case ev.AgentClosing(reason=reason):
                self.closing = reason
            case ev.AgentReopened():
                self.closing = self.draft = None

    def _place(self, message: Message) -> int:
        """Results finish in any order, but stand in the order asked."""
        place = len(self.history)
        if message.role == "tool" and self.last_reply:
            order: list[str | None] = [call.id for call in self.last_reply.message.calls]
            later = order[order.index(message.call_id) + 1 :]
            while self.history[place - 1].call_id in later:
                place -= 1
        return place
