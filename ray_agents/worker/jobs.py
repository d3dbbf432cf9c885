"""Jobs: code that runs in an agent's place, so that its model calls are metered and kept like any other."""

import json
import secrets
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Any

import anyio
from pydantic import BaseModel

from ray_agents.core import events as ev
from ray_agents.core.agent import Agent
from ray_agents.core.errors import OverBudget, RayAgentsError, describe
from ray_agents.core.evidence import Cited
from ray_agents.core.host import Entail, Finish, ListFindings, Recall
from ray_agents.core.messages import Message, Reply, Request
from ray_agents.core.meter import CallInfo
from ray_agents.core.result import Report, StopReason

VERDICTS = "pairs/"  # in the run's store: what a model made of pairs of findings, a batch under each key


class _Ruling(BaseModel):
    conflict: int
    settled_by: list[int]


class _Rulings(BaseModel):
    conflicts: list[_Ruling]


async def run_job(agent: Agent) -> None:
    """The run does without what a job cannot finish, and says so."""
    work, loss = _JOBS[agent.spec.job]
    reason: StopReason = "timeout"
    output, cause = None, "time ran out"
    try:
        with anyio.move_on_after(agent.seconds_left):
            output, reason = await work(agent), "answered"
    except OverBudget:
        reason, cause = "max_cost", "the cap had no room for it"
    except Exception as error:
        reason, cause = "error", describe(error).splitlines()[0][:200]
    if reason != "answered":
        agent.warn(f"{loss}: {cause}")
    await agent.host.ask(Finish(Report(agent.id, "completed", reason, Cited(""), output=output)))


async def _judge_pairs(agent: Agent) -> None:
    """Its task lists the agents whose findings are compared."""
    from ray_agents.findings.entailment import entailment_model
    from ray_agents.findings.merge import chat_judge, judge_pairs, local_judge
    from ray_agents.findings.merge.local import MODEL

    if local := entailment_model(agent.run.check_model, MODEL):
        judge = local_judge(local, lambda model, pairs: agent.host.ask(Entail(model, list(pairs))))
    else:
        judge = chat_judge(lambda request: _complete(agent, request), agent.run.prompt("merge_pairs"))
    findings = await agent.host.ask(ListFindings(tuple(json.loads(agent.task))))
    stored = await agent.host.ask(Recall(VERDICTS))
    known = {pair: verdict for batch in stored.values() for pair, verdict in batch.items()}
    async with aclosing(judge_pairs(findings, judge, known)) as batches:
        async for batch in batches:
            agent.emit(ev.Stored(VERDICTS + secrets.token_hex(6), batch))


async def _settle_conflicts(agent: Agent) -> list[tuple[int, list[int]]]:
    """Its task is the whole prompt. Returns each conflict's number, with the sentences that settle it."""

    async def ask() -> str:
        schema = _Rulings.model_json_schema()
        request = Request("", (Message("user", agent.task),), max_output_tokens=2048, output_schema=schema)
        return (await _complete(agent, request)).message.text

    reply = await agent.once(f"job/{agent.id}", ask)
    try:
        rulings = _Rulings.model_validate_json(reply[reply.find("{") : reply.rfind("}") + 1])
    except ValueError:
        raise RayAgentsError("the model's reply was not the JSON that was asked for") from None
    return [(ruling.conflict, ruling.settled_by) for ruling in rulings.conflicts]


async def _complete(agent: Agent, request: Request) -> Reply:
    model = agent.run.models.get("check", agent.run.models["small"])
    return await agent.meter.complete(request, [model], CallInfo("compare"))


_JOBS: dict[str, tuple[Callable[[Agent], Awaitable[Any]], str]] = {
    "judge_pairs": (_judge_pairs, "Some findings were not compared by meaning, so repeats may remain"),
    "settle_conflicts": (_settle_conflicts, "Conflicts are shown as open even if the answer settles them"),
}
