"""How much of a hit to show, and which part."""

from collections import Counter

from ray_agents.core.evidence import Passage
from ray_agents.core.text import byte_size, holds_phrase
from ray_agents.documents.passages import sentences
from ray_agents.documents.scoring import MAX_QUERY, rarity
from ray_agents.documents.terms import STOP_WORDS, context_terms, keywords, terms


def snippet(query: str, text: str, max_tokens: int) -> str:
    """The run of sentences in `text`, within `max_tokens`, that covers most of `query`."""
    size = 4 * max_tokens
    if byte_size(text) <= size or size <= 0:
        return text if size > 0 else ""
    spans = list(sentences(text, size))
    wanted = set(keywords(query[:MAX_QUERY]))
    found = [wanted.intersection(terms(text[start:end])) for start, end in spans]
    counts = Counter(term for held in found for term in held)

    def window(first: int) -> tuple[float, str]:
        start, last = spans[first][0], first
        while last + 1 < len(spans) and byte_size(text[start : spans[last + 1][1]]) <= size:
            last += 1
        covered = sorted(set().union(*found[first : last + 1]))
        return sum(rarity(counts[term], len(spans)) for term in covered), text[start : spans[last][1]]

    starts = [n for n, held in enumerate(found) if held] or range(len(spans))[:1]
    return max(map(window, starts), key=lambda scored: scored[0], default=(0, ""))[1]


def is_titled(passage: Passage, query: str) -> bool:
    """Whether a heading or caption of the passage repeats half of the query, and at least three terms."""
    asked = [term for term in terms(query[:MAX_QUERY]) if term not in STOP_WORDS]
    size = max(3, len(asked) // 2)
    context = " ".join(term for term in context_terms(passage.context).split() if term not in STOP_WORDS)
    return any(holds_phrase(context, " ".join(asked[n : n + size])) for n in range(len(asked) - size + 1))
