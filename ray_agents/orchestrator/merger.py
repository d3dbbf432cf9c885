"""Ending a team's work in one answer: code merges the findings, then agents write, in a tree if need be."""

import asyncio
import math
from dataclasses import replace

from ray_agents.core import events as ev
from ray_agents.core.answer import list_findings
from ray_agents.core.budget import FREE, Limits, closing_seconds
from ray_agents.core.composition import compose
from ray_agents.core.evidence import Cited, Evidence, escape_markers
from ray_agents.core.host import Spawn, Wait
from ray_agents.core.result import Report
from ray_agents.core.specs import USER
from ray_agents.core.text import byte_size, clip
from ray_agents.orchestrator.agent_tree import AgentTree
from ray_agents.orchestrator.comparison import compare, evidence_of, merged_findings
from ray_agents.orchestrator.merge_input import merge_input

ANSWER = "merge/answer"  # the key of the spawn whose report is the answer
MAX_GROUP_BYTES = 200_000


async def merge_and_answer(tree: AgentTree) -> Report:
    state = tree.state
    if ANSWER not in state.effects:
        reports = _reports(tree)
        if not evidence_of(state) and not any(report.status == "completed" for report in reports):
            error = next((report.error for report in reports if report.error), "No agent reported anything.")
            return Report(USER, "failed", "error", list_findings([], "error"), error=error)
        await _start_merger(tree)
    [report] = await tree.wait(USER, Wait(agents=(state.effects[ANSWER],)))
    if not report.written:
        findings, _ = await asyncio.to_thread(merged_findings, state)
        if findings or not report.answer.passages:  # else the merger's own are all that there is
            report = replace(report, answer=list_findings(findings, report.stop_reason))
    return with_limit_reached(tree, report)


def with_limit_reached(tree: AgentTree, report: Report) -> Report:
    """A team's answer stopped at a limit if the cap ran out, or if most of its researchers met one."""
    reasons = [report.stop_reason for report in _reports(tree)]
    limits = [reason for reason in reasons if reason.startswith("max_") or reason == "timeout"]
    if report.stop_reason == "answered" and ("max_cost" in limits or len(limits) > len(reasons) / 2):
        return replace(report, stop_reason="max_cost" if "max_cost" in limits else limits[0])
    return report


def _reports(tree: AgentTree) -> list[Report]:
    agents = (tree.agents[id] for id in tree.children[USER])
    return [agent.report for agent in agents if agent.report and tree.state.run.gives_evidence(agent.spec)]


async def _start_merger(tree: AgentTree) -> None:
    state, run = tree.state, tree.state.run
    await compare(tree, "merge")
    # A third of the window, at four bytes a token, leaves room for the prompt, the quotes and the reply.
    size = min(run.models["main"].context_window * 4 // 3, MAX_GROUP_BYTES)
    items = await asyncio.to_thread(merge_input, state, _reports(tree), size)
    groups = _affordable(tree, _group(items, size), size)
    depth = 0
    while len(groups) > 1:
        depth += 1
        groups = _group(await _condense(tree, groups, depth, size), size)
    state.record(ev.HeldBack(0.0))
    task = _task(tree, ANSWER, "merge", groups[0])
    if run.code_searches:  # and would do so for all the findings at once
        task = replace(task, tools=())
    tree.spawn(USER, task, answers=True, among=1)


def _group(items: list[Cited], size: int) -> list[list[Cited]]:
    groups: list[list[Cited]] = [[]]
    used = 0
    for item in items:
        if groups[-1] and used + byte_size(item.text) > size:
            groups.append([])
            used = 0
        groups[-1].append(item)
        used += byte_size(item.text) + 1
    return groups


def _affordable(tree: AgentTree, groups: list[list[Cited]], size: int) -> list[list[Cited]]:
    cost = (tree.state.run.models["main"].price or FREE).worst(size // 2, 1024)
    count = max(1, int(min(len(groups), tree.state.ledger.room(USER) / cost / 2))) if cost else len(groups)
    # After a resume there is less money, as some of the groups are paid for already.
    count = sum(key.startswith("merge/1/") for key in tree.state.effects) or count
    if count < len(groups):
        tree.state.warn(
            "The cap let the merger read only the best supported findings. `findings` has them all."
        )
    return groups[:count]


async def _condense(tree: AgentTree, groups: list[list[Cited]], depth: int, size: int) -> list[Cited]:
    state = tree.state
    if math.isfinite(room := state.ledger.room(USER)):
        state.record(ev.HeldBack(room / 3))
    limits = Limits()
    if timeout := state.run.level.limits.timeout:
        limits = Limits(timeout=max(0.0, timeout - state.progress.clock() - closing_seconds(timeout) / 2) / 2)
    tasks = [_task(tree, f"merge/{depth}/{i}", "merge_part", group) for i, group in enumerate(groups)]
    ids = tuple(tree.spawn(USER, replace(t, tools=(), limits=limits), among=len(tasks)) for t in tasks)
    reports = await tree.wait(USER, Wait(agents=ids))
    parts = [
        report.answer if report.written else compose(*group, separator="\n")
        for report, group in zip(reports, groups, strict=True)
    ]
    # At most a third of a group each, so every round of the tree is smaller than the one before.
    return [Evidence(part.passages).cite(_clip_bytes(part.text, size // 3)) for part in parts]


def _task(tree: AgentTree, key: str, prompt: str, items: list[Cited]) -> Spawn:
    run, findings = tree.state.run, compose(*items, separator="\n")
    text = run.prompt(prompt, question=escape_markers(run.question), findings=findings.text or "(none)")
    return Spawn(key, Cited(text, findings.passages), "merger")


def _clip_bytes(text: str, size: int) -> str:
    return clip(text, size * len(text) // max(1, byte_size(text)))
