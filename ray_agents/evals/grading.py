"""The graders that need no model: normalised match and F1, sets, wide tables, and checks on citations."""

import re
import string
import unicodedata
from collections import Counter
from dataclasses import dataclass, field, replace

from ray_agents.core.evidence import strip_markers
from ray_agents.core.findings import CitedFinding
from ray_agents.core.result import Result
from ray_agents.core.text import holds_phrase, words
from ray_agents.evals.suite import Task, split_items
from ray_agents.findings.merge.dates import respell_dates

_LABEL = re.compile(r"(?<![^\W_])answer[*_ ]{0,4}[:：][*_]{0,3}", re.IGNORECASE)
_LIST = re.compile(r"(?:[ \t]*(?:[-*•]|\d+[.)])[ \t].*\n?)+")
_PART_OF_NUMBER = re.compile(r"(?<=\d)\.(?=\d)|(?<!\S)-(?=\d)")  # 3.5 is not 35, and -5 is not 5
_ARTICLES = {"a", "an", "the"}
UNLABELLED = 'The reply holds an accepted answer, but has no "Answer:" line.'


@dataclass(frozen=True)
class Grade:
    score: float  # from 0 to 1. Only 1 counts as correct
    metrics: dict[str, float] = field(default_factory=dict)
    note: str = ""
    error: str | None = None  # why there is no real grade


def grade(task: Task, result: Result) -> Grade:
    if task.kind == "wide":
        return grade_rows(result.table, task.rows)
    answer = short_answer(result.answer)
    if task.kind == "set":
        return grade_set(answer, task.answers)
    graded = grade_match(answer, task.answers)
    if not graded.score and not _LABEL.search(result.answer) and _holds_any(answer, task.answers):
        return replace(graded, note=UNLABELLED)
    return graded


def short_answer(reply: str) -> str:
    """What follows the last "Answer:", or else the whole reply. So length and hedging earn nothing."""
    *before, rest = _LABEL.split(text := strip_markers(reply).strip())
    if not before or not (rest := rest.strip()):
        return text
    listed = _LIST.match(rest)
    return (listed[0] if listed else rest.partition("\n")[0]).strip()


def normalise(text: str) -> str:
    """With dates spelt one way, and no case, accents, punctuation or articles, unless those are all."""
    text = unicodedata.normalize("NFKD", text.casefold()).replace("−", "-")
    text = re.sub(r"_(?=[md]\d)", " ", respell_dates(text))  # a word for each part, for F1
    kept = {match.start() for match in _PART_OF_NUMBER.finditer(text)}
    found = "".join(c for i, c in enumerate(text) if i in kept or not _is_ornament(c)).split()
    return " ".join([word for word in found if word not in _ARTICLES] or found or text.split())


def grade_match(answer: str, accepted: tuple[str, ...]) -> Grade:
    given, wanted = normalise(answer), [normalise(text) for text in accepted]
    return Grade(float(given in wanted), {"f1": max(_token_f1(given, text) for text in wanted)})


def grade_set(answer: str, expected: tuple[str, ...]) -> Grade:
    wanted = {*map(normalise, expected)}
    given = {whole} if (whole := normalise(answer)) in wanted else {*map(normalise, split_items(answer))}
    return overlap(len(given & wanted), len(given), len(wanted))


def grade_rows(rows: list[CitedFinding], required: int) -> Grade:
    """The run itself proved that each quote is in its source. Here, the quote has to bear out its row."""
    keys = {normalise(row.key or "") for row in rows}
    sound = {normalise(row.key or "") for row in rows if _is_borne_out(row)}
    note = f"{len(sound):,} of {len(keys):,} rows pass the quote check, and {required:,} are wanted."
    return overlap(len(sound), len(keys), required, note)


def overlap(right: int, given: int, wanted: int, note: str = "") -> Grade:
    precision, recall = right / given if given else 0.0, min(1.0, right / wanted)
    f1 = 2 * precision * recall / (precision + recall) if right else 0.0
    return Grade(f1, {"precision": precision, "recall": recall, "f1": f1}, note)


def check_citations(task: Task, result: Result) -> dict[str, float]:
    removed = any(warning.startswith("Removed ") for warning in result.warnings)
    checks = {
        "cited": float(bool(result.citations)),
        "cited_by_model": float(any(not citation.matched for citation in result.citations)),
        "unsupported_figure": float(any(f.unsupported_figures for f in result.findings)),
        "invented": float(removed),
    }
    if stated := result.statements:
        checks["supported"] = sum(each.support == "supported" for each in stated) / len(stated)
        checks["flagged"] = sum(bool(each.flag) for each in stated) / len(stated)
    if task.supporting_ids:
        cited = {citation.url.rpartition("#")[2] for citation in result.citations}
        checks["support_recall"] = len(cited & {*task.supporting_ids}) / len(task.supporting_ids)
    return checks


def _holds_any(reply: str, accepted: tuple[str, ...]) -> bool:
    given = normalise(reply)
    return any(holds_phrase(given, normalise(answer)) for answer in accepted)


def _is_ornament(character: str) -> bool:
    accent = "\u0300" <= character <= "\u036f"
    return accent or character in string.punctuation or unicodedata.category(character).startswith("P")


def _token_f1(given: str, wanted: str) -> float:
    if "yes" in (given, wanted) or "no" in (given, wanted):  # as in HotpotQA: no credit for a near miss
        return float(given == wanted)
    ours, theirs = Counter(words(given)), Counter(words(wanted))
    return 2 * (ours & theirs).total() / (ours + theirs).total() if theirs else float(given == wanted)


def _is_borne_out(row: CitedFinding) -> bool:
    quoted = {word for citation in row.citations for word in words(f"{citation.title} {citation.quote}")}
    key = words(row.key or "")
    return not row.unsupported_figures and 2 * sum(word in quoted for word in key) >= max(1, len(key))
