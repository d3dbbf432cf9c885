"""Comparing what a run's agents found. Where that takes a model, a job does it, under the run's cap."""

import asyncio
import json
import math
from collections.abc import Sequence
from dataclasses import replace

from ray_agents.core import events as ev
from ray_agents.core.budget import Limits
from ray_agents.core.citations import findings_in, statements
from ray_agents.core.contribution import Contribution
from ray_agents.core.evidence import Cited, Finding, markers
from ray_agents.core.findings import Conflict
from ray_agents.core.host import Spawn, Wait
from ray_agents.core.result import Report
from ray_agents.core.specs import USER
from ray_agents.core.text import clip
from ray_agents.findings.contributions import contributions
from ray_agents.findings.entailment import entailment_model
from ray_agents.findings.merge import has_candidates, merge, sides
from ray_agents.findings.repeats import without_repeats
from ray_agents.orchestrator.agent_tree import AgentTree
from ray_agents.orchestrator.allowance import costs_with_descendants
from ray_agents.orchestrator.state import RunState
from ray_agents.worker.jobs import VERDICTS

SETTLED = "settled/"  # in the run's store: the reason for each settled conflict, by its findings' texts
JOB_SHARE = 0.2  # of the money and the time that are left
REVIEWED_CONFLICTS = 30
STATEMENT_CHARACTERS = 500


def evidence_of(state: RunState) -> list[Finding]:
    """A merger or a writer only restates what others found, so it is not one more agent that agrees."""
    agents = list(state.progress.agents.values())
    return [f for agent in agents if state.run.gives_evidence(agent.spec) for f in agent.findings]


def verdicts_of(state: RunState) -> dict[str, str]:
    return {pair: said for batch in state.store.recall(VERDICTS).values() for pair, said in batch.items()}


def merged_findings(state: RunState) -> tuple[list[Finding], list[Conflict]]:
    findings, conflicts = merge(evidence_of(state), verdicts_of(state))
    settled = state.store.recall(SETTLED)
    reasons = [settled.get(_name(findings, conflict), "") for conflict in conflicts]
    return findings, [replace(c, settled=bool(r), reason=r) for c, r in zip(conflicts, reasons, strict=True)]


def waves_of(state: RunState, findings: Sequence[Finding]) -> list[Contribution]:
    run, progress = state.run, state.progress
    waves = [wave.agents for wave in list(state.plan.waves.values())]
    waves = [ids for ids in waves if run.gives_evidence(progress.agents[ids[0]].spec)]
    return contributions(progress, findings, waves, costs_with_descendants(progress)) if waves else []


def researchers_of(state: RunState, findings: Sequence[Finding]) -> list[Contribution]:
    """For each agent that researched for the team's leader or its merger. A lone lead agent is no team."""
    run, agents = state.run, state.progress.agents
    researchers = [
        [id]
        for id, agent in agents.items()
        if run.gives_evidence(spec := agent.spec) and not spec.answers
        if spec.parent == USER or not run.gives_evidence(agents[spec.parent].spec)
    ]
    return contributions(state.progress, findings, researchers, costs_with_descendants(state.progress))


async def compare(tree: AgentTree, stage: str, agents: Sequence[str] | None = None) -> None:
    """Have a model judge the findings that may be paraphrases or contradictions. The default is all."""
    state, run, key = tree.state, tree.state.run, f"compare/{stage}"
    if agents is None:
        agents = [id for id, a in tree.agents.items() if a.findings and run.gives_evidence(a.spec)]
    if key not in state.effects:
        if not run.level.compare_findings or len(agents) < 2 or not _can_compare(state):
            return
        findings = [finding for id in agents for finding in tree.agents[id].findings]
        if not await asyncio.to_thread(has_candidates, findings, verdicts_of(state)):
            return
    await _run_job(tree, key, "judge_pairs", json.dumps(agents))


async def measure_waves(tree: AgentTree, stage: str) -> list[Contribution]:
    await compare(tree, stage)
    findings, _ = await asyncio.to_thread(merged_findings, tree.state)
    return waves_of(tree.state, findings)


async def drop_repeats(tree: AgentTree, stage: str, texts: Sequence[Cited]) -> list[Cited]:
    stated = {finding.text for text in texts for finding in findings_in(text, "")}
    authors = [id for id, agent in tree.agents.items() if any(f.text in stated for f in agent.findings)]
    await compare(tree, stage, authors)
    return await asyncio.to_thread(without_repeats, texts, verdicts_of(tree.state))


async def review_answer(tree: AgentTree, report: Report) -> None:
    """Find out which conflicts the answer settles. One that no model can vouch for stays open."""
    state, run = tree.state, tree.state.run
    finders = sum(bool(a.findings) and run.gives_evidence(a.spec) for a in tree.agents.values())
    if not (run.level.compare_findings and report.written and finders > 1):
        return
    if run.driven or run.level.plan or run.check_model or "check" in run.models:  # no lone lead waits unasked
        await compare(tree, "answer")
    findings, conflicts = await asyncio.to_thread(merged_findings, state)
    if not (conflicts := conflicts[:REVIEWED_CONFLICTS]) or not _has_judge(state):
        return
    said = dict(enumerate(statements(report.answer.text), 1))
    answer = "\n".join(f"({n}) {clip(text, STATEMENT_CHARACTERS)}" for n, text in said.items())
    disputes = "\n".join(
        f"{n}. "
        + " VERSUS ".join(clip(findings[s[0]].text, STATEMENT_CHARACTERS) for s in sides(findings, c)[:5])
        for n, c in enumerate(conflicts, 1)
    )
    task = run.prompt(
        "settle", answer=clip(answer, 2 * run.models["small"].context_window), conflicts=disputes
    )
    ruling = await _run_job(tree, "compare/settle", "settle_conflicts", task)
    for number, sentences in ruling.output or ():
        reason = " ".join(said[n] for n in sorted({*sentences})[:3] if n in said)
        if 1 <= number <= len(conflicts) and markers(reason):  # a decision without evidence settles nothing
            state.record(ev.Stored(_name(findings, conflicts[number - 1]), reason))


def _name(findings: Sequence[Finding], conflict: Conflict) -> str:
    return SETTLED + "\n".join(findings[index].text for index in conflict.findings)


def _can_compare(state: RunState) -> bool:
    return bool(entailment_model(state.run.check_model)) or _has_judge(state)


def _has_judge(state: RunState) -> bool:
    """A chat model that is too small to use tools is too small to trust with this."""
    return state.run.models.get("check", state.run.models["small"]).plans


async def _run_job(tree: AgentTree, key: str, job: str, task: str) -> Report:
    state, limits = tree.state, Limits()
    if key not in state.effects:
        if math.isfinite(room := state.ledger.room(USER)):
            limits = Limits(max_cost=JOB_SHARE * room)
            state.record(ev.HeldBack(min(state.ledger.holdback(USER), (1 - JOB_SHARE) * room)))
        if timeout := state.run.level.limits.timeout:
            limits = replace(limits, timeout=JOB_SHARE * max(0.0, timeout - state.progress.clock()))
    id = tree.spawn(USER, Spawn(key, Cited(task), limits=limits, keep=0.0, job=job))
    [report] = await tree.wait(USER, Wait(agents=(id,)))
    return report
