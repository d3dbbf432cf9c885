"""A scripted model, for testing your tools, roles and middleware with no key and no cost."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ray_agents.core.budget import FREE, Price, Tokens
from ray_agents.core.messages import Message, OnText, Reply, Request, ToolCall
from ray_agents.core.meter import message_bytes, request_bytes

__all__ = ["ScriptedModel", "call"]

Turn = str | ToolCall | Sequence[ToolCall | str] | Exception


def call(name: str, /, **arguments: Any) -> ToolCall:
    """Return a call of the tool `name` with these `arguments`, as a turn for a script."""
    return ToolCall("", name, arguments)


@dataclass(eq=False)
class ScriptedModel:
    """A model that replies from a script. A turn is text, a call, a list of those, or an exception to raise.

    Attributes:
        script: A function of the request, sync or async, or a list of turns. Each agent goes through a list
            on its own, by the number of turns in its context, and the last entry repeats.
        name: Names it in the journal.
        price: What its tokens cost, so that budgets can be tested.
        context_window: In tokens.
        requests: What it was sent in this process, and so only with `inline=True`.
    """

    script: Sequence[Turn] | Callable[[Request], Turn | Awaitable[Turn]]
    name: str = "scripted"
    price: Price | None = FREE
    context_window: int = 128_000
    requests: list[Request] = field(default_factory=list, repr=False)

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        """Return the script's next turn for `request`, and pass its text to `on_text`."""
        self.requests.append(request)
        turn = await self._next(request)
        if isinstance(turn, Exception):
            raise turn
        parts = [turn] if isinstance(turn, str | ToolCall) else turn
        text = "".join(part for part in parts if isinstance(part, str))
        message = Message("assistant", text, tuple(part for part in parts if isinstance(part, ToolCall)))
        if text and on_text:
            on_text(text)
        written = message_bytes([message]) // 4
        return Reply(message, Tokens(request_bytes(request) // 4, min(written, request.max_output_tokens)))

    async def _next(self, request: Request) -> Turn:
        if callable(self.script):
            turn = self.script(request)
            return await turn if inspect.isawaitable(turn) else turn
        turns = sum(message.role == "assistant" for message in request.messages)
        return self.script[min(turns, len(self.script) - 1)]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"requests": []}
