"""What extraction saves and keeps, measured through real runs against a web site on loopback.

    python -m benchmarks.extraction pages --data DIR [--passages 200] [--local --skip 0 --limit 1]
    python -m benchmarks.extraction trajectory --data DIR
    python -m benchmarks.extraction answers --data DIR

DIR holds hotpotqa/ and musique/, each with corpus.jsonl and tasks.jsonl, and pages/ with ground-truth.json
and ID.html.gz. `answers` and `--local` use the real local model.
"""

import argparse
import asyncio
import gzip
import html
import json
import os
import random
import re
import tempfile
import time
from pathlib import Path
from statistics import mean

from benchmarks.retrieval import load, plain_bm25
from ray_agents import Researcher
from ray_agents.core.evidence import Passage, render
from ray_agents.core.text import estimate_tokens, words
from ray_agents.documents.ranking import rank
from ray_agents.documents.readers import read_html
from ray_agents.testing import ScriptedModel, call
from tests.support.model_server import Call, ModelServer
from tests.support.site import Site

SMALL_PRICE = 0.10, 0.50  # dollars per million tokens, in and out
QUESTIONS = {  # model-written, each about a fact in the second half of a page
    "What price will Ford's Mustang Mach E SUV start at?": "44,000",
    "For how much did an entity controlled by Neumann sell WeWork the right to use the word We?": "5.9",
    "In which year was Hitler born in Braunau?": "1889",
    "At which terminal of the Delhi airport did the aircraft with the deported Indians land?": "T3",
    "Who won first place in the 100 yard freestyle for Wichita East?": "McPherson",
    "In which year did Hong Kong lose Alibaba's initial public offering to New York?": "2013",
    "What percent of young people in South Dakota reported using meth in 2016?": "3.8",
    "At what time did Webb grab the girl on Fort Worth's 6th Avenue?": "6:38",
}


def titled(record):
    return f"{record['title']}\n{record['text']}"


async def pages(options):
    """A page is a question's supporting passages, shuffled among the distractors that BM25 likes best."""
    for name in ("hotpotqa", "musique"):
        corpus = load(options.data / name / "corpus.jsonl")
        nearest = plain_bm25(map(titled, corpus))
        kept, shown, whole = [], 0, 0
        for task in load(options.data / name / "tasks.jsonl")[options.skip :][: options.limit]:
            wanted = [record for record in corpus if record["id"] in task["supporting_ids"]]
            others = [
                corpus[n] for n in nearest(task["question"], options.passages) if corpus[n] not in wanted
            ]
            records = [*wanted, *others][: options.passages]
            random.Random(task["id"]).shuffle(records)
            body = "".join(
                f"<h2>{html.escape(r['title'])}</h2><p>{html.escape(r['text'])}</p>" for r in records
            )
            page = f"<html><head><title>Notes</title></head><body><article>{body}</article></body></html>"
            text, url = await extract(task["question"], page, options.local)
            kept.append(mean(holds(text, record["text"]) for record in wanted))
            shown += estimate_tokens(text)
            whole += estimate_tokens(render(enumerate(read_html(page.encode(), url).passages, 1)))
        n = len(kept)
        print(
            f"{name:9} n={n}  supporting passages kept {mean(kept):.3f}  "
            f"tokens {whole / n:,.0f} to {shown / n:,.0f}, {1 - shown / whole:.1%} fewer",
            flush=True,
        )


def holds(shown, passage):
    bare = re.sub(r"^\[\d+\] ", "", shown, flags=re.MULTILINE)
    return "".join(words(passage)) in "".join(words(bare))


async def extract(question, page, local):
    """All that the agent reads of the page, with the tool's own words."""
    with Site({"/page": page}) as site:
        model = ScriptedModel([call("fetch_url", url=site.url("/page")), "Done."])
        options = {"middleware_options": {"extraction": {"method": "lexical"}}}
        if local:
            extraction = {"method": "model", "max_passages": 4, "timeout": 900}
            options = {"small_model": local, "middleware_options": {"extraction": extraction}}
        async with Researcher(model=model, inline=True, **site.options, **options) as researcher:
            result = await researcher.ask(question)
        for warning in result.warnings if local else ():
            print(" ", warning)
        return model.requests[-1].messages[-1].text, site.url("/page")


