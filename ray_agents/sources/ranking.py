"""Lexical ranking of a page's passages."""

import math
from collections import Counter
from collections.abc import Sequence

from ray_agents.core.evidence import Passage
from ray_agents.sources.passages import cut
from ray_agents.sources.terms import keywords, terms


def rank(query: str, passages: Sequence[Passage]) -> list[int]:
    """The index of every passage, best first."""
    bags = [Counter(terms(f"{p.title} {p.text}")) for p in passages]
    weights = {t: math.log(1 + len(bags) / (1 + sum(t in b for b in bags))) for t in keywords(query)}
    return sorted(range(len(bags)), key=lambda i: -sum(w for t, w in weights.items() if t in bags[i]))


def snippet(query: str, text: str, max_tokens: int) -> str:
    """The contiguous span of `text`, within `max_tokens`, that matches `query` best."""
    pieces = [Passage("", "", piece) for piece in cut(text, 4 * max_tokens)]
    return pieces[rank(query, pieces)[0]].text if pieces else ""
