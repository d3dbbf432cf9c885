"""What each researcher, or each wave of them, added to what the others found."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

from ray_agents.core.contribution import Contribution
from ray_agents.core.evidence import Finding
from ray_agents.core.progress import Progress
from ray_agents.findings.merge.sources import canonical_url


def contributions(
    progress: Progress, merged: Sequence[Finding], groups: Sequence[Sequence[str]], costs: Mapping[str, float]
) -> list[Contribution]:
    """One for each group of agents, in the order that they started. A child's work counts as its parent's."""
    group_of = {id: index for index, group in enumerate(groups) for id in group}
    sources: list[set[Hashable]] = [set() for _ in groups]
    findings: list[set[Hashable]] = [set() for _ in groups]
    for id, agent in progress.agents.items():  # parents come before their children
        if (index := group_of.get(id, group_of.get(agent.spec.parent))) is not None:
            group_of[id] = index
            sources[index].update(map(canonical_url, {p.url for f in agent.findings for p in f.passages}))
    for number, finding in enumerate(merged):
        for id in group_of.keys() & finding.agents:
            findings[group_of[id]].add(number)
    return [
        Contribution(list(group), s[0], f[0], s[1], f[1], s[2], f[2], sum(costs[id] for id in group))
        for group, s, f in zip(groups, _counts(sources), _counts(findings), strict=True)
    ]


def _counts(sets: list[set[Hashable]]) -> list[tuple[int, int, int]]:
    """For each set: its size, how many of its members no earlier set has, and how many no other has."""
    holders = Counter(member for members in sets for member in members)
    seen: set[Hashable] = set()
    counts = []
    for members in sets:
        counts.append((len(members), len(members - seen), sum(holders[m] == 1 for m in members)))
        seen |= members
    return counts
