"""A handle on a run whose agents the caller's code spawns: a plan, or a program that made the team."""

import hashlib
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_jsonable_python

from ray_agents.config.extensions import schema_of
from ray_agents.config.options import check_text
from ray_agents.core import events as ev
from ray_agents.core import host
from ray_agents.core import team_requests as asks
from ray_agents.core.budget import Limits
from ray_agents.core.codec import check_storable
from ray_agents.core.contribution import Contribution
from ray_agents.core.errors import ToolError, UsageError
from ray_agents.core.evidence import Cited, Evidence, escape_markers
from ray_agents.core.messages import JsonSchema
from ray_agents.core.result import AgentSummary, Report, Result
from ray_agents.core.specs import USER
from ray_agents.core.text import json_bytes
from ray_agents.driver.run import Keyed, Run


class Team(Run):
    """A run that your code leads. A plan is given one, and `Researcher.team` makes one.

    After a resume, a call with the same arguments as before finds what it did then. Others take effect.
    """

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._calls: Counter[str] = Counter()
        # Version 0.1.0 keyed each call by its position, so its calls are known by their text.
        self._by_position: dict[str, tuple[str, str | None]] = {}
        for event in self._journal.events_of(self.id, USER) if self.spec.driven else ():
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
        output: type[BaseModel] | JsonSchema | None = None,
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
            output: A Pydantic model or JSON schema for its report, whose `output` then holds the JSON data.

        Raises:
            UsageError: The run has no such role, model or tool, or it has ended.
        """
        limits = Limits(max_steps, max_tool_calls, max_cost, timeout)
        given = None if tools is None else tuple(tools)
        request = host.Spawn("", _task(task), role, instructions, model, given, limits, schema_of(output))
        return await self._request(self._keyed(request))

    async def gather(
        self,
        tasks: Iterable[str | Cited],
        *,
        role: str | None = None,
        instructions: str = "",
        model: str | None = None,
        max_steps: int | None = None,
        output: type[BaseModel] | JsonSchema | None = None,
        keep: float = 0.2,
        wrap_up_stragglers: bool = False,
    ) -> list[Report]:
        """Start a wave of agents side by side, and wait for them all.

        Args:
            tasks: One for each agent.
            role: The name of their role. The default is the run's `researchers` in turn, or its `role`.
            instructions: How they should work, added to the role's.
            model: One of the run's models, such as "small".
            max_steps: The most model turns for each.
            output: A Pydantic model or JSON schema for each report, whose `output` then holds the JSON data.
            keep: The share of the run's cap and timeout that they must leave for what comes after them.
            wrap_up_stragglers: Once most have answered, the rest get twice as long again, then must report.

        Returns:
            A report for each task, in order, whether its agent answered, met a limit or failed.

        Raises:
            UsageError: The run has no such role or model, or it has ended.
            OverBudget: No agent of the wave before could pay for one step, so none of these could.
        """
        if isinstance(tasks, str | Cited):
            raise UsageError("`gather` takes a list of tasks. Put a single one in brackets.")
        usual = host.Spawn(
            "", Cited(""), role, instructions, model, None, Limits(max_steps), schema_of(output)
        )
        if not (spawns := tuple(replace(usual, task=_task(task)) for task in tasks)):
            return []
        return await self._once(asks.Gather("", spawns, _share(keep), wrap_up_stragglers))

    async def affordable(self, count: int, *, keep: float = 0.2, steps: int = 8) -> int:
        """Return how many more researchers the cap and the timeout can carry to an answer.

        Args:
            count: How many you would like, which is the most that it returns.
            keep: The share of the cap and the timeout that they must leave, as for `gather`.
            steps: How many steps one is taken to need, until finished researchers show what one costs.

        Returns:
            At least 1 if none has started yet, and otherwise perhaps 0.
        """
        return await self._once(asks.Afford("", count, _share(keep), steps))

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

    async def waves(self) -> list[Contribution]:
        """Return what each wave of researchers has brought, in order. It may pay to compare findings."""
        return await self._once(asks.ListWaves(""))

    async def without_repeats(self, texts: Iterable[Cited]) -> list[Cited]:
        """Return `texts`, each without the cited sentences that an earlier one states. Tables stay whole.

        It may pay a model to tell paraphrases, as the merge does.
        """
        return await self._once(asks.DropRepeats("", tuple(map(_cited, texts))))

    async def once(self, key: str, produce: Callable[[], Awaitable[Any]]) -> Any:
        """Make a value once per run, and return it as JSON data. A resume gets the same.

        Args:
            key: Names the value within the run.
            produce: Makes it. Use this for whatever could differ on a second pass, such as the time.

        Raises:
            UsageError: The value is not JSON data, or the run has ended.
        """
        name = f"once/{key}"
        if asks.REMEMBERED + name in (stored := await self._request(host.Recall(asks.REMEMBERED + name))):
            return stored[asks.REMEMBERED + name]
        value = await produce()
        try:
            return await self._request(asks.Remember(name, to_jsonable_python(value)))
        except PydanticSerializationError as error:
            raise UsageError(f"The value for {key!r} cannot be stored: {error}") from None

    async def warn(self, text: str) -> None:
        """Add `text` to the result's warnings. The same warning is given once per run."""
        await self._request(asks.Warn(check_text(text, "warning")))

    async def merge(self) -> Result:
        """Wait for every agent, merge their findings into one answer, and return the run's result."""
        with suppress(ToolError):  # it has ended, and its result says why
            await self._ask(host.Merge() if self.spec.driven else asks.EndPlan(None))
        return await self.result()

    async def finish(self, answer: Report | Cited | str) -> Result:
        """End the run without a merger, and return its result. Agents that are still at work are cancelled.

        Args:
            answer: An agent's report, or text such as `compose` makes.

        Raises:
            UsageError: The answer is none of those.
        """
        if not isinstance(answer, Report):
            cited = _cited(answer)  # renumbered, so that it keeps only what it cites, and no dangling marker
            answer = Report(USER, "completed", "answered", Evidence(cited.passages).cite(cited.text), True)
        check_storable(ev.PlanEnded(answer))
        with suppress(ToolError):
            await self._ask(asks.EndPlan(answer))
        return await self.result()

    def _keyed(self, request: Keyed) -> Keyed:
        said = (
            (request.task.text, None)
            if isinstance(request, host.Spawn)
            else (request.body.text, request.to or "*")
        )
        if key := next((key for key, old in self._by_position.items() if old == said), None):
            del self._by_position[key]
            return replace(request, key=key)
        return replace(request, key=self._key(request))

    def _key(self, request: object) -> str:
        """The key names the arguments, and counts calls with them. So only a replay finds it used."""
        self._calls[digest := hashlib.sha256(json_bytes(request)).hexdigest()[:16]] += 1
        return f"call/{digest}/{self._calls[digest]}"

    async def _once(self, request: asks.AskOnce[host.T]) -> host.T:
        return await self._request(replace(request, key=self._key(request)))

    async def _request(self, request: host.Ask[host.T]) -> host.T:
        try:
            return await self._ask(request)
        except ToolError as error:
            raise UsageError(str(error)) from None


def _task(task: str | Cited) -> Cited:
    return task if isinstance(task, Cited) else Cited(escape_markers(check_text(task, "task")))


def _cited(text: object) -> Cited:
    if isinstance(text, str):
        return Cited(escape_markers(text))
    if not isinstance(text, Cited):
        raise UsageError(f"Give text, or a Cited such as a report's `answer`, not {text!r:.60}.")
    return text


def _share(keep: float) -> float:
    if not 0 <= keep < 1:
        raise UsageError(f"`keep` is a share, from 0 to below 1, not {keep!r}.")
    return keep
