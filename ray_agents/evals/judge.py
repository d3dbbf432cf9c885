"""A model as the grader. Each judgement is a run of its own, so it is capped and journalled like any."""

import json
from dataclasses import replace
from typing import Any

from ray_agents.catalog.levels import load_level
from ray_agents.core.budget import Limits
from ray_agents.core.result import Result
from ray_agents.core.specs import Level
from ray_agents.core.text import clip
from ray_agents.evals.configuration import Configuration, Options
from ray_agents.evals.grading import Grade, overlap
from ray_agents.evals.suite import Task
from ray_agents.evals.templates import prompt

LONGEST_REPLY = 12_000  # characters that the judge reads

_FIELDS: dict[str, dict[str, Any]] = {
    "single": {"verdict": {"type": "string", "enum": ["correct", "incorrect", "not_attempted"]}},
    "set": {
        "found": {"type": "array", "items": {"type": "boolean"}},
        "extra": {"type": "array", "items": {"type": "string"}},
    },
}


def judge_for(kind: str, model: Options) -> Configuration:
    level = desk_level("judge", prompt("judge", task=prompt(f"judge_{kind}")), Limits(2, 0, 0.25, 600))
    schema = object_schema({"reason": {"type": "string"}, **_FIELDS[kind]})
    return Configuration.of(model | {"effort": level, "search": [], "output": schema})


def case_for(task: Task, result: Result) -> str:
    """As JSON, so that no reply can pass itself off as the expected answer."""
    case = {"question": task.question, "expected": task.answers, "reply": clip(result.answer, LONGEST_REPLY)}
    return json.dumps(case, ensure_ascii=False, indent=1)


def read_verdict(task: Task, judged: Result) -> Grade:
    if not isinstance(verdict := judged.output, dict):
        return Grade(
            0,
            error=f"The judge gave no readable verdict, in run {judged.run_id}. {judged.error or ''}".strip(),
        )
    if task.kind == "single":
        attempted = float(verdict["verdict"] != "not_attempted")
        return Grade(float(verdict["verdict"] == "correct"), {"attempted": attempted}, verdict["reason"])
    if len(found := verdict["found"]) != (wanted := len(task.answers)):
        return Grade(0, error=f"The judge ruled on {len(found)} of {wanted} items, in run {judged.run_id}.")
    return overlap(sum(found), sum(found) + len(verdict["extra"]), wanted, verdict["reason"])


def desk_level(name: str, system: str, limits: Limits) -> Level:
    """For an agent that does no research, and so has a system prompt of its own."""
    text = system.replace("{", "{{").replace("}", "}}")
    prompts = load_level("fast@2026-12-25.0").prompts | {"system": text, "reader": text}
    return replace(Level(name, "1"), limits=limits, prompts=prompts)


def object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
