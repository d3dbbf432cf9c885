"""Rows with one key become one row, unless they contradict each other."""

import json
import re
import unicodedata
from collections import defaultdict
from dataclasses import replace
from typing import Any

from ray_agents.core.evidence import Finding, escape_markers
from ray_agents.core.table import row_text
from ray_agents.findings.merge import english
from ray_agents.findings.merge.sources import canonical_url
from ray_agents.findings.merge.statements import MOST_VERSIONS, Disputes, Group
from ray_agents.findings.merge.terms import DATE, NAME, QUANTITY, VERB, WORD, Term, differ, read, shape

SHORT = 60  # characters; a longer value is prose, which two agents never write alike
_BLANK = {"", "n/a", "unknown", "null", "-", "?", "not found", "not stated"}
_LABEL = re.compile(r"t?(?:[wp]|n[,ot&n]*)")  # the shape of one word, or of a name
_URL = re.compile(r"\s*(?:https?|file)://", re.IGNORECASE)


def group_rows(findings: dict[int, Finding]) -> tuple[list[Group], Disputes]:
    versions: dict[str, list[Group]] = defaultdict(list)
    disputed: dict[str, str] = {}
    for place, finding in findings.items():
        known = versions[key := _normal_key(finding.key or "")]
        for group in known[:MOST_VERSIONS]:
            if not (about := _clash(group.finding.fields, finding.fields)):
                group.places.append(place)
                group.finding = _completed(group.finding, finding)
                break
            disputed.setdefault(key, about)
        else:
            known.append(Group(finding, [place]))
    groups = [group for known in versions.values() for group in known]
    return groups, [(versions[key], about) for key, about in disputed.items()]


def _normal_key(key: str) -> str:
    if _URL.match(key):
        return canonical_url(key)
    plain = unicodedata.normalize("NFKC", key).casefold()
    # Punctuation goes, except where it tells keys apart: 1.5 and 15, -3 and 3, C and C++.
    return " ".join(re.sub(r"[.,](?!\d)|[;:!\"'’“”()_]|(?<=\w)[-–]", " ", plain).split()) or key


def _completed(row: Finding, other: Finding) -> Finding:
    if (fields := _fuller(row.fields, other.fields)) == row.fields:
        return row
    return replace(row, fields=fields, text=escape_markers(row_text(row.key or "", fields)))


def _is_blank(value: Any) -> bool:
    return value in (None, [], {}) or (isinstance(value, str) and value.strip().casefold() in _BLANK)


def _fuller(old: Any, new: Any) -> Any:
    if _is_blank(old) or _is_blank(new):
        return old if _is_blank(new) else new
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {name: _fuller(old.get(name), value) for name, value in new.items()}
    if isinstance(old, list) or isinstance(new, list):
        items: dict[str, Any] = {}
        for value in (old, new):
            for item in value if isinstance(value, list) else [value]:
                items.setdefault(json.dumps(item, sort_keys=True).casefold(), item)
        return list(items.values())
    return max(old, new, key=lambda value: len(str(value)))


def _clash(old: Any, new: Any) -> str | None:
    """What two values disagree about. One that only says more than the other, or other words, does not."""
    if old == new or _is_blank(old) or _is_blank(new):
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        return next(filter(None, (_clash(old.get(name), value) for name, value in new.items())), None)
    if any(isinstance(v, list | dict) or len(str(v)) > SHORT or _URL.match(str(v)) for v in (old, new)):
        return None
    a, b = read(str(old)), read(str(new))
    if _denies(a) != _denies(b):
        return "negation"
    if differ(_only(QUANTITY + DATE, a), _only(QUANTITY + DATE, b)):
        return "number" if QUANTITY in shape(a + b) else "date"
    labels = all(_LABEL.fullmatch(shape(terms)) for terms in (a, b))
    return "name" if labels and differ(_only(NAME + WORD + VERB, a), _only(NAME + WORD + VERB, b)) else None


def _only(kinds: str, terms: list[Term]) -> str:
    return " ".join(term.value for term in terms if term.kind in kinds)


def _denies(terms: list[Term]) -> bool:
    return any(term.value in english.NEGATIONS or term.value == "false" for term in terms)
