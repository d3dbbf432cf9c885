"""An agent, and the two ways to extend one: tools and middleware. Each of the three refers to the others."""

from __future__ import annotations

import math
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any
from urllib.parse import quote

import anyio
from pydantic_core import to_jsonable_python

from ray_agents.core import events as ev
from ray_agents.core.checker import Checker
from ray_agents.core.codec import check_storable
from ray_agents.core.errors import UsageError
from ray_agents.core.evidence import Cited, Evidence, Finding, Passage, escape_passage_lines, render
from ray_agents.core.host import Claim, Host
from ray_agents.core.messages import JsonSchema, Message, Reply, Request, ToolCall, ToolSchema
from ray_agents.core.meter import CallInfo, Meter, message_bytes, request_bytes
from ray_agents.core.resources import Resources
from ray_agents.core.specs import AgentSpec, ModelSpec, RunSpec
from ray_agents.core.state import AgentState
from ray_agents.core.statements import Stated
from ray_agents.core.text import estimate_tokens
from ray_agents.core.tool_output import ToolOutput
from ray_agents.core.verdicts import Verdict

CallModel = Callable[[Request], Awaitable[Reply]]
CallTool = Callable[[ToolCall], Awaitable[ToolOutput]]
Guide = Callable[[RunSpec, AgentSpec], str]

QUOTE_TOKENS = 8000  # of the passages that come with a report; the rest are citable but not shown


