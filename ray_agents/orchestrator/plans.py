"""How a run is led: by one agent, by a fan-out and a merger, or by the caller's code.

A plan is simply run again on resume. Its spawns are keyed, so it finds the agents that it made before.
"""

import math
from itertools import cycle, islice

from ray_agents.core import events as ev
from ray_agents.core.budget import FREE, closing_seconds
from ray_agents.core.evidence import Cited
from ray_agents.core.host import Spawn, Wait
from ray_agents.core.result import Report
from ray_agents.core.specs import USER, RunSpec
from ray_agents.core.text import byte_size
from ray_agents.orchestrator.agent_tree import Team
from ray_agents.orchestrator.merger import merge_team

MERGE_SHARE = 0.10  # of the cap, held back for the merge before any researcher starts
LEAST_PATIENCE = 60.0  # seconds that stragglers get once most researchers have reported
TOOL_BYTES = 500  # about what one tool's schema adds to a request


async def lead(team: Team) -> Report:
    run = team.books.run
    if not run.driven and not run.level.fanout:
        id = team.spawn(USER, Spawn("lead", Cited(run.question), run.role), answers=True, among=1)
        [report] = await team.wait(USER, Wait(agents=(id,)))
        return report
    if not team.agents:
        team.books.record(ev.HeldBack(_merge_money(run)))
    if run.driven:
        await team.books.merge_requested.wait()
        await team.wait(USER, Wait())
    else:
        await _wait_for_most(team, team.children[USER][:] or _fan_out(team))
    return await merge_team(team)


def _fan_out(team: Team) -> list[str]:
    run = team.books.run
    count = run.level.fanout
    if least := _least_useful(run):
        count = max(1, int(min(count, team.books.ledger.room(USER) * (1 - MERGE_SHARE) / least)))
    if count < run.level.fanout:
        team.books.warn(
            f"The cap of ${run.level.limits.max_cost:g} is too small for {run.level.fanout} researchers, "
            f"so only {count} started."
        )
    ids = []
    for index, choice in enumerate(islice(cycle(run.researchers or [None]), count)):
        role, model = (choice, None) if choice in run.roles else (run.role, choice)
        request = Spawn(f"researcher/{index}", Cited(run.question), role, model=model)
        ids.append(team.spawn(USER, request, among=count))
    return ids


async def _wait_for_most(team: Team, researchers: list[str]) -> None:
    """Once most have answered, the rest get twice as long again, and are then told to wrap up."""
    progress, running = team.books.progress, team.running[USER]
    if "merge/answer" in team.books.effects:
        return

    def most_have_answered() -> bool:
        half = len(researchers) / 2
        return len(running) < half and sum(team.agents[id].status == "completed" for id in researchers) > half

    await team.stirred(USER, lambda: not running or most_have_answered())
    await team.wait(USER, Wait(timeout=max(LEAST_PATIENCE, 2 * progress.clock())) if running else Wait())
    if stragglers := sorted(running):
        team.books.warn(
            f"{len(stragglers)} of the researchers took far longer than the rest, and had to wrap up."
        )
        for id in stragglers:
            team.stage.hurry(id)
        await team.wait(USER, Wait(timeout=closing_seconds(progress.spec.level.limits.timeout or math.inf)))
        for id in sorted(running):
            team.abort(id)


def _merge_money(run: RunSpec) -> float:
    if (cap := run.level.limits.max_cost) is None:
        return 0.0
    least = (run.models["main"].price or FREE).worst(_prompt_bytes(run, "merger") + 1000, 256)
    return min(max(MERGE_SHARE * cap, least), cap / 2)


def _least_useful(run: RunSpec) -> float:
    """What a researcher needs to take a step or two and still report."""
    size = _prompt_bytes(run, run.role or "researcher") + TOOL_BYTES * len(run.level.tools)
    return 2 * (run.models["main"].price or FREE).worst(size, 256)


def _prompt_bytes(run: RunSpec, role: str) -> int:
    return byte_size(run.level.prompts["system"] + run.roles[role].instructions + run.question)
