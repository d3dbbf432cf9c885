"""An agent as its tools and middleware see it."""

import math
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import anyio
from pydantic_core import to_jsonable_python

from ray_agents.core import events as ev
from ray_agents.core.caller_objects import CallerObjects, Resources
from ray_agents.core.evidence import Cited, Evidence, Finding, Passage, escape_passage_lines, render
from ray_agents.core.host import Claim, Host
from ray_agents.core.messages import JsonSchema, Message, Request
from ray_agents.core.meter import CallInfo, Meter, message_bytes, request_bytes
from ray_agents.core.middleware import Middleware
from ray_agents.core.specs import AgentSpec, ModelSpec, RunSpec
from ray_agents.core.state import AgentState
from ray_agents.core.text import estimate_tokens
from ray_agents.core.tool import Tool

QUOTE_TOKENS = 8000  # of the passages that come with a report; the rest are citable but not shown


@dataclass(eq=False)
class Agent:
    run: RunSpec
    spec: AgentSpec
    objects: CallerObjects
    host: Host
    meter: Meter
    system: str
    tools: dict[str, Tool]
    middleware: Sequence[Middleware]
    shared: Resources  # lives as long as the actor: connection pools and the like
    own: Resources = field(default_factory=Resources)  # closed when this agent ends
    state: AgentState = field(default_factory=AgentState)
    inbox: list[ev.Mail] = field(default_factory=list)
    ends_at: float = math.inf  # on this process's monotonic clock
    researching: anyio.CancelScope = field(default_factory=anyio.CancelScope)  # cancel it to wrap up now
    overflowed: bool = False  # the provider has just refused the context as too long

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def task(self) -> str:
        return self.spec.task.text

    @property
    def model(self) -> ModelSpec:
        return self.run.models[self.spec.model]

    # The budget

    @property
    def steps_left(self) -> float:
        limit = self.spec.limits.max_steps
        return math.inf if limit is None else limit - self.state.steps

    @property
    def tool_calls_left(self) -> float:
        limit = self.spec.limits.max_tool_calls
        return math.inf if limit is None else limit - len(self.state.calls)

    @property
    def dollars_left(self) -> float:
        """As of its last paid call. Other agents may draw on the same dollars."""
        known = (self.meter.dollars_left, self.spec.limits.max_cost, math.inf)
        return next(dollars for dollars in known if dollars is not None)

    @property
    def seconds_left(self) -> float:
        return self.ends_at - time.monotonic()

    @property
    def context_tokens(self) -> int:
        """The size of the next request: what the model last counted, and an estimate of the rest."""
        measured, history = self.state.measured, self.state.history
        if measured.tokens:
            return measured.tokens + message_bytes(history[measured.messages :]) // 4
        return request_bytes(self.request(history)) // 4

    # Paid work

    def request(self, messages: Iterable[Message]) -> Request:
        """The request that this agent would send with `messages` as its history."""
        # Where code has searched and there is one step, or the model cannot plan, that step is the answer.
        searched = self.run.level.opening_search and self.spec.limits.max_steps == 1
        offered = (t.schema for t in self.tools.values() if not (searched and t.name == "search"))
        return Request(
            self.system,
            tuple(messages),
            tuple(offered) if self.model.plans else (),
            max_output_tokens=self.run.level.max_output_tokens,
            cache_key=f"{self.run.id}/{self.id}",
        )

    async def complete(
        self,
        prompt: str,
        *,
        purpose: str,
        small: bool = True,
        schema: JsonSchema | None = None,
        max_tokens: int = 1024,
    ) -> str:
        """One call outside the agent's context, on its budget. Raises `ModelError` or `OverBudget`."""
        request = Request("", (Message("user", prompt),), max_output_tokens=max_tokens, output_schema=schema)
        model = self.run.models["small"] if small else self.model
        return (await self.meter.complete(request, [model], CallInfo(purpose))).message.text

    def charge(self, dollars: float, purpose: str) -> AbstractAsyncContextManager[None]:
        """Pay a fixed price for an `async with` block, or raise `OverBudget`. An exception refunds it."""
        return self.meter.charge(dollars, purpose)

    async def once(self, key: str, produce: Callable[[], Awaitable[Any]]) -> Any:
        """`produce()`, as JSON data, made once per run: other agents and replays get the journalled value."""
        try:
            if stored := await self.host.ask(Claim(key)):
                return stored.value
            value = to_jsonable_python(await produce())
        except BaseException:
            self.host.emit(ev.Unclaimed(key))
            raise
        self.emit(ev.Stored(key, value))
        return value

    # Evidence

    def number(self, passages: Sequence[Passage]) -> list[int]:
        """Make passages citable by this agent, and return their numbers."""
        if new := tuple(dict.fromkeys(p for p in passages if p not in self.state.evidence)):
            self.emit(ev.PassagesNumbered(new))
        return [self.state.evidence.number(passage) for passage in passages]

    def sees(self, passage: Passage) -> bool:
        """Whether the passage's text is in the context now."""
        evidence = self.state.evidence
        return passage in evidence and evidence.number(passage) in self.state.visible

    def show(self, passages: Sequence[Passage]) -> str:
        """Passages as text for the context. Those that are in it already are only named."""
        numbered = dict(zip(self.number(passages), passages, strict=True))
        text = render(pair for pair in numbered.items() if pair[0] not in self.state.visible)
        if known := [f"[{n}]" for n in numbered if n in self.state.visible]:
            text += f"\n\nShown earlier: {''.join(known)}"
        return text.strip()

    def admit(self, cited: Cited) -> str:
        """Another agent's words for the context: renumbered, and followed by the quotes that fit."""
        if not cited.passages:
            return escape_passage_lines(cited.text)
        self.number(cited.passages)
        text = escape_passage_lines(self.state.evidence.adopt(cited.text, Evidence(cited.passages).get))
        room = min(self.model.context_window // 8, QUOTE_TOKENS)
        sizes = accumulate(estimate_tokens(p.text + p.url + p.title) for p in cited.passages)
        return f"{text}\n\n{self.show(cited.passages[: sum(size <= room for size in sizes)])}".strip()

    def read(self, mail: ev.Mail) -> str:
        """Take mail out of the inbox, as text. The event that adds the text must carry the mail's id."""
        self.inbox.remove(mail)
        return self.run.prompt(mail.kind, sender=mail.sender, text=self.admit(mail.body))

    def record(self, findings: Iterable[Finding]) -> None:
        """Keep findings in the journal, whatever becomes of this agent."""
        if found := tuple(findings):
            self.emit(ev.Found(found))

    # The journal

    def emit(self, event: ev.Event) -> None:
        self.state.apply(event)
        self.host.emit(event)

    def warn(self, text: str) -> None:
        """Tell the user, in the result. The same warning is given once per run."""
        self.emit(ev.Warned(self.objects.redact(text)))
