"""Approvals and questions: asking a person, and taking the agents that wait for one off their actors."""

import asyncio
import time
from collections import defaultdict
from typing import Literal

from ray_agents.core import events as ev
from ray_agents.core.errors import ToolError
from ray_agents.core.host import RequestInput
from ray_agents.core.input import InputReply, InputRequest
from ray_agents.orchestrator.agent_tree import AgentTree


class InputRequests:
    def __init__(self, tree: AgentTree) -> None:
        self._tree = tree
        self._state = tree.state
        self._progress = tree.state.progress
        self._replied: defaultdict[int, asyncio.Event] = defaultdict(asyncio.Event)

    async def ask(self, agent: str, asking: RequestInput) -> InputReply:
        """An agent that was rebuilt asks again, and finds its request and perhaps the reply."""
        progress, call = self._progress, asking.call
        kind: Literal["approval", "question"] = "approval" if asking.question is None else "question"
        if not (id := progress.request_ids.get((agent, call.id, kind))):
            id = len(progress.request_ids) + 1
            request = InputRequest(
                id, agent, kind, call.name, call.arguments, asking.question, asking.parameters, call.id
            )
            self._state.record(ev.InputRequested(request, agent=agent))
            self._expire()
        if id not in progress.replies:
            await self._replied[id].wait()
        return progress.replies[id]

    def give(self, reply: InputReply) -> None:
        if self._progress.replies.get(reply.request) == reply:  # sent again after a crash
            return
        if not (asked := self._progress.requests.get(reply.request)):
            raise ToolError(f"Request {reply.request} has had its reply.")
        self._state.record(ev.InputGiven(reply, agent=asked.agent))
        self._replied[reply.request].set()
        self._wake()

    def check(self) -> None:
        """While the run waits for a person, an agent with nothing to do needs no actor."""
        if not self._progress.request_ids:
            return
        self._expire()
        if self._progress.paused:
            for id in self._tree.at_work():
                if self._tree.agents[id].idle:
                    self._tree.scheduler.stop(id)
                    self._state.write_off(id)
        self._wake()

    def _wake(self) -> None:
        paused, scheduler = self._progress.paused, self._tree.scheduler
        for id in self._tree.at_work():
            if not scheduler.is_placed(id) and not (paused and self._tree.agents[id].idle):
                scheduler.start(id)

    def _expire(self) -> None:
        if (patience := self._state.run.input_timeout) is None:
            return
        for id, asked in list(self._progress.requests.items()):
            if time.time() >= asked.at + patience:
                what = f"A call of {asked.request.tool} was denied, since nobody approved it"
                what = "An agent's question got no answer" if asked.request.question else what
                when = f"within {patience:g} s" if patience else "as this run does not wait for a person"
                self._state.warn(f"{what}{' ' if patience else ', '}{when}. See --input-timeout.")
                self.give(InputReply(id, "none"))
