"""Running tool calls. Each call gets exactly one result, whatever goes wrong."""

import inspect
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import anyio

from ray_agents.core import events as ev
from ray_agents.core.agent import Agent, CallTool, Tool, ToolContext
from ray_agents.core.approval import approved, refuse_unapproved
from ray_agents.core.blocking import Timed
from ray_agents.core.errors import ToolError, describe
from ray_agents.core.evidence import escape_markers, render
from ray_agents.core.host import Commit
from ray_agents.core.messages import Message, ToolCall
from ray_agents.core.permissions import permitted_tool
from ray_agents.core.text import clip, estimate_tokens
from ray_agents.core.tool_output import ToolOutput, bounded, redacted

MAX_RESULT_CHARACTERS = 100_000  # of a result's text, and again of its passages
BLOCKING = 1.0  # seconds for which an async tool may hold its event loop before it is named in a warning


async def run_pending(agent: Agent) -> None:
    """Run the last reply's unanswered calls, all at once."""
    if len(pending := agent.state.pending) == 1:
        await _answer(agent, pending[0])
    elif pending:
        async with anyio.create_task_group() as tasks:
            for call in pending:
                tasks.start_soon(_answer, agent, call)


def skip_pending(agent: Agent) -> None:
    for call in agent.state.pending:
        _finish(agent, call, ToolOutput("Time ran out before this call finished.", failed=True))


