"""Runs on a real cluster while actors, nodes, tools, the model server and the database all misbehave.

A seed fixes the plan: the kinds of run, their caps, the rate of faults, and what is killed when.
"""

import os
import random
import re
import time
import traceback
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace

import anyio
import psutil

from ray_agents import Passage, Researcher, events
from tests.support.cli import alive
from tests.support.model_server import Answer, Call, Cut, Fail, ModelServer, Silence
from tests.support.research import journalled, until, who


async def record(key: str) -> Passage:
    """Look up a record."""
    if key == "crash":
        os._exit(1)
    time.sleep(2.5 if key == "block" else 0)
    await anyio.sleep(0.05)
    return Passage(f"archive:{key}", key, f"The record {key} exists.")


def work(turn, trouble=None):
    """Each researcher looks up records, states a finding for each, and tells its parent once.

    `trouble` is a key that one of them looks up on the way: "block" or "crash".
    """
    me = who(turn)
    if not turn.can_call or turn.n >= 6:
        return "The records exist [1]."
    if me == "lead":
        first = [Call("record", key="lead"), *[Call("spawn_agent", task="Check records.")] * 3]
        hurry = Call("send_message", to="researcher-1", text="Be thorough.")
        return [first, hurry, *[Call("wait_agents")] * 4][turn.n]
    calls = [
        Call("record", key=trouble if trouble and (me, turn.n) == ("researcher-2", 3) else f"{me}/{turn.n}")
    ]
    if turn.n == 2 and "send_message" in turn.tools:
        calls.append(Call("send_message", to="parent", text=f"Agent {me} holds a record [1]."))
    return Answer(f"Agent {me} holds record {turn.n} [{turn.n}]." if turn.n else "", calls)


def unreliable(dice, rate, trouble, counts):
    """A server that fails at this `rate`. Unless it `counts`, it bills hidden output and reports no usage."""
    faults = [Fail(429, headers={"Retry-After": "0.2"}), Fail(500), Cut(), Silence(1.5)]

    def script(turn):
        if dice.random() < rate:
            return dice.choice(faults)
        if not isinstance(reply := work(turn, trouble), Answer):
            calls = [reply] if isinstance(reply, Call) else reply
            reply = Answer(reply) if isinstance(reply, str) else Answer(calls=calls)
        return reply if counts else replace(reply, usage=False, output=10**6)

    return script


def actors():
    found = []
    for process in alive(psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            if re.match(r"ray::(Agent|Orchestrator)Actor", " ".join(process.cmdline())):
                found.append(process)
    return found


async def play_round(nodes, seed, size=5, node_fault=None, database=None, bad_tools=False):
    """Several runs at once. Counts what happened, and as "broken" the runs that broke a promise.

    `node_fault` is "kill" or "freeze". `database` is the PostgreSQL that has the journal, to be restarted.
    """
    dice, tally = random.Random(seed), Counter()
    troubles = ["crash", "block", "block"] * bad_tools + [None] * size
    with ExitStack() as stack:
        scripts = [
            unreliable(
                random.Random(dice.random()), dice.choice([0.05, 0.15]), troubles[n], counts=n % 5 != 4
            )
            for n in range(size)
        ]
        servers = [stack.enter_context(ModelServer(script)) for script in scripts]
        caps = [1.0 if trouble else dice.choice([0.06, 0.15, 1.0]) for trouble in troubles[:size]]
        kinds = [dice.choice(["Agent", "Agent", "Orchestrator"]) for _ in range(3)]
        kinds += [node_fault] * bool(node_fault) + ["database"] * 2 * bool(database)
        blows = [(dice.randint(1, 3 * size), kind) for kind in dice.sample(kinds, len(kinds))]
        options = {
            "model": "chat/m",
            "price": "1,4",
            "search": [],
            "tools": [record],
            "address": nodes.address,
        }
        async with Researcher(**options, placement_timeout=600) as researcher:  # for a busy machine
            runs = [
                await researcher.start(
                    "Go.", base_url=s.url, max_cost=cap, effort=dice.choice(["xhigh", "ultra"])
                )
                for s, cap in zip(servers, caps, strict=True)
            ]
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_strike, nodes, database, servers, runs, blows, dice, tally)
                results = [await run.result() for run in runs]
                tasks.cancel_scope.cancel()
    for n, (result, server) in enumerate(zip(results, servers, strict=True)):
        failed = [agent for agent in result.agents if "actor died" in (agent.error or "")]
        try:
            _check(result, (server.tokens.input + 4 * server.tokens.output) / 1e6, caps[n], tally)
            assert [agent.id for agent in failed] in ([], ["researcher-2"] * (troubles[n] == "crash")), failed
        except AssertionError:  # the other runs are still checked
            print(f"Seed {seed}, run {n}, cap {caps[n]}: {result}\n{traceback.format_exc()}")
            tally["broken"] += 1
        tally["agents failed by their own tool"] += len(failed)
        tally["blocking tools named"] += any("blocked its event loop" in text for text in result.warnings)
        tally["runs on servers that report no usage"] += n % 5 == 4
        tally["runs on PostgreSQL"] += bool(database)
    await until(lambda: not actors(), 60)
    if tally["nodes killed"]:
        nodes.add()
    return tally


