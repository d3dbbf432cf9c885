"""Making a context smaller without a model, so that the last call can always be made."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ray_agents.core.messages import Message
from ray_agents.core.text import clip

SMALLEST = 200  # characters


def flatten(messages: Iterable[Message]) -> Message:
    """A conversation as one message. With no calls or signatures left in it, it can be cut anywhere."""
    lines = []
    for message in messages:
        lines.append(
            f"You wrote: {message.text}" if message.role == "assistant" and message.text else message.text
        )
        lines += (
            f"You called {c.name} with {json.dumps(c.arguments, ensure_ascii=False)}" for c in message.calls
        )
    return Message("user", "\n\n".join(filter(None, lines)))


def smaller_versions(messages: tuple[Message, ...], measured: int) -> Iterator[tuple[Message, ...]]:
    """The messages, and then smaller and smaller versions. The last message is never cut."""
    yield messages
    *body, last = messages
    # First cut only what came after the `measured` ones: their cost is known, and was held back.
    size = max((len(message.text) for message in body[measured:]), default=0)
    for _ in range(4):
        if measured and (size := size // 2) >= SMALLEST:
            yield (*body[:measured], *(_clipped(m, size) for m in body[measured:]), last)
    size = max(len(message.text) for message in body)
    while size > 4 * SMALLEST:  # then the longest messages, wherever they are
        size = size * 2 // 3
        yield (flatten(_clipped(m, size) for m in body), last)
    text = flatten(_clipped(m, size) for m in body).text
    while (size := len(text) * 2 // 3) >= SMALLEST:
        text = clip(text, size)
        yield (Message("user", text), last)


def _clipped(message: Message, size: int) -> Message:
    return replace(message, text=clip(message.text, size))
