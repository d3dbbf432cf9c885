"""A wide job over the 2WikiMultiHopQA passages: find people, extract their years of birth, record the rows.

    python benchmarks/wide.py --data DIR [--inline]       a regular expression stands in for the small model
    python benchmarks/wide.py --data DIR --local 12       the real local model reads the first 12 candidates

DIR holds 2wiki/corpus.jsonl. The lead's script is written in advance, so this measures the machinery (and,
with --local, the local model's reading), not a model's planning.
"""

import argparse
import asyncio
import json
import os
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from ray_agents import Researcher
from ray_agents.core.events import ToolFinished
from ray_agents.core.text import estimate_tokens
from ray_agents.testing import ScriptedModel, call

BORN = r"born[^.()]{0,20}?\b(1[5-9]\d\d)\b"
SCRIPT = """
import re
trades = ["director", "actor", "actress", "writer", "singer", "politician", "footballer", "composer"]
nations = ["American", "British", "French", "German", "Italian", "Indian", "Canadian", "Australian"]
nations += ["Swedish", "Spanish", "Japanese", "Russian", "Polish"]
queries = [f"born {nation} {trade}" for nation in nations for trade in trades]
hits = {hit["url"]: hit for found in search.web_many(queries, limit_per_query=50) for hit in found.result}
people = [hit for hit in hits.values() if re.search(BORN, hit["snippet"][:LENGTH])][:MOST]

instruction = "In what year was this person born? Also copy the exact words of the text that say so."
schema = {
    "type": "object",
    "properties": {"quote": {"type": "string"}, "born": {"type": "integer"}},
    "required": ["quote", "born"],
    "additionalProperties": False,
}
texts = [hit["snippet"][:LENGTH] for hit in people]
facts = llm.extract_many(
    texts, instruction=instruction, output_schema=schema, concurrency=CONCURRENCY, max_tokens=120
)
done, rows = Checkpoint("births"), []
for hit, text, fact in zip(people, texts, facts):
    if done.record([instruction, schema, text], fact):
        quotes = [{"url": hit["url"], "text": fact.result["quote"]}]
        rows.append({"key": hit["title"], "fields": {"born": fact.result["born"]}, "quotes": quotes})
accepted = sum(outcome.ok for outcome in record_rows(rows))
print(f"{len(queries)} queries, {len(hits)} hits, {len(people)} read, {len(rows)} valid, {accepted} accepted")
"""


def read(request):
    found = re.search(BORN, request.messages[0].text.partition("<input>")[2])
    return json.dumps({"quote": found[0], "born": int(found[1])})


def cpu_seconds():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


async def main(options):
    corpus = options.data / "2wiki" / "corpus.jsonl"
    texts = {record["id"]: record["text"] for record in map(json.loads, corpus.read_bytes().splitlines())}
    settings = f"BORN, LENGTH, MOST, CONCURRENCY = {(BORN, 300, options.local, 1 if options.local else 8)}"
    lead = ScriptedModel(
        lambda request: (
            request.messages[-1].text
            if len(request.messages) > 1
            else call("run_code", code=settings + SCRIPT)
        )
    )
    small = "local" if options.local else ScriptedModel(read, name="reader")
    async with Researcher(model=lead, small_model=small, docs=corpus, inline=options.inline) as researcher:
        started, cpu = time.perf_counter(), cpu_seconds()
        run = await researcher.start("Who was born when?", effort="xhigh")
        result = await run.result()
        seconds, cpu = time.perf_counter() - started, cpu_seconds() - cpu
        (told,) = [e.message.text async for e in run.events() if isinstance(e, ToolFinished)]

    checks = Counter()
    for row in result.table:
        sources = [(c.quote, texts[c.url.rpartition("#")[2]]) for c in row.citations]
        checks["exact"] += bool(sources) and all(quote in text for quote, text in sources)
        checks["supported"] += any(str(row.fields["born"]) in quote for quote, _ in sources)
    print(
        f"{len(texts):,} passages:",
        *re.findall(r"^(?!Your table|- |Source|\[).+", told, re.MULTILINE),
        sep="\n  ",
    )
    print(
        f"{len(result.table):,} rows; {checks['exact']:,} with every quote exact in the corpus file;", end=" "
    )
    print(f"{checks['supported']:,} with the year in a quote")
    print(f"{result.usage.tool_calls} tool call, whose output is about {estimate_tokens(told):,} tokens")
    print(f"{seconds:.1f} s, {cpu:.1f} CPU s (indexing included)")
    if checks["exact"] < len(result.table) or len(result.table) < (1 if options.local else 500):
        raise SystemExit("Too few rows, or a quote is not exact.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--local", type=int, metavar="N")
    parser.add_argument("--inline", action="store_true")
    with tempfile.TemporaryDirectory() as home:
        os.environ["RAY_AGENTS_HOME"] = home
        asyncio.run(main(parser.parse_args()))
