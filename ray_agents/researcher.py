"""The front door. `driver/session.py` has its workings."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from typing import Any, Self, Unpack

from ray_agents.config.options import Options, check
from ray_agents.core.errors import UsageError
from ray_agents.core.evidence import Cited
from ray_agents.core.result import Result
from ray_agents.driver.batch import Batch
from ray_agents.driver.follow_up import background
from ray_agents.driver.run import Run, Team, check_text
from ray_agents.driver.session import Session
from ray_agents.journal import RunRecord


class Researcher:
    """Answers questions, any number at once. Use it with `async with`.

    Its options are defaults for its calls. Ray starts with the first run, and stops with the block.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self._session = Session(options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Stop the actors, and Ray if we started it. Unfinished runs can be resumed."""
        await self._session.close()

    async def prepare(self) -> None:
        """Check the options, index the documents and start the local model now, not with the first run."""
        await self._session.prepare(self._session.settings({}))

    async def warm(self) -> None:
        """Start Ray and the whole pool of actors now, so that no run waits for them."""
        await (await self._session.orchestrator()).warm()

    async def ask(self, question: str, *, follows: str | None = None, **options: Unpack[Options]) -> Result:
        """Research a question. If this call is cancelled, the run stops and can be resumed."""
        return await self._session.see_through(await self.start(question, follows=follows, **options))

    async def start(
        self, question: str, *, follows: str | Cited | None = None, **options: Unpack[Options]
    ) -> Run:
        """Begin a run and return its handle. It `follows` a finished run's id, or an exchange of your own."""
        question = check_text(question, "question")
        earlier = await self._background(follows) if follows and isinstance(follows, str) else follows or None
        return await self._session.launch(
            await self._session.prepare(self._session.settings(options)), question, background=earlier
        )

    async def team(self, question: str, **options: Unpack[Options]) -> Team:
        """Begin a run in which your code spawns the agents. `question` is what the merger will answer."""
        question = check_text(question, "question")
        team = await self._session.launch(
            await self._session.prepare(self._session.settings(options), driven=True), question
        )
        assert isinstance(team, Team)
        return team

    async def resume(self, run_id: str, **options: Unpack[Options]) -> Run:
        """Carry on an interrupted or failed run. Of the options, it takes only the Python objects."""
        return await self._session.resume(run_id, self._session.settings(options))

    async def get(self, run_id: str) -> Run:
        """A handle on any run in the journal, even one that another process drives. A prefix will do."""
        return await self._session.get(run_id)

    async def runs(self, limit: int = -1, **labels: str) -> list[RunRecord]:
        """The runs in the journal that have these labels, newest first."""
        return await asyncio.to_thread(self._session.journal.runs, limit, **labels)

    async def delete(self, run_id: str) -> None:
        """Remove a run that is not running from the journal."""
        await asyncio.to_thread(self._session.journal.delete, (await self.get(run_id)).id)

    async def ask_many(
        self,
        questions: Iterable[str | Mapping[str, Any]],
        *,
        name: str | None = None,
        concurrency: int = 32,
        max_cost_each: float | None = None,
        **options: Unpack[Options],
    ) -> AsyncGenerator[tuple[int, Result]]:
        """Yield each question's index and result as it ends. Here, `max_cost` caps them all together.

        A question may be a mapping with "question", an "id" and options of its own. Under the same `name`,
        a batch carries on where it stopped. Raises `OverBudget` at the end if some were never asked.
        """
        total = check({"max_cost": options.pop("max_cost", None)}).max_cost
        if concurrency < 1:
            raise UsageError("`concurrency` must be 1 or more.")
        batch = Batch(self._session, name or secrets.token_hex(8), total, concurrency)
        async with aclosing(batch.run(questions, {**options, "max_cost": max_cost_each})) as results:
            async for pair in results:
                yield pair

    async def _background(self, run_id: str) -> Cited:
        run = await self.get(run_id)
        if not (result := await asyncio.to_thread(self._session.journal.result, run.id)):
            raise UsageError(f"Run {run.id} has not ended, so it cannot be followed up yet.")
        return background(run.spec, result)


def ask(question: str, *, follows: str | None = None, **options: Unpack[Options]) -> Result:
    """Research one question, and block until there is a result. It works in a notebook too."""
    loop = asyncio.new_event_loop()

    async def research() -> Result:
        async with Researcher(**options) as researcher:
            return await researcher.ask(question, follows=follows)

    # On a thread of its own, since this one may have a loop running already.
    with ThreadPoolExecutor(1, "ask") as thread:
        task = loop.create_task(research())
        ended = thread.submit(loop.run_until_complete, asyncio.wait([task]))
        try:
            ended.result()
        finally:  # after Ctrl-C, let it stop its actors
            loop.call_soon_threadsafe(task.cancel)
            ended.result()
            thread.submit(loop.run_until_complete, loop.shutdown_default_executor()).result()
            loop.close()
    return task.result()
