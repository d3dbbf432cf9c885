"""Running questions under one total cap, and never paying for the same one twice.

Each run is labelled with its configuration's key, so the journal is the only record that we need. All the
runs of one command belong to one batch, which holds the cap across its stages and its restarts.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ray_agents.config.options import Settings, check
from ray_agents.core import events as ev
from ray_agents.core.errors import OverBudget
from ray_agents.core.result import Result
from ray_agents.driver.session import Session
from ray_agents.evals.configuration import Configuration, digest
from ray_agents.journal import RunRecord
from ray_agents.researcher import Researcher

CONCURRENCY = 16

OnProgress = Callable[[str, int, int], None]  # the stage, its runs that have ended, and all its runs


class BareResearcher(Researcher):
    """It adds no defaults to a call, so a judge never inherits the role or tools of what it judges."""

    def __init__(self, **options: Any) -> None:
        self._session = _BareSession(options)


class _BareSession(Session):
    def settings(self, options: Mapping[str, Any]) -> Settings:
        return check(options)


@dataclass(eq=False)
class Job:
    configuration: Configuration
    id: str
    question: str
    accepts: Callable[[Result], bool] = lambda _: True  # an earlier run that it rejects is done again
    result: Result | None = None  # still None if the cap did not cover it
    spent: float = 0.0  # on all its attempts
    spoiled: int = 0  # attempts that completed, and are of no use
    lowered_cap: float | None = None  # of its latest run, if the total left that less than its own


@dataclass
class Runner:
    researcher: Researcher
    batch: str
    series: str  # runs are reused only within one
    max_cost: float | None
    concurrency: int | None
    on_progress: OnProgress
    reused: int = 0

    async def run(self, stage: str, jobs: Sequence[Job], share: float = 1.0) -> None:
        """Fill in each job's result. The command's spending stays within this `share` of the cap."""
        await self._recall(jobs)
        # Calls queue for the local model, and the wait would count as the run's own time.
        local = any(job.configuration.spec.models["main"].provider == "local" for job in jobs)
        concurrency = self.concurrency or (1 if local else CONCURRENCY)
        self.on_progress(stage, done := sum(job.result is not None for job in jobs), len(jobs))
        # Fewer runs at once each get a larger part of what is left, so a starved one has another chance.
        while concurrency and (waiting := [job for job in jobs if not job.result]):
            results = self.researcher.ask_many(
                map(self._item, waiting),
                name=self.batch,
                concurrency=concurrency,
                max_cost=self.max_cost and self.max_cost * share,
            )
            with suppress(OverBudget):
                async for index, result in results:
                    job = waiting[index]
                    job.spent += result.usage.cost_usd
                    if await self._was_starved(job, result):
                        job.spoiled += 1
                    else:
                        job.result = result
                        self.on_progress(stage, done := done + 1, len(jobs))
            concurrency = 1 if 1 < concurrency < 4 else concurrency // 4

    async def spent(self) -> float:
        return sum(record.cost_usd or 0 for record in await self.researcher.runs(batch=self.batch))

    def _label(self, configuration: Configuration) -> str:
        return digest(self.series, configuration.key)

    def _item(self, job: Job) -> dict[str, Any]:
        options, label = job.configuration.options, self._label(job.configuration)
        labels = {**options.get("labels", {}), "configuration": label}
        return options | {"labels": labels, "question": job.question, "id": [label, job.id, job.spoiled]}

    async def _recall(self, jobs: Sequence[Job]) -> None:
        earlier: dict[tuple[str, str], list[RunRecord]] = defaultdict(list)
        for label in {self._label(job.configuration) for job in jobs}:
            for record in await self.researcher.runs(configuration=label):
                earlier[label, record.question].append(record)
        for job in jobs:
            records = earlier[self._label(job.configuration), job.question]
            while records and not job.result:
                job.spent += (record := records.pop()).cost_usd or 0
                if record.status == "completed":
                    result = await (await self.researcher.get(record.run_id)).result()
                    if job.accepts(result) and not await self._was_starved(job, result):
                        job.result = result
                        self.reused += 1
                    else:
                        job.spoiled += 1

    async def _was_starved(self, job: Job, result: Result) -> bool:
        """A run that our total cap cut short or hurried says nothing about its configuration."""
        run = await self.researcher.get(result.run_id)
        had = run.spec.level.limits.max_cost
        job.lowered_cap = None if had == job.configuration.spec.level.limits.max_cost else had
        if not job.lowered_cap:
            return False
        return result.stop_reason == "max_cost" or any([_felt_the_cap(event) async for event in run.events()])


def _felt_the_cap(event: ev.Event) -> bool:
    match event:
        case ev.AgentClosing(reason="max_cost") | ev.ModelReplied(truncated=True):
            return True
        case ev.MessageAdded(message=message):  # a reminder that the money is running out
            return "dollars" in message.tag.split(",")
        case ev.Warned(text=text):  # fewer researchers started, or the merger read less
            return text.startswith("The cap ")
    return False
