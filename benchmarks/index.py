"""The speed of indexing and of searching.

python benchmarks/index.py build PATH... [--release SOURCE]   time and memory to index real files, without OCR
python benchmarks/index.py growth PATH                        the same files once, and ten times over
python benchmarks/index.py search [--passages N] [--models]   index synthetic text, and time searches
python benchmarks/index.py actors [--passages N]              searches a second with one search actor, and two

The synthetic text has 200,000 made-up words in Zipf's distribution, in passages of 80 under headings, 1,000
passages to a file. A query is 8 words of one passage. With --models, the passages' vectors are random, which
is the vector index's hardest case; the queries and the reranker use the real models, on real English words.
"""

import argparse
import asyncio
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from itertools import accumulate
from pathlib import Path
from statistics import median, quantiles

import psutil

from ray_agents import Researcher, ToolContext
from ray_agents.documents.collection import Documents
from ray_agents.driver.search import search_sources
from ray_agents.testing import ScriptedModel, call
from ray_agents.tools.search import find


def measured(words, home, source=None):
    """Seconds, CPU seconds and the peak of the summed memory, in MiB, of a command and its children."""
    (hidden := home / "without-ocr").mkdir(parents=True, exist_ok=True)
    (hidden / "sitecustomize.py").write_text("import sys\nsys.modules['rapidocr'] = None\n")
    paths = [hidden, source or os.environ.get("PYTHONPATH")]
    env = os.environ | {
        "RAY_AGENTS_HOME": str(home),
        "PYTHONPATH": os.pathsep.join(map(str, filter(None, paths))),
    }
    began, before, peak = time.perf_counter(), os.times(), 0
    command = [sys.executable, "-P", "-m", "ray_agents", *map(str, words)]
    process = psutil.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
        time.sleep(0.2)
    assert process.returncode == 0, command
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return f"{time.perf_counter() - began:.1f} s, {cpu:.1f} s of CPU time, {peak >> 20} MiB"


def build(given, folder):
    for path in given.paths:
        if given.release:
            old = measured(["search", "x", "--docs", path], folder / "old", given.release)
            print(f"{path.name}, release: {old}")
        print(f"{path.name}: {measured(['index', path], folder / 'new')}", flush=True)


def growth(given, folder):
    for copies in (1, 10):
        for n in range(copies):
            shutil.copytree(given.paths[0], folder / f"docs{copies}" / str(n))
        print(f"{copies} times the files: {measured(['index', folder / f'docs{copies}'], folder / 'home')}")


def synthetic(folder, passages, english=False):
    """Writes the files, and returns 100 queries."""
    rng = random.Random(0)
    if english:  # made-up words would be several tokens each
        from tokenizers import Tokenizer

        from ray_agents.models.encoders import DEFAULTS

        known = Tokenizer.from_pretrained(DEFAULTS["embed"]).get_vocab()
        words = [word for word in sorted(known, key=known.get) if word.isascii() and word.isalpha()][26:]
    else:
        words = [
            "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(3, 9))) for _ in range(200_000)
        ]
    weights, queries = list(accumulate(1 / n for n in range(1, len(words) + 1))), []
    folder.mkdir()
    for file in range(max(1, passages // 1000)):
        texts = [rng.choices(words, cum_weights=weights, k=80) for _ in range(1000)]
        queries += [" ".join(rng.sample(text, 8)) for text in texts[:100]]
        headings = (f"## {' '.join(text[:3])}\n\n" * (n % 5 == 0) for n, text in enumerate(texts))
        body = "".join(
            f"{heading}{' '.join(text)}.\n\n" for heading, text in zip(headings, texts, strict=True)
        )
        (folder / f"report-{file}.md").write_text(body)
    return rng.sample(queries, 100)


def random_vectors(docs, home):
    import numpy

    from ray_agents.documents.vectors import VectorCache, pack
    from ray_agents.models.encoders import identity, resolve_encoder

    model = identity(resolve_encoder("embed", "local", None, None))
    with closing(Documents([str(docs)], home)) as documents, closing(VectorCache(home, model)) as cache:
        keys = documents.keys()
        cache.put(zip(keys, pack(numpy.random.default_rng(0).normal(size=(len(keys), 384))), strict=True))


async def timed_searches(label, queries, options):
    times, last = [], (0.0, 0.0)
    async for _ in search_sources(queries, 10, options, print):
        now = time.perf_counter(), time.process_time()
        times.append([1000 * (a - b) for a, b in zip(now, last, strict=True)])
        last = now
    wall, cpu = zip(*times[1:], strict=True)  # the first opens the index and loads the models
    print(
        f"{label}: median {median(wall):.0f} ms ({median(cpu):.0f} ms of CPU time), "
        f"p95 {quantiles(wall, n=20)[-1]:.0f} ms, {psutil.Process().memory_info().rss >> 20} MiB"
    )


def search(given, folder):
    docs, home = folder / "docs", folder / "home"
    queries = synthetic(docs, given.passages, given.models)
    print(f"index {given.passages:,} passages: {measured(['index', docs], home)}")
    print(f"with nothing changed: {measured(['index', docs], home)}")
    print(f"on disk: {sum(file.stat().st_size for file in home.rglob('*') if file.is_file()) >> 20} MiB")
    os.environ["RAY_AGENTS_HOME"] = str(home)
    asyncio.run(timed_searches("by words", queries, {"docs": docs}))
    if given.models:
        random_vectors(docs, home)
        models = {"embed_model": "local", "rerank_model": "local"}
        asyncio.run(timed_searches("with both models", queries[:21], {"docs": docs, **models}))


def actors(given, folder):
    queries = synthetic(docs := folder / "docs", given.passages)
    os.environ["RAY_AGENTS_HOME"] = str(folder / "home")

    async def many_searches(context: ToolContext) -> str:
        async def work(n):
            for query in queries[n::20] * 4:
                await find(context.agent, query, limit=6)

        await asyncio.gather(*(find(context.agent, query, limit=6) for query in queries))  # to warm up
        began = time.perf_counter()
        await asyncio.gather(*map(work, range(20)))
        return str(4 * len(queries) / (time.perf_counter() - began))

    def script(request):
        return request.messages[-1].text if request.messages[1:] else call("many_searches")

    async def rate(count):
        model = ScriptedModel(script)
        async with Researcher(
            model=model, docs=docs, tools=[many_searches], search_actors=count
        ) as researcher:
            return float((await researcher.ask("How fast?")).answer)

    one, two = asyncio.run(rate(1)), asyncio.run(rate(2))
    print(f"searches a second: {one:.0f} with one actor, {two:.0f} with two, {two / one:.2f} times as many")


def main():
    commands = {command.__name__: command for command in (build, growth, search, actors)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--release", type=Path)
    parser.add_argument("--passages", type=int, default=100_000)
    parser.add_argument("--models", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        commands[given.command](given, Path(folder))


if __name__ == "__main__":
    main()
