"""A long run in a small window, on a Ray actor, against a server that refuses oversized or unpaired requests.

python -m benchmarks.compaction [--steps 300] [--window 8000] [--model anthropic/claude-haiku-5-5]
"""

import argparse
import asyncio
import os
import random
import re
import tempfile
import time

import psutil

from ray_agents import Researcher, tool
from tests.support.model_server import Answer, Call, ModelServer
from tests.support.site import Site, article, as_json

WORDS = ["wind", "tide", "cargo", "keeper", "lamp", "reef", "pilot", "ferry", "storm", "quay", "buoy", "fog"]


def paragraphs(seed, count):
    chance = random.Random(seed)
    return [f"Entry {seed}.{n}: {' '.join(chance.choices(WORDS, k=60))}." for n in range(count)]


def results(request):
    found = enumerate(paragraphs(request.query["q"], 10))
    return as_json(
        {"results": [{"url": f"https://log.test/{n}", "title": "Log", "content": p} for n, p in found]}
    )


@tool
def process_id() -> str:
    """Say which process this agent runs in."""
    return f"process {os.getpid()}"


class Script:
    """Searches and fetches in turn, cites as it goes, and notes the actor's memory at each step."""

    def __init__(self, site, steps):
        self.site, self.steps = site, steps
        self.step = self.summaries = 0
        self.actor, self.memory = None, []

    def __call__(self, turn):
        if not turn.tools or "two headings" in turn.last:
            self.summaries += (summary := "Remaining" in turn.last)
            return (
                "Found: the log starts with wind [1].\nRemaining: the rest of it." if summary else "1, 2, 3"
            )
        self.step += 1
        if self.step == 1:
            return Call("process_id")
        self.actor = self.actor or psutil.Process(int(re.search(r"process (\d+)", turn.text)[1]))
        self.memory.append(self.actor.memory_info().rss / 2**20)
        if self.step > self.steps:
            return "The log starts with wind [1]."
        last = re.findall(r"^\[(\d+)\] ", turn.text, re.MULTILINE)[-1:]
        url = self.site.url(f"/page?n={self.step}")
        call = Call("fetch_url", url=url) if self.step % 2 else Call("search", query=f"day {self.step}")
        return Answer("".join(f"Day {self.step} is logged [{n}]." for n in last), [call], "Read on.")


async def measure(options):
    routes = {"/search": results, "/page": lambda r: article("Log", *paragraphs(r.query["n"], 30))}
    with Site(routes) as site:
        script = Script(site, options.steps)
        with ModelServer(script, window=options.window, signed_thinking=True, record=False) as server:
            model = {"model": options.model, "base_url": server.url, "context_window": options.window}
            async with Researcher(tools=[process_id], **model, **site.options) as researcher:
                started = time.monotonic()
                result = await researcher.ask("Read the log.", effort="xhigh", max_steps=options.steps)
    print(
        f"{result.status} ({result.stop_reason}) after {result.usage.steps} steps "
        f"in {time.monotonic() - started:.0f} s: {script.summaries} summaries, "
        f"{len(server.rejected)} requests refused, {len(result.citations)} citation from the first search"
    )
    marks = range(options.steps // 6, options.steps + 1, options.steps // 6)
    print("MiB in the actor at step", ", ".join(f"{n}: {script.memory[n - 2]:.1f}" for n in marks))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--window", type=int, default=8000)
    parser.add_argument(
        "--model", default="anthropic/claude-haiku-5-5", help="its provider sets the protocol"
    )
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(RAY_AGENTS_HOME=home, ANTHROPIC_API_KEY="none", OPENAI_API_KEY="none")
        asyncio.run(measure(parser.parse_args()))


if __name__ == "__main__":
    main()
