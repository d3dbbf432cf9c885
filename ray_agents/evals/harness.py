"""The harness that eval, ablate and tune share: it runs tasks, and grades what comes back."""

import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from ray_agents.config.options import RESEARCHER_OPTIONS, check, configured_options
from ray_agents.config.options import Options as RunOptions
from ray_agents.core.errors import UsageError
from ray_agents.core.result import Result
from ray_agents.evals.configuration import Configuration, Options, digest
from ray_agents.evals.grading import Grade, check_citations, grade, short_answer
from ray_agents.evals.judge import case_for, judge_for, read_verdict
from ray_agents.evals.outcomes import Measurement, Outcome
from ray_agents.evals.runner import BareResearcher, Job, OnProgress, Runner
from ray_agents.evals.suite import Suite, Task
from ray_agents.evals.templates import prompt

JUDGE_SHARE = 0.1  # of the cap, which research leaves so that its answers can be graded

Plan = Sequence[tuple[Configuration, Sequence[Task]]]


class EvalOptions(RunOptions, total=False):
    """A `Researcher`'s options, with `max_cost` as the total for everything, and these.

    Attributes:
        judge: The model that grades: "PROVIDER/NAME[=IN,OUT]" or an object. The default is a match on text.
        limit: Only the first so many tasks of each suite.
        max_cost_each: The most dollars for one run.
        concurrency: Runs at once.
        name: Under a new name, no earlier run is reused.
        on_progress: Called with the stage, its runs that have ended, and all its runs.
    """

    judge: Any
    limit: int | None
    max_cost_each: float | None
    concurrency: int | None
    name: str | None
    on_progress: OnProgress


@dataclass(frozen=True)
class Setup:
    """The options of a command, parted into those of each run and those of the whole."""

    options: Options
    whole: Options
    max_cost: float | None = None
    judge: Any = None
    limit: int | None = None
    concurrency: int | None = None
    name: str | None = None
    on_progress: OnProgress = lambda *_: None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Setup":
        options = configured_options() | {name: value for name, value in given.items() if value is not None}
        own = {
            n: options.pop(n)
            for n in ("judge", "limit", "concurrency", "name", "on_progress")
            if n in options
        }
        for count in ("limit", "concurrency"):
            if not isinstance(value := own.get(count, 1), int) or value < 1:
                raise UsageError(f"`{count}` is {value!r:.40}. It should be a whole number above 0.")
        total = check({"max_cost": options.pop("max_cost", None)}).max_cost
        if "max_cost_each" in options:
            options["max_cost"] = options.pop("max_cost_each")
        whole = {name: options.pop(name) for name in RESEARCHER_OPTIONS if name in options}
        return cls(options, whole, total, **own)

    @asynccontextmanager
    async def open(
        self, command: str, suites: Sequence[Suite], *first: Configuration
    ) -> AsyncIterator["Harness"]:
        """The same command, on the same tasks and `first` configurations, carries on under the same cap."""
        model = self.judge and first[0].reach(self.judge)
        judges = {kind: judge_for(kind, model) for kind in ("single", "set")} if model else {}
        everyone = [*first, *judges.values()]
        for configuration in everyone if self.max_cost else ():
            configuration.need_prices("A dollar cap")
        for configuration in first:
            _check_fit(configuration, suites)
        unknowable = self.name is None and any(configuration.holds_objects for configuration in everyone)
        series = secrets.token_hex(8) if unknowable else self.name or ""
        questions = [task.question for suite in suites for task in suite.tasks]
        batch = f"{command}@{digest(series, [c.key for c in everyone], questions)}"
        async with BareResearcher(**self.whole) as researcher:
            yield Harness(
                Runner(researcher, batch, series, self.max_cost, self.concurrency, self.on_progress), judges
            )


