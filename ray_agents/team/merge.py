"""Merge the findings of many agents, in code, before any model sees them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ray_agents.core.evidence import Finding
from ray_agents.core.result import Conflict
from ray_agents.team.merging.sources import distinct


def merge(findings: Sequence[Finding]) -> tuple[list[Finding], list[Conflict]]:
    """Findings without repeats, in order of first appearance, and the conflicts among them.

    A wrong merge hides a fact, and a missed one only leaves the merger agent a paraphrase to join.
    So whatever is in doubt stays apart.
    """
    if len(findings) < 2:
        return [_join([finding]) for finding in findings], []
    from ray_agents.team.merging import rows, statements  # their patterns take a moment to compile

    groups = statements.group({i: f.text for i, f in enumerate(findings) if f.key is None})
    table, disputed_rows = rows.group({i: f for i, f in enumerate(findings) if f.key is not None})

    merged = {g.members[0]: _join([findings[i] for i in g.members], text=g.text) for g in groups}
    for row in table:
        merged[row.members[0]] = _join([findings[i] for i in row.members], text=row.text, fields=row.fields)
    index = {first: i for i, first in enumerate(sorted(merged))}

    conflicts = {
        tuple(sorted(index[side.members[0]] for side in sides)): about
        for sides, about in (*statements.disputes(groups, findings), *disputed_rows)
    }
    return [merged[first] for first in index], [Conflict(list(c), conflicts[c]) for c in sorted(conflicts)]


def _join(same: list[Finding], **changes: Any) -> Finding:
    passages = distinct(passage for finding in same for passage in finding.passages)
    agents = tuple(dict.fromkeys(agent for finding in same for agent in finding.agents))
    return replace(same[0], passages=passages, agents=agents, **changes)
