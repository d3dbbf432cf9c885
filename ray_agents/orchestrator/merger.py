"""Ending a team's work in one answer: code merges the findings, then agents write, in a tree if need be."""

import asyncio
import math
from collections.abc import Iterable
from dataclasses import replace

from ray_agents.core import events as ev
from ray_agents.core.answer import list_findings
from ray_agents.core.budget import FREE, Limits, closing_seconds
from ray_agents.core.citations import statements
from ray_agents.core.evidence import Cited, Evidence, Finding, escape_markers, markers
from ray_agents.core.findings import Conflict
from ray_agents.core.host import Spawn, Wait
from ray_agents.core.result import Report
from ray_agents.core.specs import USER
from ray_agents.core.text import byte_size, clip
from ray_agents.findings.merge import merge
from ray_agents.orchestrator.agent_tree import AgentTree

MAX_GROUP_BYTES = 200_000
PASSAGES_PER_FINDING = 3  # that the merger sees; `findings` keeps them all


async def merge_and_answer(tree: AgentTree) -> Report:
    state = tree.state
    researchers = [agent for agent in tree.agents.values() if agent.spec.role != "merger"]
    reports = [agent.report for agent in researchers if agent.report and agent.spec.parent == USER]
    findings = [finding for agent in researchers for finding in agent.findings]
    if not findings and not any(report.status == "completed" for report in reports):
        error = next((report.error for report in reports if report.error), "No agent reported anything.")
        return Report(USER, "failed", "error", list_findings([], "error"), error=error)

    merged, conflicts = await asyncio.to_thread(merge, [*findings, *_remarks(reports)])
    # A third of the window, at four bytes a token, leaves room for the prompt, the quotes and the reply.
    size = min(state.run.models["main"].context_window * 4 // 3, MAX_GROUP_BYTES)
    groups = _affordable(tree, _group(_items(merged, conflicts), size), size)
    depth = 0
    while len(groups) > 1:
        depth += 1
        groups = _group(await _condense(tree, groups, depth, size), size)
    state.record(ev.HeldBack(0.0))
    id = tree.spawn(USER, _task(tree, "merge/answer", "merge", groups[0]), answers=True, among=1)
    [report] = await tree.wait(USER, Wait(agents=(id,)))

    if not report.written:
        report = replace(report, answer=list_findings([f for f in merged if f.passages], report.stop_reason))
    limits = [
        r.stop_reason for r in reports if r.stop_reason.startswith("max_") or r.stop_reason == "timeout"
    ]
    if report.stop_reason == "answered" and ("max_cost" in limits or len(limits) > len(reports) / 2):
        report = replace(report, stop_reason="max_cost" if "max_cost" in limits else limits[0])
    return report


def _remarks(reports: Iterable[Report]) -> list[Finding]:
    """Conclusions and doubts are seldom cited, but the merger needs them too."""
    return [
        Finding(statement, (), (report.agent,))
        for report in reports
        if report.written
        for statement in statements(report.answer.text)
        if not markers(statement)
    ]


def _items(findings: list[Finding], conflicts: list[Conflict]) -> list[Cited]:
    """A line for each finding, best supported first. The sides of a conflict stay together."""

    def state(table: Evidence, finding: Finding) -> str:
        shown = replace(finding, passages=finding.passages[:PASSAGES_PER_FINDING])
        count = len(finding.agents)
        support = f"{count} agent{'s' * (count > 1)}{'' if finding.passages else ', no source'}"
        return f"{table.state(shown)} ({support})"

    disputed = {index for conflict in conflicts for index in conflict.findings}
    sides = [(f"CONFLICT over a {c.about}: ", [findings[i] for i in c.findings]) for c in conflicts]
    sides += [("", [finding]) for index, finding in enumerate(findings) if index not in disputed]
    items = []
    for label, group in sorted(
        sides, key=lambda side: -sum(len(f.agents) + bool(f.passages) for f in side[1])
    ):
        table = Evidence()
        text = " VERSUS ".join(state(table, finding) for finding in group)
        items.append(Cited(f"- {label}{text}", tuple(table.passages)))
    return items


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
    ids = tuple(
        tree.spawn(
            USER,
            replace(_task(tree, f"merge/{depth}/{i}", "merge_part", group), limits=limits),
            among=len(groups),
        )
        for i, group in enumerate(groups)
    )
    reports = await tree.wait(USER, Wait(agents=ids))
    parts = [
        report.answer if report.written else _join(group)
        for report, group in zip(reports, groups, strict=True)
    ]
    # At most a third of a group each, so every round of the tree is smaller than the one before.
    return [Evidence(part.passages).cite(_clip_bytes(part.text, size // 3)) for part in parts]


def _task(tree: AgentTree, key: str, prompt: str, items: list[Cited]) -> Spawn:
    run, findings = tree.state.run, _join(items)
    text = run.prompt(prompt, question=escape_markers(run.question), findings=findings.text or "(none)")
    return Spawn(key, Cited(text, findings.passages), "merger")


def _join(items: list[Cited]) -> Cited:
    table = Evidence()
    text = "\n".join(table.adopt(item.text, Evidence(item.passages).get) for item in items)
    return Cited(text, tuple(table.passages))


def _clip_bytes(text: str, size: int) -> str:
    return clip(text, size * len(text) // max(1, byte_size(text)))
