"""Waves: agents that start together and are waited for together, with money and time kept for later."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ray_agents.core import events as ev
from ray_agents.core.budget import closing_seconds
from ray_agents.core.errors import OverBudget
from ray_agents.core.host import Spawn, Wait
from ray_agents.core.specs import USER, RunSpec
from ray_agents.core.team_requests import Gather
from ray_agents.orchestrator.agent_tree import AgentTree
from ray_agents.orchestrator.allowance import MERGE_SHARE, kept_money

LEAST_PATIENCE = 60.0  # seconds that stragglers get once most researchers have reported


def start_wave(tree: AgentTree, request: Gather) -> tuple[str, ...]:
    state = tree.state
    if request.key not in state.plan.waves:
        _check_money_is_left(tree, request.keep)
        turn = sum(
            len(wave.agents)
            for wave in state.plan.waves.values()
            if state.run.gives_evidence(tree.agents[wave.agents[0]].spec)
        )
        spawns = [
            replace(as_researcher(state.run, spawn, turn + i), key=f"{request.key}/{i}", keep=request.keep)
            for i, spawn in enumerate(request.spawns)
        ]
        ids = tuple(tree.spawn(USER, spawn, among=len(spawns)) for spawn in spawns)
        state.record(ev.WaveStarted(request.key, ids, request.keep))
        hold_back(tree)
    return state.plan.waves[request.key].agents


def as_researcher(run: RunSpec, request: Spawn, turn: int) -> Spawn:
    """A request that names no role takes the run's `researchers` in turn."""
    if request.role:
        return request
    choice = run.researchers[turn % len(run.researchers)] if run.researchers else None
    role, model = (choice, None) if choice in run.roles else (run.role or "researcher", choice)
    return replace(request, role=role, model=request.model or model)


def hold_back(tree: AgentTree) -> None:
    """Keep what the waves at work must leave, or else the merge's share. The merge sets its own."""
    state, running = tree.state, tree.running[USER]
    shares = [wave.keep for wave in state.plan.waves.values() if not running.isdisjoint(wave.agents)]
    amount, held = kept_money(state.run, max(shares, default=MERGE_SHARE)), state.ledger.holdback(USER)
    merging = any(key.startswith("merge/") for key in state.effects)
    if not math.isclose(amount, held, abs_tol=1e-9) and (amount < held or not merging):
        state.record(ev.HeldBack(amount))


async def wait_for_most(tree: AgentTree, researchers: Sequence[str], began: float) -> None:
    """Once most have answered, the rest get twice as long again, and are then told to wrap up."""
    progress, ids = tree.state.progress, frozenset(researchers)

    def running() -> frozenset[str]:
        return ids & tree.running[USER]

    def most_have_answered() -> bool:
        half = len(ids) / 2
        return len(running()) < half and sum(tree.agents[id].status == "completed" for id in ids) > half

    async def wait(seconds: float) -> None:
        await tree.wait(USER, Wait(agents=tuple(ids), timeout=seconds, run_clock=True))

    await tree.wait_until(USER, lambda: not running() or most_have_answered())
    await wait(max(LEAST_PATIENCE, 2 * (progress.clock() - began)))
    if stragglers := sorted(running()):
        tree.state.warn(
            f"{len(stragglers)} of the researchers took far longer than the rest, and had to wrap up."
        )
        for id in stragglers:
            tree.scheduler.wrap_up(id)
        await wait(closing_seconds(progress.spec.level.limits.timeout or math.inf))
        for id in sorted(running()):
            tree.abort(id)


def _check_money_is_left(tree: AgentTree, keep: float) -> None:
    """Ends a plan that would start wave after wave of agents that cannot pay for one step."""
    if (last := tree.state.plan.last_wave) and last.keep <= keep:
        agents = [tree.agents[id] for id in last.agents]
        if all(a.report and a.report.stop_reason == "max_cost" and not a.usage.cost_usd for a in agents):
            raise OverBudget("The cap has no money left for another wave.")
