"""A conversation with a model, in no provider's format."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from ray_agents.core.budget import Tokens

JsonSchema = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    """A call that a model asked for. With a `problem`, such as broken JSON, it is never run."""

    id: str
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None


@dataclass(frozen=True)
class Native:
    """An assistant turn as its provider sent it, to be echoed to that model alone.

    The ids and arguments of the calls in it are stale: `Message.calls` has them, in the same order.
    """

    model: str
    turn: Any


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    native: Native | None = None
    call_id: str | None = None  # the call that a tool message answers
    failed: bool = False
    pinned: bool = False  # must survive any rewrite of the context, word for word
    tag: str = ""  # lets middleware find its own messages again; the model never sees it


@dataclass(frozen=True)
class ToolSchema:
    name: str
    description: str
    parameters: JsonSchema


@dataclass(frozen=True)
class Request:
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSchema, ...] = ()
    use_tools: bool = True  # False keeps the list, for the provider's cache, but forbids calls
    max_output_tokens: int = 4096
    output_schema: JsonSchema | None = None
    cache_key: str = ""


@dataclass(frozen=True)
class Reply:
    message: Message
    tokens: Tokens | None = None  # None when the server reported no usage
    truncated: bool = False
    model: str = ""  # who answered; filled in by the meter


OnText = Callable[[str], None]


class Model(Protocol):
    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        """Make one attempt, passing on the answer's text as it arrives. Fail with `ModelError`."""
