"""Merge the findings of many agents, in code, before any model sees them.

A wrong merge hides a fact, and a missed one only leaves the merger agent a paraphrase to join. So nothing
is merged for being similar: a statement is reduced to a normal form, and equal forms are one finding.
"""

from collections.abc import Sequence
from dataclasses import replace

from ray_agents.core.evidence import Finding
from ray_agents.core.findings import Conflict
from ray_agents.findings.merge.rows import group_rows
from ray_agents.findings.merge.sources import distinct
from ray_agents.findings.merge.statements import group_statements


def merge(findings: Sequence[Finding]) -> tuple[list[Finding], list[Conflict]]:
    """Findings without repeats, in order of first appearance, and the conflicts among them."""
    statements, disputed = group_statements({i: f for i, f in enumerate(findings) if f.key is None})
    rows, clashing = group_rows({i: f for i, f in enumerate(findings) if f.key is not None})
    groups = sorted([*statements, *rows], key=lambda group: group.places[0])
    index = {group: i for i, group in enumerate(groups)}
    conflicts = {tuple(sorted(map(index.__getitem__, sides))): about for sides, about in disputed + clashing}
    return (
        [_credit(group.finding, [findings[i] for i in group.places]) for group in groups],
        [Conflict(list(sides), about) for sides, about in sorted(conflicts.items())],
    )


def _credit(finding: Finding, same: list[Finding]) -> Finding:
    passages = distinct(passage for each in same for passage in each.passages)
    agents = tuple(dict.fromkeys(agent for each in same for agent in each.agents))
    return replace(finding, passages=passages, agents=agents)
