"""Merge the findings of many agents.

Code joins statements whose normal forms are equal. A model may then judge candidate pairs, and `merge` takes
its verdicts as data. A wrong merge hides a fact, and a missed one only leaves a repeat: in doubt, both stay.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ray_agents.core.evidence import Finding
from ray_agents.core.findings import Conflict
from ray_agents.findings.merge.claims import read
from ray_agents.findings.merge.conflicts import disputes
from ray_agents.findings.merge.judges import Judge, chat_judge, has_candidates, judge_pairs
from ray_agents.findings.merge.local import local_judge
from ray_agents.findings.merge.rows import group_rows
from ray_agents.findings.merge.sources import distinct
from ray_agents.findings.merge.statements import Statements, Verdicts

__all__ = ["Judge", "chat_judge", "has_candidates", "judge_pairs", "local_judge", "merge", "sides"]


def merge(
    findings: Sequence[Finding], verdicts: Verdicts | None = None
) -> tuple[list[Finding], list[Conflict]]:
    """Findings without repeats, in order of first appearance, and the conflicts among them."""
    statements = Statements({i: f for i, f in enumerate(findings) if f.key is None}, verdicts or {})
    grouped = dict(statements.groups())
    rows, clashing = group_rows({i: f for i, f in enumerate(findings) if f.key is not None})
    groups = sorted({*grouped.values(), *rows}, key=lambda group: group.places[0])
    index = {group: i for i, group in enumerate(groups)}
    disputed = disputes(statements, grouped) + clashing
    conflicts = {tuple(sorted(map(index.__getitem__, sides))): about for sides, about in disputed}
    return (
        [_credit(group.finding, [findings[i] for i in sorted(group.places)]) for group in groups],
        [Conflict(list(sides), about) for sides, about in sorted(conflicts.items())],
    )


def sides(findings: Sequence[Finding], conflict: Conflict) -> list[list[int]]:
    """A conflict's findings, by what they state. Two wordings of one figure are one side."""
    found = defaultdict(list)
    for i in conflict.findings:
        claim = read(findings[i].text)
        found[claim.figures, claim.negations].append(i)
    if len(found) == 1 or findings[conflict.findings[0]].key is not None:
        return [[i] for i in conflict.findings]
    return list(found.values())


def _credit(finding: Finding, same: list[Finding]) -> Finding:
    passages = distinct(passage for each in same for passage in each.passages)
    agents = tuple(dict.fromkeys(agent for each in same for agent in each.agents))
    if finding.key is None:  # a wording that has a source and no flag, if there is one
        finding = min(same, key=lambda each: (not each.passages, bool(each.verdict and each.verdict.flag)))
    return replace(finding, passages=passages, agents=agents)
