"""Find the statements that cannot both hold."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, product

from ray_agents.findings import negation
from ray_agents.findings.merge.claims import Claim, differ_in_negation, disputed_values, stem
from ray_agents.findings.merge.groups import MOST_VERSIONS, DisjointSets, Disputes, Group
from ray_agents.findings.merge.statements import Statements, Wording

LONGEST = 80  # tokens. Two agents never write a longer statement alike


def disputes(statements: Statements, groups: dict[Wording, Group]) -> Disputes:
    """Those that code sees, unless a model found that both can hold, and those that a model found."""
    cited = [w for w in statements.wordings if w.cited and len(w.claim.tokens) <= LONGEST]
    pairs = [
        pair
        for pair in (*_but_for_a_value(cited), *_but_for_a_negation(cited))
        if statements.judged.get(frozenset(pair)) != "compatible"
    ]
    pairs += [(a, b) for (a, b), relation in statements.judged.items() if relation == "conflict"]
    pairs = [(a, b) for a, b in pairs if may_conflict(a, b) and groups[a] is not groups[b]]
    others = _OtherWordings(cited if pairs else [])
    sets = DisjointSets[tuple[str, Group]]()
    members: dict[tuple[str, Group], None] = {}
    for a, b in pairs:
        about = _about(a.claim, b.claim)
        for wording in (a, b, *others.of(a), *others.of(b)):
            members[about, groups[wording]] = None
            sets.join((about, groups[a]), (about, groups[wording]))
    found = defaultdict(list)
    for member in members:
        found[sets.root(member)].append(member[1])
    return [(sides, about) for (about, _), sides in found.items()]


def may_conflict(a: Wording, b: Wording) -> bool:
    """A remark without a source disputes nothing, and an agent that states both is making a list."""
    return a.cited and b.cited and bool(a.agents - b.agents and b.agents - a.agents)


def _about(a: Claim, b: Claim) -> str:
    if kinds := {v.kind for v in a.values + b.values if v.token not in a.tokens or v.token not in b.tokens}:
        return "date" if kinds == {"date"} else "number"
    return (
        "name"
        if a.names - {*b.tokens} and b.names - {*a.tokens} and not differ_in_negation(a, b)
        else "negation"
    )


def _but_for_a_value(wordings: list[Wording]) -> Iterator[tuple[Wording, Wording]]:
    versions = defaultdict(list)
    for wording in wordings:
        words = tuple(sorted(wording.claim.words))
        values = [value.token for value in sorted(wording.claim.values, key=lambda value: value.kind)]
        for i in range(len(values) if len(words) > 1 else 0):
            versions[words, i, *values[:i], *values[i + 1 :]].append(wording)
    for rivals in versions.values():
        if 1 < len(rivals) <= MOST_VERSIONS:
            yield from ((a, b) for a, b in combinations(rivals, 2) if disputed_values(a.claim, b.claim))


def _but_for_a_negation(wordings: list[Wording]) -> Iterator[tuple[Wording, Wording]]:
    denials = defaultdict(list)
    for wording in (w for w in wordings if w.claim.negations == 1):
        tokens = wording.claim.tokens
        for i in (i for i, token in enumerate(tokens) if token in negation.TOKENS):
            for start in {i, max(0, i - 1)}:  # with or without a word that carries it: "does not"
                denials[_stems(tokens[:start] + tokens[i + 1 :])].append(wording)
    for wording in (w for w in wordings if denials and not w.claim.negations):
        rivals = denials.get(_stems(wording.claim.tokens), [])[:MOST_VERSIONS]
        yield from ((a, b) for a, b in product([wording], rivals) if a.claim.names <= set(b.claim.tokens))


def _stems(tokens: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(stem, tokens))


class _OtherWordings:
    """Finds who else takes a side: they give its figures and all of its longer words, and perhaps more."""

    def __init__(self, wordings: list[Wording]) -> None:
        self._having = defaultdict(list)
        for wording in wordings:
            for term in wording.claim.stems:
                self._having[wording.claim.figures, wording.claim.negations, term].append(wording)

    def of(self, side: Wording) -> list[Wording]:
        claim = side.claim
        wanted = {stem(word) for word in claim.words if len(word) > 3 or word in claim.names}
        if not claim.figures or len(wanted) < 2:
            return []
        fewest = min((self._having[claim.figures, claim.negations, term] for term in wanted), key=len)
        return [wording for wording in fewest[: 10 * MOST_VERSIONS] if wanted <= wording.claim.stems]
