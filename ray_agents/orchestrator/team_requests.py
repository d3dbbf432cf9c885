"""Answers the requests of the code that leads a team."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import anyio
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from ray_agents.core import events as ev
from ray_agents.core import team_requests as asks
from ray_agents.core.contribution import Contribution
from ray_agents.core.errors import ToolError
from ray_agents.core.evidence import Cited
from ray_agents.core.host import Wait
from ray_agents.core.result import Report
from ray_agents.core.specs import USER
from ray_agents.orchestrator.agent_tree import AgentTree
from ray_agents.orchestrator.allowance import affordable
from ray_agents.orchestrator.comparison import drop_repeats, measure_waves
from ray_agents.orchestrator.waves import hold_back, start_wave, wait_for_most

T = TypeVar("T")


async def answer_team(tree: AgentTree, request: asks.TeamAsk[Any]) -> Any:
    plan = tree.state.plan
    if not plan.closed:
        with anyio.CancelScope() as scope:
            plan.open_requests.add(scope)
            try:
                return await _answer(tree, request)
            finally:
                plan.open_requests.discard(scope)
    raise ToolError(f"Run {tree.state.run.id} has ended.")


async def _answer(tree: AgentTree, request: asks.TeamAsk[Any]) -> Any:
    state = tree.state
    match request:
        case asks.Gather():
            return await _reports_once(tree, request.key, partial(_gather, tree, request))
        case asks.WaitOnce():
            return await _reports_once(tree, request.key, partial(tree.wait, USER, request.wait))
        case asks.Afford():
            return _remember(tree, request.key, affordable(state, request.count, request.keep, request.steps))
        case asks.ListWaves():
            measure = partial(measure_waves, tree, request.key)
            return await _once(tree, request.key, list[Contribution], measure)
        case asks.DropRepeats():
            drop = partial(drop_repeats, tree, request.key, request.texts)
            return await _once(tree, request.key, list[Cited], drop)
        case asks.Remember():
            return _remember(tree, request.key, request.value)
        case asks.Warn():
            return state.warn(request.text)
        case asks.EndPlan():
            return None if state.plan.ended.is_set() else state.record(ev.PlanEnded(request.report))
    raise TypeError(f"Unknown request {request!r}")


async def _gather(tree: AgentTree, request: asks.Gather) -> list[Report]:
    ids = start_wave(tree, request)
    if request.wrap_up_stragglers:
        await wait_for_most(tree, ids, tree.state.plan.wave_began)
    reports = await tree.wait(USER, Wait(agents=ids))
    hold_back(tree)
    return reports


async def _reports_once(
    tree: AgentTree, key: str, wait: Callable[[], Awaitable[list[Report]]]
) -> list[Report]:
    """A replay gets the reports that it got then, though their agents may have reported again since.

    Agents that had failed are the exception, since the resume of a failed run gives them another try.
    """
    plan = tree.state.plan
    if key in plan.remembered:
        reports = [plan.reports[id][index] for id, index in plan.remembered[key]]
        if all(r.status != "failed" or tree.agents[r.agent].report is r for r in reports):
            return reports
    reports = await wait()
    places = [[report.agent, len(plan.reports[report.agent]) - 1] for report in reports]
    tree.state.record(ev.Stored(asks.REMEMBERED + key, places))
    return reports


async def _once(tree: AgentTree, key: str, kind: type[T], make: Callable[[], Awaitable[T]]) -> T:
    if key not in tree.state.plan.remembered:
        _remember(tree, key, to_jsonable_python(await make()))
    return TypeAdapter(kind).validate_python(tree.state.plan.remembered[key])


def _remember(tree: AgentTree, key: str, value: Any) -> Any:
    if key not in tree.state.plan.remembered:
        tree.state.record(ev.Stored(asks.REMEMBERED + key, value))
    return tree.state.plan.remembered[key]
