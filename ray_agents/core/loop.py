"""The loop that every agent runs: ask the model, run its calls, and end in an answer whatever happens.

It keeps no state of its own. Each turn it looks at `agent.state` and does what is due, so an agent
that was rebuilt from the journal carries on in the same way as one that never stopped.
"""

import traceback
from dataclasses import replace
from functools import partial

import anyio

from ray_agents.core import events as ev
from ray_agents.core.agent import Agent, CallModel
from ray_agents.core.answer import ask_to_mend, or_draft, report_answer, report_findings
from ray_agents.core.budget import closing_seconds
from ray_agents.core.calls import open_with_search, run_pending, skip_pending
from ray_agents.core.citations import findings_in
from ray_agents.core.errors import ModelError, OverBudget, RayAgentsError, describe
from ray_agents.core.host import Commit, Finish
from ray_agents.core.log import log
from ray_agents.core.messages import Message, OnText, Reply, Request
from ray_agents.core.meter import CallInfo
from ray_agents.core.repeats import stuck
from ray_agents.core.replies import mended, why_no_answer
from ray_agents.core.result import Report, StopReason
from ray_agents.core.shrink import flatten, smaller_versions
from ray_agents.core.state import Measured

MAX_USELESS_REPLIES = 3  # useless replies in a row before we stop asking
MAX_OVERFLOWS = 3


async def run_agent(agent: Agent) -> None:
    while not await agent.host.ask(Finish(await or_draft(agent, await _work(agent)))):
        log.debug("mail came as the agent was finishing")


async def _work(agent: Agent) -> Report:
    try:
        if agent.state.closing is None:
            reason: StopReason = "timeout"
            time_left = agent.seconds_left - closing_seconds(agent.spec.limits.timeout)
            with anyio.move_on_after(time_left) as agent.researching:
                reason = await _research(agent)
            if reason == "answered":
                return await (_work(agent) if await ask_to_mend(agent) else report_answer(agent, reason))
            agent.emit(ev.AgentClosing(reason))
        assert agent.state.closing
        written = False
        with anyio.move_on_after(agent.seconds_left):
            written = await _close(agent)
        if written:
            return await report_answer(agent, agent.state.closing)
        return report_findings(agent, agent.state.closing, _outage(agent))
    except Exception as error:
        if isinstance(error, ModelError) and error.kind == "refused":
            agent.warn(str(error))
            return report_findings(agent, "refused")
        if not isinstance(error, RayAgentsError):
            log.info("agent failed", traceback=agent.redact(traceback.format_exc()))
        return report_findings(agent, "error", agent.redact(describe(error)))


def _outage(agent: Agent) -> str | None:
    """Time that ran out on a step and a last call, both without a reply, is a failure and not a limit."""
    if agent.state.closing != "timeout" or len(attempts := agent.meter.unanswered) < 2:
        return None
    cause = next(filter(None, reversed(attempts)), "Check that its server is working, then resume the run.")
    return agent.redact(f"{agent.model.name} did not reply before the time ran out. {cause}")


async def _research(agent: Agent) -> StopReason:
    """Take steps until there is an answer or a limit is reached."""
    state = agent.state
    if not state.history:
        task = "\n\n".join(agent.admit(part) for part in (agent.run.background, agent.spec.task) if part)
        agent.emit(ev.MessageAdded(Message("user", task, pinned=True, tag="task")))
    await open_with_search(agent)
    useless = 0
    while True:
        await run_pending(agent)
        if await stuck(agent):
            return "stalled"
        _read_mail(agent)
        if state.history[-1].role == "assistant":
            truncated = bool(state.last_reply and state.last_reply.truncated)
            if not (fault := why_no_answer(agent, state.history[-1], truncated)):
                return "answered"
            agent.emit(ev.MessageAdded(Message("user", agent.run.prompt("retry", fault=fault))))
        if agent.steps_left <= 0:
            return "max_steps"
        if state.calls and state.steps and agent.tool_calls_left <= 0:
            return "max_tool_calls"
        if useless >= MAX_USELESS_REPLIES:
            return "stalled"
        try:
            reply = await _step(agent)
        except OverBudget:
            return "max_cost"
        except ModelError as error:
            if error.kind == "overflow":
                return "context_window"
            raise
        useless = 0 if any(call.problem is None for call in reply.calls) or agent.inbox else useless + 1


def _read_mail(agent: Agent) -> None:
    for mail in list(agent.inbox):
        tag = "report" if mail.kind == "report" else "mail"
        agent.emit(ev.MessageAdded(Message("user", agent.read(mail), tag=tag), (mail.id,)))


