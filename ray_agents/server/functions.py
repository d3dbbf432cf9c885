"""Functions that the HTTP client runs. A call to one ends the run; the next run is handed its context.

So nothing waits, or holds a place, while the client works. All of this is plain data in the level's
middleware options, which the journal keeps. Actors import this module, so it must not need FastAPI.
"""

import math
from dataclasses import replace
from typing import Any

import anyio
from pydantic.dataclasses import dataclass

from ray_agents.core.agent import Agent, CallModel, Middleware, Tool, ToolContext
from ray_agents.core.evidence import Cited, Passage
from ray_agents.core.host import Finish
from ray_agents.core.messages import Message, Reply, Request, ToolSchema
from ray_agents.core.result import Report

NAME = f"{__name__}:ClientFunctions"


@dataclass(frozen=True)
class ClientFunctions(Middleware):
    functions: tuple[ToolSchema, ...] = ()
    carried: tuple[Message, ...] = ()  # what follows the task: earlier steps, and the client's outputs
    passages: tuple[Passage, ...] = ()  # in the order that those steps numbered them
    parallel: bool = True  # False hands the client one call at a time

    async def rewrite(self, agent: Agent, history: tuple[Message, ...]) -> tuple[Message, ...]:
        if not agent.spec.answers:
            return history
        self._equip(agent)
        agent.state.call_ids.update(call.id for message in self.carried for call in message.calls)
        if agent.state.rewrites or any(message.role == "assistant" for message in history):
            return history
        agent.number(self.passages)
        return (*history, *self.carried)

    async def call_model(self, agent: Agent, request: Request, proceed: CallModel) -> Reply:
        reply, names = await proceed(request), {schema.name for schema in self.functions}
        later = [call for call in reply.message.calls if call.name in names][1:]
        if self.parallel or not later:
            return reply
        calls = tuple(call for call in reply.message.calls if not any(call is other for other in later))
        return replace(reply, message=replace(reply.message, calls=calls))

    def _equip(self, agent: Agent) -> None:
        for schema in self.functions:
            agent.tools[schema.name] = Tool(schema, self._hand_over, timeout=math.inf)

    async def _hand_over(self, context: ToolContext, arguments: dict[str, Any]) -> None:
        """Let the step's other tools finish, then end the agent with the client's calls unanswered."""
        agent, names = context.agent, {schema.name for schema in self.functions}
        state = agent.state
        while not all(call.name in names and call.id in state.calls for call in state.pending):
            await anyio.sleep(0.02)
        if context.key.endswith(f"/{state.pending[0].id}"):
            called = ", ".join(dict.fromkeys(call.name for call in state.pending))
            answer = Cited(f"The model called {called}, which the client runs.")
            await agent.host.ask(Finish(Report(agent.id, "completed", "function_call", answer)))
        await anyio.sleep_forever()
