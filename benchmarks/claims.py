"""How well the score of `check` tells supported claims from the rest.

    python benchmarks/claims.py FILE [--check-model local] [--half tuning|held-out]

FILE has WiCE's claims as lines of {id, claim, evidence, label}. The label is `supported`,
`partially_supported` or `not_supported`.
"""

import argparse
import json
import re
import time
from collections import Counter
from pathlib import Path

from ray_agents import check

LABELS = ("supported", "partially_supported", "not_supported")


def area_under_curve(scores: list[float], labels: list[str], against: tuple[str, ...]) -> float:
    """The chance that a supported claim scores higher than another."""
    right, wrong = (
        [s for s, label in zip(scores, labels, strict=True) if label in kind]
        for kind in (LABELS[:1], against)
    )
    return sum((a > b) + (a == b) / 2 for a in right for b in wrong) / len(right) / len(wrong)


def word_overlap(claim: dict) -> float:
    ours, theirs = (
        {*re.findall(r"\w+", text.lower())} for text in (claim["claim"], " ".join(claim["evidence"]))
    )
    return len(ours & theirs) / len(ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--check-model")
    parser.add_argument("--half", choices=["tuning", "held-out"], help="Every other line.")
    given = parser.parse_args()
    claims = [json.loads(line) for line in given.file.read_text().splitlines()]
    claims = claims[given.half == "held-out" :: 2 if given.half else 1]
    check(claims[:1], check_model=given.check_model)  # loads the model
    began, cpu = time.perf_counter(), time.process_time()
    verdicts = check(claims, check_model=given.check_model)
    seconds, cpu = time.perf_counter() - began, time.process_time() - cpu

    labels = [claim["label"] for claim in claims]
    parts = (
        {given.half: slice(None)}
        if given.half
        else {"all": slice(None), "tuning": slice(0, None, 2), "held-out": slice(1, None, 2)}
    )
    for name, scores in (
        ("word overlap", [*map(word_overlap, claims)]),
        ("check", [v.score for v in verdicts]),
    ):
        for half, part in parts.items():
            rest, none = (area_under_curve(scores[part], labels[part], LABELS[n:]) for n in (1, 2))
            print(f"{name}, {half}: {rest:.3f} against the rest, {none:.3f} against unsupported")
    for label in LABELS:
        own = [verdict for verdict, each in zip(verdicts, labels, strict=True) if each == label]
        flagged = sum(bool(verdict.flag) for verdict in own)
        print(f"{len(own)} {label}: {flagged} flagged; {dict(Counter(v.support for v in own).most_common())}")
    print(f"{seconds / len(claims):.3f} s a claim, and {cpu / len(claims):.3f} s of CPU")


if __name__ == "__main__":
    main()
