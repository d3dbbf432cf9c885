"""How well a passage matches a query.

It scores by BM25 over its text and its context, by the phrases and headings that the query repeats, by being
in a document that the query names and, given vectors, by its meaning.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from heapq import nlargest
from itertools import pairwise
from typing import Protocol

from ray_agents.core.evidence import Passage
from ray_agents.core.text import holds_phrase
from ray_agents.documents.names import Named
from ray_agents.documents.terms import STOP_WORDS, keywords, names, terms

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
MAX_QUERY = 2000  # characters
_MAX_TERMS = 40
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
        return first if holds_phrase(" ".join(self.opening), first) else ""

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


class Query:
    """A query's terms and their weights. What names a document says little of which passage is wanted."""

    def __init__(self, text: str, corpus: Corpus) -> None:
        self.named = corpus.named(text)
        self.asked = terms(text)
        wanted = [
            part for term in keywords(text) for part in ([term] if corpus.count(term) else _parts(term))
        ]
        self.weights = {
            term: rarity(corpus.count(term), corpus.size) * (1 - 0.9 * self.named.terms.get(term, 0))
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
        named = (
            entry.subject.split() if entry.short and holds_phrase(" ".join(self.asked), entry.subject) else []
        )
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
                in_context = holds_phrase(entry.context, phrase)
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


class Scores:
    """Of one query's candidates. Names and meaning count in proportion to the best score by words."""

    def __init__(self, query: Query, corpus: Corpus, pool: Collection[Entry]) -> None:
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
            score += _SECTION * gain(self._sections[entry.file, entry.context], match)
        if score and not entry.short:
            score += _DOCUMENT * (self._documents[entry.file] - score)
        shares = _MEANING * self._meaning.get(entry, 0) + _NAMED * self._prior.get(entry.file, 0)
        return score + self._top * shares


def subject_of(title: str) -> str:
    """The phrase by which others would name it: `mercur`, for "Mercury (planet)"."""
    return " ".join(terms(_QUALIFIER.sub("", title)))


def rarity(count: int, size: int) -> float:
    return math.log(1 + (max(0, size - count) + 0.5) / (count + 0.5))


def gain(match: dict[str, float], known: dict[str, float]) -> float:
    """How much of the query a passage covers better than the seed does."""
    return sum(max(0, score - known.get(term, 0)) for term, score in match.items())


def _scaled(similarities: dict[Entry, float]) -> dict[Entry, float]:
    """From 0 to 1, since each model has a range of its own."""
    low, high = min(similarities.values(), default=0), max(similarities.values(), default=0)
    return {entry: (n - low) / (high - low) if high > low else 1 for entry, n in similarities.items()}


def _parts(term: str) -> list[str]:
    """`fy2018` as `fy` and `2018`."""
    return re.findall(r"\d+|[^\W\d]+", term)
