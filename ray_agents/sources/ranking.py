"""Lexical ranking with a second hop, for a page in memory and for the document index alike.

BM25 finds what a question mentions. The rest of the answer is often in a passage that shares few words
with the question, but is named by one that shares many. So each of the best passages lends its score to
those that it names, and to those that cover the part of the question that it lacks.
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
from ray_agents.sources.passages import cut, sections
from ray_agents.sources.terms import keywords, names, terms

_K1, _B = 1.2, 0.5  # BM25's saturation and length correction
_TITLE = 2.0  # a term in a title counts as this many in the text
_NAMED = 0.5  # the bonus for a passage whose subject the query names
_SEEDS = 3
_LINK = 1.0
_PASSING = 0.5
_OPENING = 0.8
_ECHO = 0.3
_DECAY = 1.0
_OWN = 0.5
_LEND = 0.3
_MAX_TERMS = 48
_MAX_NAMES = 30
_QUALIFIER = re.compile(r"\s*[(,].*")


@dataclass(eq=False)
class Entry:
    """A passage with its terms, joined by spaces."""

    id: int
    passage: Passage
    title: str
    body: str

    @cached_property
    def subject(self) -> str:
        """What others would call it: "Mercury", for the title "Mercury (planet)"."""
        return " ".join(terms(_QUALIFIER.sub("", self.passage.title))) if self.title else ""

    @cached_property
    def padded(self) -> str:
        return f" {self.title} | {self.body} "

    @cached_property
    def opening(self) -> str:
        return f" {' '.join(self.body.split(' ', 8)[:8])} "


class Corpus(Protocol):
    """A phrase is one term, or several joined by spaces."""

    size: int

    def count(self, phrase: str) -> int:
        """How many passages hold the phrase."""

    def matching(self, counts: dict[str, int]) -> Iterable[Entry]:
        """At least the passages that best match these terms, each given with its count."""

    def naming(self, counts: dict[str, int], wanted: Sequence[str]) -> Iterable[Entry]:
        """At least the passages most likely to be about these names and to hold `wanted` terms."""


def search(query: str, corpus: Corpus) -> list[Entry]:
    """The corpus's candidates for `query`, best first."""
    count = cache(corpus.count)

    def rarity(phrase: str) -> float:
        return math.log(1 + (corpus.size - count(phrase) + 0.5) / (count(phrase) + 0.5))

    wanted = sorted(filter(count, keywords(query)[: 4 * _MAX_TERMS]), key=count)[:_MAX_TERMS]
    weights = {term: rarity(term) for term in wanted}
    asked = f" {' '.join(terms(query))} "
    pool = {entry.id: entry for entry in corpus.matching({term: count(term) for term in wanted})}
    length = sum(len(entry.body) for entry in pool.values()) / max(1, len(pool)) + 1

    @cache
    def match(entry: Entry) -> dict[str, float]:
        damping = _K1 * (1 - _B + _B * len(entry.body) / length)
        body, title = Counter(entry.body.split()), entry.title.split()
        named = entry.subject.split() if f" {entry.subject} " in asked else ()
        return {
            term: weight * (tf * (_K1 + 1) / (tf + damping) + _NAMED * (term in named))
            for term, weight in weights.items()
            if (tf := body.get(term, 0) + _TITLE * (term in title))
        }

    def own(entry: Entry) -> float:
        return sum(match(entry).values())

    seeds = sorted(filter(own, pool.values()), key=own, reverse=True)[:_SEEDS]
    leads = {}
    for seed in seeds:
        found = dict.fromkeys([seed.subject, *names(seed.passage.text)])
        leads[seed] = [name for name in found if name and f" {name} " not in asked][:_MAX_NAMES]
        missing = [term for term in wanted if term not in match(seed)]
        for entry in corpus.naming({name: count(name) for name in leads[seed]}, missing):
            pool.setdefault(entry.id, entry)

    def link(seed: Entry, entry: Entry) -> float:
        best = 0.0
        if entry.subject and entry.subject != seed.subject and f" {entry.subject} " in seed.padded and f" {entry.subject} " not in asked:
            best = rarity(entry.subject) * (1 if entry.subject in leads[seed] else _PASSING)
        for name in leads[seed]:
            if f" {name} " in entry.padded:
                best = max(best, rarity(name) * (_OPENING if f" {name} " in entry.opening else _PASSING))
        return best

    scores = {entry: own(entry) * (1 + _OWN) for entry in pool.values()}
    for seed in seeds:
        known = match(seed)
        for entry in pool.values():
            if entry is not seed:
                new = sum(max(_ECHO * score, score - known.get(term, 0)) for term, score in match(entry).items())
                pair = own(seed) + new + _LINK * link(seed, entry)
                scores[entry] = max(scores[entry], pair + _OWN * own(entry))
                scores[seed] = max(scores[seed], pair + _OWN * own(seed))
    return sorted(scores, key=scores.__getitem__, reverse=True)


class _Passages:
    """A corpus small enough for every passage to be a candidate."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self.size = len(passages)
        titled = len({passage.title for passage in passages}) > 1  # a title that all share tells none apart
        under = [""] * self.size if titled else sections(passage.text for passage in passages)
        self._entries = [
            Entry(n, passage, " ".join(terms(passage.title)) if titled else "", " ".join(terms(f"{passage.text}\n{section}")))
            for n, (passage, section) in enumerate(zip(passages, under, strict=True))
        ]

    def count(self, phrase: str) -> int:
        phrase = f" {phrase} "
        return sum(phrase in entry.padded for entry in self._entries)

    def matching(self, counts: dict[str, int]) -> Iterable[Entry]:
        return self._entries

    def naming(self, counts: dict[str, int], wanted: Sequence[str]) -> Iterable[Entry]:
        return ()


def rank(query: str, passages: Sequence[Passage]) -> list[int]:
    """The index of every passage, best first. Those that nothing speaks for keep their order."""
    return [entry.id for entry in search(query, _Passages(passages))]


def snippet(query: str, text: str, max_tokens: int) -> str:
    """The contiguous span of `text`, within `max_tokens`, that matches `query` best."""
    size = 4 * max_tokens
    if byte_size(text) <= size:
        return text
    pieces = [Passage("", "", piece) for piece in cut(text, size)]
    return pieces[rank(query, pieces)[0]].text if pieces else ""