@dataclass
class Harness:
    runner: Runner
    judges: dict[str, Configuration]  # by the kind of task
    _outcomes: dict[tuple[str, Task], Outcome] = field(default_factory=dict)
    _discarded: dict[tuple[str, Task], float] = field(default_factory=dict)

    async def measure(self, stage: str, plan: Plan) -> list[Measurement]:
        """Each configuration on its tasks. They take turns, so that a cap leaves them the same ones done."""
        briefed = {(c, kind): _briefed(c, kind) for c, tasks in plan for kind in {t.kind for t in tasks}}
        turns = chain.from_iterable(zip_longest(*([(c, task) for task in tasks] for c, tasks in plan)))
        jobs = {
            (c.key, task): Job(briefed[c, task.kind], task.id, task.question)
            for c, task in filter(None, turns)
            if (c.key, task) not in self._outcomes
        }
        await self.runner.run(stage, list(jobs.values()), share=1 - JUDGE_SHARE if self.judges else 1)
        results = {key: job.result for key, job in jobs.items() if job.result}
        for key, outcome in (await self._grade(results)).items():
            self._outcomes[key] = replace(outcome, lowered_cap=jobs[key].lowered_cap)
        for key, job in jobs.items():
            self._discarded[key] = job.spent - (
                self._outcomes[key].usage.cost_usd if key in self._outcomes else 0
            )
        return [self._measurement(configuration, tasks) for configuration, tasks in plan]

    def _measurement(self, configuration: Configuration, tasks: Sequence[Task]) -> Measurement:
        keys = [(configuration.key, task) for task in tasks]
        outcomes = [self._outcomes[key] for key in keys if key in self._outcomes]
        discarded = sum(self._discarded[key] for key in keys)
        return Measurement(configuration, outcomes, len(tasks) - len(outcomes), discarded)

    async def _grade(self, results: Mapping[tuple[str, Task], Result]) -> dict[tuple[str, Task], Outcome]:
        """An answer that the cap left unjudged gets no outcome."""
        outcomes = {key: _outcome(key[1], result) for key, result in results.items()}
        jobs = {
            (key, task): Job(judge, result.run_id, case_for(task, result), partial(_is_readable, task))
            for (key, task), result in results.items()
            if result.status == "completed" and (judge := self.judges.get(task.kind))
        }
        if jobs:
            await self.runner.run("judging", list(jobs.values()))
        for key, job in jobs.items():
            if (outcome := outcomes.pop(key)) and job.result:
                verdict = read_verdict(outcome.task, job.result)
                outcomes[key] = replace(outcome, grade=verdict, judge_cost_usd=job.spent)
        return outcomes


def _outcome(task: Task, result: Result) -> Outcome:
    if result.status == "completed":
        answer, graded = short_answer(result.answer), grade(task, result)
    else:
        zeros = dict.fromkeys(grade(task, result).metrics, 0.0)
        answer, graded = "", Grade(0, zeros, error=result.error or f"The run was {result.status}.")
    return Outcome(
        task,
        graded,
        result.usage,
        result.run_id,
        answer,
        result.answer,
        result.stop_reason,
        result.seconds,
        check_citations(task, result),
    )


def _is_readable(task: Task, judged: Result) -> bool:
    return read_verdict(task, judged).error is None


def _briefed(configuration: Configuration, kind: str) -> Configuration:
    """The brief is the same for single answers and sets, so it does not give away which is wanted."""
    short = "short_answer" if configuration.spec.models["main"].plans else "short_answer_reader"
    brief = prompt("wide" if kind == "wide" else short)
    instructions = f"{configuration.options.get('instructions', '')}\n\n{brief}".strip()
    return configuration.but(configuration.name, instructions=instructions)


def _check_fit(configuration: Configuration, suites: Sequence[Suite]) -> None:
    spec = configuration.spec
    tools = {*spec.level.tools, *(tool for role in spec.roles.values() for tool in role.tools or ())}
    for suite in suites:
        if "run_code" not in tools and any(task.kind == "wide" for task in suite.tasks):
            raise UsageError(
                f"{suite.name} has wide tasks, and {configuration.name} lacks run_code to record their rows. "
                "Use --effort xhigh, or add --tool run_code."
            )
        if folder := next(
            (d for d in spec.sources.docs if suite.path.resolve().is_relative_to(Path(d))), None
        ):
            raise UsageError(
                f"{suite.name} is among the documents in {folder}, so a search would find its answers. "
                "Move it, or give --docs the documents alone."
            )
