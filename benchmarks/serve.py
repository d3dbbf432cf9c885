"""The real server on Ray: how soon a stream starts, and 200 streams at once. `python -m benchmarks.serve`."""

import asyncio
import json
import os
import tempfile
import time
from pathlib import Path
from statistics import median

import aiohttp

from benchmarks.speed.run import mock
from tests.support.cli import launch

STREAMS = 200


async def stream(session):
    """Seconds until the first event. It checks that none is missing."""
    began, first, events = time.perf_counter(), None, []
    async with session.post("/v1/responses", json={"input": "What?", "stream": True}) as response:
        async for line in response.content:
            if line.startswith(b"data: "):
                first = first or time.perf_counter() - began
                events.append(json.loads(line[6:]))
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert events[-1]["type"] == "response.completed"
    assert "forty-two" in "".join(event.get("delta", "") for event in events)
    return first


async def measure(url):
    async with aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0)) as session:
        await stream(session)
        firsts = [1000 * await stream(session) for _ in range(20)]
        print(f"idle: first event in {median(firsts):.0f} ms (median), {max(firsts):.0f} ms at most")
        began = time.perf_counter()
        firsts = await asyncio.gather(*(stream(session) for _ in range(STREAMS)))
        seconds = time.perf_counter() - began
        print(
            f"{STREAMS} at once: all whole in {seconds:.1f} s; first event in {median(firsts):.1f} s (median)"
        )


def main():
    with tempfile.TemporaryDirectory() as os.environ["RAY_AGENTS_HOME"], mock() as model:
        (note := Path(os.environ["RAY_AGENTS_HOME"], "note.md")).write_text("The answer is forty-two.")
        server = launch(
            "serve", "--port", 0, "--docs", note, "--model", "chat/m", "--base-url", f"{model}/v1"
        )
        try:
            asyncio.run(measure(next(line for line in server.stderr if "Serving on" in line).split()[-1]))
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main()