@dataclass(eq=False)
class Agent:
    """A running agent, as its tools and middleware see it. The framework makes it.

    Attributes:
        run: The spec of the whole run.
        spec: This agent's role, task, limits and tools.
        state: Its `history`, tool `calls` and `findings` so far. Read it, and change it only by events.
    """

    run: RunSpec
    spec: AgentSpec
    keys: dict[str, str] = field(repr=False)  # API keys, by environment variable
    backends: dict[str, Any]  # the caller's own search back ends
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
    review: Callable[[Agent, Sequence[Stated]], Awaitable[list[Verdict]]] | None = None  # checks its answer
    checker: Checker | None = None  # the caller's own, which `review` consults

    @property
    def kit(self) -> Agent:
        """Where version 0.1.0 kept `keys`, `backends` and `redact`."""
        return self

    @property
    def id(self) -> str:
        """Its name within the run, such as `lead` or `researcher-2`."""
        return self.spec.id

    @property
    def task(self) -> str:
        """What it was asked to do."""
        return self.spec.task.text

    @property
    def model(self) -> ModelSpec:
        """The model that takes its steps, with what its server has since told of it."""
        return self.meter.corrected(self.run.models[self.spec.model])

    # The budget

    @property
    def steps_left(self) -> float:
        """Infinite if there is no limit, as are the other amounts that are left."""
        limit = self.spec.limits.max_steps
        return math.inf if limit is None else limit - self.state.steps

    @property
    def tool_calls_left(self) -> float:
        """The tool calls that it may still make."""
        limit = self.spec.limits.max_tool_calls
        return math.inf if limit is None else limit - len(self.state.calls)

    @property
    def dollars_left(self) -> float:
        """As of its last paid call. Other agents may draw on the same dollars."""
        known = (self.meter.dollars_left, self.spec.limits.max_cost, math.inf)
        return next(dollars for dollars in known if dollars is not None)

    @property
    def seconds_left(self) -> float:
        """Until its deadline, which includes the time that is kept for its last call."""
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
        """Make one model call outside the agent's context, on its budget, and return the reply's text.

        Args:
            prompt: The whole request, as one user message.
            purpose: Names the spending in the journal and in traces.
            small: Use the run's small model, and not the agent's own.
            schema: A JSON schema for the reply.
            max_tokens: The most that the reply may be.

        Raises:
            ModelError: The call failed, retries included.
            OverBudget: The cap has no room for it.
        """
        request = Request("", (Message("user", prompt),), max_output_tokens=max_tokens, output_schema=schema)
        model = self.run.models["small"] if small else self.model
        return (await self.meter.complete(request, [model], CallInfo(purpose))).message.text

    def charge(self, dollars: float, purpose: str) -> AbstractAsyncContextManager[None]:
        """Pay a fixed price for an `async with` block. An exception in the block refunds it.

        Args:
            dollars: The price.
            purpose: Names the spending in the journal and in traces.

        Raises:
            OverBudget: On entering the block, if the cap has no room for it.
        """
        return self.meter.charge(dollars, purpose)

    async def once(self, key: str, produce: Callable[[], Awaitable[Any]]) -> Any:
        """Make a value once per run, and return it as JSON data. Other agents and resumes get the same.

        Args:
            key: Names the value within the run.
            produce: Makes it. If it raises, nothing is stored and the next caller tries again.
        """
        try:
            if stored := await self.host.ask(Claim(key)):
                return stored.value
            value = self._without_keys(to_jsonable_python(await produce()))
        except BaseException:
            self.host.emit(ev.Unclaimed(key))
            raise
        self.emit(ev.Stored(key, value))
        return value

    # Evidence

    def number(self, passages: Sequence[Passage]) -> list[int]:
        """Make `passages` citable by this agent, and return their numbers."""
        if new := tuple(dict.fromkeys(p for p in passages if p not in self.state.evidence)):
            self.emit(ev.PassagesNumbered(new))
        return [self.state.evidence.number(passage) for passage in passages]

    def sees(self, passage: Passage) -> bool:
        """Whether the text of `passage` is in the context now."""
        evidence = self.state.evidence
        return passage in evidence and evidence.number(passage) in self.state.visible

    def show(self, passages: Sequence[Passage]) -> str:
        """Return `passages` as numbered text for the context. Those that are in it already are only named."""
        numbered = dict(zip(self.number(passages), passages, strict=True))
        text = render(pair for pair in numbered.items() if pair[0] not in self.state.visible)
        if known := [f"[{n}]" for n in numbered if n in self.state.visible]:
            text += f"\n\nShown earlier: {''.join(known)}"
        return text.strip()

    def admit(self, cited: Cited) -> str:
        """Return another agent's `cited` text, renumbered and followed by the quotes that fit."""
        if not cited.passages:
            return escape_passage_lines(cited.text)
        self.number(cited.passages)
        text = escape_passage_lines(self.state.evidence.adopt(cited.text, Evidence(cited.passages).get))
        room = min(self.model.context_window // 8, QUOTE_TOKENS)
        sizes = accumulate(estimate_tokens(p.text + p.url + p.title) for p in cited.passages)
        return f"{text}\n\n{self.show(cited.passages[: sum(size <= room for size in sizes)])}".strip()

    def read(self, mail: ev.Mail) -> str:
        """Take `mail` out of the inbox, as text. The event that adds the text must carry the mail's id."""
        self.inbox.remove(mail)
        return self.run.prompt(mail.kind, sender=mail.sender, text=self.admit(mail.body))

    def record(self, findings: Iterable[Finding]) -> None:
        """Keep `findings` in the journal, whatever becomes of this agent."""
        if found := tuple(findings):
            self.emit(ev.Found(found))

    # The journal

    def emit(self, event: ev.Event) -> None:
        """Apply `event` to the agent's state, and journal it.

        Raises:
            UsageError: It is not one of an agent's own events, or could not be read back from the journal.
        """
        if type(event) not in ev.AGENT_EVENTS:
            raise UsageError(f"An agent cannot emit {type(event).__name__}. Keep data with events.Stored.")
        check_storable(event)
        self.state.apply(event)
        self.host.emit(event)

    def warn(self, text: str) -> None:
        """Add `text` to the result's warnings. The same warning is given once per run."""
        self.emit(ev.Warned(self.redact(text)))

    def redact(self, text: str) -> str:
        """Return `text` without the run's API keys."""
        for key in self.keys.values():
            if len(key) >= 8:  # a placeholder such as "none" is no secret, and is part of other words
                text = text.replace(key, "(key removed)").replace(quote(key, safe=""), "(key removed)")
        return text

    def _without_keys(self, data: Any) -> Any:
        if self.keys and isinstance(data, dict):
            return {name: self._without_keys(value) for name, value in data.items()}
        if self.keys and isinstance(data, list):
            return [self._without_keys(item) for item in data]
        return self.redact(data) if isinstance(data, str) else data


@dataclass(frozen=True)
class ToolContext:
    """Give a tool a parameter of this type, and it gets one. The model does not see that parameter.

    Attributes:
        agent: The agent that made the call.
        key: Names this call. It is the same when the call is repeated after a crash: an idempotency key.
    """

    agent: Agent
    key: str


@dataclass(frozen=True)
class Tool:
    """Something that a model can call. Make one with `@tool`; it can still be called as the function.

    Attributes:
        schema: What the model is told of it.
        invoke: Runs it, given the context and the parsed arguments.
        parse: Checks the model's arguments, or raises `ToolError`.
        price: Dollars per call.
        repeatable: Whether a call may run again after a crash.
        timeout: Seconds for one call, in place of the level's.
        guide: Writes a section of the system prompt.
        function: The function that it was made from, if any.
        approve: Each call waits for a person's approval.
    """

    schema: ToolSchema
    invoke: Callable[[ToolContext, dict[str, Any]], Awaitable[object]]
    parse: Callable[[dict[str, Any]], dict[str, Any]] = dict
    price: float = 0.0
    repeatable: bool = True
    timeout: float | None = None
    guide: Guide | None = None
    function: Any = None
    approve: bool = False

    @property
    def name(self) -> str:
        """What the model calls it."""
        return self.schema.name

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


class Middleware:
    """Changes what an agent sends, runs and remembers. Override the hooks that you need.

    One instance serves many agents, and an agent may move to another actor, so keep no state on
    `self`: read it from the agent and its history. An exception in `call_tool` fails that call, and
    one in another hook fails the agent.
    """

    async def rewrite(self, agent: Agent, history: tuple[Message, ...]) -> tuple[Message, ...]:
        """Return the `history` that `agent` keeps from this step on. Appending keeps caches valid."""
        return history

    async def call_model(self, agent: Agent, request: Request, proceed: CallModel) -> Reply:
        """Return the reply to a `request` of `agent`. `proceed(request)` pays for the call and makes it."""
        return await proceed(request)

    async def call_tool(self, agent: Agent, call: ToolCall, proceed: CallTool) -> ToolOutput:
        """Return the output of a `call` by `agent` or by its script. `proceed(call)` runs the tool."""
        return await proceed(call)
