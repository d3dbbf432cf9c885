"""188 items, of which 28 fail at first."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from collections import Counter

import psutil
import pytest

from ray_agents import Researcher
from ray_agents.core.events import AgentStarted
from ray_agents.journal import Journal
from tests.sandbox.scripts import OBSERVATORIES, documents, input_of, reader, run_scripts
from tests.support.model_server import Call, ModelServer

pytestmark = pytest.mark.slow

ITEMS = [f"item {n}" for n in range(188)]
FLAKY = ITEMS[::6][:28]


def job(instruction):
    return f"""
instruction = {instruction!r}
schema = {{"type": "object", "properties": {{"n": {{"type": "integer"}}}}, "required": ["n"]}}
done = Checkpoint("job")
todo = [item for item in {ITEMS} if not done.has([instruction, schema, item])]
for item, outcome in zip(todo, llm.extract_many(todo, instruction=instruction, output_schema=schema)):
    done.record([instruction, schema, item], outcome)
print(len(todo), "tried;", len(done.read_all()), "recorded")
"""


def flaky(asked):
    def read(item):
        asked.append(item)
        return {"n": "unsure" if item in FLAKY and asked.count(item) == 1 else 1}

    return read


async def test_a_rerun_redoes_the_failures_and_a_new_instruction_redoes_all():
    asked = []
    ran = await run_scripts(
        job("Count."), job("Count."), job("Count again."), small_model=reader(flaky(asked))
    )
    counts = [output.splitlines()[0] for output in ran.outputs]
    assert counts == ["188 tried; 160 recorded", "28 tried; 188 recorded", "188 tried; 376 recorded"]
    assert sorted(asked[188:216]) == sorted(FLAKY)
    assert sorted(asked[216:]) == sorted(ITEMS)


async def run_and_kill(script, moment, killed):
    """Run on Ray, and kill the agent's actor when `moment` is set. Returns its children and the last turn."""
    with ModelServer(script) as server:
        options = {"model": "chat/main", "small_model": "chat/small", "base_url": server.url}
        async with Researcher(effort="xhigh", docs=documents(OBSERVATORIES), **options) as researcher:
            run = await researcher.start("Count them.")
            async for event in run.events():
                if isinstance(event, AgentStarted):
                    break
            try:
                assert await asyncio.to_thread(moment.wait, 90)
                children = psutil.Process(event.pid).children()
                os.kill(event.pid, signal.SIGKILL)
            finally:
                killed.set()
            result = await run.result()
    assert result.status == "completed"
    assert any(children) and all(not c.is_running() or c.status() == psutil.STATUS_ZOMBIE for c in children)
    return [said.text for said in server.turns[-1].messages if said.role == "tool"]


async def test_after_kill_9_only_the_28_are_redone(ray_cluster):
    asked, between, killed = [], threading.Event(), threading.Event()
    read = flaky(asked)
    scripts = [
        job("Count.") + "open('note', 'w').write('kept')",
        job("Count.") + "print(open('note').read())",
    ]

    def script(turn):
        if turn.model == "small":
            return json.dumps(read(input_of(turn.last)))
        if turn.n == 1:
            between.set()
            killed.wait(90)
        return Call("run_code", code=scripts[turn.n]) if turn.n < 2 else "Done."

    _, second = await run_and_kill(script, between, killed)
    assert "variables of your earlier scripts are gone" in second
    assert "28 tried; 188 recorded\nkept" in second
    assert sorted(asked[188:]) == sorted(FLAKY)


async def test_kill_9_in_mid_script_repeats_only_the_calls_in_flight(ray_cluster):
    asked, midway, killed, lock = [], threading.Event(), threading.Event(), threading.Lock()

    def script(turn):
        if turn.model != "small":
            return Call("run_code", code=job("Count.")) if turn.n == 0 else "Done."
        with lock:
            asked.append(input_of(turn.last))
            count = len(asked)
        if count == 108:  # all eight workers now wait for a reply
            midway.set()
        if count > 100:
            killed.wait(90)
        return '{"n": 1}'

    assert await run_and_kill(script, midway, killed) == ["188 tried; 188 recorded"]
    assert Counter(asked) == Counter(ITEMS + asked[100:108])


async def test_after_kill_9_of_the_caller_resume_redoes_only_the_28(home):
    asked, between, killed = [], threading.Event(), threading.Event()
    read = flaky(asked)

    def script(turn):
        if turn.model == "small":
            return json.dumps(read(input_of(turn.last)))
        if turn.n == 1:
            between.set()
            killed.wait(90)
        return Call("run_code", code=job("Count.")) if turn.n < 2 else "Done."

    with ModelServer(script) as server:
        ask = [sys.executable, "-m", "ray_agents", "ask", "Count them.", "--effort", "xhigh", "--inline"]
        models = ["--model", "chat/main", "--small-model", "chat/small", "--base-url", server.url]
        with subprocess.Popen([*ask, *models, "--docs", documents(OBSERVATORIES)]) as caller:
            try:
                assert between.wait(90)
            finally:
                caller.kill()
                killed.set()
        async with Researcher(inline=True) as researcher:
            [record] = Journal(home).runs()
            assert (await (await researcher.resume(record.run_id)).result()).answer == "Done."
    assert "variables of your earlier scripts are gone" in server.turns[-1].last
    assert "28 tried; 188 recorded" in server.turns[-1].last
    assert sorted(asked[188:]) == sorted(FLAKY)
