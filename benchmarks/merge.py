"""Precision, recall and speed of the merge that code does.

python benchmarks/merge.py [--misses]
"""

import argparse
import itertools
import random
import time
from collections import Counter
from pathlib import Path

from ray_agents.core.evidence import Finding, Passage
from ray_agents.findings.merge import merge

DATA = Path(__file__).parent / "data"


def labelled_pairs(name):
    """(label, kind of difference, first statement, second statement) for each line of a file."""
    for line in (DATA / name).read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            label, kind = line.strip("[]").split()
        elif line and not line.startswith("#"):
            yield label, kind, *line.split(" | ")


def finding(text, n=0):
    return Finding(text, (Passage(f"https://example.org/{n}", "Title", text),), (f"agent-{n % 7}",))


def quality(name, show_misses):
    total, merged, flagged = Counter(), Counter(), Counter()
    for label, kind, first, second in labelled_pairs(name):
        findings, conflicts = merge([finding(first, 0), finding(second, 1)])
        for key in (label, (label, kind)):
            total[key] += 1
            merged[key] += len(findings) == 1
            flagged[key] += bool(conflicts)
        if show_misses and label != "free" and (len(findings) == 1) != (label == "light"):
            print(f"  wrong ({label} {kind}): {first} | {second}")
    right = merged["light"] + merged["free"]
    print(f"{name}: {total['light'] + total['free'] + total['different']} pairs")
    print(f"  precision {right / (right + merged['different']):.3f} ({merged['different']} wrong merges)")
    for label in ("light", "free"):
        print(f"  recall, {label}: {merged[label] / total[label]:.3f} ({merged[label]} of {total[label]})")
    for key in (key for key in total if isinstance(key, tuple)):
        print(
            f"    {' '.join(key):20} {total[key]:3} pairs, {merged[key]:3} merged, {flagged[key]:3} conflicts"
        )


def workloads(size):
    rng = random.Random(0)

    def name():
        return "".join(rng.choice("bdfgklmnprstv") + rng.choice("aeiou") for _ in range(4)).title()

    statements = [text for pair in labelled_pairs("merge-pairs.txt") for text in pair[2:]]
    places = [name() for _ in range(size // 20)]
    orders = itertools.permutations([name() for _ in range(9)])
    texts = {
        "varied": lambda n: f"In {rng.choice(places)}, {rng.choice(statements)}",
        "long": lambda n: f"{name()} says that {', and '.join(rng.choices(statements, k=3))}",
        "one template": lambda n: (
            f"{name()} Labs was founded in {1900 + n % 120} and employs {n % 900} people."
        ),
        "one sentence": lambda n: f"The plant in Utrecht produced {n} tonnes of steel last year.",
        "same words": lambda n: " paid ".join(next(orders)),
    }
    for label, text in texts.items():
        yield label, [finding(text(n), n) for n in range(size)]
    rows = [(f"Firm {n % (size // 3)}", {"city": rng.choice(places[:2]), "staff": 40}) for n in range(size)]
    yield (
        "rows",
        [Finding(key, finding(key, n).passages, ("a",), key, row) for n, (key, row) in enumerate(rows)],
    )


def speed():
    for size in (2_500, 10_000, 20_000):
        for label, findings in workloads(size):
            wall, cpu = time.perf_counter(), time.process_time()
            merged, conflicts = merge(findings)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            print(
                f"{size:6} findings, {label:12}: {cpu:5.2f} s CPU, {wall:5.2f} s wall, "
                f"{len(merged)} left, {len(conflicts)} conflicts"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--misses", action="store_true", help="print the pairs judged wrongly; skip timing")
    misses = parser.parse_args().misses
    for path in sorted(DATA.glob("merge-pairs*.txt"), key=lambda path: path.stem):
        quality(path.name, misses)
    if not misses:
        speed()
