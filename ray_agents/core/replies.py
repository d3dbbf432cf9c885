"""Making sense of a model's reply: mending what is certain, and naming what cannot be the answer."""

import json
import re
import secrets
from dataclasses import replace
from typing import Any

from ray_agents.core.agent import Agent
from ray_agents.core.answer import fault_in
from ray_agents.core.evidence import markers
from ray_agents.core.messages import JsonSchema, Message, Reply
from ray_agents.core.text_calls import calls_in

LONGEST_ANNOUNCEMENT = 2000  # characters

# "I will search" in the languages that open models write most. In any other, only a closing colon tells.
_INTENT = re.compile(
    r"\b(?:let me|let['’]s|(?:i|we)(?:['’]ll| will| shall| need to| should| must| have to|(?:['’]m| am| are)"
    r" going to))(?: (?!not\b|know\b|never\b)[\w']+,?){0,4}?"
    r" (?:search|look|check|fetch|find|query|call|use|run|consult|research|perform|retrieve|gather)\b"
    r"|^(?:now |i(?:['’]m| am) (?:now )?)?(?:searching|looking (?:\w+ )?up|fetching)"
    r"(?: (?:for|the|that|it)\b(?!.*\b(?:found|gave|shows?|\w+ed (?:no|that))).*)?\W*$"
    r"|\b(?:ich (?:werde|muss)|lass mich)\b.*(?:suche|nachs|recherch)|^ich suche\b"
    r"|\b(?:je vais|voy a|vou|déjame|laissez-moi)\b.*\b(?:(?:re)?cherch|busc|procur|pesquis|consult)"
    r"|(?:我来|我将|让我|我需要|我先).*(?:搜索|查)|(?:検索し|調べ)(?:てみ)?ます|검색.*겠습니다"
    r"|\bя (?:поищу|найду)",
    re.IGNORECASE,
)
_STILL_PLANNING = re.compile(r"^(?:[-*•]|\d+[.)])|\b(?:will|wait|moment|then|once|hold on)\b|['’]ll\b", re.I)
_JSON_TYPES = {dict: "object", list: "array", bool: "boolean", int: "integer", float: "number"}


def mended(agent: Agent, reply: Reply) -> Message:
    """The reply with its calls ready to run: taken out of its text, decoded, and each with its own id."""
    message, schemas = reply.message, _schemas(agent)
    is_data = agent.spec.output is not None and not fault_in(agent, message)
    if not (message.calls or is_data) and (written := calls_in(message.text, schemas)) and written.calls:
        message = Message("assistant", written.lead_in, written.calls)
    taken, calls = set(), []
    for call in message.calls:
        usable = call.id.replace("-", "").replace("_", "").isalnum() and call.id.isascii()
        if not usable or call.id in taken or call.id in agent.state.call_ids:
            call = replace(call, id=f"call_{secrets.token_hex(6)}")
        if reply.truncated:
            call = replace(call, problem=agent.run.prompt("cut_off"))
        taken.add(call.id)
        schema = schemas.get(call.name, {})
        arguments = _decoded(call.arguments, schema, schema)
        calls.append(call if arguments == call.arguments else replace(call, arguments=arguments))
    return message if message.calls == tuple(calls) else replace(message, calls=tuple(calls))


def why_no_answer(agent: Agent, message: Message, truncated: bool) -> str | None:
    """Why this reply cannot be the answer, in words for the model."""
    fault, schemas = fault_in(agent, message), _schemas(agent)
    if fault or not schemas or agent.spec.output is not None:
        return fault
    if calls_in(message.text, schemas):
        return agent.run.prompt("call_as_text")
    return agent.run.prompt("announced") if not truncated and only_announces(message.text) else None


def only_announces(text: str) -> bool:
    """Whether a reply cites nothing, and ends by saying what its writer is about to look up."""
    if len(text) > LONGEST_ANNOUNCEMENT or markers(text):
        return False
    if text.rstrip().endswith((":", "：")):
        return True
    for sentence in reversed(re.split(r"(?<=[^\d][.!?])\s+|(?<=\d{3}[.!?])\s+|(?<=[。！])|\n", text)):
        sentence = sentence.strip()
        if _INTENT.search(sentence) and not re.search(r"\bif (?:you|i)\b|\?$", sentence, re.IGNORECASE):
            return True
        if sentence and not _STILL_PLANNING.search(sentence):
            break
    return False


def _schemas(agent: Agent) -> dict[str, JsonSchema]:
    return {name: tool.schema.parameters for name, tool in agent.tools.items()} if agent.model.plans else {}


def _decoded(value: Any, schema: Any, root: JsonSchema) -> Any:
    """Where the schema wants no text, a string that holds JSON of a type that it wants is that value."""
    if not isinstance(value, str | dict | list):
        return value
    options = _options(schema, root)
    if isinstance(value, str) and (types := _types(options)) and "string" not in types:
        try:
            parsed = json.loads(value, parse_constant=int)
        except (ValueError, RecursionError):
            return value
        kind = _JSON_TYPES.get(type(parsed), "null" if parsed is None else "string")
        value = parsed if kind in types or (kind == "integer" and "number" in types) else value
    if isinstance(value, list) and (items := [option["items"] for option in options if "items" in option]):
        return [_decoded(item, {"anyOf": items}, root) for item in value]
    if isinstance(value, dict) and (objects := [option for option in options if "properties" in option]):
        return {
            key: _decoded(item, {"anyOf": [o["properties"].get(key, {}) for o in objects]}, root)
            for key, item in value.items()
        }
    return value


def _options(schema: Any, root: JsonSchema, depth: int = 8) -> list[JsonSchema]:
    """The plain schemas that a value may fit, with unions and references opened."""
    if not isinstance(schema, dict) or not depth:
        return [{}]
    if isinstance(target := schema.get("$ref"), str):
        defined = root.get("$defs") or root.get("definitions") or {}
        return _options(defined.get(target.rpartition("/")[2]), root, depth - 1)
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return [option for branch in branches for option in _options(branch, root, depth - 1)]
    return [schema]


def _types(options: list[JsonSchema]) -> set[str]:
    stated = [option.get("type", "string") for option in options]  # without a type, text is allowed
    return {kind for kinds in stated for kind in ([kinds] if isinstance(kinds, str) else kinds)}
