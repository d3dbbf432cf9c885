"""The pairs of statements that are worth a model's time: a few for each, so that cost grows linearly."""

import heapq
import math
from collections import Counter, defaultdict, deque
from collections.abc import Hashable

from ray_agents.findings.merge.claims import may_join
from ray_agents.findings.merge.conflicts import may_conflict
from ray_agents.findings.merge.statements import Wording

LONGEST = 1000  # characters. Anything longer is a passage, not a statement
RECENT = 24  # of the statements that have a term, how many a new one is compared with
# How many neighbours each statement gets, and the least cosine for one.
PARAPHRASES, LEAST_FOR_PARAPHRASE = 2, 0.08
RIVALS, LEAST_FOR_RIVAL = 1, 0.3


def candidate_pairs(wordings: list[Wording]) -> list[tuple[Wording, Wording]]:
    """Each statement with its nearest earlier ones by TF-IDF, the most alike first."""
    wordings = [w for w in wordings if len(w.claim.text) <= LONGEST]
    terms = [sorted(w.claim.stems) for w in wordings]
    counts = Counter(term for each in terms for term in each)
    weights = {term: math.log(1 + len(wordings) / count) ** 2 for term, count in counts.items()}
    norms = [math.sqrt(sum(map(weights.__getitem__, each))) for each in terms]
    having: dict[Hashable, dict[str, deque[int]]] = defaultdict(
        lambda: defaultdict(lambda: deque(maxlen=RECENT))
    )

    def nearest(i: int, among: Hashable, least: float) -> list[tuple[float, int]]:
        shared: dict[int, float] = defaultdict(float)
        for term in terms[i]:
            weight, earlier = weights[term], having[among][term]
            for j in earlier:
                shared[j] += weight
            earlier.append(i)
        best = heapq.nlargest(8, ((total / norms[i] / norms[j], j) for j, total in shared.items()))
        return [(cosine, j) for cosine, j in best if cosine >= least]

    pairs = []
    for i, new in enumerate(wordings):
        # Paraphrases are sought apart, or a statement's many versions with other figures would hide them.
        alike = nearest(i, (new.claim.figures, new.claim.negations), LEAST_FOR_PARAPHRASE)
        alike = [n for n in alike if may_join(wordings[n[1]].claim, new.claim)][:PARAPHRASES]
        rivals = [n for n in nearest(i, None, LEAST_FOR_RIVAL) if may_conflict(wordings[n[1]], new)]
        rivals = [n for n in rivals if not may_join(wordings[n[1]].claim, new.claim)][:RIVALS]
        pairs += [(-cosine, j, i) for cosine, j in alike + rivals]
    return [(wordings[j], wordings[i]) for _, j, i in sorted(pairs)]
