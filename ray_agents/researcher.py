"""The entry point: `Researcher`, and `ask` for one question."""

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
from ray_agents.driver.run import Run
from ray_agents.driver.session import Session
from ray_agents.driver.team import Team
from ray_agents.journal import RunRecord


class Researcher:
    """Answers questions, any number at once. Use it with `async with`.

    Ray starts with the first run, and stops with the block. Its options are the defaults for its calls.
    An option that is not given comes from RAY_AGENTS_<NAME>, then from ray-agents.toml, then from the level.

    Args:
        effort: A level's name (`fast` to `ultra`), a pin, a .toml file or a `Level`. The default is `medium`.
        max_steps: The most model turns for each agent.
        max_tool_calls: The most tool calls for each agent.
        max_cost: The most dollars for each run.
        timeout: The most seconds for each run.
        model: `provider/name`, `local`, or a `Model`, for every agent. The default goes by the keys set.
        small_model: The model for extraction.
        fallback_model: Takes over when the model keeps failing.
        check_model: Checks statements against their sources: `local`, a chat model, or a `Checker`.
        base_url: The address of the model's server.
        price: Dollars per million tokens, as "IN,OUT" or "IN,OUT,CACHED".
        small_price: The same, for the small model.
        context_window: The model's window, in tokens.
        extra_headers: Sent with each call to the main model's provider, as for a gateway. Never stored.
        extra_body: Fields that are merged into the body of those calls.
        stream: False asks the provider for whole replies.
        echo_reasoning: False does not send a model's reasoning back to it.
        requests_per_minute: The provider's limit, held across all agents.
        tokens_per_minute: The provider's limit, held across all agents.
        max_concurrency: The most model calls at once, across all agents.
        docs: Files and folders to research. The web is then off, unless `search` is given.
        retrievers: Search engines of your own for documents, as `Retriever`s or "module:object".
        embed_model: Adds search by meaning: `local`, a model's name or folder, or `provider/name`.
        embed_base_url: The address of its server.
        embed_price: Its dollars per million tokens.
        rerank_model: Reorders the best hits: `local`, a model's name or folder, or `provider/name`.
        rerank_base_url: The address of its server.
        rerank_price: Its dollars per search.
        search_actors: How many Ray actors serve searches. The default goes by the load, and 0 is none.
        search: Web search back ends, as names or `SearchBackend`s. `[]` turns the web off.
        search_urls: Base URLs, by back end.
        domains: Search only these. A leading `-` excludes one.
        recency: Only results from the last hour, day, week, month or year.
        after: Only results from this day on.
        before: Only results up to this day.
        allow_hosts: Private hosts or networks that may be fetched.
        fetch_proxy: Fetch pages through the proxy that HTTP_PROXY or HTTPS_PROXY names.
        instructions: Added to the system prompt of the agents at the top.
        output: A Pydantic model or JSON schema for the answer, which then comes as `Result.output`.
        tools: Functions, `Tool`s, "module:function" or the names of built-in tools.
        mcp: MCP servers by name, as URLs or commands, or a JSON file of them.
        sandbox: What runs `run_code`'s scripts: `monty`, or `cpython` under bubblewrap.
        middleware: `Middleware` objects or names, outermost first. `...` stands for the level's own.
        middleware_options: The arguments of named middleware, by name.
        skills: Folders of skills, or `Skill`s.
        roles: Folders or files of roles, or `Role`s.
        role: The role of the lead agent, or of each researcher.
        fanout: How many researchers each take the whole task, before a merger.
        researchers: The roles or models that those researchers take in turn.
        wave: Start those researchers this many at a time, and stop when a wave brings little that is new.
        plan: What leads the run: `ensemble`, `split`, `report`, or your own async function of a `Team`.
        labels: Names and values that are kept with each run, for `runs` to filter by.
        approve: Tools whose calls wait until a person approves, edits or denies them. "*" is all.
        input_timeout: Seconds to wait for a person, after which a call is denied and a question goes
            unanswered. The default is no limit for `start` and `team`, and 0 for `ask` and `ask_many`.
        address: A Ray cluster to join: `auto` or HOST:PORT. From here on, not for a single call.
        inline: Run in this process, without Ray.
        max_actors: Past this many actors, agents share them. The default is 2 per CPU, and at least 4.
        placement_timeout: Seconds to wait for Ray to place an actor. The default is 60.
        journal: A postgresql:// URL at which runs are kept. The default is a SQLite file in RAY_AGENTS_HOME.

    Raises:
        UsageError: An option is wrong.
        RayAgentsError: The journal cannot be opened.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self._session = Session(options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self, grace: float = 0) -> None:
        """Stop the actors, and Ray if we started it. Unfinished runs can be resumed.

        Args:
            grace: The most seconds to wait for paid calls in flight, so that a resume need not repeat them.
        """
        try:
            await self._session.drain(grace)
        finally:
            await self._session.close()

    async def prepare(self) -> None:
        """Check the options, index the documents and start the local model now, not with the first run.

        Raises:
            UsageError: An option is wrong, or no document can be read.
        """
        await self._session.prepare(self._session.settings({}))

    async def warm(self) -> None:
        """Start Ray and the whole pool of actors now, so that no run waits for them."""
        await (await self._session.orchestrator()).warm()

    async def ask(self, question: str, *, follows: str | None = None, **options: Unpack[Options]) -> Result:
        """Research a question, and wait for the end. If this call is cancelled, the run can be resumed.

        Args:
            question: What to research.
            follows: The id of a finished run, whose answer and quotes this one is told.
            **options: Any of `Researcher`'s options, in place of its defaults.

        Returns:
            The result. A run that failed has one too, with its `error`.

        Raises:
            UsageError: The question or an option is wrong. Nothing has been spent.
            RayAgentsError: The run was interrupted, as when the disk is full.
        """
        return await self._session.result_of(await self._session.start(question, options, follows))

    async def start(
        self, question: str, *, follows: str | Cited | None = None, **options: Unpack[Options]
    ) -> Run:
        """Begin a run, and return its handle at once.

        Args:
            question: What to research.
            follows: The id of a finished run, or an earlier exchange of your own.
            **options: Any of `Researcher`'s options, in place of its defaults.

        Raises:
            UsageError: The question or an option is wrong. Nothing has been spent.
        """
        return await self._session.start(question, options, follows, attended=True)

    async def team(self, question: str, **options: Unpack[Options]) -> Team:
        """Begin a run in which your code spawns the agents, and return its handle.

        Args:
            question: What the merger will answer.
            **options: Any of `Researcher`'s options, in place of its defaults.

        Raises:
            UsageError: The question or an option is wrong. Nothing has been spent.
        """
        team = await self._session.start(question, options, driven=True, attended=True)
        assert isinstance(team, Team)
        return team

    async def resume(self, run_id: str, **options: Unpack[Options]) -> Run:
        """Carry on an interrupted or failed run, and return its handle. Nothing is paid twice.

        Args:
            run_id: The run's id, or the start of it.
            **options: The Python objects that the run had, `mcp` and `output`. `max_cost` is a new cap for
                the whole run, counting what it has spent. Any other option has no effect, and gets a warning.

        Raises:
            UsageError: There is no such run, another process drives it, or one of its objects is missing.
        """
        return await self._session.resume(run_id, self._session.settings(options), options)

    async def get(self, run_id: str) -> Run:
        """Return a handle on any run in the journal, even one that another process drives.

        Args:
            run_id: The run's id, or the start of it.

        Raises:
            UsageError: No run, or more than one, has such an id.
        """
        return await self._session.get(run_id)

    async def runs(self, limit: int = -1, **labels: str) -> list[RunRecord]:
        """Return the runs in the journal, newest first.

        Args:
            limit: The most to return. -1 is all.
            **labels: Only runs that were given these labels.
        """
        return await asyncio.to_thread(self._session.journal.runs, limit, **labels)

    async def delete(self, run_id: str) -> None:
        """Remove a run from the journal.

        Args:
            run_id: The run's id, or the start of it.

        Raises:
            UsageError: There is no such run, or it is running.
        """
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
        """Research many questions under one cap.

        Args:
            questions: Each is text, or a mapping with "question", an "id" and options of its own.
            name: Under the same name, a batch carries on where it stopped.
            concurrency: The most runs at once.
            max_cost_each: The most dollars for one question.
            **options: Any of `Researcher`'s options. Here, `max_cost` caps all the questions together.

        Yields:
            Each question's index and result, as it ends.

        Raises:
            UsageError: A question or an option is wrong.
            OverBudget: At the end, if the cap left some questions unasked.
        """
        total = check({"max_cost": options.pop("max_cost", None)}).max_cost
        if concurrency < 1:
            raise UsageError("`concurrency` must be 1 or more.")
        batch = Batch(self._session, name or secrets.token_hex(8), total, concurrency)
        async with aclosing(batch.run(questions, {**options, "max_cost": max_cost_each})) as results:
            async for pair in results:
                yield pair


def ask(question: str, *, follows: str | None = None, **options: Unpack[Options]) -> Result:
    """Research one question, and block until there is a result. It works in a notebook too.

    Args:
        question: What to research.
        follows: The id of a finished run, whose answer and quotes this one is told.
        **options: Any of `Researcher`'s options, such as `docs`, `effort`, `model` and `max_cost`.

    Returns:
        The result. A run that failed has one too, with its `error`.

    Raises:
        UsageError: The question or an option is wrong. Nothing has been spent.
    """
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
