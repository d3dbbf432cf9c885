"""Noticing a model that makes the same calls again and again, and learns nothing from them."""

from collections.abc import Sequence

from ray_agents.core import events as ev
from ray_agents.core.agent import Agent
from ray_agents.core.host import ListAgents
from ray_agents.core.messages import Message


async def stuck(agent: Agent) -> bool:
    """After the level's `max_repeats` such steps the model is told. After as many more, it is stuck."""
    most, history = agent.run.level.max_repeats, agent.state.history
    if not most or history[-1].role != "tool":
        return False
    repeats = _repeated_steps(history, 2 * most)
    if repeats < most or await _is_waiting(agent):
        return False
    if repeats < 2 * most:
        agent.emit(ev.MessageAdded(Message("user", agent.run.prompt("repeating"))))
        return False
    agent.warn(f"{agent.id} kept making the same calls with the same results, so it was made to answer.")
    return True


def _repeated_steps(history: Sequence[Message], limit: int) -> int:
    """How many of the last steps made only calls that were made before, and got the same results."""
    calls = [(call.name, call.arguments) for message in history for call in message.calls]
    if not calls or calls.count(calls[-1]) == 1:  # as is usual, the last call was new
        return 0
    results = {message.call_id: message.text for message in history if message.role == "tool"}
    steps = [
        [(call.name, call.arguments, results.get(call.id)) for call in message.calls]
        for message in history
        if message.role == "assistant"
    ]
    for count in range(limit):
        last = steps.pop() if steps else []
        if not last or not all(any(call in step for step in steps) for call in last):
            return count
    return limit


async def _is_waiting(agent: Agent) -> bool:
    """To wait once more for a child that is still at work is no fault."""
    reply = agent.state.last_reply
    if not reply or all(call.name != "wait_agents" for call in reply.message.calls):
        return False
    return any(a.parent == agent.id and not a.stop_reason for a in await agent.host.ask(ListAgents()))
