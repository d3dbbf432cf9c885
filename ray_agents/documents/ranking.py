"""One ranker, for a page in memory and for the document index alike. It orders passages by their scores.

Among short entries, the rest of an answer is often in one that shares few words with the question, but shares
a rare name with one that does. So those are also scored in pairs. That is the second hop.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import dropwhile, islice

from ray_agents.core.evidence import Passage
from ray_agents.core.text import holds_phrase
from ray_agents.documents.names import Named
from ray_agents.documents.scoring import MAX_QUERY, Corpus, Entry, Query, Scores, gain, rarity
from ray_agents.documents.sections import page_number
from ray_agents.documents.terms import context_terms, names, terms

_SAME_PAGE = 0.9  # what is left of a score for each better passage on its page
_CANDIDATES = 50  # from each source of them
_SEEDS = 4  # the best matches, whose names are followed
_ABOUT, _MENTIONS = 3, 2  # the worth of a name from a seed, in a passage that is about it or only holds it
_MAX_NAMES = 30
_LEAST_COPY = 12  # terms; fewer are the same by chance
_FIGURE_OR_WORD = re.compile(r"[-−(]?\d(?:[\d.,]*\d)?|[^\W\d_]+|[<>≤≥%$€£]")


def rank(query: str, passages: Sequence[Passage], similarities: Mapping[int, float] = {}) -> list[int]:
    """The index of every passage, best first. Those that do not match keep their order."""
    found = [entry.id for entry in _ranked(query, _Passages(passages, similarities), len(passages))]
    return list(dict.fromkeys([*found, *range(len(passages))]))


def search(query: str, corpus: Corpus, limit: int) -> list[Passage]:
    """The passages that match `query`, or that a match leads to, best first."""
    for room in (max(_CANDIDATES, limit), 10 * max(_CANDIDATES, limit)):  # copies may fill the first
        ranked = _ranked(query, corpus, room)
        found = [entry.passage for entry in islice(_without_copies(ranked), limit)]
        if len(found) == limit or len(ranked) < room:
            break
    return found


def _ranked(text: str, corpus: Corpus, limit: int) -> list[Entry]:
    query = Query(text[:MAX_QUERY], corpus)
    surest = max(query.named.files.values(), default=0)
    tiers = {
        frozenset(f for f, n in query.named.files.items() if n >= surest * share) for share in (0.9, 0.5)
    }
    pool: dict[int, Entry] = {}
    for files in {frozenset[int](), *tiers}:
        for entry in (*corpus.matching(query.weights, limit, files), *corpus.similar(limit, files)):
            pool.setdefault(entry.id, entry)
    scores = Scores(query, corpus, pool.values())
    ranked = _best_first(filter(scores.of, pool.values()), scores.of)
    if seeds := [entry for entry in ranked[:_SEEDS] if entry.short]:
        return _with_second_hop(query, corpus, scores, pool, seeds)
    return _spread(ranked, scores.of)


def _with_second_hop(
    query: Query, corpus: Corpus, scores: Scores, pool: dict[int, Entry], seeds: list[Entry]
) -> list[Entry]:
    leads: dict[Entry, dict[str, float]] = {}
    for seed in seeds:
        found = dict.fromkeys([seed.subject, *names(seed.passage.text)])
        new = [name for name in found if set(name.split()).difference(query.asked)][:_MAX_NAMES]
        leads[seed] = {name: rarity(corpus.count(name), corpus.size) for name in new}
        pool = {e.id: e for e in corpus.naming({name: corpus.count(name) for name in new}) if e.short} | pool

    paired = {entry: scores.of(entry) for entry in pool.values()}
    for seed, named in leads.items():
        for entry in pool.values():
            if entry.short and entry is not seed:
                added = gain(scores.match(entry), scores.match(seed)) + _link(entry, seed, named)
                for member in (seed, entry) if added else ():
                    paired[member] = max(paired[member], scores.of(seed) + added)
    by_match = _spread(_best_first(filter(paired.__getitem__, pool.values()), scores.of), scores.of)
    by_pair = {entry: n for n, entry in enumerate(sorted(by_match, key=paired.__getitem__, reverse=True))}
    # Many a query needs no second hop, so pairs may delay a direct match but never bury it.
    places = {entry: min(2 * n, by_pair[entry]) for n, entry in enumerate(by_match)}
    return sorted(by_match, key=places.__getitem__)


def _link(entry: Entry, seed: Entry, named: dict[str, float]) -> float:
    """The worth of the best name that they share. Parts of one document share its title, which is no lead."""
    own = seed.subject if entry.title and entry.title == seed.title else None
    shared = (name for name in named if name != own and f" {name} " in entry.padded)
    return max((named[n] * (_ABOUT if n == entry.subject else _MENTIONS) for n in shared), default=0)


def _best_first(entries: Iterable[Entry], score: Callable[[Entry], float]) -> list[Entry]:
    """Ties go by name, since ids depend on which file was read first."""
    return sorted(entries, key=lambda e: (-score(e), e.passage.url.partition("#")[0], e.id))


def _spread(entries: list[Entry], score: Callable[[Entry], float]) -> list[Entry]:
    """A page that is among the hits can be fetched, so its other passages make some way for other pages."""
    seen: Counter[str] = Counter()
    lowered = {}
    for entry in entries:
        lowered[entry] = score(entry) * _SAME_PAGE ** seen[entry.passage.url]
        seen[entry.passage.url] += not entry.short and "#" in entry.passage.url
    return sorted(entries, key=lowered.__getitem__, reverse=True)


def _without_copies(entries: Iterable[Entry]) -> Iterator[Entry]:
    """A passage is a copy if a better one holds all its words in order, whatever marks its format adds."""
    kept: list[tuple[Entry, str]] = []
    for entry in entries:
        lines = entry.passage.text.splitlines()
        body = "\n".join(dropwhile(lambda line: line.startswith("#") or not line, lines))
        words = " ".join(_FIGURE_OR_WORD.findall((body or entry.passage.text).casefold()))
        chance = words.count(" ") < _LEAST_COPY
        if not any(
            (entry.passage.title, entry.passage.context, words) == (e.passage.title, e.passage.context, held)
            if chance or (entry.short and e.file == entry.file)
            else holds_phrase(held, words)
            for e, held in kept
        ):
            kept.append((entry, words))
            yield entry


class _Passages:
    """A corpus small enough for every passage to be a candidate."""

    def __init__(self, passages: Sequence[Passage], similarities: Mapping[int, float]) -> None:
        self.size = len(passages)
        self.count = cache(self._count)
        self._similarities = similarities
        one_page = len({passage.title for passage in passages}) == 1  # whose title tells none apart
        # A page that is one text, or a run of short entries, may need a second hop. A manual does not.
        sections = len({passage.context for passage in passages})
        short = (sections == 1 or 2 * sections > len(passages)) and not any(map(page_number, passages))
        self._entries = [
            Entry(
                n,
                passage,
                "" if one_page else " ".join(terms(passage.title)),
                context_terms(passage.context),
                " ".join(terms(passage.text)),
                short=short,
            )
            for n, passage in enumerate(passages)
        ]

    def _count(self, phrase: str) -> int:
        phrase = f" {phrase} "
        return sum(phrase in entry.padded for entry in self._entries)

    def named(self, query: str) -> Named:
        return Named()

    def matching(self, weights: Mapping[str, float], limit: int, files: Collection[int] = ()) -> list[Entry]:
        return self._entries

    def similar(self, limit: int, files: Collection[int] = ()) -> list[Entry]:
        return []

    def similarities(self, entries: Collection[Entry]) -> dict[Entry, float]:
        return {self._entries[n]: similarity for n, similarity in self._similarities.items()}

    def naming(self, counts: Mapping[str, int]) -> Iterable[Entry]:
        return ()
