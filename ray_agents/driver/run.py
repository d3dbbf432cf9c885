"""A handle on one run: follow it, steer it, stop it, and get its result."""

import asyncio
import base64
import math
import secrets
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from ray_agents import protocol
from ray_agents.core import events as ev
from ray_agents.core import host
from ray_agents.core.budget import Limits
from ray_agents.core.errors import RayAgentsError, ToolError, UsageError
from ray_agents.core.evidence import Cited, escape_markers
from ray_agents.core.result import AgentSummary, Report, Result
from ray_agents.core.specs import USER, RunSpec
from ray_agents.journal import Journal

PAGE = 1000  # events read at once
POLL = 0.2  # seconds between looks at a run that another process drives
REPLY_SECONDS = 10.0
MAX_TEXT = 1_000_000  # characters in a question, a task or a message


class Run:
    """Made by a `Researcher`. Without a `orchestrator`, the run is another process's, or nobody's."""

    def __init__(
        self,
        spec: RunSpec,
        journal: Journal,
        orchestrator: protocol.OrchestratorClient | None = None,
        output: Any = None,
    ) -> None:
        self.spec = spec
        self._journal = journal
        self._orchestrator = orchestrator
        self._output = output
        self._outcome: Result | RayAgentsError | None = None
        self._streamed: list[ev.TextStreamed] = []  # of the answer's latest attempt
        self._seq = 0  # of the last event that the orchestrator has announced
        self._changed = asyncio.Event()
        self._ended = asyncio.Event()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}: {self.spec.question[:60]!r}>"

    @property
    def id(self) -> str:
        return self.spec.id

    async def result(self) -> Result:
        """Wait for the end. A run that failed has a result too; only an interrupted one raises."""
        while not self._orchestrator and not await self._look():
            await asyncio.sleep(POLL)
        await self._ended.wait()
        if not isinstance(result := self._outcome, Result):
            raise result or protocol.interrupted(self.id)
        if (
            isinstance(self._output, type)
            and issubclass(self._output, BaseModel)
            and result.output is not None
        ):
            try:
                return replace(result, output=self._output.model_validate(result.output))
            except ValidationError as error:  # a validator of its own, which no schema can state
                warning = f"The answer does not fit {self._output.__name__}: {error.errors()[0]['msg']}"
                return replace(result, output=None, warnings=[*result.warnings, warning])
        return result

    async def events(self, after: int = 0) -> AsyncIterator[ev.Event]:
        """Every event with a `seq` above `after`, until the run ends. A slow reader holds nobody up."""
        streamed, shown = self._streamed, 0
        while True:
            changed = self._changed
            ended = self._ended.is_set() if self._orchestrator else await self._look()
            if streamed is not self._streamed:
                streamed, shown = self._streamed, 0
            text = deque(piece for piece in streamed[shown:] if piece.seq >= after)
            shown = len(streamed)
            # Not past what was announced, so that streamed text keeps its place among the events.
            last = self._seq if self._orchestrator and not ended else math.inf
            while after < last:
                size = int(min(PAGE, last - after))
                if not (page := await asyncio.to_thread(self._journal.events, self.id, after, size)):
                    break
                for event in page:
                    while text and text[0].seq < event.seq:
                        yield text.popleft()
                    after = event.seq
                    yield event
            for piece in text:
                yield piece
            if ended:
                return
            await (changed.wait() if self._orchestrator else asyncio.sleep(POLL))

    async def send(self, text: str, to: str | None = None) -> str:
        """Send a message to an agent's id, or to every agent at the top. Says what became of it."""
        if not self._orchestrator:
            return await self._post({"text": check_text(text, "message"), "to": to})
        try:
            return await self._ask(host.Send(self._key(), to, Cited(check_text(text, "message"))))
        except ToolError as error:
            return f"Undelivered: {error}"

    async def cancel(self) -> None:
        """Stop every agent, for good. The result holds what they had found."""
        if not self._orchestrator:
            await self._post({})
            return
        with suppress(ToolError):  # it has ended
            await self._ask(host.Cancel(USER))

    async def files(self) -> dict[str, bytes]:
        """What sandboxed code wrote, by name."""
        stored = await asyncio.to_thread(self._journal.stored, self.id, host.FILES)
        return {name: base64.b64decode(data) for name, data in stored.items() if data is not None}

    def _receive(self, updates: protocol.Committed | protocol.Streamed | protocol.Ended) -> None:
        match updates:
            case protocol.Streamed(event=event) if event.fresh:
                self._streamed = [event]
            case protocol.Streamed(event=event):
                self._streamed.append(event)
            case protocol.Committed(runs=runs):
                self._seq = runs[self.id]
            case protocol.Ended(outcome=outcome):
                self._outcome = outcome
                self._ended.set()
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()

    def _key(self) -> str:
        return f"user/{secrets.token_hex(8)}"

    async def _ask(self, request: host.Ask[host.T]) -> host.T:
        if not self._orchestrator:
            raise UsageError(f"Run {self.id} is not this Researcher's. Resume it first.")
        reply: host.T = await self._orchestrator.ask(self.id, request)
        return reply

    async def _look(self) -> bool:
        """Whether a run that is not ours has stopped."""
        if not self._ended.is_set() and not await asyncio.to_thread(self._journal.is_live, self.id):
            result = await asyncio.to_thread(self._journal.result, self.id)
            self._receive(protocol.Ended(self.id, result or protocol.interrupted(self.id)))
        return self._ended.is_set()

    async def _post(self, command: dict[str, str | None]) -> str:
        id, deadline = (
            await asyncio.to_thread(self._journal.post, self.id, command),
            time.monotonic() + REPLY_SECONDS,
        )
        while True:
            give_up = await self._look() or time.monotonic() > deadline
            if reply := await asyncio.to_thread(self._journal.take_reply, id, give_up):
                return reply
            if give_up:
                return (
                    f"Undelivered: run {self.id} is not {'running' if self._ended.is_set() else 'answering'}."
                )
            await asyncio.sleep(POLL / 4)


