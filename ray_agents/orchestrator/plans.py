"""How a run is led: by one agent, by a plan or other code of the caller's, or by the first ultra's fan-out.

A plan runs in the caller's process, and this is the side that waits for its end. On resume, leading simply
starts again. Its spawns are keyed, so it finds the agents that it made before.
"""

from dataclasses import replace

import anyio

from ray_agents.core.answer import list_findings
from ray_agents.core.budget import closing_seconds
from ray_agents.core.evidence import Cited
from ray_agents.core.host import Spawn, Wait
from ray_agents.core.result import Report
from ray_agents.core.specs import USER
from ray_agents.orchestrator.agent_tree import AgentTree
from ray_agents.orchestrator.allowance import MERGE_SHARE, least_useful
from ray_agents.orchestrator.comparison import evidence_of, review_answer
from ray_agents.orchestrator.merger import ANSWER, merge_and_answer, with_limit_reached
from ray_agents.orchestrator.waves import as_researcher, hold_back, wait_for_most


async def lead(tree: AgentTree) -> Report:
    run = tree.state.run
    try:
        if run.driven or run.level.plan:
            report = await _follow_the_caller(tree)
        elif run.level.fanout:
            report = await _fan_out(tree)
        else:
            id = tree.spawn(USER, Spawn("lead", Cited(run.question), run.role), answers=True, among=1)
            [report] = await tree.wait(USER, Wait(agents=(id,)))
        await review_answer(tree, report)
        return report
    finally:
        _drop_requests(tree)


async def _follow_the_caller(tree: AgentTree) -> Report:
    state, plan = tree.state, tree.state.plan
    hold_back(tree)
    while not plan.ended.is_set() and (seconds := _seconds_for_the_plan(tree)) != 0:
        with anyio.move_on_after(seconds):
            await plan.ended.wait()
    if not plan.ended.is_set():
        state.warn("The plan ran out of time, so what it had found was merged.")
    elif not (plan.ending and plan.ending.report):
        await tree.wait(USER, Wait())
    _drop_requests(tree)
    for id in sorted(tree.running[USER]):
        if not (spec := tree.agents[id].spec).answers and not spec.job:
            tree.abort(id)
    if not (report := plan.ending and plan.ending.report):
        return await merge_and_answer(tree)
    if not report.written:
        report = replace(report, answer=list_findings(evidence_of(state), report.stop_reason))
    elif state.run.output and report.output is None:
        state.warn("The plan wrote its own answer, so the schema for the output was not used.")
    return with_limit_reached(tree, report)


def _seconds_for_the_plan(tree: AgentTree) -> float | None:
    """Until only a merger's time is left. A plan that has begun its own last stage gets all the time."""
    run, wave = tree.state.run, tree.state.plan.last_wave
    if run.driven or not (timeout := run.level.limits.timeout) or (wave and wave.keep <= MERGE_SHARE):
        return None
    return max(0.0, timeout - closing_seconds(timeout) / 2 - tree.state.progress.clock())


def _drop_requests(tree: AgentTree) -> None:
    """Or one of them might act on a run that has ended, or that another process has taken over."""
    tree.state.plan.closed = True
    for scope in tree.state.plan.open_requests:
        scope.cancel()


async def _fan_out(tree: AgentTree) -> Report:
    """For levels that name no plan for it: every researcher gets the same task, and all start at once."""
    hold_back(tree)
    if ANSWER not in tree.state.effects:
        await wait_for_most(tree, tree.children[USER][:] or _start_researchers(tree), began=0.0)
    return await merge_and_answer(tree)


def _start_researchers(tree: AgentTree) -> list[str]:
    run = tree.state.run
    count = run.level.fanout
    if least := least_useful(run):
        count = max(1, int(min(count, tree.state.ledger.room(USER) * (1 - MERGE_SHARE) / least)))
    if count < run.level.fanout:
        tree.state.warn(
            f"The cap of ${run.level.limits.max_cost:g} is too small for {run.level.fanout} researchers, "
            f"so only {count} started."
        )
    requests = [as_researcher(run, Spawn(f"researcher/{i}", Cited(run.question)), i) for i in range(count)]
    return [tree.spawn(USER, request, among=count) for request in requests]
