"""Rows with one key become one row, unless they contradict each other."""

import json
import re
import unicodedata
from collections import defaultdict
from dataclasses import replace
from typing import Any

from ray_agents.core.evidence import Finding, escape_markers
from ray_agents.core.table import row_text
from ray_agents.findings.merge.claims import Claim, Value, read
from ray_agents.findings.merge.groups import MOST_VERSIONS, Disputes, Group
from ray_agents.findings.merge.sources import canonical_url

SHORT = 60  # characters; a longer value is prose, which two agents never write alike
_BLANK = {"", "n/a", "unknown", "null", "-", "?", "not found", "not stated"}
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
    if _lacks(a, b) and _lacks(b, a):
        return "date" if all(value.kind == "date" for value in a.values + b.values) else "number"
    ours, theirs = set(a.tokens), set(b.tokens)
    return "name" if _is_label(a) and _is_label(b) and not (ours <= theirs or theirs <= ours) else None


def _denies(claim: Claim) -> bool:
    return bool(claim.negations) or claim.tokens == ("false",)


def _lacks(claim: Claim, other: Claim) -> bool:
    """Whether `other` has a figure that none of this one's agrees with."""
    return any(not any(_agree(x, y) for x in claim.values) for y in other.values)


def _agree(x: Value, y: Value) -> bool:
    if x.kind == y.kind:
        return not x.excludes(y)
    a, b = x.figure, y.figure  # 40 and 40 km do
    return bool(
        a and b and not (a.unit and b.unit) and (a.number * a.scale, a.sign) == (b.number * b.scale, b.sign)
    )


def _is_label(claim: Claim) -> bool:
    """One word, or a name: its longer words all have a capital."""
    words = claim.words
    is_name = claim.names and all(word in claim.names or len(word) <= 3 for word in words)
    is_short = len(words) == 1 or (
        len(claim.text) <= 6 and " " not in claim.text
    )  # each sign is a word in 北京
    return not claim.values and bool(is_short or is_name)
