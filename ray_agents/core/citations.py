"""Making a model's citations sound: no invented numbers or links, and none missing."""

import re
from collections.abc import Callable, Sequence

from ray_agents.core.evidence import Cited, Evidence, Finding, Passage, markers
from ray_agents.core.findings import Statement
from ray_agents.core.statements import stated_in
from ray_agents.core.statements import statements as statements
from ray_agents.core.text import words

_LINK = re.compile(r"\[([^\]\n]*)\]\((https?://[^\s)]+)\)|(https?://[^\s<>\"`\]]*[^\s<>\"`\].,;:!?)'*])")
_MATCH_SHARE = 0.5  # of a statement's words, weighted by length, that a passage must hold to be attached


def findings_in(cited: Cited, agent: str) -> list[Finding]:
    return [Finding(each.text, each.passages, (agent,)) for each in stated_in(cited) if each.passages]


def attach_matches(text: str, passages: Sequence[Passage]) -> str:
    """For a model that cited nothing: mark each statement with the passage that matches it best."""
    vocabularies = [set(words(f"{passage.title} {passage.text}")) for passage in passages]
    done, at = "", 0
    for statement in stated_in(Cited(text)):
        wanted = set(words(statement.text))
        scores = [sum(map(len, wanted & vocabulary)) for vocabulary in vocabularies]
        if (best := max(scores, default=0)) > _MATCH_SHARE * sum(map(len, wanted)):
            done, at = f"{done}{text[at : statement.end]} [{scores.index(best) + 1}]", statement.end
    return done + text[at:]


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


def flagged_answer(answer: str, stated: Sequence[Statement]) -> str:
    """The answer as a person reads it, with each flag beside its statement."""
    for each in reversed(stated):
        if each.flag:
            row = answer.endswith("|", each.start, each.end)
            at = len(answer[: each.end - 1].rstrip()) if row else each.end
            answer = f"{answer[:at]} (⚠ {each.flag.replace('|', '/')}){answer[at:]}"
    return answer
