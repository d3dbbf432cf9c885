"""Holding a tool call until a person approves it."""

import json
from dataclasses import replace

from ray_agents.core.agent import Agent
from ray_agents.core.errors import ToolError
from ray_agents.core.host import RequestInput
from ray_agents.core.input import InputReply
from ray_agents.core.messages import ToolCall


def needs_approval(agent: Agent, name: str) -> bool:
    marked = (*agent.run.approve, *agent.spec.approve)
    return agent.tools[name].approve or name in marked or ("*" in marked and name != "ask_user")


async def approved(agent: Agent, call: ToolCall) -> tuple[ToolCall, str]:
    """The call as it may run, and a note for the model if it was edited. A denial raises `ToolError`."""
    if not needs_approval(agent, call.name):
        return call, ""
    reply = await agent.host.ask(RequestInput(call, agent.tools[call.name].schema.parameters))
    if reply.decision == "none":
        raise ToolError(agent.run.prompt("approval_missing"))
    if reply.decision != "approve":
        raise ToolError(agent.run.prompt("approval_denied", reason=reason_for(agent, reply)))
    if reply.arguments is None or reply.arguments == call.arguments:
        return call, ""
    note = agent.run.prompt("approval_edited", arguments=json.dumps(reply.arguments, ensure_ascii=False))
    return replace(call, arguments=reply.arguments), note


def reason_for(agent: Agent, denial: InputReply) -> str:
    return denial.text and agent.run.prompt("user_reason", text=denial.text)


def refuse_unapproved(agent: Agent, name: str) -> None:
    """For a call that the model did not make itself, and that nobody was asked about."""
    if needs_approval(agent, name):
        raise ToolError(f"Each call of {name} needs the user's approval, so call it directly, as a tool.")
