"""Answers one script's SDK calls, on its agent's budget."""

import json
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any

from pydantic import Field, PositiveInt, ValidationError, validate_call
from pydantic_core import from_json

from ray_agents.core.agent import Agent
from ray_agents.core.messages import JsonSchema
from ray_agents.tools.sdk import retrieval
from ray_agents.tools.sdk.batch import Outcome, fan_out, reason
from ray_agents.tools.sdk.checkpoints import Checkpoints
from ray_agents.tools.sdk.extract import Extraction
from ray_agents.tools.sdk.quotes import Retrieved
from ray_agents.tools.sdk.rows import Rows
from ray_agents.tools.sdk.store import Store

Inputs = Annotated[list[Any], Field(max_length=10_000)]
Limit = Annotated[int, Field(ge=1, le=50)]
CONCURRENCY = 8
MOST_INPUTS = 100_000  # per script: searching documents is free, so no cap would end a loop of searches


class Sdk:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._store = Store(agent)
        self._retrieved = Retrieved(agent, self._store)
        self._errors: dict[str, Counter[str | None]] = {}  # by method; successes count under None
        self.rows = Rows(agent, self._retrieved)
        checkpoints = Checkpoints(self._store)
        self._methods: dict[str, Callable[..., Awaitable[Any]]] = {
            "web_many": partial(self._search, False),
            "people_many": partial(self._search, True),
            "fetch_many": self._fetch,
            "list_documents": partial(self._each, retrieval.list_documents),
            "outline": partial(self._each, retrieval.outline),
            "extract_many": self._extract,
            "record_rows": self._record,
            "cite": self._cite,
            "checkpoint_has": checkpoints.has,
            "checkpoint_get": checkpoints.get,
            "checkpoint_record": checkpoints.record,
            "checkpoint_read_all": checkpoints.read_all,
        }

    async def call(self, message: str) -> str:
        """`[method, arguments]` to the method's reply, both as JSON. A wrong call raises `ValueError`."""
        if sum(counts.total() for counts in self._errors.values()) >= MOST_INPUTS:
            raise ValueError(f"One script hands the SDK at most {MOST_INPUTS:,} inputs.")
        try:
            method, arguments = from_json(message, allow_inf_nan=False)
            pending = self._methods[method](**arguments)
        except (ValueError, TypeError, KeyError) as error:
            raise ValueError(f"The SDK takes plain JSON data, with no NaN: {error}") from None
        try:
            reply = await pending
        except ValidationError as error:
            raise ValueError(f"Bad arguments for {method}: {reason(error)}") from None
        if not method.startswith("checkpoint"):
            redact = self._agent.redact
            reply = [Outcome(result, error and redact(error)) for result, error in reply]
            self._errors.setdefault(method, Counter()).update(outcome.error for outcome in reply)
        return json.dumps(reply, ensure_ascii=False)

    def failures(self) -> list[str]:
        """A line for each method that failed on some inputs, in case the script did not look."""
        lines = []
        for method, counts in self._errors.items():
            if errors := [error for error, _ in counts.most_common() if error is not None]:
                failed = counts.total() - counts[None]
                lines.append(f"{method}: {failed:,} of {counts.total():,} failed, such as: {errors[0]}")
        return lines

    @validate_call
    async def _search(
        self, people: bool, /, inputs: Inputs, limit_per_query: Limit, concurrency: PositiveInt = CONCURRENCY
    ) -> list[Outcome]:
        search = partial(retrieval.search, self._agent, self._retrieved, limit=limit_per_query, people=people)
        return await fan_out(inputs, search, concurrency)

    @validate_call
    async def _fetch(self, inputs: Inputs, concurrency: PositiveInt = CONCURRENCY) -> list[Outcome]:
        return await fan_out(inputs, partial(retrieval.read, self._agent, self._retrieved), concurrency)

    @validate_call
    async def _each(self, look_up: Callable[..., Awaitable[Any]], /, inputs: Inputs) -> list[Outcome]:
        return await fan_out(inputs, partial(look_up, self._agent), 1)

    @validate_call
    async def _extract(
        self,
        inputs: Inputs,
        instruction: str,
        output_schema: JsonSchema,
        chunk_size: Limit = 1,
        concurrency: PositiveInt = CONCURRENCY,
        max_tokens: PositiveInt = 1024,
    ) -> list[Outcome]:
        extraction = Extraction(self._agent, self._store, instruction, output_schema, max_tokens)
        return await extraction.run(inputs, chunk_size, concurrency)

    @validate_call
    async def _record(self, inputs: Inputs) -> list[Outcome]:
        return await self.rows.record(inputs)

    @validate_call
    async def _cite(self, inputs: Inputs) -> list[Outcome]:
        return await fan_out(inputs, self.rows.cite, 1)
