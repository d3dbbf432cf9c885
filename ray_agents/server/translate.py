"""From a request to a run."""

import asyncio
import json
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from ray_agents.config.extensions import caller_tools, schema_of
from ray_agents.config.models import resolve_models
from ray_agents.core.messages import ToolSchema
from ray_agents.core.specs import Level, Skill
from ray_agents.driver.run import Run
from ray_agents.server import functions
from ray_agents.server.callers import Caller
from ray_agents.server.conversation import Conversation, instructions_in, read_conversation
from ray_agents.server.errors import Refusal
from ray_agents.server.policy import ANY_MODEL, OLD_NAMES, Policy
from ray_agents.server.request import (
    WEB_SEARCH,
    Creation,
    Function,
    NamedSchema,
    ObjectFormat,
    SchemaFormat,
    WebSearch,
)
from ray_agents.tools import BUILT_IN

SEARCH_TOKENS = {"low": 1000, "medium": 4000, "high": 8000}
TOOLS = {**dict.fromkeys(WEB_SEARCH, "search"), "fetch_url": "fetch_url", "sandbox": "run_code"}


async def start_run(body: Creation, caller: Caller) -> Run:
    if body.background and not (body.store or body.stream):
        raise Refusal(400, "A background response must be stored, or nobody could read it.", "store")
    policy = caller.service.policy
    level, models = await asyncio.to_thread(_choose, body, policy)  # these threads read files
    talk = await read_conversation(body, caller, level)
    options = await asyncio.to_thread(_options, body, talk, policy, level, models)
    if not (body.background or body.stream) and policy.settings.input_timeout is None:
        options["input_timeout"] = 0  # the client learns the run's id only at the end
    return await caller.start(talk.question, follows=talk.background, **options)


def _choose(body: Creation, policy: Policy) -> tuple[Level, dict[str, Any]]:
    """`model` may name a model, a level, or neither."""
    effort = body.effort or body.preset
    models = body.models or ([body.model] if body.model and body.model not in ANY_MODEL else [])
    if len(models) == 1 and "/" not in models[0]:
        name = models[0].strip().lower().partition("@")[0]
        if name in OLD_NAMES or name in (level.name for level in policy.levels()):
            effort, models = effort or models[0], []
    level = policy.level(effort)
    return level, policy.choose_models(models, level) if models else {}


def _options(
    body: Creation, talk: Conversation, policy: Policy, level: Level, models: dict[str, Any]
) -> dict[str, Any]:
    instructions = [body.instructions, *instructions_in(body)]
    if body.language_preference:
        instructions.append(level.prompts["language"].format(language=body.language_preference.lower()))
    max_tool_calls = 0 if body.tool_choice == "none" else body.max_tool_calls
    level = replace(
        level,
        tools=_tools(body, policy, level),
        opening_search=level.opening_search and not talk.resumed and max_tool_calls != 0,
        reasoning=body.reasoning.effort or level.reasoning,
        max_output_tokens=max(16, body.max_output_tokens or level.max_output_tokens),
    )
    options = {
        **models,
        **body.model_dump(include={"role", "fanout", "wave", "plan", "max_steps", "max_cost"}),
        **_middleware(body, talk, policy, level, models),
        "max_tool_calls": max_tool_calls,
        "instructions": "\n\n".join(filter(None, map(str.strip, instructions))),
        "skills": [Skill(s.name, " ".join(s.description.split()), s.instructions) for s in body.skills],
        "output": _schema(body),
        "labels": {
            "background": json.dumps(body.background),
            "store": json.dumps(body.store),
            "echo": json.dumps(body.model_dump(include={"previous_response_id", "metadata"})),
        },
    }
    for search in (tool for tool in body.tools if isinstance(tool, WebSearch)):
        tokens = search.max_tokens or SEARCH_TOKENS.get(search.search_context_size or "")
        level, filters = replace(level, search_tokens=tokens or level.search_tokens), search.filters
        options |= {
            "domains": filters.search_domain_filter + filters.allowed_domains,
            "recency": filters.search_recency_filter,
            "after": filters.search_after_date_filter,
            "before": filters.search_before_date_filter,
        }
    return options | {"effort": level}


def _tools(body: Creation, policy: Policy, level: Level) -> tuple[str, ...]:
    """The level's, and those listed. Code runs only where the operator offers a level that runs it."""
    listed = [TOOLS[tool.type] for tool in body.tools if tool.type in TOOLS]
    if "run_code" in listed and not any("run_code" in offered.tools for offered in policy.levels()):
        raise Refusal(400, "This server offers no level with a sandbox.", "tools")
    tools = dict.fromkeys([*level.tools, *listed, *(["load_skill"] if body.skills else [])])
    if any(isinstance(tool, WebSearch) and not tool.external_web_access for tool in body.tools):
        ours = policy.settings  # a role may have tools that its level lacks
        roles = (body.role, ours.role, body.fanout, ours.fanout, level.fanout, ours.researchers)
        if any(roles) or "spawn_agent" in tools:
            raise Refusal(400, "`external_web_access: false` needs one lead agent without a role.", "tools")
        tools.pop("fetch_url", None)
    return tuple(tools)


def _middleware(
    body: Creation, talk: Conversation, policy: Policy, level: Level, models: dict[str, Any]
) -> dict[str, Any]:
    settings = policy.settings
    given = (...,) if settings.middleware is None else settings.middleware
    chain = [part for item in given for part in (level.middleware if item in (..., "...") else [item])]
    if body.step_budget_reminder:
        chain.append("reminders")
    elif body.step_budget_reminder is False:
        chain = [item for item in chain if item != "reminders"]

    schemas = [ToolSchema(f.name, f.description, f.parameters) for f in body.tools if isinstance(f, Function)]
    if not (schemas or talk.carried):
        return {"middleware": chain}
    names = [*BUILT_IN, *caller_tools(settings.tools), *(schema.name for schema in schemas)]
    if taken := [schema.name for schema in schemas if names.count(schema.name) > 1]:
        raise Refusal(400, f"The name {taken[0]} is taken by another tool. Rename the function.", "tools")
    if settings.researchers or any(each.fanout or each.plan for each in (body, settings, level)):
        raise Refusal(400, "Functions need one lead agent, so not a fan-out or a plan.", "tools")
    if not (model := models.get("model") or resolve_models(settings, level, ()).specs["main"]).plans:
        raise Refusal(400, f"{model.name} cannot call functions.", "tools")
    own = to_jsonable_python({"functions": schemas, "carried": talk.carried, "passages": talk.passages})
    own["parallel"] = body.parallel_tool_calls
    return {
        "middleware": [functions.NAME, *chain],
        "middleware_options": settings.middleware_options | {functions.NAME: own},
    }


def _schema(body: Creation) -> dict[str, Any] | None:
    if isinstance(body.response_format, SchemaFormat):
        with Refusal.of("response_format"):
            return schema_of(body.response_format.json_schema.value)
    if isinstance(body.text.format, NamedSchema):
        with Refusal.of("text.format"):
            return schema_of(body.text.format.value)
    wants_json = any(isinstance(given, ObjectFormat) for given in (body.response_format, body.text.format))
    return {"type": "object"} if wants_json else None
