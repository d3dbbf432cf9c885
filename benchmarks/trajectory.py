"""What forty searches of the filings cost, against a server that bills by the providers' cache rules.

python -m benchmarks.trajectory --data DIR [--release CHECKOUT] [--queries questions] [--fetches 10]

DIR has pdfs/, tasks.jsonl and statements.jsonl. The model is a script: it makes each search in turn, until
the level's limit on steps ends the run. With --release, that checkout gets the same calls first.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.model_server import Call, ModelServer
from tests.support.prompt_cache import PromptCache

SEARCHES = 40
MODELS = {  # the main and the small model of `high`
    "anthropic": ("claude-sonnet-5-5", "claude-haiku-5-5"),
    "openai": ("gpt-6.1-terra", "gpt-6-luna"),
    "google": ("gemini-3.8-flash", "gemini-3.5-flash-lite"),
}
QUERIES = {"questions": ("tasks.jsonl", "question"), "statements": ("statements.jsonl", "query")}
ANSWER = "The filings give these figures [1]. " * 50
ASK = """
import json, sys, ray_agents
result = ray_agents.ask("Answer the analysts' questions.", inline=True, **json.loads(sys.argv[1]))
print(json.dumps([result.stop_reason, result.usage.cost_usd, result.error]))
"""


class Analyst:
    """Searches for each query, and opens the filing of some. It notes which evidence pages it is shown."""

    def __init__(self, cases, folder, fetches):
        self.plan, self.found, self._case = [], set(), None
        for n, case in enumerate(cases):
            self.plan.append((n, Call("search", query=case["query"])))
            if (n + 1) * fetches // len(cases) > n * fetches // len(cases):
                url = (folder / case["file"]).as_uri()
                self.plan.append((n, Call("fetch_url", url=url, focus=case["query"])))
        self._cases, self._steps = cases, iter(self.plan)

    def __call__(self, turn):
        if "two headings" in turn.last:
            return f"Found: {ANSWER * 3}\nRemaining: the other questions."
        if not turn.tools:  # extraction. A script cannot choose, so it takes the first that it is offered
            return ", ".join(re.findall(r"^\[(\d+)\] ", turn.text, re.MULTILINE)[:4])
        if self._case is not None:
            case, text = self._cases[self._case], turn.text
            if any(f"{case['file']}#page={page}>" in text for page in case["pages"]):
                self.found.add(self._case)
        self._case, call = next(self._steps, (None, ANSWER))
        return call


def measure(checkout, home, provider, cases, options):
    folder = (options.data / "pdfs").resolve()
    analyst = Analyst(cases, folder, options.fetches)
    with ModelServer(cache := PromptCache(analyst), record=False) as server:
        main, small = (f"{provider}/{name}" for name in MODELS[provider])
        steps = len(analyst.plan)
        settings = {"model": main, "small_model": small, "base_url": server.url, "docs": str(folder)}
        settings |= {"effort": "high", "max_steps": steps, "max_tool_calls": steps}
        keys = dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"], "none")
        done = subprocess.run(
            [sys.executable, "-c", ASK, json.dumps(settings)],
            cwd=checkout,
            env=os.environ | keys | {"RAY_AGENTS_HOME": str(home), "PYTHONPATH": str(checkout)},
            stdout=subprocess.PIPE,
            check=True,
        )
    stop_reason, cost, error = json.loads(done.stdout)
    assert stop_reason == "max_steps", error
    total, cached = (sum(getattr(bill, part) for bill in cache.bills) for part in ("input", "cached"))
    print(
        f"{provider:10}{home.name:8} ${cost:.4f}  {len(cache.bills)} calls  {total:>9,} input tokens, "
        f"{total - cached:>7,} not from the cache  evidence for {len(analyst.found)} of {len(cases)}"
    )
    return cost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--release", type=Path, help="a checkout to compare with")
    parser.add_argument("--queries", choices=QUERIES, default="questions")
    parser.add_argument("--last", action="store_true", help="take the last forty, and not the first")
    parser.add_argument("--fetches", type=int, default=0, help="also open this many of the filings")
    parser.add_argument("--providers", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--home", type=Path, help="keeps the indexes for the next time")
    options = parser.parse_args()
    name, field = QUERIES[options.queries]
    rows = [json.loads(line) for line in (options.data / name).read_text().splitlines()]
    cases = [row | {"query": row[field]} for row in (rows[-SEARCHES:] if options.last else rows[:SEARCHES])]
    with tempfile.TemporaryDirectory() as temporary:
        home = (options.home or Path(temporary)).resolve()
        for provider in options.providers:
            given = (provider, cases, options)
            before = options.release and measure(options.release.resolve(), home / "release", *given)
            now = measure(Path(__file__).resolve().parents[1], home / "now", *given)
            if before:
                print(f"{provider:10}{now / before:.0%} of the release's cost")


if __name__ == "__main__":
    main()
