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
from ray_agents.orchestrator.agent_tree import AgentTree
from ray_agents.orchestrator.merger import merge_and_answer

MERGE_SHARE = 0.10  # of the cap, held back for the merge before any researcher starts
LEAST_PATIENCE = 60.0  # seconds that stragglers get once most researchers have reported
TOOL_BYTES = 500  # about what one tool's schema adds to a request


async def lead(tree: AgentTree) -> Report:
    run = tree.state.run
    if not run.driven and not run.level.fanout:
        id = tree.spawn(USER, Spawn("lead", Cited(run.question), run.role), answers=True, among=1)
        [report] = await tree.wait(USER, Wait(agents=(id,)))
        return report
    if not tree.agents or tree.state.ledger.holdback(USER) > _merge_money(run):  # a resume lowered the cap
        tree.state.record(ev.HeldBack(_merge_money(run)))
    if run.driven:
        await tree.state.merge_requested.wait()
        await tree.wait(USER, Wait())
    else:
        await _wait_for_most(tree, tree.children[USER][:] or _fan_out(tree))
    return await merge_and_answer(tree)


def _fan_out(tree: AgentTree) -> list[str]:
    run = tree.state.run
    count = run.level.fanout
    if least := _least_useful(run):
        count = max(1, int(min(count, tree.state.ledger.room(USER) * (1 - MERGE_SHARE) / least)))
    if count < run.level.fanout:
        tree.state.warn(
            f"The cap of ${run.level.limits.max_cost:g} is too small for {run.level.fanout} researchers, "
            f"so only {count} started."
        )
    ids = []
    for index, choice in enumerate(islice(cycle(run.researchers or [None]), count)):
        role, model = (choice, None) if choice in run.roles else (run.role, choice)
        request = Spawn(f"researcher/{index}", Cited(run.question), role, model=model)
        ids.append(tree.spawn(USER, request, among=count))
    return ids


async def _wait_for_most(tree: AgentTree, researchers: list[str]) -> None:
    """Once most have answered, the rest get twice as long again, and are then told to wrap up."""
    progress, running = tree.state.progress, tree.running[USER]
    if "merge/answer" in tree.state.effects:
        return

    def most_have_answered() -> bool:
        half = len(researchers) / 2
        return len(running) < half and sum(tree.agents[id].status == "completed" for id in researchers) > half

    await tree.wait_until(USER, lambda: not running or most_have_answered())
    await tree.wait(USER, Wait(timeout=max(LEAST_PATIENCE, 2 * progress.clock())) if running else Wait())
    if stragglers := sorted(running):
        tree.state.warn(
            f"{len(stragglers)} of the researchers took far longer than the rest, and had to wrap up."
        )
        for id in stragglers:
            tree.scheduler.wrap_up(id)
        await tree.wait(USER, Wait(timeout=closing_seconds(progress.spec.level.limits.timeout or math.inf)))
        for id in sorted(running):
            tree.abort(id)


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