def real_pages(data):
    names = json.loads((data / "pages/ground-truth.json").read_text(encoding="utf-8"))
    return {f"/{n[:8]}": gzip.decompress((data / f"pages/{n}.html.gz").read_bytes()) for n in sorted(names)}


async def trajectory(options):
    """Three rounds of one search and four fetches. The models are scripted, so this measures tokens only."""
    routes = real_pages(options.data)
    read = {path: read_html(source, path) for path, source in routes.items()}
    longest = sorted(sorted(read, key=lambda path: -len(read[path].text))[:12])
    for label, paths in {"the 12 longest pages": longest, "the first 12 pages": list(read)[:12]}.items():
        with Site(routes) as site:
            steps = []
            for n, path in enumerate(paths):
                steps += [Call("search", query=read[path].title)] * (n % 4 == 0)
                steps.append(Call("fetch_url", url=site.url(path), focus=read[path].title))
            without, _, _ = await replay(site, steps, ["compaction", "reminders"])
            main, small_in, small_out = await replay(site, steps, [...])
        cost = (small_in * SMALL_PRICE[0] + small_out * SMALL_PRICE[1]) / 1e6
        print(
            f"{label} (mean {mean(estimate_tokens(read[path].text) for path in paths):,.0f} tokens): "
            f"{without:,} input tokens without, {main:,} with ({main / without:.1%}); "
            f"the small model read {small_in:,} more and wrote {small_out} (${cost:.4f})"
        )


async def replay(site, steps, middleware):
    small = [0, 0]

    def script(turn):
        if turn.model == "main":
            return [*steps, "Done."][turn.n]
        # It stands in for a small model, and names the four passages that the ranker likes best.
        numbers, texts = zip(*re.findall(r"^\[(\d+)\] (.*)", turn.last, re.MULTILINE), strict=True)
        focus = re.search("from this page: (.*)", turn.last)[1]
        reply = ", ".join(numbers[n] for n in rank(focus, [Passage("", "", text) for text in texts])[:4])
        small[0] += len(turn.text.encode()) // 4
        small[1] += len(reply) // 4
        return reply

    with ModelServer(script) as server:
        models = {"model": "chat/main", "small_model": "chat/small", "base_url": server.url}
        async with Researcher(inline=True, middleware=middleware, **models, **site.options) as researcher:
            result = await researcher.ask("What is in the news?", max_steps=15)
    assert result.usage.tool_calls == 15, result.error
    return server.tokens.input - small[0], *small


async def answers(options):
    """Code searches and fetches for the local model, and extraction cuts the page to what it can read."""
    right = 0
    with Site(real_pages(options.data)) as site:
        async with Researcher(model="local", inline=True, **site.options) as researcher:
            for question, expected in (asked := list(QUESTIONS.items())[options.skip :][: options.limit]):
                started, site.requests = time.monotonic(), []
                result = await researcher.ask(question, effort="low")
                cited = any(expected in citation.quote for citation in result.citations)
                right += expected in result.answer and cited
                print(
                    f"{time.monotonic() - started:3.0f} s, {result.usage.input_tokens} tokens, "
                    f"{[request.path for request in site.requests]}, "
                    f"quote holds {expected}: {cited}: {result.answer}",
                    flush=True,
                )
    print(f"{right} of {len(asked)} right, with a quote that holds the answer")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["pages", "trajectory", "answers"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--passages", type=int, default=40)
    parser.add_argument(
        "--local", nargs="?", const="local", metavar="MODEL", help="it chooses, not the ranker"
    )
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--limit", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["RAY_AGENTS_HOME"] = home
        asyncio.run({"pages": pages, "trajectory": trajectory, "answers": answers}[options.part](options))


if __name__ == "__main__":
    main()
