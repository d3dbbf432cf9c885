"""Runs on a real cluster while actors and nodes are killed and the model server misbehaves.

A seed fixes the plan: the kinds of run, their caps, the rate of faults, and what is killed when.
"""

import random
import re
from collections import Counter
from contextlib import ExitStack, suppress

import anyio
import psutil

from ray_agents import Passage, Researcher, events
from tests.support.cli import alive
from tests.support.model_server import Answer, Call, Cut, Fail, ModelServer, Silence
from tests.support.research import journalled, until, who


async def record(key: str) -> Passage:
    """Look up a record."""
    await anyio.sleep(0.05)
    return Passage(f"archive:{key}", key, f"The record {key} exists.")


def work(turn):
    """Each researcher looks up records, states a finding for each, and tells its parent once."""
    me = who(turn)
    if not turn.can_call or turn.n >= 6:
        return "The records exist [1]."
    if me == "lead":
        first = [Call("record", key="lead"), *[Call("spawn_agent", task="Check records.")] * 3]
        hurry = Call("send_message", to="researcher-1", text="Be thorough.")
        return [first, hurry, *[Call("wait_agents")] * 4][turn.n]
    calls = [Call("record", key=f"{me}/{turn.n}")]
    if turn.n == 2 and "send_message" in turn.tools:
        calls.append(Call("send_message", to="parent", text=f"Agent {me} holds a record [1]."))
    return Answer(f"Agent {me} holds record {turn.n} [{turn.n}]." if turn.n else "", calls)


def unreliable(dice, rate):
    faults = [Fail(429, headers={"Retry-After": "0.2"}), Fail(500), Cut(), Silence(1.5)]
    return lambda turn: dice.choice(faults) if dice.random() < rate else work(turn)


def actors():
    found = []
    for process in alive(psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            if re.match(r"ray::(Agent|Orchestrator)Actor", " ".join(process.cmdline())):
                found.append(process)
    return found


async def play_round(nodes, seed, lose_node, size=5):
    """Several runs at once. Asserts what must hold, and counts what happened."""
    dice, tally = random.Random(seed), Counter()
    with ExitStack() as stack:
        rates = [dice.choice([0.05, 0.15]) for _ in range(size)]
        servers = [
            stack.enter_context(ModelServer(unreliable(random.Random(dice.random()), r))) for r in rates
        ]
        caps = [dice.choice([0.06, 0.15, 1.0]) for _ in servers]
        blows = [(dice.randint(1, 15), dice.choice(["Agent", "Agent", "Orchestrator"])) for _ in range(3)]
        if lose_node:
            blows.insert(dice.randrange(3), (dice.randint(5, 15), "node"))
        options = {
            "model": "chat/m",
            "price": "1,4",
            "search": [],
            "tools": [record],
            "address": nodes.address,
        }
        async with Researcher(**options) as researcher, anyio.create_task_group() as tasks:
            runs = [
                await researcher.start(
                    "Go.", base_url=s.url, max_cost=cap, effort=dice.choice(["xhigh", "ultra"])
                )
                for s, cap in zip(servers, caps, strict=True)
            ]
            tasks.start_soon(_strike, nodes, servers, runs, blows, dice, tally)
            results = [await run.result() for run in runs]
            tasks.cancel_scope.cancel()
    for result, server, cap in zip(results, servers, caps, strict=True):
        _check(result, (server.tokens.input + 4 * server.tokens.output) / 1e6, cap, tally)
    await until(lambda: not actors(), 30)
    if tally["nodes killed"]:
        nodes.add()
    return tally


async def _strike(nodes, servers, runs, blows, dice, tally):
    def calls():
        return sum(len(server.requests) for server in servers)

    for pause, kind in blows:
        due = calls() + pause
        await until(lambda due=due: calls() >= due, 600)
        if kind == "node":
            used = {e.node for run in runs for e in journalled(run.id, events.AgentStarted)}
            nodes.kill(dice.choice(sorted(used & nodes.workers.keys() or nodes.workers)))
            tally["nodes killed"] += 1
            continue
        with suppress(psutil.Error, IndexError):
            dice.choice([actor for actor in actors() if kind in " ".join(actor.cmdline())]).kill()
            tally[f"{kind.lower()} actors killed"] += 1


def _check(result, spent, cap, tally):
    journal = journalled(result.run_id)
    assert result.status == "completed" and result.answer, result.error
    # Lost replies can use up a small cap before anything is retrieved.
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
    tally["answers written by the model"] += result.answer.startswith("The records exist")
    tally["answers with citations"] += bool(result.citations)
    tally["findings"] += len(found)
    tally["messages and reports"] += len(sent)
    tally["agents rebuilt"] += sum(isinstance(e, events.AgentStarted) for e in journal) - len(roles)
    tally["calls lost or refused"] += sum(
        isinstance(e, events.Settled) and e.outcome != "paid" for e in journal
    )
