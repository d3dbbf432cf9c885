"""An entailment model as the judge of pairs. Two statements are the same if each entails the other.

Such a model is too ready to accept two texts that are nearly alike, and it calls any two about different
things a contradiction. So what it must score depends on the edit between them.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from ray_agents.core.text import holds_phrase
from ray_agents.findings.entailment import Entailment, entail
from ray_agents.findings.merge.claims import Claim, disputed_values, may_join, read, stem
from ray_agents.findings.merge.judges import Judge, Pairs
from ray_agents.findings.merge.statements import Relation

Entail = Callable[[str, Sequence[tuple[str, str]]], Awaitable[list[Entailment]]]

# Base-sized models, multilingual ones included, take too many near misses for paraphrases.
MODEL = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"

# Log-odds, fitted for that model on the benchmark's development sets.
REWORDED = 5.9
FINE = 7.0  # for the small edits that the model overlooks
NEGATED = 3.0
OPPOSITE = 6.5  # for a contradiction without a negation: "rose" and "fell"
FOR_CONFLICT = 1.5  # less will do, since a wrong conflict hides nothing


@dataclass(frozen=True)
class _Test:
    """The pair has this relation if these two texts reach the least score, both ways."""

    relation: Relation
    texts: tuple[str, str]
    score: Callable[[Entailment], float]
    least: float


async def _entail_here(model: str, pairs: Sequence[tuple[str, str]]) -> list[Entailment]:
    return await asyncio.to_thread(entail, model, pairs)


def local_judge(model: str = MODEL, entail: Entail = _entail_here) -> Judge:
    async def relate(pairs: Pairs) -> list[Relation]:
        tests = [(i, test) for i, (a, b) in enumerate(pairs) for test in _tests(read(a.text), read(b.text))]
        for first, second in ((0, 1), (1, 0)):  # the second way only for those that pass the first
            asked = list(dict.fromkeys(test.texts for _, test in tests))
            found = await entail(model, [(texts[first], texts[second]) for texts in asked])
            scores = dict(zip(asked, found, strict=True))
            tests = [(i, test) for i, test in tests if test.score(scores[test.texts]) >= test.least]
        passed: dict[int, Relation] = {i: test.relation for i, test in tests}
        return [passed.get(i, "unsure") for i in range(len(pairs))]

    return Judge(relate)


def _tests(a: Claim, b: Claim) -> Iterator[_Test]:
    if may_join(a, b):
        yield _Test("same", (a.text, b.text), _entails, _least_score(a, b))
        if _share_a_subject(a, b) and sorted(a.tokens) != sorted(b.tokens):
            yield _Test("conflict", (a.text, b.text), _contradicts, OPPOSITE)
    elif disputed := disputed_values(a, b):  # they conflict if, with one figure, they would be the same
        ours, theirs = disputed
        b = read(b.text[: theirs.start] + a.text[ours.start : ours.end] + b.text[theirs.end :])
        if may_join(a, b):
            yield _Test("conflict", (a.text, b.text), _entails, _least_score(a, b) - FOR_CONFLICT)
    elif a.figures == b.figures and _share_a_subject(a, b):  # and so they differ in a negation
        yield _Test("conflict", (a.text, b.text), _contradicts, NEGATED)


def _least_score(a: Claim, b: Claim) -> float:
    if sorted(a.tokens) == sorted(b.tokens):  # a phrase moved, or two parties changed places
        return REWORDED if holds_phrase(" ".join(a.tokens * 2), " ".join(b.tokens)) else FINE
    edits = [op for op in SequenceMatcher(None, a.tokens, b.tokens).get_opcodes() if op[0] != "equal"]
    only_adds = {kind for kind, *_ in edits} in ({"insert"}, {"delete"})  # "at least", "can", "was sued by"
    [(_, i, j, k, m), *more] = edits
    one_word = not more and j - i == m - k == 1  # "fell to" and "fell by", or "teaches" and "taught"
    return FINE if only_adds or one_word else REWORDED


def _entails(scores: Entailment) -> float:
    """Its log-odds against the other two labels. Any trace of a contradiction gives a near miss away."""
    neutral = 1 - scores.entails - scores.contradicts
    return (
        2 * _log_odds(scores.entails, neutral) + _log_odds(scores.entails, scores.contradicts or neutral)
    ) / 3


def _contradicts(scores: Entailment) -> float:
    return _log_odds(scores.contradicts, 1 - scores.contradicts)


def _log_odds(p: float, q: float) -> float:
    return math.log(max(p, 1e-6) / max(q, 1e-6))


def _share_a_subject(a: Claim, b: Claim) -> bool:
    """Neither names what the other does not, and most of the shorter one's words are in the longer."""
    shared = a.stems & b.stems
    names = {stem(name) for claim in (a, b) for name in claim.names if len(name) > 3}  # not "The"
    return names <= shared and len(shared) >= 0.6 * min(len(a.stems), len(b.stems))
