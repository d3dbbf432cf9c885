"""Calling a checker in batches, and the checker that asks a chat model."""

import asyncio
import inspect
import json
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from ray_agents.core.checker import Checker, Claim
from ray_agents.core.errors import RayAgentsError
from ray_agents.core.evidence import Evidence, Passage, escape_markers, render
from ray_agents.core.messages import JsonSchema
from ray_agents.core.verdicts import Support, Verdict
from ray_agents.findings.spans import narrowest, span_text

BATCH_CLAIMS = 20
BATCH_CHARACTERS = 24_000  # of claims and evidence
LONGEST_PASSAGE = 6000  # characters. Of a longer one, a chat model is shown the sentences that matter.

_SCHEMA: JsonSchema = {
    "type": "object",
    "properties": {
        "verdicts": {
            "type": "array",
            "items": {
                "type": "object",
                "properties": {
                    "claim": {"type": "integer"},
                    "reason": {"type": "string"},
                    "support": {"type": "string", "enum": list(get_args(Support))},
                    "score": {"type": "number"},
                },
                "required": ["claim", "reason", "support", "score"],
                "additionalProperties": False,
            },
        }
    },
    "required": ["verdicts"],
    "additionalProperties": False,
}
_SCORES = {
    "supported": (0.7, 1.0),
    "partial": (0.3, 0.7),
    "unsupported": (0.0, 0.3),
    "contradicted": (0.0, 0.1),
}


@dataclass(frozen=True)
class ChatChecker:
    """Puts a batch of claims to a chat model in one call."""

    prompt: str  # with places for {passages} and {claims}
    complete: Callable[[str, JsonSchema, int], Awaitable[str]]

    async def check(self, claims: Sequence[Claim]) -> list[Verdict]:
        table, lines = Evidence(), []
        for number, claim in enumerate(claims, 1):
            cites = "".join(f"[{table.number(_shortened(p, claim))}]" for p in claim.evidence)
            lines.append(f"{number}. {escape_markers(' ¶ '.join(claim.text.splitlines()))} {cites}")
        prompt = self.prompt.format(passages=render(enumerate(table.passages, 1)), claims="\n".join(lines))
        reply = await self.complete(prompt.strip(), _SCHEMA, 2048 + 100 * len(claims))
        verdicts = dict(_verdicts(reply))
        if not verdicts:
            raise RayAgentsError(f"Its reply held no verdicts: {reply[:80]!r}.")
        return [verdicts.get(number, Verdict()) for number in range(1, len(claims) + 1)]


def _shortened(passage: Passage, claim: Claim) -> Passage:
    if len(passage.text) <= LONGEST_PASSAGE:
        return passage
    return replace(passage, text=span_text(passage, narrowest(claim.text, passage))[:LONGEST_PASSAGE])


def _verdicts(reply: str) -> Iterator[tuple[int, Verdict]]:
    """Each whole entry, so that a reply that was cut off or wrapped in prose still counts."""
    for start in re.finditer(r"\{", reply):
        try:
            entry: Any = json.JSONDecoder().raw_decode(reply, start.start())[0]
            support = entry["support"].strip().lower()
            least, most = _SCORES.get(support, (0.0, 0.0))
            score = min(most, max(least, float(entry.get("score", (least + most) / 2))))
            flag = "" if support == "supported" else str(entry.get("reason") or "")
            yield int(entry["claim"]), Verdict(support, score, flag)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            continue


def batches(claims: Sequence[Claim], characters: int = BATCH_CHARACTERS) -> Iterator[list[Claim]]:
    batch: list[Claim] = []
    for claim in claims:
        passages = {passage for each in (*batch, claim) for passage in each.evidence}
        size = sum(min(len(p.text), LONGEST_PASSAGE) for p in passages) + sum(
            len(c.text) for c in (*batch, claim)
        )
        if batch and (len(batch) == BATCH_CLAIMS or size > characters):
            yield batch
            batch = []
        batch.append(claim)
    yield from [batch] * bool(batch)


async def consult(checker: Checker, claims: Sequence[Claim]) -> list[Verdict]:
    """A checker that is not async runs in a thread."""
    call: Any = checker.check
    given = call(claims) if inspect.iscoroutinefunction(call) else await asyncio.to_thread(call, claims)
    verdicts = list((await given if inspect.isawaitable(given) else given) or ())
    if len(verdicts) != len(claims) or not all(isinstance(verdict, Verdict) for verdict in verdicts):
        raise RayAgentsError(f"A checker must return one Verdict for each claim, not {verdicts!r:.80}.")
    return verdicts