async def open_with_search(agent: Agent) -> None:
    """Search on the model's behalf, to save a step or because it cannot plan one."""
    state, plans = agent.state, agent.model.plans
    if state.replies or state.history[-1].tag == "opening" or "search" not in agent.tools:
        return
    if plans and not agent.run.level.opening_search:
        return
    found = await _run(agent, ToolCall("opening", "search", {"query": agent.task}))
    passages = found.passages
    if found.failed:
        agent.warn(f"The opening search failed: {found.text}")
    if not plans and "fetch_url" in agent.tools:
        urls = list(dict.fromkeys(p.url for p in passages if p.url.startswith("http")))
        for index, url in enumerate(urls[:3]):
            page = await _run(agent, ToolCall(f"opening_{index}", "fetch_url", {"url": url}))
            if page.passages:
                passages = (*page.passages, *[p for p in passages if p.url != url][:2])
                break
    if not plans:  # on a CPU it reads some 30 tokens a second, and more text only distracts it
        sizes = accumulate(estimate_tokens(render([(1, passage)])) for passage in passages)
        passages = passages[: max(1, sum(size <= agent.model.context_window // 7 for size in sizes))]
    results = agent.show(passages) or escape_markers(found.text)
    text = agent.run.prompt("opening" if plans else "reader_opening", results=results, question=agent.task)
    agent.emit(ev.MessageAdded(Message("user", text, tag="opening")))


async def call_from_script(
    agent: Agent,
    name: str,
    arguments: dict[str, Any],
    work: Callable[[dict[str, Any]], Awaitable[ToolOutput]],
) -> ToolOutput:
    """Do a script's `work` as a call of the tool `name`, so that the role and the middleware govern it.

    It uses up no tool call. A refusal or a failure is raised as `ToolError`.
    """

    async def invoke(call: ToolCall) -> ToolOutput:
        if call.name != name:
            return await _invoke(agent, name, call)
        try:
            return _without_keys(agent, await work(call.arguments))
        except ToolError as error:
            return _failure(agent, error)

    permitted_tool(agent, name)
    refuse_unapproved(agent, name)
    output = await _through_middleware(
        agent, ToolCall(f"script_{secrets.token_hex(6)}", name, arguments), invoke
    )
    if output.failed:
        raise ToolError(output.text)
    return output


async def _through_middleware(agent: Agent, call: ToolCall, proceed: CallTool) -> ToolOutput:
    for middleware in reversed(agent.middleware):
        proceed = partial(middleware.call_tool, agent, proceed=proceed)
    return await proceed(call)


async def _answer(agent: Agent, call: ToolCall) -> None:
    _finish(agent, call, await _run(agent, call))


def _finish(agent: Agent, call: ToolCall, output: ToolOutput) -> None:
    unread = [mail for mail in output.mail if mail in agent.inbox]
    text = output.text if output.pinned else clip(escape_markers(output.text), MAX_RESULT_CHARACTERS)
    parts = [
        f"Error: {text}" if output.failed else text,
        agent.show(output.passages),
        *map(agent.read, unread),
    ]
    message = Message(
        "tool",
        "\n\n".join(filter(None, parts)) or "(no output)",
        call_id=call.id,
        failed=output.failed,
        pinned=output.pinned,
        tag="mail" if any(mail.kind == "message" for mail in unread) else "",
    )
    agent.emit(ev.ToolFinished(message, tuple(mail.id for mail in unread)))


async def _run(agent: Agent, call: ToolCall) -> ToolOutput:
    try:
        call, note = await _admit(agent, call)
        if not agent.tools[call.name].repeatable:
            await agent.host.ask(Commit())  # so that a replay knows that it was started
        output = ToolOutput.of(await _through_middleware(agent, call, partial(_invoke, agent, call.name)))
        output = replace(output, text=f"{note}\n\n{output.text}".strip()) if note else output
        return bounded(_without_keys(agent, output), MAX_RESULT_CHARACTERS)  # middleware may have added some
    except Exception as error:
        return _failure(agent, error)


async def _admit(agent: Agent, call: ToolCall) -> tuple[ToolCall, str]:
    """Count the call as started, or raise the reason why it must not run. Returns as `approved` does."""
    if call.problem:
        raise ToolError(call.problem)
    tool = permitted_tool(agent, call.name)
    tool.parse(call.arguments)
    started = call.id in agent.state.calls
    if started and not tool.repeatable:
        raise ToolError(agent.run.prompt("outcome_unknown"))
    if not started:
        _check_calls_left(agent)  # nobody is asked about a call that cannot run
    call, note = await approved(agent, call)
    if not started:
        _check_calls_left(agent)
        agent.emit(ev.ToolStarted(call))
    return call, note


def _check_calls_left(agent: Agent) -> None:
    if agent.tool_calls_left <= 0:
        raise ToolError("Not run: you have used all your tool calls.")


async def _invoke(agent: Agent, admitted: str, call: ToolCall) -> ToolOutput:
    tool = permitted_tool(agent, call.name)
    if call.name != admitted:  # middleware made it a call of another tool
        refuse_unapproved(agent, call.name)
    timeout = tool.timeout or agent.run.level.tool_timeout
    context = ToolContext(agent, f"{agent.run.id}/{agent.id}/{call.id}")
    try:
        arguments = tool.parse(call.arguments)
        if tool.price:  # paid first, since a call that fails may be billed too
            async with agent.charge(tool.price, tool.name):
                pass
            await agent.host.ask(Commit())
        with anyio.move_on_after(timeout):
            return _without_keys(agent, ToolOutput.of(await _watched(context, tool, arguments, timeout)))
        raise ToolError(f"{tool.name} timed out after {timeout:g} seconds.")
    except (Exception, SystemExit) as error:
        return _failure(agent, error)


async def _watched(context: ToolContext, tool: Tool, arguments: dict[str, Any], timeout: float) -> object:
    """No timeout can stop an async function that blocks, but the user can be told which one it is."""
    work = tool.invoke(context, arguments)
    if f"tool {tool.name}" not in context.agent.run.needs or not inspect.iscoroutinefunction(tool.function):
        return await work
    timed = Timed(work)
    try:
        value = await timed
    finally:
        if timed.blocked > min(BLOCKING, timeout):
            context.agent.warn(
                f"The tool {tool.name} blocked its event loop, which holds up every agent in its process. "
                "Define it with a plain `def`, so that it runs in a thread."
            )
    if timed.blocked > timeout:
        await anyio.sleep_forever()  # until the timeout, which is overdue, takes effect
    return value


def _without_keys(agent: Agent, output: ToolOutput) -> ToolOutput:
    return redacted(output, agent.redact) if agent.keys else output


def _failure(agent: Agent, error: BaseException) -> ToolOutput:
    return ToolOutput(agent.redact(describe(error)), failed=True)
