"""A handle on a run whose agents the caller's code spawns."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from ray_agents.config.options import check_text
from ray_agents.core import events as ev
from ray_agents.core import host
from ray_agents.core.budget import Limits
from ray_agents.core.errors import ToolError, UsageError
from ray_agents.core.evidence import Cited, escape_markers
from ray_agents.core.result import AgentSummary, Report, Result
from ray_agents.core.specs import USER
from ray_agents.core.text import json_bytes
from ray_agents.driver.run import Keyed, Run


class Team(Run):
    """A run that your code leads. `Researcher.team` makes it.

    After a resume, a call with the same arguments as before finds what it did then. Others take effect.
    """

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._calls: Counter[str] = Counter()
        # Version 0.1.0 keyed each call by its position, so its calls are known by their text.
        self._by_position: dict[str, tuple[str, str | None]] = {}
        for event in self._journal.events_of(self.id, USER):
            if isinstance(event, ev.AgentSpawned) and re.fullmatch(r"code/\d+", event.key):
                self._by_position[event.key] = (event.spec.task.text, None)
            elif isinstance(event, ev.MailSent) and (key := re.fullmatch(r"(code/\d+)(/.*)?", event.mail.id)):
                self._by_position[key[1]] = (event.mail.body.text, "*" if key[2] else event.mail.to)

    async def spawn(
        self,
        task: str | Cited,
        *,
        role: str | None = None,
        instructions: str = "",
        model: str | None = None,
        tools: Sequence[str] | None = None,
        max_steps: int | None = None,
        max_tool_calls: int | None = None,
        max_cost: float | None = None,
        timeout: float | None = None,
    ) -> str:
        """Start an agent, and return its id at once.

        Args:
            task: All that it needs to know. A report's `answer` brings its passages along.
            role: The name of its role. The default is `researcher`, or none if there are `instructions`.
            instructions: How it should work, added to the role's.
            model: One of the run's models, such as "small".
            tools: The names of its tools, in place of the role's.
            max_steps: Its most model turns.
            max_tool_calls: Its most tool calls.
            max_cost: The most dollars for it and its descendants.
            timeout: The most seconds for it and its descendants.

        Raises:
            UsageError: The run has no such role, model or tool, or it has ended.
        """
        task = task if isinstance(task, Cited) else Cited(escape_markers(check_text(task, "task")))
        limits = Limits(max_steps, max_tool_calls, max_cost, timeout)
        given = None if tools is None else tuple(tools)
        return await self._request(
            self._keyed(host.Spawn("", task, role, instructions, model, given, limits))
        )

    async def wait(
        self, *agents: str, until: Literal["all", "first"] = "all", timeout: float | None = None
    ) -> list[Report]:
        """Wait for agents to end, and return the reports of those that have.

        Args:
            *agents: Their ids. The default is all that you spawned.
            until: Whether to wait for "all" of them, or for the "first".
            timeout: The most seconds to wait.

        Raises:
            UsageError: You did not spawn one of them, or the run has ended.
        """
        return await self._request(host.Wait(until, agents, timeout))

    async def agents(self) -> list[AgentSummary]:
        """Return every agent of the run, with its status and spending."""
        return await self._request(host.ListAgents())

    async def stop(self, agent: str) -> None:
        """Cancel `agent`, given by its id, and all that work for it. Their findings are kept.

        Raises:
            UsageError: There is no such agent, or the run has ended.
        """
        await self._request(host.Cancel(agent))

    async def merge(self) -> Result:
        """Wait for every agent, merge their findings into one answer, and return the run's result."""
        with suppress(ToolError):  # it has ended, and its result says why
            await self._ask(host.Merge())
        return await self.result()

    def _keyed(self, request: Keyed) -> Keyed:
        """The key names the arguments, and counts calls with them. So only a replay finds it used."""
        said = (
            (request.task.text, None)
            if isinstance(request, host.Spawn)
            else (request.body.text, request.to or "*")
        )
        if key := next((key for key, old in self._by_position.items() if old == said), None):
            del self._by_position[key]
            return replace(request, key=key)
        self._calls[digest := hashlib.sha256(json_bytes(request)).hexdigest()[:16]] += 1
        return replace(request, key=f"call/{digest}/{self._calls[digest]}")

    async def _request(self, request: host.Ask[host.T]) -> host.T:
        try:
            return await self._ask(request)
        except ToolError as error:
            raise UsageError(str(error)) from None
