"""Group the statements that say the same: by their normal form, and then by a model's verdicts."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from ray_agents.core.evidence import Finding
from ray_agents.findings.merge.claims import Claim, may_join, read
from ray_agents.findings.merge.groups import DisjointSets, Group

# What a model makes of two statements. `compatible` ones differ, and can both hold.
Relation = Literal["same", "conflict", "compatible", "unsure"]
Verdicts = Mapping[str, str]  # a relation for each `pair_key`. Runs store these


@dataclass(eq=False)
class Wording:
    """The statements that have one normal form."""

    finding: Finding  # the first
    claim: Claim
    places: list[int] = field(default_factory=list)
    agents: set[str] = field(default_factory=set)
    cited: bool = False


class Statements:
    def __init__(self, findings: Mapping[int, Finding], verdicts: Verdicts) -> None:
        self._by_digest: dict[str, Wording] = {}
        self._sets = DisjointSets[Wording]()
        forms: dict[object, Wording] = {}
        for place, finding in findings.items():
            claim = read(finding.text)
            wording = forms.setdefault(
                ("".join(claim.tokens) or finding.text, claim.negations), Wording(finding, claim)
            )
            wording.places.append(place)
            wording.agents.update(finding.agents)
            wording.cited |= bool(finding.passages)
            self._by_digest[_digest(finding.text)] = wording
        self.wordings = list(forms.values())
        self.judged: dict[frozenset[Wording], str] = {}
        self.learn(verdicts)

    def learn(self, verdicts: Verdicts) -> None:
        for key, relation in verdicts.items():
            a, b = (self._by_digest.get(digest) for digest in key.partition("-")[::2])
            if a and b and a is not b:
                self.judged[frozenset((a, b))] = relation
                if relation == "same" and may_join(a.claim, b.claim):
                    self._sets.join(a, b)

    def is_open(self, a: Wording, b: Wording) -> bool:
        """Whether a verdict on this pair could tell us anything."""
        return frozenset((a, b)) not in self.judged and self._sets.root(a) is not self._sets.root(b)

    def groups(self) -> Iterator[tuple[Wording, Group]]:
        """Each wording with its group, which the first one stands for."""
        groups: dict[Wording, Group] = {}
        for wording in self.wordings:
            group = groups.setdefault(self._sets.root(wording), Group(wording.finding))
            group.places += wording.places
            yield wording, group


def pair_key(a: str, b: str) -> str:
    return "-".join(sorted(map(_digest, (a, b))))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
