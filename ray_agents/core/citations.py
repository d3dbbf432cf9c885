"""From a model's words to checked claims: statements, their passages, and what those do not support."""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

from ray_agents.core.evidence import Cited, Evidence, Finding, Passage, markers, strip_markers
from ray_agents.core.text import words

_MARKERS = r"(?: ?\[\d+\])*"
_SENTENCE_END = re.compile(rf"[.!?][\"”')*]*{_MARKERS}(?=\s+[^\sa-z\[])|[。！？]{_MARKERS}")
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Inc|Ltd|Co|No|Fig|vs|approx|e\.g|i\.e)$")
_BULLET = re.compile(r"^\s*(?:[-*+>]|#+|\d+[.)])\s+")
_FIGURE = re.compile(
    r"(\d+(?:,\d{3})*(?:\.\d+)?)(?:\s*(thousand|million|billion|trillion)\b)?", re.IGNORECASE
)
_SCALES = {"": 1, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SMALL_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_LINK = re.compile(r"\[([^\]\n]*)\]\((https?://[^\s)]+)\)|(https?://[^\s<>\"`\]]*[^\s<>\"`\].,;:!?)'*])")
_MATCH_SHARE = 0.5  # of a statement's words, weighted by length, that a passage must hold to be attached


def statements(text: str) -> Iterator[str]:
    """Sentences, list items and table rows, each with the markers that follow it."""
    for line in re.sub(r"```.*?(?:```|\Z)", "", text, flags=re.DOTALL).splitlines():
        line, start = _BULLET.sub("", line).strip(), 0
        for end in () if line.startswith("|") else _SENTENCE_END.finditer(line):
            if not _ABBREVIATION.search(line, max(0, end.start() - 8), end.start()):
                yield line[start : end.end()].strip()
                start = end.end()
        if rest := line[start:].strip():
            yield rest


def findings_in(cited: Cited, agent: str) -> list[Finding]:
    table = Evidence(cited.passages)
    found = []
    claim = ""
    for statement in statements(cited.text):
        if words(bare := strip_markers(statement)):  # markers on a line of their own cite the line before
            claim = bare.strip()
        if claim and (passages := table.cite(statement).passages):
            found.append(Finding(claim, passages, (agent,)))
    return found


def figures(text: str) -> dict[Decimal, str]:
    """The numbers in `text` by value, so that 1,500,000 and 1.5 million are one figure."""
    return {
        Decimal(match[1].replace(",", "")) * _SCALES[(match[2] or "").lower()]: match[0]
        for match in _FIGURE.finditer(text)
    }


def unsupported_figures(finding: Finding) -> list[str]:
    """Figures that a finding states and its passages lack. A quote is proved; a claim is not."""
    if not (stated := figures(finding.text)):
        return []
    source = " ".join(f"{passage.title} {passage.text}" for passage in finding.passages)
    known = {*figures(source), *map(Decimal, re.findall(r"\d+", source))}
    spelled = set(words(source))
    known.update(Decimal(n) for n, word in enumerate(_SMALL_NUMBERS) if word in spelled)
    return [written for value, written in stated.items() if value not in known]


def attach_matches(text: str, passages: Sequence[Passage]) -> str:
    """For a model that cited nothing: mark each statement with the passage that matches it best."""
    vocabularies = [set(words(f"{passage.title} {passage.text}")) for passage in passages]
    done, rest = "", text
    for statement in statements(text):
        wanted = set(words(statement))
        scores = [sum(map(len, wanted & vocabulary)) for vocabulary in vocabularies]
        before, found, rest = rest.partition(statement)
        done += before + found
        if found and (best := max(scores, default=0)) > _MATCH_SHARE * sum(map(len, wanted)):
            done += f" [{scores.index(best) + 1}]"
    return done + rest


def remove_links(text: str, was_seen: Callable[[str], bool]) -> tuple[str, list[str]]:
    """Take out the URLs that a model made up. Returns the text and what was removed."""
    removed = []

    def check(match: re.Match[str]) -> str:
        url = match[2] or match[3]
        if was_seen(url.rstrip("/")):
            return match[0]
        removed.append(url)
        return match[1] if match[1] and "://" not in match[1] else "(unverified link removed)"

    return _LINK.sub(check, text), removed


def dangling(text: str, evidence: Evidence) -> list[int]:
    """The numbers in `text` that point at no passage."""
    return sorted({n for n in markers(text) if evidence.get(n) is None})
