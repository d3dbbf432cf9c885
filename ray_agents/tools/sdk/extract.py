"""`llm.extract_many`: the small model reads each input and fills in a schema."""

import json
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from pydantic_core import from_json
from referencing import Registry

from ray_agents.core.agent import Agent
from ray_agents.core.errors import ToolError
from ray_agents.core.messages import JsonSchema
from ray_agents.core.text import estimate_tokens
from ray_agents.tools.sdk.batch import Outcome, digest, fan_out
from ray_agents.tools.sdk.store import Store


class Extraction:
    """A valid result is stored under its instruction, schema and input, and is never paid for again."""

    def __init__(
        self, agent: Agent, store: Store, instruction: str, schema: JsonSchema, max_tokens: int
    ) -> None:
        try:
            Draft202012Validator.check_schema(schema)
        except SchemaError as error:
            raise ValueError(f"output_schema is not a JSON Schema: {error.message}") from None
        if schema.get("type") != "object":
            raise ValueError('output_schema must be {"type": "object", "properties": {...}}.')
        self._agent, self._store = agent, store
        self._instruction, self._schema, self._max_tokens = instruction, schema, max_tokens
        self._validator = Draft202012Validator(schema, registry=Registry())  # empty: no $ref is downloaded
        self._namespace = f"extracted:{digest(instruction, schema)}"

    async def run(self, inputs: list[Any], chunk_size: int, concurrency: int) -> list[Outcome]:
        texts = [item if isinstance(item, str) else json.dumps(item, ensure_ascii=False) for item in inputs]
        keys = {text: digest(text) for text in texts}
        stored = await self._store.namespace(self._namespace)
        outcomes = {text: Outcome(stored[key]) for text, key in keys.items() if key in stored}
        todo = [text for text in keys if text not in outcomes]
        chunks = [todo[start : start + chunk_size] for start in range(0, len(todo), chunk_size)]
        for chunk, read in zip(chunks, await fan_out(chunks, self._read, concurrency), strict=True):
            outcomes.update(zip(chunk, read.result or [read] * len(chunk), strict=True))
        return [outcomes[text] for text in texts]

    async def _read(self, chunk: list[str]) -> list[Outcome]:
        if len(chunk) == 1:
            return [self._keep(chunk[0], await self._ask("sandbox_extract", chunk[0], self._schema, 1))]
        # Named slots, not a list: a model that skips one input cannot shift the results of the others.
        names = [f"input_{n}" for n in range(1, len(chunk) + 1)]
        tagged = "\n\n".join(f"<{name}>\n{text}\n</{name}>" for name, text in zip(names, chunk, strict=True))
        reply = await self._ask("sandbox_extract_chunk", tagged, _slots(self._schema, names), len(chunk))
        return [self._keep(text, reply.get(name)) for name, text in zip(names, chunk, strict=True)]

    async def _ask(self, template: str, text: str, schema: JsonSchema, count: int) -> dict[str, Any]:
        run = self._agent.run
        prompt = run.prompt(
            template, instruction=self._instruction, schema=json.dumps(self._schema), text=text
        )
        if estimate_tokens(prompt) > (window := run.models["small"].context_window):
            raise ToolError(
                f"Too long for the model's {window:,} tokens. Split the input, or lower chunk_size."
            )
        reply = await self._agent.complete(
            prompt, purpose="extract_many", schema=schema, max_tokens=self._max_tokens * count
        )
        try:  # a server that ignores the schema may put a code fence around the object
            data: dict[str, Any] = from_json(
                reply[reply.index("{") : reply.rindex("}") + 1], allow_inf_nan=False
            )
        except ValueError:
            raise ToolError(f"The reply is not JSON, or was cut at max_tokens: {reply[:80]!r}") from None
        return data

    def _keep(self, text: str, result: Any) -> Outcome:
        if fault := best_match(self._validator.iter_errors(result)):
            return Outcome(error=f"The reply breaks the schema at {fault.json_path}: {fault.message[:200]}")
        self._store.put(self._namespace, digest(text), result)
        return Outcome(result)


def _slots(schema: JsonSchema, names: list[str]) -> JsonSchema:
    """An object with one `schema` under each name. Definitions move up, since `$ref` starts at the root."""
    shared = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    slot = {key: value for key, value in schema.items() if key not in shared}
    properties = dict.fromkeys(names, slot)
    return {
        "type": "object",
        "properties": properties,
        "required": names,
        "additionalProperties": False,
    } | shared
