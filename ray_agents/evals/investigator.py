"""The investigator: a role on our own loop that reads a regression's traces, and proposes settings."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ray_agents.catalog.roles import load_roles
from ray_agents.core import events as ev
from ray_agents.core.budget import Limits
from ray_agents.core.errors import OverBudget, ToolError
from ray_agents.core.evidence import escape_markers
from ray_agents.core.text import clip
from ray_agents.evals.configuration import Configuration, Options
from ray_agents.evals.judge import desk_level, object_schema
from ray_agents.evals.outcomes import Outcome
from ray_agents.evals.runner import Job, Runner
from ray_agents.evals.selection import Proposal
from ray_agents.evals.sweep import Entry
from ray_agents.evals.templates import FOLDER, prompt
from ray_agents.evals.variants import REASONING

TRACES = 8
TRACE_SIZE, PREVIEW_SIZE, EVENT_SIZE = 16_000, 2000, 600  # characters

# It can change no dollar limit and no prompt, so no page or answer that it read can end up in a level.
_RANGES = {
    "max_steps": (1, 1000),
    "max_tool_calls": (1, 2000),
    "search_tokens": (100, 50_000),
    "max_output_tokens": (256, 128_000),
}
_SETTINGS: dict[str, Any] = {
    "reasoning": {"type": ["string", "null"], "enum": [*REASONING, None]},
    **{
        key: {"type": ["integer", "null"], "minimum": low, "maximum": high}
        for key, (low, high) in _RANGES.items()
    },
}


def investigator_for(model: Options, traces: Sequence[str] = ()) -> Configuration:
    def read_trace(number: int) -> str:
        """Read what the candidate did on one of the listed tasks."""
        if not 1 <= number <= len(traces):
            raise ToolError(f"The tasks are numbered 1 to {len(traces)}.")
        return traces[number - 1]

    options = {
        "effort": desk_level("investigator", prompt("investigator_system"), Limits(6, TRACES, 1.0, 900)),
        "role": load_roles([FOLDER / "investigator.md"])[0]["investigator"],
        "tools": [read_trace],
        "search": [],
        "output": object_schema({"diagnosis": {"type": "string"}, **_SETTINGS}),
    }
    return Configuration.of(model | options)


@dataclass
class Investigator:
    runner: Runner
    model: Options

    async def __call__(self, entries: Sequence[Entry]) -> Proposal:
        def loss(pair: tuple[Outcome, Outcome]) -> tuple[float, float]:
            old, new = pair
            return new.grade.score - old.grade.score, old.usage.cost_usd - new.usage.cost_usd

        worst = sorted(entries[0].comparison.pairs, key=loss)[:TRACES]
        traces = [await self._trace(new) for _, new in worst]
        level = entries[0].configuration.spec.level
        question = prompt(
            "investigation",
            name=entries[0].configuration.name,
            settings=json.dumps({key: (vars(level) | vars(level.limits))[key] for key in _SETTINGS}),
            tried="\n".join(
                f"- {e.configuration.name}: {e.comparison.points} at {e.comparison.times} the cost"
                for e in entries
            ),
            tasks="\n".join(
                f"{n}. {_brief(new)}. The incumbent: {_brief(old)}." for n, (old, new) in enumerate(worst, 1)
            ),
            trace=clip(traces[0], PREVIEW_SIZE),
        )
        job = Job(investigator_for(self.model, traces), "investigation", question)
        await self.runner.run("investigating", [job])
        if not (result := job.result):
            raise OverBudget(
                "The cap does not cover the investigator. Raise it and run the same command again."
            )
        if not isinstance(found := result.output, dict):
            return Proposal(
                f"The investigator gave no readable proposal. {result.error or ''}".strip(), {}, result.run_id
            )
        settings = {key: found[key] for key in _SETTINGS if found[key] is not None}
        return Proposal(found["diagnosis"], settings, result.run_id)

    async def _trace(self, outcome: Outcome) -> str:
        lines = [f"Expected: {'; '.join(outcome.task.answers) or f'{outcome.task.rows} rows'}"]
        async for event in (await self.runner.researcher.get(outcome.run_id)).events():
            lines += (f"{event.agent} {clip(line, EVENT_SIZE)}" for line in _told(event))
        return escape_markers(clip("\n".join(lines), TRACE_SIZE))


def _brief(outcome: Outcome) -> str:
    used, score = outcome.usage, outcome.grade.score
    return f"Score {score:.2g} in {used.steps} steps, for ${used.cost_usd:.4f} ({outcome.stop_reason})"


def _told(event: ev.Event) -> Iterator[str]:
    match event:
        case ev.ModelReplied(message=message, truncated=truncated):
            yield f"{'was cut off at' if truncated else 'said'}: {message.text}"
            yield from (
                f"called {call.name} {json.dumps(call.arguments, ensure_ascii=False)}"
                for call in message.calls
            )
        case ev.MessageAdded(message=message):
            yield f"read: {message.text}"
        case ev.AgentClosing(reason=reason):
            yield f"had to stop: {reason}"
        case ev.AgentFinished(report=report) if report.error:
            yield f"failed: {report.error}"
