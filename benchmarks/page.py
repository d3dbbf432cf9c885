"""How long the run page keeps a browser busy: with 1,000 live agents, and with a table of 5,000 rows.

    python -m benchmarks.page

Times are the CPU time of the page's main thread, from Chromium's own trace, so other work on the machine
changes them little. A task of under 100 ms is felt as instant.
"""

import asyncio
import json
import os
import random
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from ray_agents.testing import call
from tests.server.api import api_of
from tests.support.browser import browser_page

AGENTS, ROWS, PATIENCE = 1000, 5000, 600_000

RECORD = f"""
everywhere = [f"Pier {{n}} {{n * 7919 % 10007}}" for n in list(range(0, {ROWS}, 25)) + [{ROWS - 1}]]
url = search.web_many(everywhere)[0].result[0]["url"].split("#")[0]
quote = lambda n: {{"url": url, "text": f"| Pier {{n}} | {{n * 7919 % 10007}} |"}}
row = lambda n: {{"key": f"Pier {{n}}", "fields": {{"metres": n * 7919 % 10007}}, "quotes": [quote(n)]}}
record_rows([row(n) for n in range({ROWS})])
"""


@contextmanager
def timed(page, name):
    browser = page.context.browser
    browser.start_tracing(page=page, categories=["disabled-by-default-devtools.timeline"])
    yield
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    events = json.loads(browser.stop_tracing())["traceEvents"]
    main = {(e["pid"], e["tid"]) for e in events if e.get("args", {}).get("name") == "CrRendererMain"}
    tasks = [
        e.get("tdur", 0) / 1000 for e in events if e["name"] == "RunTask" and (e["pid"], e["tid"]) in main
    ]
    print(f"{name:<44} longest task {max(tasks):5.0f} ms, all {sum(tasks):6.0f} ms", flush=True)


async def researcher(request):
    await asyncio.sleep(random.uniform(0, 4))
    return call("search", query="Pier 7") if len(request.messages) == 1 else "Pier 7 is a pier [1]."


def main():
    os.environ["RAY_AGENTS_HOME"] = str(folder := Path(tempfile.mkdtemp()))
    rows = "".join(f"| Pier {n} | {n * 7919 % 10007} |\n" for n in range(ROWS))
    (table := folder / "piers.md").write_text(f"| Name | Metres |\n| --- | --- |\n{rows}")
    (small := folder / "pier.md").write_text("Pier 7 is a pier.")

    def start(api, **options):
        page.goto(f"{api.url}/#{api.create(background=True, **options)['id'].removeprefix('resp_')}")

    with browser_page() as page:
        live = timed(page, f"{AGENTS:,} agents, live, with a search among them")
        with api_of(researcher, docs=small, max_fanout=AGENTS) as api, live:
            start(api, effort="ultra", fanout=AGENTS)
            page.locator("#filter").press_sequentially("researcher-77", delay=300, timeout=PATIENCE)
            page.locator("#answer").wait_for(timeout=PATIENCE)
        with api_of([call("run_code", code=RECORD), "Done."], docs=table) as api:
            start(api, effort="xhigh")
            page.locator("#table").wait_for(timeout=PATIENCE)
            expect(page.locator("#table h2")).to_contain_text(f"{ROWS:,}")
            with timed(page, f"{ROWS:,} rows: opening the run"):
                page.reload()
                page.locator("#table").wait_for(timeout=PATIENCE)
            with timed(page, f"{ROWS:,} rows: sorting by figures, then by text"):
                for column in (2, 1):
                    page.locator(f"#table th:nth-child({column}) button").click()
            with timed(page, f"{ROWS:,} rows: typing a search"):
                page.locator("#table [type=search]").press_sequentially("pier 49", delay=100)


if __name__ == "__main__":
    main()
