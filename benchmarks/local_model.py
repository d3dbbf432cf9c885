"""Does search help the real local model? `fast` on HotpotQA, against the same model and prompt without it.

python benchmarks/local_model.py --data DIR [--questions 30] [--skip 0] [--model local]

DIR is that of retrieval.py. An answer is a sentence, so it counts as right if it holds the gold answer, or
for yes and no, starts with it. A sentence that repeats its question would then pass for "A or B?", so the
questions that do not hold their own answer are also counted apart.
"""

import argparse
import asyncio
import json
import os
import re
import tempfile
from pathlib import Path
from statistics import median

from ray_agents import Researcher


def normal(text):
    words = re.findall(r"\w+", re.sub(r"\[\d+\]", "", text).lower())
    return f" {' '.join(word for word in words if word not in ('a', 'an', 'the'))} "


def holds(text, task):
    gold = normal(task["answers"][0])
    return normal(text).startswith(gold) if gold in (" yes ", " no ") else gold in normal(text)


def cites_support(result, task):
    return any(citation.url.partition("#")[2] in task["supporting_ids"] for citation in result.citations)


async def measure(label, tasks, **options):
    runs = []
    async with Researcher(effort="fast", search=[], inline=True, **options) as researcher:
        for task in tasks:
            result = await researcher.ask(task["question"])
            if result.stop_reason not in ("answered", "max_output_tokens"):
                raise SystemExit(f"{task['id']} got no answer: {result.error or result.stop_reason}")
            runs.append((task, result, right := holds(result.answer, task)))
            print(f"{'+' if right else '-'} {task['answers'][0]!r}: {result.answer!r}", flush=True)
    unprompted = [right for task, _, right in runs if not holds(task["question"], task)]
    supported = sum(right and cites_support(result, task) for task, result, right in runs)
    return (
        f"{label}: {sum(right for *_, right in runs)} of {len(runs)} right, "
        f"{sum(unprompted)} of {len(unprompted)} where the question lacks the answer, "
        f"{supported} right and citing a supporting passage; "
        f"median {median(result.usage.input_tokens for _, result, _ in runs):.0f} input tokens "
        f"and {median(result.seconds for _, result, _ in runs):.0f} s"
    )


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--questions", type=int, default=30)
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--model", default="local")
    arguments = parser.parse_args()
    folder = arguments.data / "hotpotqa"
    lines = (folder / "tasks.jsonl").read_text(encoding="utf-8").splitlines()
    tasks = [json.loads(line) for line in lines[arguments.skip :][: arguments.questions]]
    with tempfile.TemporaryDirectory() as os.environ["RAY_AGENTS_HOME"]:
        searched = await measure("with search", tasks, model=arguments.model, docs=folder / "corpus.jsonl")
        alone = await measure("without", tasks, model=arguments.model)
    print(searched, alone, sep="\n")


if __name__ == "__main__":
    asyncio.run(main())
