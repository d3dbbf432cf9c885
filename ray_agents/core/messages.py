"""A conversation with a model, in no provider's format."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from ray_agents.core.budget import Tokens

JsonSchema = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    """A call that a model asked for.

    Attributes:
        id: Pairs it with its result.
        name: The tool's name.
        arguments: As the model wrote them.
        problem: Why it must not run, such as broken JSON.
    """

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
    """One message of a conversation.

    Attributes:
        role: Who it is from.
        text: What it says.
        calls: The tool calls of an assistant's message.
        native: An assistant's turn in its provider's form, with any signed reasoning.
        call_id: The call that a tool's message answers.
        failed: A tool's message reports an error.
        pinned: It must survive any rewrite of the context, word for word.
        tag: Lets middleware find its own messages again. The model never sees it.
    """

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    native: Native | None = None
    call_id: str | None = None
    failed: bool = False
    pinned: bool = False
    tag: str = ""


@dataclass(frozen=True)
class ToolSchema:
    """A tool as a model is told of it.

    Attributes:
        name: What the model calls it.
        description: What it does.
        parameters: A JSON schema for its arguments.
    """

    name: str
    description: str
    parameters: JsonSchema


@dataclass(frozen=True)
class Request:
    """One call to a model.

    Attributes:
        system: The system prompt.
        messages: The conversation so far.
        tools: What the model is offered.
        use_tools: False keeps the list, for the provider's cache, but forbids calls.
        max_output_tokens: The most that the reply may be.
        output_schema: A JSON schema that the reply must fit.
        cache_key: The same for requests that share a prefix.
        shared: How many characters at the start of `system` other agents send too.
        final: No later request continues this one, so its end is not worth caching.
    """

    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSchema, ...] = ()
    use_tools: bool = True
    max_output_tokens: int = 4096
    output_schema: JsonSchema | None = None
    cache_key: str = ""
    shared: int = 0
    final: bool = False


@dataclass(frozen=True)
class Reply:
    """A model's reply.

    Attributes:
        message: Its text and tool calls.
        tokens: None when the server reported no usage.
        truncated: It was cut off at the limit on output.
        model: Who answered. The framework fills it in.
        refusal: Set if the model declined or a filter stopped it, to what was said of the reason.
        context_window: The model's window, if its server told it.
    """

    message: Message
    tokens: Tokens | None = None
    truncated: bool = False
    model: str = ""
    refusal: str | None = None
    context_window: int | None = None


OnText = Callable[[str], None]


class Model(Protocol):
    """A model of your own. It may also have a `name`, a `price` and a `context_window`."""

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        """Make one attempt at `request`, and return the reply. Pass its text to `on_text` as it arrives.

        Raises:
            ModelError: It failed. Retries and fallbacks are the framework's job.
        """
