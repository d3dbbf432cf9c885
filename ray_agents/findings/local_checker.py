"""The checker that asks a small entailment model, and weighs its opinion with that of the words."""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean

from ray_agents.core.checker import Claim
from ray_agents.core.verdicts import Verdict
from ray_agents.findings.checks import Known, check_claim
from ray_agents.findings.entailment import Entailment
from ray_agents.findings.spans import cover, pieces_of

PREMISE_CHARACTERS = 1200  # the model is slow on more, and no better
MOST_CLAUSES = 4

_CLAUSE_END = re.compile(r"(?<=[,;:]) | (?=(?:and|but|which|where|when|while|after|before) )| [–—] ")


@dataclass(frozen=True)
class EntailmentChecker:
    entail: Callable[[list[tuple[str, str]]], Awaitable[Sequence[Entailment]]]

    async def check(self, claims: Sequence[Claim]) -> list[Verdict]:
        pairs = await asyncio.to_thread(lambda: [*map(_pairs, claims)])
        judged = iter(await self.entail([pair for each in pairs for pair in each]))
        opinions = [[*islice(judged, len(each))] for each in pairs]
        return await asyncio.to_thread(lambda: [*map(_weigh, claims, opinions)])


def _pairs(claim: Claim) -> list[tuple[str, str]]:
    """The claim and each of its clauses, with the sentences closest to it. The model reads no tables."""
    pieces = [piece for passage in claim.evidence for piece in pieces_of(passage.text, passage.context)]
    pairs = []
    for index, text in enumerate([claim.text, *_clauses(claim.text)]):
        chosen = cover(text, pieces, least=1)[:5] or pieces[:3]
        if not index and any(each.startswith("|") for each in (text, *(piece.text for piece in chosen))):
            return []
        title = next((passage.title for passage in claim.evidence if passage.title), "")
        premise = " ".join([f"{title}:"] * bool(title) + [piece.text for piece in chosen])
        pairs.append((premise[: PREMISE_CHARACTERS // (2 if index else 1)], text))
    return pairs


def _clauses(text: str) -> list[str]:
    """A long claim is often right in all but one of them."""
    clauses: list[str] = []
    for part in _CLAUSE_END.split(text):
        if clauses and (
            len(part.split()) < 4 or len(clauses[-1].split()) < 5 or len(clauses) == MOST_CLAUSES
        ):
            clauses[-1] += f" {part}"
        else:
            clauses.append(part)
    return clauses if len(clauses) > 1 else []


def _weigh(claim: Claim, opinions: list[Entailment]) -> Verdict:
    if not opinions:
        return Verdict()
    whole, parts = opinions[0], opinions[1:] or opinions
    words = check_claim(claim, Known()).verdict
    belief = (_log_odds(whole.entails) + fmean(_log_odds(part.entails) for part in parts)) / 2
    score = 1 / (1 + math.exp(-(5 * (words.score - 0.6) + 0.4 * belief)))
    if words.unsupported_figures:  # they may have been worked out, which the model cannot follow
        return Verdict("unchecked", score)
    # The model takes much that is merely unrelated for a contradiction, the more so in a long claim.
    if whole.contradicts > 0.95 and words.score > (0.7 if opinions[1:] else 0.3):
        return Verdict("contradicted", score)
    if whole.entails > 0.5 and score > 0.6 and not words.flag:
        return Verdict("supported", score)
    if words.support == "supported" and whole.contradicts < 0.5:
        return Verdict()
    if score < 0.015 and max(part.entails for part in parts) < 0.5 and words.score:
        return Verdict("unsupported", score)
    in_part = whole.entails < 0.5 < max(part.entails for part in parts)
    return Verdict("partial" if in_part else "unchecked", score)


def _log_odds(probability: float) -> float:
    return math.log((probability + 1e-4) / (1 - probability + 1e-4))
