"""One ranker, for a page in memory and for the document index alike.

A passage scores by BM25 over its text and its context, by the phrases and headings that the query repeats,
by being in a document that the query names and, given vectors, by its meaning.

Among short entries, the rest of an answer is often in one that shares few words with the question, but shares
a rare name with one that does. So those are also scored in pairs. That is the second hop.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from heapq import nlargest
from itertools import dropwhile, islice, pairwise
from typing import Protocol

from ray_agents.core.evidence import Passage
from ray_agents.core.text import byte_size
from ray_agents.documents.names import Named
from ray_agents.documents.passages import sentences
from ray_agents.documents.sections import page_number
from ray_agents.documents.terms import STOP_WORDS, context_terms, keywords, names, terms

_K1, _B = 1.2, 0.75  # BM25's usual saturation and length correction
_OPENING = 8  # a passage's first terms, which usually say what it is about
_PROMINENT = 2  # in a short document, a term in the title or the opening counts as this many more
_TITLE, _CONTEXT = 0.8, 1.0  # one in the title of a long document, and in a passage's context
_PHRASE = 0.15  # for two of the query's terms side by side, as a share of the commoner one's weight
_PHRASE_IN_CONTEXT = 0.75  # the same in a heading or a caption, which says what the passage is
_HEADING = 0.5  # for a heading that the query repeats, as a share of its terms' weight
_SECTION = 0.2  # for the terms that another passage under the same heading matches better
_DOCUMENT = 0.25  # the share of a score that comes from the three best matches in its document
_NAMED = 1.0  # for a sure name of its document, as a share of the best score by words
_MEANING = 1.0  # for the closest vector, likewise
_SAME_PAGE = 0.9  # what is left of a score for each better passage on its page
_CANDIDATES = 50  # from each source of them
_SEEDS = 4  # the best matches, whose names are followed
_ABOUT, _MENTIONS = 3, 2  # the worth of a name from a seed, in a passage that is about it or only holds it
_MAX_QUERY = 2000  # characters
_MAX_TERMS = 40
_MAX_NAMES = 30
_LEAST_COPY = 12  # terms; fewer are the same by chance
_FIGURE_OR_WORD = re.compile(r"[-−(]?\d(?:[\d.,]*\d)?|[^\W\d_]+|[<>≤≥%$€£]")
_NUMBER = re.compile(r"(?<!\S)\d+ ?")
_QUALIFIER = re.compile(r"[(,].*")


@dataclass(eq=False)
class Entry:
    """A passage with the terms of its title, context and text, joined by spaces."""

    id: int
    passage: Passage
    title: str
    context: str
    body: str
    file: int = 0
    key: int = 0  # of its vector
    short: bool = True  # it is from a short document, and so takes part in the second hop

    @cached_property
    def opening(self) -> list[str]:
        return self.body.split(maxsplit=_OPENING)[:_OPENING]

    @cached_property
    def subject(self) -> str:
        """What it is about: its title or, without one, a name that it opens with."""
        if self.title:
            return subject_of(self.passage.title)
        first = next(names(self.passage.text), "")
        return first if _holds(" ".join(self.opening), first) else ""

    @cached_property
    def length(self) -> int:
        """A table's figures do not dilute its words, so in a long document they are not counted."""
        return len(self.body if self.short else _NUMBER.sub("", self.body))

    @cached_property
    def padded(self) -> str:
        return f" {self.title} | {self.context} | {self.body} "


class Corpus(Protocol):
    """Passages to rank. A phrase is one term, or several joined by spaces."""

    size: int

    def count(self, phrase: str, /) -> int:
        """How many passages hold the phrase."""

    def named(self, query: str) -> Named:
        """The files that the query names."""

    def matching(self, weights: Mapping[str, float], limit: int, files: Collection[int] = ()) -> list[Entry]:
        """At least the passages that best match these phrases, in `files` if any are given."""

    def similar(self, limit: int, files: Collection[int] = ()) -> list[Entry]:
        """Likewise, those whose vectors are nearest to the query's."""

    def similarities(self, entries: Collection[Entry]) -> dict[Entry, float]:
        """The cosine between the query and each entry that has a vector."""

    def naming(self, counts: Mapping[str, int]) -> Iterable[Entry]:
        """Further passages that are about these names, or hold one. The names come with their counts."""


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


