"""Checking what an agent states, inside its actor and on its budget."""

import asyncio
import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, replace
from functools import partial
from typing import TypeVar

import anyio

from ray_agents.core import events as ev
from ray_agents.core.agent import Agent
from ray_agents.core.checker import Checker, Claim
from ray_agents.core.errors import describe
from ray_agents.core.evidence import Finding, Passage
from ray_agents.core.host import Entail, Recall
from ray_agents.core.messages import JsonSchema, Message, Request
from ray_agents.core.meter import CallInfo
from ray_agents.core.statements import Stated
from ray_agents.core.text import json_bytes
from ray_agents.core.verdicts import Verdict
from ray_agents.findings.checkers import BATCH_CHARACTERS, ChatChecker, batches, consult
from ray_agents.findings.checks import Checked, Known, check_finding, check_statements
from ray_agents.findings.entailment import entailment_model

T = TypeVar("T")

ROWS_NOTE = "Your table has"  # from here on, a script's output repeats its rows, which proves nothing
QUICK_CHARACTERS = 20_000  # of evidence. More is checked in a thread, so that other agents are not held up.
BATCHES_AT_ONCE = 4
LAST_SECONDS = 0.5  # of the agent's time, in which it must still report

_UNFINISHED = "The checker did not finish, so some statements were checked only by figures and words."
_WORKED = "worked/1:"  # in the store, by agent: figures that it worked out, which its readers may repeat
_VERDICTS = "verdicts/1:"  # in the store, by agent and batch: so that no claim is paid for twice


async def review(agent: Agent, stated: Sequence[Stated]) -> list[Verdict]:
    """Check the statements of an answer or a report."""
    known = _known(agent)

    async def check(also_given: Iterable[str] = ()) -> list[Checked]:
        wider = replace(known, given=[*known.given, *also_given])
        return await _compute(known.retrieved, partial(check_statements, stated, wider))

    checked = await check()
    # Others' working counts only for an agent that was sent one of its unsupported figures. Few are.
    if (wrong := _unsupported(checked)) and _unsupported(await check(agent.state.received)) < wrong:
        others = await agent.host.ask(Recall(_WORKED))
        others.pop(_WORKED + agent.id, None)
        if others:
            checked = await check(others.values())
    if not agent.spec.answers and (worked := [figure for each in checked for figure in each.worked]):
        agent.emit(ev.Stored(_WORKED + agent.id, ".\n".join([*dict.fromkeys(worked), ""])))
    return await with_checker(agent, checked)


def _unsupported(checked: Sequence[Checked]) -> int:
    return sum(len(each.verdict.unsupported_figures) for each in checked)


async def review_rows(agent: Agent, rows: Sequence[Finding]) -> list[Finding]:
    """A row stands on its quotes alone: its script has printed whole pages, and any figure may be on one."""
    known = Known([agent.run.question])
    quotes = [passage for row in rows for passage in row.passages]
    checked = await _compute(quotes, lambda: [check_finding(row, known) for row in rows])
    return [replace(row, verdict=v) for row, v in zip(rows, await with_checker(agent, checked), strict=True)]


def _known(agent: Agent) -> Known:
    run, state = agent.run, agent.state
    given, told = (
        [run.question],
        [run.instructions, str(run.today), run.background.text if run.background else ""],
    )
    for tool, text in state.outputs:
        computes = tool == "run_code" or f"tool {tool}" in run.needs
        (given if computes else told).append(text.partition(ROWS_NOTE)[0])
    return Known(given, tuple(state.evidence.passages), told)


async def _compute(passages: Sequence[Passage], work: Callable[[], T]) -> T:
    quick = sum(len(passage.text) + 200 for passage in passages) < QUICK_CHARACTERS
    return work() if quick else await asyncio.to_thread(work)


async def with_checker(agent: Agent, checked: Sequence[Checked]) -> list[Verdict]:
    """Add the opinion of the run's checker. Where it fails or runs out of budget, the code's stands."""
    checker = _checker(agent)
    claims = {_key(each.claim): each.claim for each in checked if checker and not each.settled}
    if not checker or not claims:
        return [each.verdict for each in checked]
    prefix = f"{_VERDICTS}{agent.id}:"
    stored = await agent.host.ask(Recall(prefix))
    opinions = {key: Verdict(*fields) for batch in stored.values() for key, fields in batch.items()}
    chat = agent.run.models.get("check")
    size = min(BATCH_CHARACTERS, chat.context_window) if chat else BATCH_CHARACTERS
    waiting = batches([claim for key, claim in claims.items() if key not in opinions], size)
    failures: list[str] = []

    async def work() -> None:
        while not failures and (batch := next(waiting, None)):
            try:
                judged = dict(zip(map(_key, batch), await consult(checker, batch), strict=True))
            except Exception as error:
                failures.append(describe(error))
                return
            judged = {key: replace(v, flag=agent.redact(v.flag)) for key, v in judged.items()}
            agent.emit(ev.Stored(prefix + min(judged), {key: astuple(v) for key, v in judged.items()}))
            opinions.update(judged)

    with anyio.move_on_after(agent.seconds_left - LAST_SECONDS) as in_time:
        async with anyio.create_task_group() as tasks:
            for _ in range(BATCHES_AT_ONCE):
                tasks.start_soon(work)
    if failures or in_time.cancelled_caught:
        agent.warn(f"{_UNFINISHED} {failures[0] if failures else 'Time ran out.'}")
    return [each.with_opinion(opinions.get(_key(each.claim), Verdict())) for each in checked]


def chat_checker(agent: Agent) -> ChatChecker:
    async def complete(prompt: str, schema: JsonSchema, max_tokens: int) -> str:
        request = Request("", (Message("user", prompt),), max_output_tokens=max_tokens, output_schema=schema)
        reply = await agent.meter.complete(request, [agent.run.models["check"]], CallInfo("check"))
        return reply.message.text

    return ChatChecker(agent.run.level.prompts["check"], complete)


def _checker(agent: Agent) -> Checker | None:
    if "check" in agent.run.models:
        return chat_checker(agent)
    if model := entailment_model(agent.run.check_model):
        from ray_agents.findings.local_checker import EntailmentChecker

        return EntailmentChecker(lambda pairs: agent.host.ask(Entail(model, pairs)))
    return agent.checker


def _key(claim: Claim) -> str:
    said = [claim.text, *((passage.url, passage.text) for passage in claim.evidence)]
    return hashlib.sha256(json_bytes(said)).hexdigest()[:20]
