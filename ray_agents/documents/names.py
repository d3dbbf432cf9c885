"""Which documents a query names, by their paths, titles and covers.

No word is known beforehand to be a name. A word names the documents that have it in their path, title or
cover to the extent that the text of the collection uses it only in them. So `Amcor` names Amcor's reports,
`2018` leans towards that year's, and `delete` says next to nothing of `sql-delete.html`.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from ray_agents.documents.terms import STOP_WORDS, terms

PATH, TITLE, COVER = 1.0, 0.9, 0.7  # how surely a word in each place belongs to the document's name
HAS_COVER = 12  # passages; the start of a shorter document is just its text
_TOPIC, _NAME = 0.45, 0.9  # the share of a word's uses that shows each
_NUMBER = 0.7
_EARLIER = 0.6  # of a year that is not a query's last: a document tells of the past, not of the future
_MAX_WORDS = 60  # of a query
_JOINED = 4  # words that a file's name may run together
_NUMBER_JOINTS = re.compile(r"(?<=[^\W\d_])(?=\d{3})|(?<=\d{3})(?=[^\W\d_])")  # FY|2023|Q2
_WORD_JOINTS = re.compile(r"(?<=[a-z])(?=[A-Z])")
_YEAR = re.compile(r"(?:19|20)\d\d")


@dataclass(frozen=True)
class Named:
    """What a query says of where to look."""

    files: dict[int, float] = field(default_factory=dict)  # about 1 for each sure name that a file has
    terms: dict[str, float] = field(default_factory=dict)  # 0 to 1: how far each is a name, and no topic


def name_terms(text: str) -> list[str]:
    """`FY2023` gives `fy2023`, `fy` and `2023`."""
    found = dict.fromkeys([*terms(text), *terms(_NUMBER_JOINTS.sub(" ", text))])
    return [term for term in found if term not in STOP_WORDS]


def file_names(path: str, title: str, cover: str, passages: int) -> dict[str, float]:
    """The terms that may name a file, with their weights. On a cover, what comes first counts most."""
    found = name_terms(cover) if passages >= HAS_COVER else []
    weights = {term: COVER * (1 - n / len(found) / 2) for n, term in enumerate(found)}
    for text, weight in ((title, TITLE), (re.sub(r"(\.\w{1,5})(\.gz)?$", "", path), PATH)):
        weights |= dict.fromkeys(name_terms(f"{text} {_WORD_JOINTS.sub(' ', text)}"), weight)
        weights |= dict.fromkeys(dict(_joined(text, 2)), weight)
    return weights


def find_named(query: str, naming: Callable[[str, str], tuple[float, Mapping[int, float]]]) -> Named:
    """`naming(term, phrase)` gives the files that have a term in their name, each with its weight.

    It also gives how far the text keeps the phrase to those files, from 0 to 1.
    """
    found = [(phrase, *naming(term, phrase)) for term, phrase in dict(_spellings(query)).items()]
    sure = {file for _, share, files in found if _strength(share) >= 0.5 for file in files}
    years = sorted(phrase for phrase, _, _ in found if _YEAR.fullmatch(phrase))
    strengths: dict[str, float] = {}
    by_term: dict[str, dict[int, float]] = {}
    for phrase, share, files in found:
        strength = _strength(share)
        # A year or a version is in every document's text, but among those of one name it says which.
        if any(map(str.isdigit, phrase)) and (among := sure.intersection(files)):
            titled = {file for file in among if files[file] > COVER}
            strength = max(strength, _NUMBER * (_EARLIER if phrase in years[:-1] else 1))
            files = {file: files[file] for file in titled or (among if len(phrase) > 2 else ())}
        for part in phrase.split() if strength and files else ():
            strengths[part] = max(strength, strengths.get(part, 0))
            best = by_term.setdefault(part, {})
            for file, weight in files.items():
                best[file] = max(strength * weight, best.get(file, 0))
    totals: dict[int, float] = {}
    for best in by_term.values():
        for file, weight in best.items():
            totals[file] = totals.get(file, 0) + weight
    return Named(totals, strengths)


def _strength(share: float) -> float:
    """Any topic gathers somewhat in the documents that are titled for it. A name does far more."""
    return min(1, max(0, (share - _TOPIC) / (_NAME - _TOPIC)))


def _spellings(query: str) -> Iterator[tuple[str, str]]:
    for term in name_terms(query)[:_MAX_WORDS]:
        yield term, term
    yield from _joined(query, _JOINED)


def _joined(text: str, most: int) -> Iterator[tuple[str, str]]:
    """Each run of words as one term, and as a phrase."""
    words = re.findall(r"[^\W_]+", text)[:_MAX_WORDS]
    for start in range(len(words)):
        for end in range(start + 2, min(start + most, len(words)) + 1):
            ends = {words[start].lower(), words[end - 1].lower()}
            if not ends & STOP_WORDS and len(joined := terms("".join(words[start:end]))) == 1:
                yield joined[0], " ".join(terms(" ".join(words[start:end])))
