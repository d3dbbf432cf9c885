"""Rows with one key become one row, unless they contradict each other."""

import json
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

from ray_agents.core.evidence import Finding
from ray_agents.core.text import words
from ray_agents.team.merging.claims import Claim, Term, read
from ray_agents.team.merging.sources import canonical_url

MOST_VERSIONS = 8  # that a row is compared with, so that no input takes quadratic time
SHORT = 8  # words; a longer value is prose, which two agents never write alike
_BLANK = {"", "n/a", "unknown", "null", "-", "?", "not found", "not stated"}


@dataclass(eq=False)
class Row:
    text: str
    fields: dict[str, Any] = field(default_factory=dict)
    members: list[int] = field(default_factory=list)


def group(rows: dict[int, Finding]) -> tuple[list[Row], list[tuple[list[Row], str]]]:
    """Rows, by their place in the input, joined by key; and the versions of a key that cannot be joined."""
    versions: dict[str, list[Row]] = {}
    disputed: dict[str, str] = {}
    for place, finding in rows.items():
        known = versions.setdefault(key := _normal_key(finding.key or ""), [])
        for row in known[:MOST_VERSIONS]:
            clashes = (_clash(row.fields.get(name), value) for name, value in finding.fields.items())
            if not (about := next(filter(None, clashes), None)):
                break
            disputed.setdefault(key, about)
        else:
            known.append(row := Row(finding.text))
        row.members.append(place)
        row.text = max(row.text, finding.text, key=len)
        for name, value in finding.fields.items():
            row.fields[name] = _fuller(row.fields[name], value) if name in row.fields else value
    joined = [row for known in versions.values() for row in known]
    return joined, [(versions[key], about) for key, about in disputed.items()]


def _normal_key(key: str) -> str:
    if re.match(r"\s*https?://", key, re.IGNORECASE):
        return canonical_url(key)
    plain = unicodedata.normalize("NFKC", key).casefold()
    # Punctuation goes, except where it tells keys apart: 1.5 and 15, -3 and 3, C and C++.
    return " ".join(re.sub(r"[.,](?!\d)|[;:!\"'’“”()_]|(?<=\w)[-–]", " ", plain).split()) or key


def _is_blank(value: Any) -> bool:
    return value in (None, [], {}) or (isinstance(value, str) and value.strip().casefold() in _BLANK)


def _fuller(old: Any, new: Any) -> Any:
    if _is_blank(old) or _is_blank(new):
        return old if _is_blank(new) else new
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {name: _fuller(old.get(name), value) for name, value in new.items()}
    if isinstance(old, list) or isinstance(new, list):
        items: dict[str, Any] = {}
        for item in (
            item for value in (old, new) for item in (value if isinstance(value, list) else [value])
        ):
            items.setdefault(json.dumps(item, sort_keys=True, default=str).casefold(), item)
        return list(items.values())
    return max(old, new, key=lambda value: len(words(value)) if isinstance(value, str) else 1)


def _clash(old: Any, new: Any) -> str | None:
    """What two values of one field disagree about, unless one only says more than the other."""
    if old == new or _is_blank(old) or _is_blank(new) or isinstance(old, list) or isinstance(new, list):
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        return next(filter(None, (_clash(old.get(name), value) for name, value in new.items())), None)
    if isinstance(old, bool) or isinstance(new, bool):
        return "negation"
    a, b = read(str(old)), read(str(new))
    short = max(len(a.terms), len(b.terms)) <= SHORT
    only_a, only_b = _missing(a, b), _missing(b, a)
    if not (only_a and only_b):
        return "negation" if a.negations != b.negations and (short or a.bag == b.bag) else None
    shared_kinds = {term.kind for term in only_a} & {term.kind for term in only_b}
    if not short and len(only_a) + len(only_b) > 2:
        return None
    if any(term.kind == "number" for term in (only_a[0], only_b[0])) or "number" in shared_kinds:
        return "number"
    return "date" if "date" in shared_kinds else "name"


def _missing(claim: Claim, other: Claim) -> list[Term]:
    """The terms of `claim` that `other` lacks. A full date also gives its month and its year."""
    stated = set(other.bag)
    for date in (term.value for term in other.terms if term.kind == "date"):
        stated |= {date.partition("-")[0], date.rpartition("-")[0] + "-0"}
    return [term for term in claim.terms if term.value not in stated]
