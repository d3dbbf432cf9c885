"""Lexical ranking with a second hop, for a page in memory and for the document index alike.

BM25 finds what a question mentions. The rest of an answer is often in a passage that shares few words
with the question, but shares a rare name with one that does. So passages are also scored in pairs.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Protocol

from ray_agents.core.evidence import Passage
from ray_agents.core.text import byte_size
from ray_agents.documents.passages import sections, sentences
from ray_agents.documents.terms import keywords, names, terms

_K1, _B = 1.2, 0.75  # BM25's usual saturation and length correction
_OPENING = 8  # a passage's first terms, which usually say what it is about
_PROMINENT = 2  # a term in the title or the opening counts as this many more
_SEEDS = 4  # the best matches, whose names are followed
_ABOUT, _MENTIONS = 3, 2  # the worth of a name from a seed, in a passage that is about it or only holds it
_MAX_QUERY = 2000  # characters
_MAX_TERMS = 40
_MAX_NAMES = 30
_QUALIFIER = re.compile(r"[(,].*")


@dataclass(eq=False)
class Entry:
    """A passage with the terms of its title and text, joined by spaces."""

    id: int
    passage: Passage
    title: str
    body: str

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
    def padded(self) -> str:
        return f" {self.title} | {self.body} "


class Corpus(Protocol):
    """Passages to rank. A phrase is one term, or several joined by spaces."""

    size: int

    def count(self, phrase: str) -> int:
        """How many passages hold the phrase."""

    def matching(self, counts: dict[str, int]) -> Iterable[Entry]:
        """At least the passages that best match these terms, which come with their counts."""

    def naming(self, counts: dict[str, int]) -> Iterable[Entry]:
        """Further passages that are about these names, or hold one."""


def rank(query: str, passages: Sequence[Passage]) -> list[int]:
    """The index of every passage, best first. Those that do not match keep their order."""
    found = [entry.id for entry in search(query, _Passages(passages))]
    return list(dict.fromkeys([*found, *range(len(passages))]))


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


def search(query: str, corpus: Corpus) -> list[Entry]:
    """The passages that match `query`, or that a match leads to, best first."""
    count = cache(corpus.count)
    asked = terms(query[:_MAX_QUERY])
    wanted = sorted(filter(count, keywords(query[:_MAX_QUERY])), key=count)[:_MAX_TERMS]
    pool = {entry.id: entry for entry in corpus.matching({term: count(term) for term in wanted})}
    weights = {term: _rarity(count(term), corpus.size) for term in wanted}
    length = 1 + sum(len(entry.body) for entry in pool.values()) / max(1, len(pool))
    match = cache(lambda entry: _match(entry, weights, " ".join(asked), length))

    def direct(entry: Entry) -> float:
        return sum(match(entry).values())

    leads: dict[Entry, dict[str, float]] = {}
    for seed in sorted(filter(direct, pool.values()), key=direct, reverse=True)[:_SEEDS]:
        found = dict.fromkeys([seed.subject, *names(seed.passage.text)])
        new = [name for name in found if set(name.split()).difference(asked)][:_MAX_NAMES]
        leads[seed] = {name: _rarity(count(name), corpus.size) for name in new}
        pool = {e.id: e for e in corpus.naming({name: count(name) for name in new})} | pool

    entries = [pool[key] for key in sorted(pool)]
    paired = {entry: direct(entry) for entry in entries}
    for seed, named in leads.items():
        for entry in entries:
            if entry is not seed and (gain := _gain(match(entry), match(seed)) + _link(entry, seed, named)):
                for member in (seed, entry):
                    paired[member] = max(paired[member], direct(seed) + gain)
    by_match = sorted(filter(paired.__getitem__, entries), key=direct, reverse=True)
    by_pair = {entry: n for n, entry in enumerate(sorted(by_match, key=paired.__getitem__, reverse=True))}
    # Many a query needs no second hop, so pairs may delay a direct match but never bury it.
    places = {entry: min(2 * n, by_pair[entry]) for n, entry in enumerate(by_match)}
    return sorted(by_match, key=places.__getitem__)


def subject_of(title: str) -> str:
    """The phrase by which others would name it: `mercur`, for "Mercury (planet)"."""
    return " ".join(terms(_QUALIFIER.sub("", title)))


def _rarity(count: int, size: int) -> float:
    return math.log(1 + (size - count + 0.5) / (count + 0.5))


def _holds(text: str, phrase: str) -> bool:
    return f" {phrase} " in f" {text} "


def _match(entry: Entry, weights: dict[str, float], asked: str, length: float) -> dict[str, float]:
    """BM25 term by term, with a bonus when the query names the passage's subject in full."""
    held = [term for term in weights if f" {term} " in entry.padded]
    if not held:
        return {}
    damping = _K1 * (1 - _B + _B * len(entry.body) / length)
    counts = Counter([*entry.body.split(), *[*set(entry.title.split()), *set(entry.opening)] * _PROMINENT])
    named = entry.subject.split() if _holds(asked, entry.subject) else []
    return {t: weights[t] * (counts[t] * (_K1 + 1) / (counts[t] + damping) + (t in named)) for t in held}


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

    def __init__(self, passages: Sequence[Passage]) -> None:
        self.size = len(passages)
        one_page = len({passage.title for passage in passages}) == 1  # whose title tells none apart
        self._entries = [
            Entry(n, passage, "", " ".join(terms(f"{passage.text}\n{section}")))
            if one_page
            else Entry(n, passage, " ".join(terms(passage.title)), " ".join(terms(passage.text)))
            for n, (passage, section) in enumerate(zip(passages, sections(passages), strict=True))
        ]

    def count(self, phrase: str) -> int:
        phrase = f" {phrase} "
        return sum(phrase in entry.padded for entry in self._entries)

    def matching(self, counts: dict[str, int]) -> Iterable[Entry]:
        return self._entries

    def naming(self, counts: dict[str, int]) -> Iterable[Entry]:
        return ()
