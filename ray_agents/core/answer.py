"""From an agent's last reply, or the lack of one, to its report."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from ray_agents.core import events as ev
from ray_agents.core.agent import Agent
from ray_agents.core.budget import FREE, closing_seconds
from ray_agents.core.citations import attach_matches, dangling, remove_links
from ray_agents.core.evidence import Cited, Evidence, Finding, escape_markers, markers
from ray_agents.core.messages import Message
from ray_agents.core.result import Report, StopReason
from ray_agents.core.source_list import drop_source_list
from ray_agents.core.statements import Stated, stated_in, stated_in_json
from ray_agents.core.text import clip, estimate_tokens
from ray_agents.core.verdicts import Verdict

LISTED_FINDINGS = 30
LISTED_PASSAGES = 5
SHOWN_FLAGS = 30


def fault_in(agent: Agent, reply: Message) -> str | None:
    """Why this reply cannot be the answer, in words for the model."""
    if reply.calls:
        return "No more tools can be called."
    if not reply.text.strip():
        return "Your reply was empty, or cut off before any text."
    if agent.spec.output is None:
        return None
    import jsonschema

    try:
        jsonschema.validate(_parse(reply.text), agent.spec.output)
    except (ValueError, RecursionError) as error:
        return f"Your reply is not valid JSON: {error}."
    except jsonschema.ValidationError as error:
        return f"Your reply does not fit the schema at {error.json_path}: {error.message[:300]}."
    return None


async def report_answer(agent: Agent, reason: StopReason, reply: ev.ModelReplied | None = None) -> Report:
    """Check the last reply against what the agent retrieved: its citations, links and statements."""
    reply = reply or agent.state.last_reply
    assert reply
    if reply.truncated and agent.state.draft:
        reply = agent.state.draft
    answer, matched = _sound(agent, reply.message.text, agent.warn)
    checked = await _checked(agent, answer)
    agent.record(Finding(s.text, s.passages, (agent.id,), verdict=v) for s, v in checked if s.passages)
    if reply.truncated and reason == "answered":
        reason = "max_output_tokens"
    output = None if agent.spec.output is None else json.loads(answer.text)
    verdicts = tuple(verdict for _, verdict in checked)
    return Report(agent.id, "completed", reason, answer, True, matched, output=output, verdicts=verdicts)


async def ask_to_mend(agent: Agent) -> bool:
    """Show the agent the flagged statements of its answer, once, if it can afford to write it again."""
    state, reply = agent.state, agent.state.last_reply
    if not (agent.run.level.mend_flags and agent.model.plans and reply) or state.draft or reply.truncated:
        return False
    cost = (agent.model.price or FREE).worst(agent.context_tokens, estimate_tokens(reply.message.text))
    seconds = agent.seconds_left - closing_seconds(agent.spec.limits.timeout)
    if agent.steps_left < 1 or agent.dollars_left < 2 * cost or seconds <= 0:
        return False
    answer, _ = _sound(agent, reply.message.text, lambda _: None)
    flags = [
        f"- {state.evidence.state(Finding(clip(stated.text, 500), stated.passages))}\n"
        f"  Flag: {escape_markers(verdict.flag)}"
        for stated, verdict in await _checked(agent, answer)
        if verdict.flag
    ]
    if flags:
        text = agent.run.prompt("mend", flags="\n".join(flags[:SHOWN_FLAGS]))
        agent.emit(ev.MessageAdded(Message("user", text, pinned=True, tag="flags")))
    return bool(flags)


async def or_draft(agent: Agent, report: Report) -> Report:
    """An answer with flags is better than none, so it stands if the agent did not get to write another."""
    if report.written or not agent.state.draft:
        return report
    if report.error:
        agent.warn(f"{agent.id} could not mend its flagged statements: {report.error}")
    return await report_answer(agent, "answered", agent.state.draft)


def _sound(agent: Agent, text: str, warn: Callable[[str], None]) -> tuple[Cited, bool]:
    """A reply without what the model made up, and whether code had to attach its citations."""
    evidence, cited, matched = agent.state.evidence, Evidence(), False
    # A report's numbers are its agent's own. The answer may have a sound citation of the same number.
    where = "" if agent.spec.answers else " (in an agent's report)"

    def clean(words: str) -> str:
        if numbers := dangling(words, evidence):
            warn(f"Removed citations that point at nothing retrieved{where}: {numbers[:10]}")
        words, links = remove_links(cited.adopt(words, evidence.get), lambda url: _has_seen(agent, url))
        if links:
            warn(f"Removed links that this run never retrieved{where}: {', '.join(links[:5])}")
        return words

    if agent.spec.output is not None:
        # Indented, so that no list of numbers is left looking like a marker.
        text = json.dumps(_map_strings(_parse(text), clean), indent=2, ensure_ascii=False)
    else:
        text = drop_source_list(text.strip(), evidence)
        if matched := not markers(text):
            text = attach_matches(text, evidence.passages)
        text = clean(text)
    return Cited(text, tuple(cited.passages)), matched


async def _checked(agent: Agent, answer: Cited) -> list[tuple[Stated, Verdict]]:
    structured, spec = agent.spec.output is not None, agent.spec
    stated = stated_in_json(answer) if structured else stated_in(answer)
    if not agent.review or (structured and not spec.answers and not agent.run.gives_evidence(spec)):
        return [(each, Verdict()) for each in stated]  # a plan states no facts
    return list(zip(stated, await agent.review(agent, stated), strict=True))


def report_findings(agent: Agent, reason: StopReason, error: str | None = None) -> Report:
    """With no answer from the model, hand over what it found, or else what it retrieved."""
    first = agent.state.evidence.passages[:LISTED_PASSAGES]
    if not agent.state.findings and not agent.state.draft:
        agent.record(Finding(" ".join(p.text.split()), (p,), (agent.id,)) for p in first)
    answer = list_findings(agent.state.findings, reason)
    return Report(agent.id, "failed" if error else "completed", reason, answer, error=error)


def list_findings(findings: Sequence[Finding], reason: StopReason) -> Cited:
    opening = f"The research stopped ({reason}) before an answer was written."
    if not findings:
        return Cited(f"{opening} Nothing had been found.")
    cited = Evidence()
    lines = [f"- {cited.state(finding)}" for finding in findings[:LISTED_FINDINGS]]
    return Cited("\n".join([f"{opening} Found so far:", "", *dict.fromkeys(lines)]), tuple(cited.passages))


def _has_seen(agent: Agent, url: str) -> bool:
    return any(url in p.url or url in p.text for p in agent.state.evidence.passages) or any(
        url in m.text
        for m in agent.state.history
        if m.role != "assistant" and not m.failed and m.tag != "flags"
    )


def _parse(text: str) -> Any:
    fenced = re.search(r"^```(?:json)?\s*\n(.*?)\n```", text, re.DOTALL | re.MULTILINE)
    return json.loads(fenced[1] if fenced else text)


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str():
            return change(value)
        case list():
            return [_map_strings(item, change) for item in value]
        case dict():
            return {key: _map_strings(item, change) for key, item in value.items()}
    return value
