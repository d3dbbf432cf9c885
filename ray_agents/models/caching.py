"""Cache breakpoints. A write to the cache costs extra, so only what will be read again is marked."""

from ray_agents.core.messages import Request
from ray_agents.models.wire import Json

_CLAUDE_MARK = {"cache_control": {"type": "ephemeral"}}
_OPENAI_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def mark_messages(body: Json, request: Request) -> None:
    """For Claude, on blocks, since not every host of it takes the top-level mark."""
    if request.system.strip():
        body["system"] = _system(request, "text", _CLAUDE_MARK)
    if not _takes_steps(request):  # a changed tool_choice voids the cached messages
        return
    # The last request ended at the user's turn before this one. Claude looks back only 20 blocks for it.
    *earlier, last = [message for message in body["messages"] if message["role"] == "user"] or [None]
    for message in filter(None, [*earlier[-1:], None if request.final else last]):
        message["content"][-1] |= _CLAUDE_MARK


def mark_chat(body: Json, request: Request) -> None:
    """For Claude through OpenRouter."""
    if _takes_steps(request):
        body |= _CLAUDE_MARK
    if request.shared:
        body["messages"][0]["content"] = _system(request, "text", _CLAUDE_MARK)


def mark_responses(body: Json, request: Request) -> None:
    """For OpenAI's models that charge for writes. Unless told not to, they mark the last message."""
    if request.shared:  # `instructions` cannot carry a mark
        del body["instructions"]
        body["input"].insert(
            0, {"role": "developer", "content": _system(request, "input_text", _OPENAI_MARK)}
        )
    if not (_takes_steps(request) or _continues(request)):
        body["prompt_cache_options"] = {"mode": "explicit"}


def _system(request: Request, kind: str, mark: Json) -> list[Json]:
    cut = request.shared or len(request.system)
    reused = request.shared or _takes_steps(request) or _continues(request)
    first, rest = request.system[:cut], request.system[cut:]
    blocks = [{"type": kind, "text": first, **(mark if reused else {})}]
    return [*blocks, {"type": kind, "text": rest}] if rest.strip() else blocks


def _takes_steps(request: Request) -> bool:
    return bool(request.tools) and request.use_tools


def _continues(request: Request) -> bool:
    return bool(request.tools) and any(message.role == "assistant" for message in request.messages)
