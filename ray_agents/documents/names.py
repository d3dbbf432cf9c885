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
_MAX_WORDS = 60  # of a query
_JOINED = 4  # words that a file's name may run together
_JOINTS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d_])(?=\d)|(?<=\d{3})(?=[^\W\d_])")


@dataclass(frozen=True)
class Named:
    """What a query says of where to look."""

    files: dict[int, float] = field(default_factory=dict)  # about 1 for each sure name that a file has
    terms: dict[str, float] = field(default_factory=dict)  # 0 to 1: how far each is a name, and no topic


def name_terms(text: str) -> list[str]:
    """`BestBuy_FY2023` gives `bestbuy`, `fy2023`, `best`, `buy`, `fy` and `2023`, as stems."""
    found = dict.fromkeys([*terms(text), *terms(_JOINTS.sub(" ", text))])
    return [term for term in found if term not in STOP_WORDS]


def file_names(path: str, title: str, cover: str, passages: int) -> dict[str, float]:
    places = [
        (cover if passages >= HAS_COVER else "", COVER),
        (title, TITLE),
        (re.sub(r"(\.\w{1,5})(\.gz)?$", "", path), PATH),
    ]
    return {term: weight for text, weight in places for term in name_terms(text)}


def find_named(query: str, naming: Callable[[str, str], tuple[float, Mapping[int, float]]]) -> Named:
    """`naming(term, phrase)` gives how far a term is a name, and the weight of each file that has it.

    The phrase is how the text would write the term.
    """
    strengths: dict[str, float] = {}
    by_term: dict[str, dict[int, float]] = {}
    for term, phrase in dict(_spellings(query)).items():
        strength, files = naming(term, phrase)
        parts = phrase.split()
        for part in parts if strength else ():
            strengths[part] = max(strength, strengths.get(part, 0))
            best = by_term.setdefault(part, {})
            for file, weight in files.items():
                best[file] = max(strength * weight, best.get(file, 0))
    totals: dict[int, float] = {}
    for best in by_term.values():
        for file, weight in best.items():
            totals[file] = totals.get(file, 0) + weight
    return Named(totals, strengths)


def _spellings(query: str) -> Iterator[tuple[str, str]]:
    for term in name_terms(query)[:_MAX_WORDS]:
        yield term, term
    words = re.findall(r"[^\W_]+", query)[:_MAX_WORDS]
    for start in range(len(words)):
        for end in range(start + 2, min(start + _JOINED, len(words)) + 1):
            if len(joined := terms("".join(words[start:end]))) == 1:
                yield joined[0], " ".join(terms(" ".join(words[start:end])))
