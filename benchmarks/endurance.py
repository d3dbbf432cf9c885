"""What grows with use: `python -m benchmarks.endurance`. A journal with steps, and a Researcher with runs."""

import asyncio
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.speed.contenders import lookup
from benchmarks.speed.run import memory, mock, total
from ray_agents import Researcher


@contextmanager
def settings(steps):
    with tempfile.TemporaryDirectory() as home, mock(steps, delay=0) as url:
        os.environ["RAY_AGENTS_HOME"] = home
        yield {
            "model": "chat/mock",
            "base_url": f"{url}/v1",
            "price": "0.1,0.5",
            "tools": [lookup],
            "search": [],
        }


async def journal_size(steps):
    with settings(steps) as options:
        async with Researcher(effort="xhigh", context_window=10**6, inline=True, **options) as researcher:
            result = await researcher.ask("Go.", middleware=["reminders"])
        size = sum(path.stat().st_size for path in Path(os.environ["RAY_AGENTS_HOME"]).glob("journal.*"))
    print(f"{result.usage.steps} steps: a journal of {size / 1024:.0f} KiB")


async def many_runs():
    me = [psutil.Process()]
    with settings(10) as options:
        async with Researcher(**options) as researcher:
            await researcher.warm()
            for done in range(10, 501, 10):
                levels = ["ultra", *["medium"] * 9]
                results = await asyncio.gather(*(researcher.ask("Go.", effort=level) for level in levels))
                assert all(result.stop_reason == "answered" for result in results)
                if done % 100 == 0:
                    files, processes = total(me, psutil.Process.num_fds), total(me, lambda _: 1)
                    print(
                        f"{done} runs: {memory(me):.0f} MiB, {processes} processes, {files} open files",
                        flush=True,
                    )


if __name__ == "__main__":
    for steps in (30, 100, 300):
        asyncio.run(journal_size(steps))
    asyncio.run(many_runs())
