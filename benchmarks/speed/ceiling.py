"""The most steps a second that one orchestrator can take: `python benchmarks/speed/ceiling.py`.

Ray, the ledger and the journal are real. The agents are stand-ins that call no model and run no tool. They
send what a step with a result of 2 KB sends, as fast as the orchestrator answers, so the workers do little.
"""

import argparse
import asyncio
import os
import secrets
import statistics
import tempfile
import time

import psutil

from ray_agents import Middleware, Researcher
from ray_agents.core import events as ev
from ray_agents.core.budget import Tokens
from ray_agents.core.host import Commit, Reserve
from ray_agents.core.messages import Message, Reply, ToolCall


class StandIn(Middleware):
    def __init__(self, steps):
        self.steps = steps

    async def call_model(self, agent, request, proceed):
        host, model = agent.host, agent.model.name
        for step in range(self.steps if agent.spec.role == "researcher" else 0):
            id = secrets.token_hex(6)
            call = ToolCall(f"call_{id}", "lookup", {"query": f"record {step}"})
            await host.ask(Reserve(id, "step", 1e-6, 2e-6, 3e-6, 1e-6, model, 2000))
            host.emit(ev.Settled(id, "paid", 1e-6, Tokens(2000, 20)))
            host.emit(ev.ModelReplied(Message("assistant", calls=(call,)), model=model, context_tokens=2020))
            await host.ask(Commit())
            host.emit(ev.ToolStarted(call))
            host.emit(ev.ToolFinished(Message("tool", id.ljust(2048, "x"), call_id=call.id)))
        return Reply(Message("assistant", "Done."))


def orchestrator():
    children = psutil.Process().children(recursive=True)
    (process,) = (child for child in children if "OrchestratorActor" in "".join(child.cmdline()))
    return process


async def measure(agents, steps, repeats):
    options = {"model": "chat/none", "base_url": "http://127.0.0.1:1", "price": "0.1,0.5", "search": []}
    async with Researcher(middleware=[StandIn(steps)], **options) as researcher:
        await researcher.warm()

        async def one_run(n):
            return [await researcher.ask("Go.", effort="ultra", fanout=n, max_cost=n + 1)]

        async def a_run_each(n):
            return await asyncio.gather(*(researcher.ask("Go.", role="researcher") for _ in range(n)))

        print(f"{'':22} {'steps/s':>8} {'its CPU ms/step':>16}")
        process = orchestrator()
        for name, start in {"one run": one_run, "a run for each agent": a_run_each}.items():
            await start(4)
            rates, costs = [], []
            for _ in range(repeats):
                began, used = time.perf_counter(), sum(process.cpu_times()[:2])
                taken = sum(result.usage.tool_calls for result in await start(agents))
                assert taken == agents * steps, f"only {taken} steps were journalled"
                rates.append(taken / (time.perf_counter() - began))
                costs.append(1000 * (sum(process.cpu_times()[:2]) - used) / taken)
            print(f"{name:22} {statistics.median(rates):8.0f} {statistics.median(costs):16.3f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--steps", type=int, default=10, help="of each agent")
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    with tempfile.TemporaryDirectory() as home:
        os.environ["RAY_AGENTS_HOME"] = home
        asyncio.run(measure(**vars(parser.parse_args())))
