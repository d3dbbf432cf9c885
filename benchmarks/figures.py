"""How often right figures are flagged, and changed ones caught, in real answers about annual reports.

    python benchmarks/figures.py FOLDER [--half tuning|held-out] [--show]

FOLDER has FinanceBench's `tasks.jsonl` (id, file, pages), `answers.jsonl` (id, answer, label) and `pdfs/`.
Each answer that was graded correct is checked against the text of its evidence pages, without its question.

This script picks the figures by rules of its own. A figure is *copied* if the pages have its digits, or a
number that rounds to them. It is *worked out* if it stands after an equals sign, here or elsewhere in the
answer. Years, days and list numbers are left out, since they are easy. Run it with release 0.1.0 on
PYTHONPATH for that release's figures.
"""

import argparse
import json
import random
import re
import time
from collections import Counter
from pathlib import Path

import pypdfium2

import ray_agents

NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
FIGURE = re.compile(rf"(?<![\w.,-])(\$?)({NUMBER})(?![\w-]|[.,]\d)( (?:thousand|million|billion)|%)?")
MONTH = re.compile(r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\w*\.? $")


def flagged(answer: str, pages: list[str]) -> set[str]:
    """The digits of each figure that the product flags."""
    if "check" in ray_agents.__all__:
        figures = ray_agents.check([{"claim": answer, "evidence": pages}])[0].unsupported_figures
    else:
        from ray_agents.core.citations import statements, unsupported_figures
        from ray_agents.core.evidence import Finding

        passages = tuple(ray_agents.Passage("", "", page) for page in pages)
        figures = [f for s in statements(answer) for f in unsupported_figures(Finding(s, passages))]
    return {digits for figure in figures for digits in re.findall(NUMBER, figure)}


def figures_in(answer: str, pages: list[str]) -> dict[str, tuple[str, list[re.Match[str]]]]:
    """By their digits: `copied`, `worked out` or `other`, and each place where they stand."""
    on_pages = {float(number.replace(",", "")) for number in re.findall(NUMBER, " ".join(pages))}
    places: dict[str, list[re.Match[str]]] = {}
    for match in FIGURE.finditer(answer):
        before, bare = answer[: match.start()], not match[1] and not match[3]
        dated = re.fullmatch(r"(19|20)\d\d", match[2]) or MONTH.search(before)
        listed = not before.rpartition("\n")[2].strip() and answer[match.end() : match.end() + 1] in ".)"
        if not (bare and (dated or listed or (match[2].isdigit() and int(match[2]) <= 12))):
            places.setdefault(match[2], []).append(match)
    found = {}
    for digits, matches in places.items():
        value, decimals = float(digits.replace(",", "")), len(digits.partition(".")[2])
        scales = (1e-6, 1e-3, 1, 1e3, 1e6) if len(re.sub(r"\D", "", digits).strip("0")) >= 3 else ()
        copied = value in on_pages or any(round(n * s, decimals) == value for n in on_pages for s in scales)
        worked = any(re.search(r"(=|≈|\\approx) *[-\\]*$", answer[: match.start()]) for match in matches)
        found[digits] = "copied" if copied else "worked out" if worked else "other", matches
    return found


def changes(match: re.Match[str], rng: random.Random) -> dict[str, tuple[str, str]]:
    """By kind of change: the figure as it then reads, and its digits."""
    currency, digits, suffix = match[1], match[2], match[3] or ""
    at = rng.choice([i for i, character in enumerate(digits) if character.isdigit()])
    others = [d for d in "0123456789" if d != digits[at] and (at or d != "0")]
    new = digits[:at] + rng.choice(others) + digits[at + 1 :]
    made = {"digit": (currency + new + suffix, new)}
    if suffix.startswith(" "):
        scale = rng.choice([s for s in (" thousand", " million", " billion") if s != suffix])
        made["scale"] = (currency + digits + scale, digits)
    if currency:
        made["unit"] = (rng.choice("€£¥") + digits + suffix, digits)
    elif suffix == "%":
        made["unit"] = (rng.choice([f"${digits}", f"{digits} basis points"]), digits)
    return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=["tuning", "held-out"], help="Every other company.")
    parser.add_argument("--show", action="store_true", help="Print each false alarm and each miss.")
    given = parser.parse_args()
    tasks, answers = (
        [json.loads(line) for line in (given.folder / name).read_text().splitlines()]
        for name in ("tasks.jsonl", "answers.jsonl")
    )
    company = {task["id"]: task["file"].partition("_")[0].upper() for task in tasks}
    chosen = sorted({*company.values()})[given.half == "held-out" :: 2 if given.half else 1]
    evidence = {}
    for task in (task for task in tasks if company[task["id"]] in chosen):
        pdf = pypdfium2.PdfDocument(given.folder / "pdfs" / task["file"])
        evidence[task["id"]] = [pdf[page - 1].get_textpage().get_text_range() for page in task["pages"]]

    alarms, figures, caught, changed = Counter(), Counter(), Counter(), Counter()
    began = time.process_time()
    for entry in answers:
        if entry["label"] != "Correct Answer" or not (pages := evidence.get(entry["id"])):
            continue
        answer, rng = entry["answer"], random.Random(entry["answer"])
        flags = flagged(answer, pages)
        for digits, (kind, matches) in figures_in(answer, pages).items():
            match = rng.choice(matches)
            figures[kind] += 1
            alarms[kind] += digits in flags
            line = answer[max(0, match.start() - 90) : match.end() + 30]
            if given.show and digits in flags:
                print(f"ALARM {kind} {entry['id']} {entry['setting']} {digits}: {line!r}")
            made = changes(match, rng)
            for change, (written, new) in made.items() if kind != "other" and digits not in flags else ():
                hit = new in flagged(answer[: match.start()] + written + answer[match.end() :], pages)
                changed[change] += 1
                caught[change] += hit
                if given.show and not hit:
                    print(f"MISS {entry['id']} {match[0]} -> {written}: {line!r}")

    def share(part: Counter[str], whole: Counter[str], *kinds: str) -> str:
        some, all_ = (sum(counts[kind] for kind in kinds) for counts in (part, whole))
        return f"{' or '.join(kinds)}: {some} of {all_} ({some / max(1, all_):.1%})"

    for kinds in (["copied", "worked out"], ["copied"], ["worked out"], ["other"]):
        print("Flagged,", share(alarms, figures, *kinds))
    for kinds in (["digit", "scale", "unit"], ["digit"], ["scale"], ["unit"]):
        print("Caught, changed", share(caught, changed, *kinds))
    print(f"{time.process_time() - began:.0f} s of CPU")


if __name__ == "__main__":
    main()
