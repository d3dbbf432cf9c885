"""Many questions under one cap.

Each run is given a cap of its own out of the total, and what it leaves comes back when it ends. So the
total holds whatever happens to this process, and a resume can work it out from the journal.
"""

import asyncio
import hashlib
import json
import math
from collections import Counter, deque
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ray_agents.config.extensions import require_prices
from ray_agents.config.options import Settings, check_text
from ray_agents.core.errors import OverBudget
from ray_agents.core.result import Result
from ray_agents.driver.session import PreparedRun, Session
from ray_agents.journal import RunRecord

HEADROOM = (
    8  # a cap is cut no lower than this many times the dearest run, since calls reserve their worst case
)
KEPT_PREPARED_RUNS = 64


@dataclass
class BatchBudget:
    free: float
    dearest: float | None = None
    too_little: float = 0.0  # the highest cut cap that a run has used up

    def offer(self, wanted: float, slots: int, alone: bool) -> float | None:
        """The cap for one more run, or None to wait for money to come back. 0 if there is too little."""
        if math.isinf(self.free):
            return wanted
        least = min(wanted, 2 * self.too_little)
        useful = wanted if self.dearest is None else min(wanted, max(HEADROOM * self.dearest, least))
        if self.free >= useful:
            return min(wanted, max(useful, self.free / slots))
        if not alone:
            return None
        return self.free if self.free > least else 0.0

    def set_aside(self, cap: float) -> None:
        self.free -= cap if math.isfinite(cap) else 0

    def book(self, cost: float, typical: bool) -> None:
        self.free -= cost
        if typical:
            self.dearest = max(self.dearest or 0.0, cost)


@dataclass(frozen=True)
class _Job:
    index: int
    key: str  # names the question among the batch's runs, wherever it stands in the list
    question: str
    settings: Settings
    cap: float = math.inf
    cut: bool = False  # its cap is lower than its own settings allow


class Batch:
    def __init__(self, session: Session, name: str, max_cost: float | None, concurrency: int) -> None:
        self._session = session
        self._name = name
        self._max_cost = max_cost
        self._concurrency = concurrency
        self._budget = BatchBudget(math.inf if max_cost is None else max_cost)
        self._earlier: dict[str, RunRecord] = {}  # each question's latest run
        self._interrupted: dict[str, float] = {}  # the caps of such runs, which stay set aside
        self._prepared: deque[tuple[Settings, PreparedRun]] = deque(maxlen=KEPT_PREPARED_RUNS)
        self._running: dict[asyncio.Task[Result], _Job] = {}
        self._waiting: deque[_Job] = deque()
        self._unasked = 0

    async def run(
        self, items: Iterable[str | Mapping[str, Any]], options: Mapping[str, Any]
    ) -> AsyncGenerator[tuple[int, Result]]:
        lock = self._session.journal.lock(f"batch-{_digest(self._name)}", what=f"The batch {self._name!r}")
        try:
            await asyncio.to_thread(self._load_earlier_runs)
            jobs = self._jobs(items, options)
            while (job := self._waiting.popleft() if self._waiting else next(jobs, None)) or self._running:
                if job and await self._begin(job):
                    continue
                self._waiting.extendleft([job] if job else [])
                done, _ = await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
                for task in sorted(done, key=lambda task: self._running[task].index):
                    if await self._end(job := self._running.pop(task), task.result()):
                        yield job.index, task.result()
        finally:
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)
            lock.release()
        if self._unasked:
            raise OverBudget(
                f"The cap of ${self._max_cost:g} is spent, with {self._unasked:,} questions not asked. "
                "Raise it and run the same batch again to go on."
            )

    def _jobs(self, items: Iterable[str | Mapping[str, Any]], options: Mapping[str, Any]) -> Iterator[_Job]:
        seen: Counter[str] = Counter()
        for index, item in enumerate(items):
            own = {"question": item} if isinstance(item, str) else dict(item)
            question = check_text(own.pop("question", ""), "question")
            seen[key := _digest(own.pop("id", None), question)] += 1
            yield _Job(index, f"{key}/{seen[key]}", question, self._session.settings({**options, **own}))

    def _load_earlier_runs(self) -> None:
        for record in reversed(self._session.journal.runs(batch=self._name)):
            self._earlier[record.labels["item"]] = record
            if record.cost_usd is not None:
                self._budget.book(record.cost_usd, typical=record.status == "completed")
            else:
                cap = self._session.journal.spec(record.run_id).level.limits.max_cost or math.inf
                self._interrupted[record.run_id] = cap
                self._budget.set_aside(cap)

    async def _begin(self, job: _Job) -> bool:
        """Start the job, or give it up for lack of money. False if it must wait for another to end."""
        if (slots := self._concurrency - len(self._running)) <= 0:
            return False
        record = self._earlier.pop(job.key, None)
        if record and (record.status == "completed" or record.run_id in self._interrupted):
            job = replace(job, cap=self._interrupted.get(record.run_id, 0.0))
            self._running[asyncio.create_task(self._resume(job, record.run_id))] = job
            return True
        prepared = await self._prepare(job.settings)
        wanted = prepared.spec.level.limits.max_cost or math.inf
        if (cap := self._budget.offer(wanted, slots, alone=not self._running)) is None:
            return False
        if cap:
            self._budget.set_aside(cap)
            job = replace(job, cap=cap, cut=cap < wanted)
            self._running[asyncio.create_task(self._ask(job, prepared))] = job
        else:
            self._unasked += 1
        return True

    async def _end(self, job: _Job, result: Result) -> bool:
        """Book what the run spent. False if the money let it do nothing, so that it does not count."""
        if job.cap:  # otherwise it had ended before, and was booked with the earlier runs
            self._budget.set_aside(-job.cap)
            self._budget.book(result.usage.cost_usd, typical=result.stop_reason not in ("error", "max_cost"))
        if job.cut and result.stop_reason == "max_cost":
            self._budget.too_little = max(self._budget.too_little, job.cap)
            if not result.usage.cost_usd:
                await asyncio.to_thread(self._session.journal.delete, result.run_id)
                self._waiting.append(job)
                return False
        return True

    async def _prepare(self, settings: Settings) -> PreparedRun:
        if not (
            prepared := next((prepared for known, prepared in self._prepared if known == settings), None)
        ):
            self._prepared.appendleft((settings, prepared := await self._session.prepare(settings)))
            if self._max_cost is not None:
                require_prices(prepared.spec.models.values())
        return prepared

    async def _ask(self, job: _Job, prepared: PreparedRun) -> Result:
        level, labels = prepared.spec.level, prepared.spec.labels | {"batch": self._name, "item": job.key}
        if job.cut:
            level = replace(level, limits=replace(level.limits, max_cost=job.cap))
        return await self._session.result_of(
            await self._session.launch(prepared, job.question, level=level, labels=labels)
        )

    async def _resume(self, job: _Job, run_id: str) -> Result:
        return await self._session.result_of(await self._session.resume(run_id, job.settings, {}))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:20]