async def _step(agent: Agent) -> Message:
    await _rewrite(agent)
    for overflows_left in reversed(range(MAX_OVERFLOWS)):
        request = agent.request(agent.state.history)
        if not request.tools or agent.tool_calls_left <= 0:
            request = replace(request, use_tools=False, output_schema=agent.spec.output)
        try:
            replied = await _call_model(agent, request)
            break
        except ModelError as error:
            if error.kind != "overflow" or not overflows_left or not await _rewrite(agent, overflowed=True):
                raise
    agent.emit(replied)
    if replied.message.calls:
        if text := replied.message.text:
            agent.record(findings_in(agent.state.evidence.cite(text), agent.id))
        await agent.host.ask(Commit())  # a reply is on disk before its tools take effect
    return replied.message


async def _rewrite(agent: Agent, overflowed: bool = False) -> bool:
    """Let middleware change the context. Says whether any of it was replaced."""
    rewrites, agent.overflowed = agent.state.rewrites, overflowed
    for middleware in agent.middleware:
        old = tuple(agent.state.history)
        new = tuple(await middleware.rewrite(agent, old))
        if new[: len(old)] == old:
            for message in new[len(old) :]:
                agent.emit(ev.MessageAdded(message))
        else:  # signed reasoning is only valid after the very messages that it followed
            agent.emit(ev.ContextRewritten(tuple(replace(m, native=None) for m in new)))
    agent.overflowed = False
    return agent.state.rewrites > rewrites


async def _close(agent: Agent) -> bool:
    """Ask for the answer with tools off, on as much of the context as fits the money and the window."""
    state = agent.state
    if state.last_reply and state.last_reply.closing and state.history[-1].role == "assistant":
        return True  # the answer was paid for before a crash
    if state.draft and state.draft is state.last_reply:
        return False  # it could not start on its flags, so its first answer stands
    if not state.history or (
        not state.replies and agent.tools and not agent.spec.answers and state.closing == "max_cost"
    ):
        return False  # a child that could not afford one step has nothing to say
    skip_pending(agent)
    _read_mail(agent)
    asking = agent.run.prompt("closing", reason=agent.run.prompt(f"reason_{state.closing}"))
    history = (*state.history, Message("user", asking))
    request = replace(agent.request(history), use_tools=False, output_schema=agent.spec.output)
    for _ in range(2):
        if not (replied := await _call_shrinking(agent, request)):
            break
        if not (fault := why_no_answer(agent, replied.message, replied.truncated)):
            agent.emit(ev.MessageAdded(history[-1]))
            agent.emit(replace(replied, closing=True, context_tokens=None))
            return True
        # Some servers call tools whatever they are told, so the second try shows them none.
        retry = Message("user", agent.run.prompt("retry", fault=fault))
        request = replace(request, messages=(flatten(history), retry), tools=())
    return False


async def _call_shrinking(agent: Agent, request: Request) -> ev.ModelReplied | None:
    for messages in smaller_versions(request.messages, agent.state.measured.messages):
        try:
            replied = await _call_model(agent, replace(request, messages=messages))
        except OverBudget:
            continue
        except ModelError as error:
            if error.kind == "overflow":
                continue
            if error.kind == "refused":
                raise
            agent.warn(f"{agent.id} could not write its answer: {error}")
            return None
        intact = messages[:-1] == tuple(agent.state.history)
        return replied if intact else replace(replied, message=replace(replied.message, native=None))
    return None


async def _call_model(agent: Agent, request: Request) -> ev.ModelReplied:
    """One call through the middleware and then the meter."""
    state, spec = agent.state, agent.spec
    models = [agent.model, *filter(None, [agent.run.models.get("fallback")])]
    counted: int | None = None

    def stream() -> OnText:
        agent.host.emit(ev.TextStreamed("", fresh=True))
        return lambda text: agent.host.emit(ev.TextStreamed(text))

    async def metered(sent: Request) -> Reply:
        nonlocal counted
        # What the model counted before still holds only if this request starts in the same way.
        known = state.measured.messages
        same = (sent.system, sent.tools, sent.messages[:known]) == (
            agent.system,
            request.tools,
            tuple(state.history[:known]),
        )
        info = CallInfo(
            "step", state.measured if same else Measured(), spec.closing_tokens, not sent.use_tools
        )
        reply = await agent.meter.complete(sent, models, info, stream if spec.answers else None)
        intact = (sent.system, sent.tools, sent.messages) == (request.system, request.tools, request.messages)
        counted = reply.tokens.input + reply.tokens.output if reply.tokens and intact else None
        return reply

    call: CallModel = metered
    for middleware in reversed(agent.middleware):
        call = partial(middleware.call_model, agent, proceed=call)
    reply = await call(request)
    return ev.ModelReplied(mended(agent, reply), reply.truncated, model=reply.model, context_tokens=counted)
