"""Many items at once, each with an outcome of its own."""

import hashlib
import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import anyio
from pydantic import ValidationError

from ray_agents.core.errors import OverBudget, describe

T = TypeVar("T")

MOST_CONCURRENT = 32
AT_CAP = "Not run: the dollar cap is reached, so a retry will fail too. Answer from what you have."


class Outcome(NamedTuple):
    result: Any = None
    error: str | None = None


async def fan_out(items: Sequence[T], work: Callable[[T], Awaitable[Any]], concurrency: int) -> list[Outcome]:
    """`work` on each item, with outcomes in order. One failure fails one item; the cap fails all the rest."""
    outcomes = [Outcome(error=AT_CAP)] * len(items)
    waiting = iter(enumerate(items))
    capped = False

    async def worker() -> None:
        nonlocal capped
        for index, item in waiting:
            if capped:
                return
            try:
                outcomes[index] = Outcome(await work(item))
            except OverBudget:
                capped = True
            except Exception as error:
                outcomes[index] = Outcome(error=reason(error))
            await anyio.lowlevel.checkpoint()  # work that never waits must not hold up the actor

    async with anyio.create_task_group() as group:
        for _ in range(min(concurrency, MOST_CONCURRENT, len(items))):
            group.start_soon(worker)
    return outcomes


def reason(error: Exception) -> str:
    """A failure as one short line."""
    if isinstance(error, ValidationError):
        faults = (f"{'.'.join(map(str, e['loc'])) or 'input'}: {e['msg']}" for e in error.errors()[:3])
        return "; ".join(faults)[:300]
    return describe(error)[:300]


def digest(*values: Any) -> str:
    """A store key that depends on content alone, so that a replay finds it again."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]