def snippet(query: str, text: str, max_tokens: int) -> str:
    """The run of sentences in `text`, within `max_tokens`, that covers most of `query`."""
    size = 4 * max_tokens
    if byte_size(text) <= size or size <= 0:
        return text if size > 0 else ""
    spans = list(sentences(text, size))
    wanted = set(keywords(query[:_MAX_QUERY]))
    found = [wanted.intersection(terms(text[start:end])) for start, end in spans]
    counts = Counter(term for held in found for term in held)

    def window(first: int) -> tuple[float, str]:
        start, last = spans[first][0], first
        while last + 1 < len(spans) and byte_size(text[start : spans[last + 1][1]]) <= size:
            last += 1
        covered = sorted(set().union(*found[first : last + 1]))
        return sum(_rarity(counts[term], len(spans)) for term in covered), text[start : spans[last][1]]

    starts = [n for n, held in enumerate(found) if held] or range(len(spans))[:1]
    return max(map(window, starts), key=lambda scored: scored[0], default=(0, ""))[1]


def is_titled(passage: Passage, query: str) -> bool:
    """Whether a heading or caption of the passage repeats half of the query, and at least three terms."""
    asked = [term for term in terms(query[:_MAX_QUERY]) if term not in STOP_WORDS]
    size = max(3, len(asked) // 2)
    context = " ".join(term for term in context_terms(passage.context).split() if term not in STOP_WORDS)
    return any(_holds(context, " ".join(asked[n : n + size])) for n in range(len(asked) - size + 1))


def subject_of(title: str) -> str:
    """The phrase by which others would name it: `mercur`, for "Mercury (planet)"."""
    return " ".join(terms(_QUALIFIER.sub("", title)))


class _Query:
    """A query's terms and their weights. What names a document says little of which passage is wanted."""

    def __init__(self, text: str, corpus: Corpus) -> None:
        self.named = corpus.named(text)
        self.asked = terms(text)
        wanted = [
            part for term in keywords(text) for part in ([term] if corpus.count(term) else _parts(term))
        ]
        self.weights = {
            term: _rarity(corpus.count(term), corpus.size) * (1 - 0.9 * self.named.terms.get(term, 0))
            for term in sorted(filter(corpus.count, dict.fromkeys(wanted)), key=corpus.count)[:_MAX_TERMS]
        }
        places = [n for n, term in enumerate(self.asked) if term in self.weights][: 2 * _MAX_TERMS]
        self.phrases = {
            " ".join(self.asked[a : b + 1]): min(self.weights[self.asked[n]] for n in (a, b))
            for a, b in pairwise(places)
            if b - a <= 2
        }
        self.context_score = cache(self._context_score)
        self._size, self._count = corpus.size, corpus.count

    def match(self, entry: Entry, length: float) -> dict[str, float]:
        """BM25 term by term, with more for a passage whose subject the query names in full."""
        held = [term for term in self.weights if f" {term} " in entry.padded]
        if not held:
            return {}
        damping = _K1 * (1 - _B + _B * entry.length / length)
        body, title, context = entry.body.split(), entry.title.split(), entry.context.split()
        named = entry.subject.split() if entry.short and _holds(" ".join(self.asked), entry.subject) else []
        scores = {}
        for term in held:
            if entry.short:
                n = (body.count(term) + _PROMINENT * ((term in title) + (term in entry.opening))) / damping
            else:
                n = body.count(term) / damping + _TITLE * (term in title)
            n += _CONTEXT * (term in context)
            scores[term] = self.weights[term] * (n * (_K1 + 1) / (n + 1) + (term in named))
        for phrase, weight in self.phrases.items():
            if f" {phrase} " in entry.padded:
                in_context = f" {phrase} " in f" {entry.context} "
                scores[phrase] = (_PHRASE_IN_CONTEXT if in_context else _PHRASE) * weight
        return scores | {"": _HEADING * self.context_score(entry.context)}

    def _context_score(self, context: str) -> float:
        """The weight that the best heading shares with the query, by how much of the heading that is."""
        best = 0.0
        for heading in context.split(" | "):
            own = set(heading.split()) - STOP_WORDS
            if shared := own & self.weights.keys():
                weight = sum(self.weights[term] for term in sorted(shared))
                best = max(best, weight * (len(shared) / len(own)) ** 2)
        return best


class _Scores:
    """Of one query's candidates. Names and meaning count in proportion to the best score by words."""

    def __init__(self, query: _Query, corpus: Corpus, pool: Collection[Entry]) -> None:
        self._prior = query.named.files
        length = 1 + sum(entry.length for entry in pool) / max(1, len(pool))
        self.match = cache(lambda entry: query.match(entry, length))
        self.of = cache(self._score)
        self._top = max((sum(self.match(entry).values()) for entry in pool), default=0) or 1
        self._meaning = _scaled(corpus.similarities(pool))
        self._sections: dict[tuple[int, str], dict[str, float]] = {}
        totals: dict[int, list[float]] = defaultdict(list)
        for entry in pool:
            totals[entry.file].append(sum(self.match(entry).values()))
            best = self._sections.setdefault((entry.file, entry.context), {})
            best |= {term: n for term, n in self.match(entry).items() if n > best.get(term, 0)}
        self._documents = {file: sum(nlargest(3, scores)) / 3 for file, scores in totals.items()}

    def _score(self, entry: Entry) -> float:
        score = sum((match := self.match(entry)).values())
        if entry.context and not entry.short:
            score += _SECTION * _gain(self._sections[entry.file, entry.context], match)
        if score and not entry.short:
            score += _DOCUMENT * (self._documents[entry.file] - score)
        shares = _MEANING * self._meaning.get(entry, 0) + _NAMED * self._prior.get(entry.file, 0)
        return score + self._top * shares


def _ranked(text: str, corpus: Corpus, limit: int) -> list[Entry]:
    query = _Query(text[:_MAX_QUERY], corpus)
    surest = max(query.named.files.values(), default=0)
    tiers = {
        frozenset(f for f, n in query.named.files.items() if n >= surest * share) for share in (0.9, 0.5)
    }
    pool: dict[int, Entry] = {}
    for files in {frozenset[int](), *tiers}:
        for entry in (*corpus.matching(query.weights, limit, files), *corpus.similar(limit, files)):
            pool.setdefault(entry.id, entry)
    scores = _Scores(query, corpus, pool.values())
    ranked = _best_first(filter(scores.of, pool.values()), scores.of)
    if seeds := [entry for entry in ranked[:_SEEDS] if entry.short]:
        return _with_second_hop(query, corpus, scores, pool, seeds)
    return _spread(ranked, scores.of)


def _with_second_hop(
    query: _Query, corpus: Corpus, scores: _Scores, pool: dict[int, Entry], seeds: list[Entry]
) -> list[Entry]:
    leads: dict[Entry, dict[str, float]] = {}
    for seed in seeds:
        found = dict.fromkeys([seed.subject, *names(seed.passage.text)])
        new = [name for name in found if set(name.split()).difference(query.asked)][:_MAX_NAMES]
        leads[seed] = {name: _rarity(corpus.count(name), corpus.size) for name in new}
        pool = {e.id: e for e in corpus.naming({name: corpus.count(name) for name in new}) if e.short} | pool

    paired = {entry: scores.of(entry) for entry in pool.values()}
    for seed, named in leads.items():
        for entry in pool.values():
            if entry.short and entry is not seed:
                gain = _gain(scores.match(entry), scores.match(seed)) + _link(entry, seed, named)
                for member in (seed, entry) if gain else ():
                    paired[member] = max(paired[member], scores.of(seed) + gain)
    by_match = _spread(_best_first(filter(paired.__getitem__, pool.values()), scores.of), scores.of)
    by_pair = {entry: n for n, entry in enumerate(sorted(by_match, key=paired.__getitem__, reverse=True))}
    # Many a query needs no second hop, so pairs may delay a direct match but never bury it.
    places = {entry: min(2 * n, by_pair[entry]) for n, entry in enumerate(by_match)}
    return sorted(by_match, key=places.__getitem__)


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


def _scaled(similarities: dict[Entry, float]) -> dict[Entry, float]:
    """From 0 to 1, since each model has a range of its own."""
    low, high = min(similarities.values(), default=0), max(similarities.values(), default=0)
    return {entry: (n - low) / (high - low) if high > low else 1 for entry, n in similarities.items()}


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
            else _holds(held, words)
            for e, held in kept
        ):
            kept.append((entry, words))
            yield entry


def _parts(term: str) -> list[str]:
    """`fy2018` as `fy` and `2018`."""
    return re.findall(r"\d+|[^\W\d]+", term)


def _rarity(count: int, size: int) -> float:
    return math.log(1 + (max(0, size - count) + 0.5) / (count + 0.5))


def _holds(text: str, phrase: str) -> bool:
    return f" {phrase} " in f" {text} "


def _gain(match: dict[str, float], known: dict[str, float]) -> float:
    """How much of the query a passage covers better than the seed does."""
    return sum(max(0, score - known.get(term, 0)) for term, score in match.items())


def _link(entry: Entry, seed: Entry, named: dict[str, float]) -> float:
    """The worth of the best name that they share. Parts of one document share its title, which is no lead."""
    own = seed.subject if entry.title and entry.title == seed.title else None
    shared = (name for name in named if name != own and f" {name} " in entry.padded)
    return max((named[n] * (_ABOUT if n == entry.subject else _MENTIONS) for n in shared), default=0)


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
