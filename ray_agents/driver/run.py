"""A handle on one run: follow it, steer it, stop it, and get its result."""

import asyncio
import base64
import math
import secrets
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ray_agents import protocol
from ray_agents.config.options import check_text
from ray_agents.core import events as ev
from ray_agents.core import host
from ray_agents.core.errors import RayAgentsError, ToolError, UsageError
from ray_agents.core.evidence import Cited
from ray_agents.core.input import InputReply, InputRequest
from ray_agents.core.result import Result
from ray_agents.core.specs import USER, RunSpec
from ray_agents.driver.replies import check_reply, store_reply
from ray_agents.journal import Journal, patiently

PAGE = 1000  # events read at once
POLL = 0.2  # seconds between looks at a run that another process drives
REPLY_SECONDS = 10.0

Keyed = TypeVar("Keyed", host.Spawn, host.Send)


class Run:
    """A handle on one run. A `Researcher` makes it, whichever process drives the run.

    Attributes:
        spec: Everything that defines the run.
    """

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
        """Names the run in the journal."""
        return self.spec.id

    async def result(self) -> Result:
        """Wait for the end, and return the result. A run that failed has one too.

        Raises:
            RayAgentsError: The run was interrupted, and can be resumed.
        """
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
        """Yield every event with a `seq` above `after`, until the run ends. A slow reader holds nobody up."""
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
                if not (page := await patiently(self._journal.events, self.id, after, size)):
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
        """Send a message to a live run.

        Args:
            text: What its agents should know.
            to: An agent's id. The default is every agent at the top.

        Returns:
            A sentence on what became of it, which starts with "Sent" or "Undelivered".

        Raises:
            UsageError: The text is empty or too long.
        """
        if not self._orchestrator:
            return await self._post({"text": check_text(text, "message"), "to": to})
        try:
            return await self._ask(self._keyed(host.Send("", to, Cited(check_text(text, "message")))))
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
        """Return the files that sandboxed code wrote, by name."""
        stored = await asyncio.to_thread(self._journal.stored, self.id, host.FILES)
        return {name: base64.b64decode(data) for name, data in stored.items() if data is not None}

    async def input_requests(self) -> list[InputRequest]:
        """Return the tool calls and questions that wait for a person, oldest first."""
        return await asyncio.to_thread(self._journal.input_requests, self.id)

    async def approve(self, request: int, arguments: dict[str, Any] | None = None) -> None:
        """Let a tool call run. As with `deny` and `answer`, an interrupted run keeps this for its resume.

        Args:
            request: The id of an `InputRequest`.
            arguments: All of the call's arguments, in place of the model's.

        Raises:
            UsageError: No such approval is open, or the arguments do not fit the tool.
        """
        await self._reply(InputReply(request, "approve", arguments=arguments))

    async def deny(self, request: int, reason: str = "") -> None:
        """Refuse a tool call, or decline to answer a question. The agent goes on without it.

        Args:
            request: The id of an `InputRequest`.
            reason: What the agent is told.

        Raises:
            UsageError: No such request is open.
        """
        await self._reply(InputReply(request, "deny", reason.strip() and check_text(reason, "reason")))

    async def answer(self, request: int, text: str) -> None:
        """Answer an agent's question.

        Args:
            request: The id of an `InputRequest`.
            text: The answer.

        Raises:
            UsageError: No such question is open, or the text is empty or too long.
        """
        await self._reply(InputReply(request, "answer", check_text(text, "answer")))

    async def _reply(self, reply: InputReply) -> None:
        await asyncio.to_thread(check_reply, self.id, await self.input_requests(), reply)
        if self._orchestrator and not self._ended.is_set():
            try:
                await self._ask(host.GiveInput(reply))
            except ToolError as error:
                raise UsageError(str(error)) from None
        elif not await asyncio.to_thread(store := partial(store_reply, self._journal, self.id, reply)):
            outcome = await Run(self.spec, self._journal)._post({"reply": vars(reply)})
            # The run may have stopped meanwhile, with or without the reply.
            if outcome.startswith("Undelivered") and not await asyncio.to_thread(store):
                raise UsageError(outcome)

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

    def _keyed(self, request: Keyed) -> Keyed:
        return replace(request, key=f"user/{secrets.token_hex(8)}")

    async def _ask(self, request: host.Ask[host.T]) -> host.T:
        if not self._orchestrator:
            raise UsageError(f"Run {self.id} is not this Researcher's. Resume it first.")
        reply: host.T = await self._orchestrator.ask(self.id, request)
        return reply

    async def _look(self) -> bool:
        """Whether a run that is not ours has stopped."""
        if not self._ended.is_set() and not await patiently(self._journal.is_live, self.id):
            result = await patiently(self._journal.result, self.id)
            self._receive(protocol.Ended(self.id, result or protocol.interrupted(self.id)))
        return self._ended.is_set()

    async def _post(self, command: dict[str, Any]) -> str:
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