class Team(Run):
    """A run that your code leads. After a resume, the same calls in the same order find the same agents."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._calls = count()

    async def spawn(
        self,
        task: str | Cited,
        *,
        role: str | None = None,
        instructions: str = "",
        model: str | None = None,
        tools: Sequence[str] | None = None,
        max_steps: int | None = None,
        max_tool_calls: int | None = None,
        max_cost: float | None = None,
        timeout: float | None = None,
    ) -> str:
        """Start an agent and return its id at once. A report's `answer` as the task brings its passages."""
        task = task if isinstance(task, Cited) else Cited(escape_markers(check_text(task, "task")))
        limits = Limits(max_steps, max_tool_calls, max_cost, timeout)
        given = None if tools is None else tuple(tools)
        return await self._order(host.Spawn(self._key(), task, role, instructions, model, given, limits))

    async def wait(
        self, *agents: str, until: Literal["all", "first"] = "all", timeout: float | None = None
    ) -> list[Report]:
        """Wait for these agents, or for all. Returns the reports of those that have ended."""
        return await self._order(host.Wait(until, agents, timeout))

    async def agents(self) -> list[AgentSummary]:
        return await self._order(host.ListAgents())

    async def stop(self, agent: str) -> None:
        """Cancel one agent and all that work for it. Their findings are kept."""
        await self._order(host.Cancel(agent))

    async def merge(self) -> Result:
        """Wait for every agent, merge their findings into one answer, and end the run."""
        with suppress(ToolError):  # it has ended, and its result says why
            await self._ask(host.Merge())
        return await self.result()

    def _key(self) -> str:
        return f"code/{next(self._calls)}"

    async def _order(self, request: host.Ask[host.T]) -> host.T:
        try:
            return await self._ask(request)
        except ToolError as error:
            raise UsageError(str(error)) from None


def check_text(text: str, kind: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise UsageError(f"The {kind} is empty. Give it as text.")
    if len(text) > MAX_TEXT:
        raise UsageError(
            f"The {kind} is over {MAX_TEXT:,} characters. Put long material in a file, for --docs."
        )
    return text.strip().encode(errors="replace").decode()
