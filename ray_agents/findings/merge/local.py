"""A small entailment model as the judge of pairs. Two statements are the same if each entails the other.

Such a model is at its worst where two statements are nearly the same text, and it calls any two about
different things a contradiction. So code looks at the edit between them before it believes the model.
"""

import asyncio
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import product

from ray_agents.findings.entailment import entail
from ray_agents.findings.merge.claims import Claim, disputed_values, may_join, read
from ray_agents.findings.merge.conflicts import STEM
from ray_agents.findings.merge.judges import Judge, Pairs
from ray_agents.findings.merge.statements import Relation

MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
ENTAILS, CONTRADICTS = 0.98, 0.95  # the least probabilities, each way


def local_judge(model: str = MODEL) -> Judge:
    async def relate(pairs: Pairs) -> list[Relation]:
        return await asyncio.to_thread(_relate, model, [(read(a.text), read(b.text)) for a, b in pairs])

    return Judge(relate)


def _relate(model: str, pairs: list[tuple[Claim, Claim]]) -> list[Relation]:
    tests = {i: test for i, pair in enumerate(pairs) if (test := _test(*pair))}
    for backwards in (False, True):  # the second way only for those that pass the first
        texts = [(t.b, t.a) if backwards else (t.a, t.b) for t in tests.values()]
        scored = zip(tests.items(), entail(model, texts), strict=True)
        tests = {i: test for (i, test), score in scored if getattr(score, test.label) >= test.least}
    return [tests[i].relation if i in tests else "unsure" for i in range(len(pairs))]


@dataclass(frozen=True)
class _Test:
    """The pair has this relation if the model gives the label at least this probability, both ways."""

    relation: Relation
    a: str
    b: str
    label: str
    least: float


def _test(a: Claim, b: Claim) -> _Test | None:
    if may_join(a, b):
        return _paraphrase("same", a, b)
    if disputed := disputed_values(a, b):  # they conflict if, given the same figure, they would be the same
        ours, theirs = disputed
        b = read(b.text[: theirs.start] + a.text[ours.start : ours.end] + b.text[theirs.end :])
        return _paraphrase("conflict", a, b) if may_join(a, b) else None
    if a.figures == b.figures and _share_a_subject(a, b):  # so in a negation
        return _Test("conflict", a.text, b.text, "contradicts", CONTRADICTS)
    return None


def _paraphrase(relation: Relation, a: Claim, b: Claim) -> _Test | None:
    return None if _is_too_fine(a, b) else _Test(relation, a.text, b.text, "entails", ENTAILS)


def _is_too_fine(a: Claim, b: Claim) -> bool:
    """Whether they differ by one of the small edits that the model overlooks."""
    if a.tokens == b.tokens:
        return False
    if sorted(a.tokens) == sorted(b.tokens):  # two parties swapped, unless the end only moved to the start
        return not any(a.tokens[i:] + a.tokens[:i] == b.tokens for i in range(len(a.tokens)))
    if any(_look_alike(x, y) for x, y in product(a.names - {*b.tokens}, b.names - {*a.tokens})):
        return True
    edits = [op for op in SequenceMatcher(None, a.tokens, b.tokens).get_opcodes() if op[0] != "equal"]
    if {kind for kind, *_ in edits} in ({"insert"}, {"delete"}):  # "at least", "can", "was sued by"
        return True
    [(_, i, j, k, m), *more] = edits
    if more or j - i != 1 or m - k != 1:
        return False
    x, y = a.tokens[i], b.tokens[k]  # "fell to" and "fell by", or "hypertension" and "hypotension"
    return min(len(x), len(y)) <= 3 or _look_alike(x, y)


def _look_alike(x: str, y: str) -> bool:
    return SequenceMatcher(None, x, y).ratio() >= 0.75


def _share_a_subject(a: Claim, b: Claim) -> bool:
    """Neither names what the other does not, and most of the shorter one's words are in the longer."""
    ours, theirs = ({word[:STEM] for word in claim.words} for claim in (a, b))
    names = {name[:STEM] for claim in (a, b) for name in claim.names - {*claim.tokens[:1]}}
    return names <= ours & theirs and len(ours & theirs) >= 0.6 * min(len(ours), len(theirs))
