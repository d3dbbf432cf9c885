"""Many questions under one cap.

Each run is given a cap of its own out of the total, and what it leaves comes back when it ends. So the
total holds whatever happens to this process, and a resume can work it out from the journal.
"""

import asyncio
import hashlib
import json
import math
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ray_agents.core.errors import OverBudget
from ray_agents.core.result import Result
from ray_agents.journal import Journal, RunRecord

HEADROOM = 4  # a run's cap is cut no lower than this many times the dearest run so far

Item = Mapping[str, Any]  # "question", maybe "id", and options for this question alone


@dataclass
class Purse:
    free: float
    dearest: float | None = None
    spent: float = 0.0
    runs: int = 0

    def offer(self, wanted: float, slots: int, alone: bool) -> float | None:
        """The cap for one more run, or None to wait for money to come back. 0 if there is too little."""
        if math.isinf(self.free):
            return wanted
        useful = wanted if self.dearest is None else min(wanted, max(HEADROOM * self.dearest, wanted / 100))
        if self.free >= useful:
            return min(wanted, max(useful, self.free / slots))
        if not alone:
            return None
        return self.free if self.free > self.spent / max(1, self.runs) else 0.0

    def book(self, cost: float, starved: bool = False) -> None:
        self.free -= cost
        self.spent += cost
        self.runs += 1
        if not starved:
            self.dearest = max(self.dearest or 0.0, cost)


@dataclass
class Batch:
    name: str
    journal: Journal
    cap_of: Callable[[Item], Awaitable[float | None]]  # the most that an item may spend by its own settings
    ask: Callable[[Item, float | None, dict[str, str]], Awaitable[Result]]  # with this cap and these labels
    resume: Callable[[Item, str], Awaitable[Result]]

    async def run(
        self, items: Iterable[str | Item], max_cost: float | None, concurrency: int
    ) -> AsyncIterator[tuple[int, Result]]:
        lock = self.journal.lock(f"batch-{_digest(self.name)}", what=f"The batch {self.name!r}")
        running: dict[asyncio.Future[Result], tuple[int, float]] = {}
        purse = Purse(math.inf if max_cost is None else max_cost)

        async def collect() -> AsyncIterator[tuple[int, Result]]:
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in sorted(done, key=running.__getitem__):
                index, cap = running.pop(task)
                result = task.result()
                purse.free += cap if math.isfinite(cap) else 0
                purse.book(result.usage.cost_usd, starved=result.status == "failed")
                yield index, result

        try:
            earlier, caps = await asyncio.to_thread(self._take_stock, purse)
            seen: Counter[str] = Counter()
            unasked = 0
            for index, given in enumerate(items):
                item = {"question": given} if isinstance(given, str) else given
                seen[key := _digest(item.get("id"), item["question"])] += 1
                record = earlier.get(key := f"{key}/{seen[key]}")
                if record and record.status == "completed":
                    yield index, await self.resume(item, record.run_id)
                    continue
                wanted = await self.cap_of(item)
                cap = caps.get(record.run_id) if record else None
                while len(running) >= concurrency or (
                    (offer := cap or purse.offer(wanted or math.inf, concurrency - len(running), not running))
                    is None
                ):
                    async for pair in collect():
                        yield pair
                if record and cap:
                    work = self.resume(item, record.run_id)
                elif offer:
                    purse.free -= offer if math.isfinite(offer) else 0
                    work = self.ask(
                        item, offer if math.isfinite(offer) else None, {"batch": self.name, "item": key}
                    )
                else:
                    unasked += 1
                    continue
                running[asyncio.ensure_future(work)] = (index, offer)
            while running:
                async for pair in collect():
                    yield pair
            if unasked:
                raise OverBudget(
                    f"The cap of ${max_cost:g} is spent, with {unasked:,} questions not asked. "
                    "Raise it and run the same batch again to go on."
                )
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
            lock.release()

    def _take_stock(self, purse: Purse) -> tuple[dict[str, RunRecord], dict[str, float]]:
        """Each item's latest run, and the caps of the interrupted ones, which stay set aside."""
        latest, caps = {}, {}
        for record in reversed(self.journal.runs(batch=self.name)):
            latest[record.labels["item"]] = record
            if record.cost_usd is not None:
                purse.book(record.cost_usd, starved=record.status == "failed")
            else:
                caps[record.run_id] = cap = self.journal.spec(record.run_id).level.limits.max_cost or math.inf
                purse.free -= cap if math.isfinite(cap) else 0
        return latest, caps


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:20]
