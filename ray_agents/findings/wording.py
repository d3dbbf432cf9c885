"""What words alone can tell of a statement: its names, its other words, and its negations."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from ray_agents.core.evidence import Passage
from ray_agents.core.text import words
from ray_agents.core.verdicts import Verdict
from ray_agents.documents.terms import STOP_WORDS, terms
from ray_agents.findings.figures.audit import Audit
from ray_agents.findings.negation import count_negations
from ray_agents.findings.spans import Piece, cover, pieces_of

NAME_WEIGHT, FIGURE_WEIGHT = 2, 3  # in words
STEM = 5  # letters: words that start alike for so long are taken as one, in any language

_WORD = re.compile(r"\w[\w&.'’-]*\w|\S")
_SCRAP = re.compile(r"[a-z]|st|nd|rd|th|fy")  # what is left of "U.S.", "19th" or "FY2022"


@dataclass(frozen=True)
class Overlap:
    """How much of a statement its passages hold."""

    words: list[str]  # as terms, without stop words and figures
    missing: list[str]
    names: dict[str, str]  # as written, by term
    share: float  # by weight, figures included
    score: float

    @property
    def missing_names(self) -> list[str]:
        return [term for term in self.missing if term in self.names]


def overlap(audit: Audit, passages: Sequence[Passage]) -> Overlap:
    said = audit.without_figures
    ours = [
        term for term in dict.fromkeys(terms(said)) if term not in STOP_WORDS and not _SCRAP.fullmatch(term)
    ]
    theirs = [vocabulary(passage) for passage in passages]
    missing = [term for term in ours if not any(stem(term) in each for each in theirs)]
    names = _names(said)
    weight = {term: NAME_WEIGHT if term in names else 1 for term in ours}
    lost, held = ({audit.mentions[i].figure.amount for i in each} for each in (audit.open, audit.values))
    # Any text has a 2 in it, so a figure that is found counts for as much as it has digits.
    found = sum(min(FIGURE_WEIGHT, sum(map(str.isdigit, amount)) or 1) for amount in held)
    total = sum(weight.values()) + found + NAME_WEIGHT * len(lost)
    share = (found + sum(weight.values()) - sum(map(weight.__getitem__, missing))) / total if total else 0.0
    # A missing word may be a paraphrase. A missing name or figure seldom is.
    facts = len(lost) + len(
        {*names.values()} - {names[term] for term in ours if term in names and term not in missing}
    )
    score = 0.7 * share / (1 + 0.3 * math.log1p(facts)) + 0.3 * _together(audit, ours, passages)
    return Overlap(ours, missing, names, share, score)


def _together(audit: Audit, ours: list[str], passages: Sequence[Passage]) -> float:
    """The share of the words that stand with two of the others in a sentence, and so not by chance."""
    wanted = {
        *map(stem, ours),
        *(term for known in audit.copied.values() for term in terms(known.figure.written)[:1]),
    }
    found: set[str] = set()
    for passage in passages:
        above = stems(f"{passage.title}\n{passage.context}")
        for piece in pieces_of(passage.text, passage.context):
            held = wanted & above.union(map(stem, piece.terms), *map(stems, piece.header))
            found |= held if len(held) >= min(3, len(wanted)) else set()
    return len(found) / (len(wanted) + len(audit.unsupported) or 1)


def judge_wording(audit: Audit, passages: Sequence[Passage], is_known: Callable[[str], bool]) -> Verdict:
    """`is_known` says whether a term is in anything else that the writer was given."""
    found, said = overlap(audit, passages), audit.without_figures
    if not found.words and not audit.values:
        return Verdict("unchecked", found.score)
    if found.share < 0.15 and len(found.words) >= 4 and _same_language(said, passages):
        return Verdict("unsupported", found.score, "the cited source is about something else")
    if found.share < 0.5:
        return Verdict("unchecked", found.score)
    pieces = [piece for passage in passages for piece in pieces_of(passage.text, passage.context)]
    span = cover(
        audit.stated.text, pieces, [known.figure.written for known in audit.copied.values()], least=1
    )
    others = [term for term in found.missing if term not in found.names]
    if strangers := [found.names[term] for term in found.missing_names if not is_known(term)]:
        replaced = span and _names(span[0].text).keys() - {*found.words} and len(span) == 1
        flag = f"the cited source does not name {', '.join(dict.fromkeys(strangers[:3]))}"
        return Verdict("partial", found.score, flag if replaced and not others else "")
    if _negated(said, found, span):
        if (
            len(span) == 1
            and not found.missing
            and len(span[0].terms - {*terms(audit.stated.text)} - STOP_WORDS) <= 1
        ):
            return Verdict("contradicted", found.score / 4, "the cited source says the opposite")
        return Verdict("unchecked", found.score)
    if found.missing_names or len(span) > 3 or _swapped(found, span):
        return Verdict("unchecked", found.score)
    # In shown arithmetic the figures are the claim, and a few words only name them.
    spare = 3 if audit.equations else len(found.words) // 10
    borne_out = len(found.missing) <= spare and not audit.taken_elsewhere
    return Verdict("supported" if borne_out else "unchecked", found.score)


def vocabulary(passage: Passage) -> frozenset[str]:
    return stems(f"{passage.title}\n{passage.context}\n{passage.text}")


@lru_cache(maxsize=1024)
def stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, terms(text)))


def stem(term: str) -> str:
    return term[:STEM] if term.isalpha() else term


def _names(text: str) -> dict[str, str]:
    """Runs of capitalised words, but for a first word, and codes that mix letters and digits."""
    return {
        term: name
        for capitalised, run in groupby(_WORD.finditer(text.lstrip("| *")), _is_name)
        for name in [" ".join(word[0] for word in run)] * capitalised
        for term in terms(name)
        if term not in STOP_WORDS and not _SCRAP.fullmatch(term)
    }


def _is_name(word: re.Match[str]) -> bool:
    written = word[0]
    coded = not written.isdigit() and any(c.isupper() or c.isdigit() for c in written[1:])
    return coded or (word.start() > 0 and written[0].isupper())


def _negated(said: str, found: Overlap, span: Sequence[Piece]) -> bool:
    main = max(span, key=lambda piece: len(piece.terms.intersection(found.words)), default=None)
    ours, theirs = (count_negations(text, words(text)) for text in (said, main.text if main else ""))
    return bool(ours) != bool(theirs)


def _swapped(found: Overlap, span: Sequence[Piece]) -> bool:
    """ "A bought B" has all the words of "B bought A", with the first and the last changed over."""
    for piece in span:
        order = {term: place for place, term in enumerate(terms(piece.text))}
        places = [order[term] for term in found.words if term in order]
        if any(a > b > c for a, b, c in zip(places, places[1:], places[2:], strict=False)):
            return True
        named = [
            order[term] for term in found.words if term in order and term in {*found.names, found.words[0]}
        ]
        if len(piece.terms) < 2 * len(found.words) + 4 and named != sorted(named):
            return True
    return False


def _same_language(said: str, passages: Sequence[Passage]) -> bool:
    """A translation shares no words with its source either. Texts in one language share the short ones."""
    ours, theirs = words(said), [word for passage in passages for word in words(passage.text)]
    english = [sum(word in STOP_WORDS for word in each) > len(each) / 6 for each in (ours, theirs)]
    return all(english) or (
        not any(english) and len({w for w in ours if w.isalpha() and 1 < len(w) < 4} & {*theirs}) > 1
    )
