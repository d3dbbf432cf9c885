"""Precision, recall and speed of the merge.

python benchmarks/merge.py speed
python benchmarks/merge.py quality [FILE...] [--local] [--misses]
"""

import argparse
import asyncio
import itertools
import random
import time
from collections import Counter
from pathlib import Path

from ray_agents.core.evidence import Finding, Passage
from ray_agents.findings.merge import Judge, judge_pairs, local_judge, merge
from ray_agents.findings.merge.claims import read

DATA = Path(__file__).parent / "data"
SAME = ("light", "free")


def labelled_pairs(path):
    """(label, kind, first statement, second statement) for each line of a file."""
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            label, kind = line.strip("[]").split()
        elif line and not line.startswith("#"):
            yield label, kind, *line.split(" | ")


def finding(text, n=0):
    return Finding(text, (Passage(f"https://example.org/{n}", "Title", text),), (str(n),))


async def verdicts_on(findings, judge):
    return {key: v async for batch in judge_pairs(findings, judge, {}) for key, v in batch.items()}


def quality(path, local, show_misses):
    """All of a file's statements are shuffled and merged at once, so the search for candidates counts too."""
    pairs = list(labelled_pairs(path))
    findings = [finding(text, n) for n, text in enumerate(text for pair in pairs for text in pair[2:])]
    shuffled, cpu = random.Random(0).sample(findings, len(findings)), time.process_time()
    verdicts = asyncio.run(verdicts_on(shuffled, local_judge())) if local else {}
    merged, conflicts = merge(shuffled, verdicts)
    print(f"{path.name}: {len(pairs)} pairs, {len(verdicts)} judged, {time.process_time() - cpu:.0f} s CPU")

    group = {int(agent): i for i, each in enumerate(merged) for agent in each.agents}
    disputed = {frozenset(two) for c in conflicts for two in itertools.combinations(c.findings, 2)}
    total, joined, flagged = Counter(), Counter(), Counter()
    for n, (label, kind, first, second) in enumerate(pairs):
        groups = frozenset((group[2 * n], group[2 * n + 1]))
        for key in (label, f"{label} {kind}"):
            total[key] += 1
            joined[key] += len(groups) == 1
            flagged[key] += groups in disputed
        if show_misses and (len(groups) == 1) != (label in SAME):
            print(f"  wrong ({label} {kind}): {first} | {second}")
        if show_misses and (groups in disputed) != (label == "conflict"):
            print(f"  wrong about a conflict ({label} {kind}): {first} | {second}")

    # Statements of two different lines count as different facts.
    strays = [each for each in merged if len({int(agent) // 2 for agent in each.agents}) > 1]
    for each in strays if show_misses else ():
        print("  joined across lines:", " | ".join(findings[int(agent)].text for agent in each.agents))
    right, made = sum(joined[label] for label in SAME), len(findings) - len(merged)
    print(f"  precision {right / max(1, made):.3f} ({right} of {made} joins)")
    print(
        f"  conflicts: {flagged['conflict']} right of {len(disputed)} reported, of {total['conflict']} in all"
    )
    for key in sorted(total):
        share = joined[key] / total[key]
        print(f"  {key:20} {joined[key]:3} of {total[key]:3} joined ({share:.2f}), {flagged[key]} disputed")


def workloads(size):
    rng = random.Random(0)

    def name():
        return "".join(rng.choice("bdfgklmnprstv") + rng.choice("aeiou") for _ in range(4)).title()

    statements = [text for pair in labelled_pairs(DATA / "merge-pairs.txt") for text in pair[2:]]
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
    """The calls are counted with a judge that joins nothing, which is the most that there can be."""

    async def relate(pairs):
        calls.append(len(pairs))
        return ["unsure"] * len(pairs)

    for size in (2_500, 10_000):
        for label, findings in workloads(size):
            read.cache_clear()
            start, calls = time.process_time(), []
            merged, conflicts = merge(findings)
            middle = time.process_time()
            asyncio.run(verdicts_on(findings, Judge(relate)))
            print(
                f"{size:6} findings, {label:12}: {middle - start:5.2f} s CPU, {len(merged)} left, "
                f"{len(conflicts)} conflicts. With a model: {time.process_time() - middle:5.2f} s more, "
                f"{sum(calls)} pairs in {len(calls)} calls"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "quality"])
    parser.add_argument("files", nargs="*", type=Path, default=[DATA / "merge-held-out.txt"])
    parser.add_argument("--local", action="store_true", help="let the local check model judge")
    parser.add_argument("--misses", action="store_true", help="print the pairs judged wrongly")
    args = parser.parse_args()
    if args.what == "speed":
        speed()
    for path in args.files if args.what == "quality" else ():
        quality(path, args.local, args.misses)
