"""Asking a model how candidate pairs of statements are related."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import cast

from ray_agents.core.evidence import Finding
from ray_agents.core.messages import Message, Reply, Request
from ray_agents.findings.merge.candidates import candidate_pairs
from ray_agents.findings.merge.statements import Relation, Statements, Verdicts, Wording, pair_key

Pairs = Sequence[tuple[Finding, Finding]]

_ANSWER = re.compile(r"^\W*(?:pair )?(\d{1,4})\W+(same|conflict|compatible)\b", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Judge:
    relate: Callable[[Pairs], Awaitable[list[Relation]]]
    batch: int = 32  # pairs in a call
    concurrency: int = 1  # calls at once


def chat_judge(complete: Callable[[Request], Awaitable[Reply]], prompt: str) -> Judge:
    """A chat model, with `prompt` as its system prompt. The caller meters `complete`."""

    def shown(finding: Finding) -> dict[str, str]:
        title = finding.passages[0].title[:100] if finding.passages else ""
        return {"statement": finding.text} | ({"source": title} if title else {})

    async def relate(pairs: Pairs) -> list[Relation]:
        lines = (
            json.dumps({"pair": n, "a": shown(a), "b": shown(b)}, ensure_ascii=False)
            for n, (a, b) in enumerate(pairs, 1)
        )
        message = Message("user", "\n".join(lines))
        reply = await complete(Request(prompt, (message,), max_output_tokens=2048, cache_key="merge_pairs"))
        said = {int(n): cast(Relation, word.lower()) for n, word in _ANSWER.findall(reply.message.text)}
        return [said.get(n, "unsure") for n in range(1, len(pairs) + 1)]

    return Judge(relate, concurrency=4)


def has_candidates(findings: Sequence[Finding], known: Verdicts) -> bool:
    """Whether `judge_pairs` would ask anything."""
    statements, pairs = _candidates(findings, known)
    return any(statements.is_open(*pair) for pair in pairs)


async def judge_pairs(
    findings: Sequence[Finding], judge: Judge, known: Verdicts
) -> AsyncGenerator[dict[str, str]]:
    """Yield the new verdicts of each call, likeliest pairs first. If one fails, the others still yield."""
    statements, pairs = await asyncio.to_thread(_candidates, findings, known)
    # Lazy, so that a pair is passed over once other verdicts have joined it.
    waiting = ((a.finding, b.finding) for a, b in pairs if statements.is_open(a, b))

    async def ask(batch: Pairs) -> dict[str, str]:
        relations = await judge.relate(batch)
        return {pair_key(a.text, b.text): r for (a, b), r in zip(batch, relations, strict=True)}

    calls: set[asyncio.Task[dict[str, str]]] = set()
    failure: BaseException | None = None
    try:
        while True:
            while (
                not failure and len(calls) < judge.concurrency and (batch := [*islice(waiting, judge.batch)])
            ):
                calls.add(asyncio.create_task(ask(batch)))
            if not calls:
                break
            done, calls = await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
            for call in done:
                if error := call.exception():
                    failure = failure or error
                else:
                    statements.learn(call.result())
                    yield call.result()
    finally:
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)  # each settles what it had reserved
    if failure:
        raise failure


def _candidates(
    findings: Sequence[Finding], known: Verdicts
) -> tuple[Statements, list[tuple[Wording, Wording]]]:
    statements = Statements({i: f for i, f in enumerate(findings) if f.key is None}, known)
    return statements, candidate_pairs(statements.wordings)
