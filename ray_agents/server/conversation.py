"""From a request's `input`, and the response before it, to a question and what leads up to it."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import Any, TypeGuard

from ray_agents.config.options import check_text
from ray_agents.core import events as ev
from ray_agents.core.calls import MAX_RESULT_CHARACTERS
from ray_agents.core.errors import RayAgentsError
from ray_agents.core.evidence import Cited, Passage, escape_markers, strip_markers
from ray_agents.core.messages import Message, ToolCall
from ray_agents.core.specs import Level
from ray_agents.core.state import AgentState
from ray_agents.core.text import clip
from ray_agents.driver.follow_up import background
from ray_agents.driver.run import Run
from ray_agents.server.callers import Caller
from ray_agents.server.errors import Refusal
from ray_agents.server.output import call_id
from ray_agents.server.request import Aside, Creation, FunctionCall, FunctionOutput, Said, Text, check_plain

Item = Said | FunctionCall | FunctionOutput


@dataclass(frozen=True)
class Conversation:
    question: str
    background: Cited | None = None
    carried: tuple[Message, ...] = ()  # steps already taken on the question, ending in the client's outputs
    passages: tuple[Passage, ...] = ()
    resumed: bool = False  # those steps are an earlier run's own, with its searches


def instructions_in(body: Creation) -> list[str]:
    return [_text(item.content) for item in _items(body) if _is(item, "system", "developer")]


async def read_conversation(body: Creation, caller: Caller, level: Level) -> Conversation:
    items = [item for item in _items(body) if not _is(item, "system", "developer")]
    earlier = None
    if body.previous_response_id:
        run = await caller.run(body.previous_response_id)
        if await caller.service.is_running(run):
            raise Refusal(
                400, "That response has not ended, so it cannot be continued.", "previous_response_id"
            )
        with Refusal.of("previous_response_id", RayAgentsError):
            result = await run.result()
        if result.stop_reason == "function_call":
            return await _resume(run, items)
        earlier = background(run.spec, result)

    # The question is the user's last turn. Function calls may follow it.
    turns = [list(group) for _, group in groupby(items, lambda item: _is(item, "user"))]
    steps = turns.pop() if turns and not _is(turns[-1][0], "user") else []
    asked = [_text(item.content) for item in (turns.pop() if turns else ()) if isinstance(item, Said)]
    with Refusal.of("input"):
        question = check_text("\n\n".join(asked), "question")
    if steps:
        if not isinstance(last := steps[-1], FunctionOutput):
            raise Refusal(400, "`input` must end with a user's message or a function's output.", "input")
        if stopped := await _run_that_called(last.call_id, question, caller):
            return await _resume(stopped, steps)
    return Conversation(question, _recount(earlier, [*chain(*turns)], level), _as_messages(steps))


async def _run_that_called(id: str, question: str, caller: Caller) -> Run | None:
    """A call's id names its run. If that is gone, or had another question, the client's list must do."""
    with suppress(Refusal, RayAgentsError):
        if match := re.fullmatch(r"call_(\w{12})_\d+", id):
            run = await caller.run(match[1])
            ended = not await caller.service.is_running(run)
            if (
                ended
                and run.spec.question == question
                and (await run.result()).stop_reason == "function_call"
            ):
                return run
    return None


async def _resume(run: Run, items: list[Item]) -> Conversation:
    """The context of a run that ended in function calls, with the client's outputs added."""
    state, lead = AgentState(), None
    async for event in run.events():
        if isinstance(event, ev.AgentSpawned) and event.spec.answers:
            lead = event.spec.id
        elif event.agent == lead:
            state.apply(event)
    outputs = {item.call_id: item for item in items if isinstance(item, FunctionOutput)}
    # Reminders were of that run's budget, and signed reasoning is valid only under its system prompt.
    steps = [replace(m, native=None) for m in state.history if not m.tag.startswith(("task", "reminder"))]
    for index, call in enumerate(state.pending):
        if not (output := outputs.get(id := call_id(run.id, index))):
            raise Refusal(400, f"`input` lacks the function_call_output for {id} ({call.name}).", "input")
        steps.append(_result(output, call.id))
    steps += [Message("user", escape_markers(_text(item.content))) for item in items if _is(item, "user")]
    return Conversation(
        run.spec.question, run.spec.background, tuple(steps), tuple(state.evidence.passages), True
    )


def _as_messages(steps: list[Item]) -> tuple[Message, ...]:
    messages: list[Message] = []
    ids: dict[str, str] = {}  # ours, by the client's, which a provider might not accept
    for index, (are_outputs, group) in enumerate(
        groupby(steps, lambda item: isinstance(item, FunctionOutput))
    ):
        items = list(group)
        if are_outputs:
            outputs = [item for item in items if isinstance(item, FunctionOutput)]
            if sorted(item.call_id for item in outputs) != sorted(ids):
                raise Refusal(
                    400, "Each function_call in `input` needs one function_call_output after it.", "input"
                )
            messages += [_result(item, ids[item.call_id]) for item in outputs]
        else:
            calls = {item.call_id: item for item in items if isinstance(item, FunctionCall)}
            ids = {id: f"call_sent_{index}_{n}" for n, id in enumerate(calls)}
            text = "\n\n".join(strip_markers(_text(item.content)) for item in items if isinstance(item, Said))
            made = (ToolCall(ids[id], call.name, _arguments(call)) for id, call in calls.items())
            messages.append(Message("assistant", text, tuple(made)))
    return tuple(messages)


def _recount(earlier: Cited | None, items: list[Item], level: Level) -> Cited | None:
    """Earlier turns as text. Their markers go, as the passages behind them did not come along."""
    calls = {item.call_id: item for item in items if isinstance(item, FunctionCall)}

    def words(item: Item) -> str:
        if isinstance(item, Said):
            return (escape_markers if item.role == "user" else strip_markers)(_text(item.content))
        if isinstance(item, FunctionOutput) and (call := calls.get(item.call_id)):
            values = {"name": call.name, "arguments": call.arguments, "output": _text(item.output)}
            return escape_markers(level.prompts["called"].format(**values).strip())
        return ""

    parts, question = [earlier.text] if earlier else [], ""
    for by_user, group in groupby(items, lambda item: _is(item, "user")):
        text = "\n\n".join(filter(None, map(words, group)))
        if by_user:
            question = text
        else:
            parts.append(level.prompts["background"].format(question=question, answer=text).strip())
    return Cited("\n\n".join(parts), earlier.passages if earlier else ()) if parts else None


def _result(item: FunctionOutput, id: str) -> Message:
    return Message(
        "tool", clip(escape_markers(_text(item.output)), MAX_RESULT_CHARACTERS) or "(no output)", call_id=id
    )


def _arguments(call: FunctionCall) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        check_plain(arguments := json.loads(call.arguments))
        if isinstance(arguments, dict):
            return arguments
    raise Refusal(400, f"The arguments of {call.name} must be a JSON object, as text.", "input")


def _items(body: Creation) -> list[Item]:
    if isinstance(body.input, str):
        return [Said(role="user", content=body.input)]
    return [item for item in body.input if not isinstance(item, Aside)]


def _is(item: Item, *roles: str) -> TypeGuard[Said]:
    return isinstance(item, Said) and item.role in roles


def _text(content: str | list[Text]) -> str:
    return content if isinstance(content, str) else "\n\n".join(part.text for part in content)
