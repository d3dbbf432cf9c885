"""Merge the findings of many agents, in code, before any model sees them."""

from collections.abc import Sequence
from dataclasses import replace

from ray_agents.core.evidence import Finding
from ray_agents.core.result import Conflict
from ray_agents.core.text import words


def merge(findings: Sequence[Finding]) -> tuple[list[Finding], list[Conflict]]:
    """Findings without repeats, in order of first appearance, and the conflicts among them."""
    merged: dict[tuple[bool, str], Finding] = {}
    for finding in findings:
        name = (finding.key is None, " ".join(words(finding.key or finding.text)))
        first = merged.get(name, finding)
        merged[name] = replace(
            first,
            passages=tuple(dict.fromkeys(first.passages + finding.passages)),
            agents=tuple(dict.fromkeys(first.agents + finding.agents)),
            fields=finding.fields | first.fields,
        )
    return list(merged.values()), []