async def _strike(nodes, database, servers, runs, blows, dice, tally):
    def calls():
        return sum(len(server.requests) for server in servers)

    for pause, kind in blows:
        due = calls() + pause
        await until(lambda due=due: calls() >= due, 600)
        if kind == "database":
            await anyio.to_thread.run_sync(_restart, database, dice.uniform(0, 3))
            tally["database restarts"] += 1
        elif kind in ("kill", "freeze"):
            used = {e.node for run in runs for e in journalled(run.id, events.AgentStarted)}
            node = dice.choice(sorted(used & nodes.workers.keys() or nodes.workers))
            if kind == "freeze":
                tally["nodes frozen"] += 1
                await anyio.to_thread.run_sync(_freeze, nodes, node, dice.uniform(6, 12))
            else:
                nodes.kill(node)
                tally["nodes killed"] += 1
        else:
            with suppress(psutil.Error, IndexError):
                dice.choice([actor for actor in actors() if kind in " ".join(actor.cmdline())]).kill()
                tally[f"{kind.lower()} actors killed"] += 1


def _restart(database, seconds):
    with database.down():
        time.sleep(seconds)


def _freeze(nodes, node, seconds):
    """It comes back, so that actors which were given up for lost try to go on."""
    nodes.freeze(node)
    time.sleep(seconds)
    for process in nodes.processes(node):
        with suppress(psutil.Error):
            process.resume()


def _check(result, spent, cap, tally):
    journal = journalled(result.run_id)
    assert result.status == "completed" and result.answer, result.error
    # Lost replies count at their worst case, and can use up a small cap before anything is found.
    lost = any(isinstance(e, events.Settled) and e.outcome != "paid" for e in journal)
    written = result.answer.startswith("The records exist")
    assert written or lost, result.answer
    assert result.citations or not any(isinstance(e, events.PassagesNumbered) for e in journal), result.answer
    assert spent <= result.usage.cost_usd + 1e-9 <= cap + 2e-9
    roles = {agent.id: agent.role for agent in result.agents}
    found = {
        f.text
        for e in journal
        if isinstance(e, events.Found) and roles[e.agent] != "merger"
        for f in e.findings
    }
    assert found <= {finding.text for finding in result.findings}
    sent = [e.mail for e in journal if isinstance(e, events.MailSent) and e.mail.to != "user"]
    fates = [id for e in journal if isinstance(e, events.MessageAdded) for id in e.mail_ids]
    fates += [e.mail_id for e in journal if isinstance(e, events.MailReturned)]
    assert sorted(fates) == sorted(mail.id for mail in sent)
    assert max(Counter((m.sender, m.body.text) for m in sent if m.kind == "message").values(), default=1) == 1
    assert list(roles.values()).count("researcher") <= 3
    tally["runs"] += 1
    tally["answers written by the model"] += written
    tally["answers with citations"] += bool(result.citations)
    tally["findings"] += len(found)
    tally["messages and reports"] += len(sent)
    tally["agents rebuilt"] += sum(isinstance(e, events.AgentStarted) for e in journal) - len(roles)
    tally["calls lost or refused"] += sum(
        isinstance(e, events.Settled) and e.outcome != "paid" for e in journal
    )
