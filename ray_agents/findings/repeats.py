"""Taking out of each text what an earlier one has said."""

import re
from collections.abc import Mapping, Sequence

from ray_agents.core.citations import findings_in, statements
from ray_agents.core.evidence import Cited, Evidence, Finding
from ray_agents.findings.merge import merge

_GAP = "\0"  # stands where a statement was
_EMPTIED_LINE = re.compile(rf"^[ \t]*(?:[-*+>]|\d+[.)])?(?:[ \t]*{_GAP})+[ \t]*(?:\n|\Z)", re.MULTILINE)


def without_repeats(texts: Sequence[Cited], verdicts: Mapping[str, str]) -> list[Cited]:
    """Cited sentences and list items go if an earlier text states the same. Tables stay whole."""
    sentences = [list(statements(text.text)) for text in texts]
    # Each finding's agent is its place, so a merged finding lists the places that state it.
    findings: list[Finding] = [
        finding
        for i, text in enumerate(texts)
        for j, sentence in enumerate(sentences[i])
        if not sentence.startswith("|")
        for finding in findings_in(Cited(sentence, text.passages), f"{i} {j}")
    ]
    repeats = set()
    for finding in merge(findings, verdicts)[0]:
        places = sorted(tuple(map(int, agent.split())) for agent in finding.agents)
        repeats |= {place for place in places if place[0] > places[0][0]}
    return [
        _cut(text, [(sentence, (i, j) in repeats) for j, sentence in enumerate(sentences[i])])
        for i, text in enumerate(texts)
    ]


def _cut(text: Cited, sentences: list[tuple[str, bool]]) -> Cited:
    if not any(repeated for _, repeated in sentences):
        return text
    done, rest = "", text.text
    for sentence, repeated in sentences:
        before, found, after = rest.partition(sentence)
        if found:
            done, rest = done + before + (_GAP if repeated else found), after
    kept = re.sub(rf"{_GAP} *", "", _EMPTIED_LINE.sub("", done + rest))
    return Evidence(text.passages).cite(re.sub(r"\n{3,}", "\n\n", kept).strip())
