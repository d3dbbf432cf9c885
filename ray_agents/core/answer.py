"""From an agent's last reply, or the lack of one, to its report."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from ray_agents.core.agent import Agent
from ray_agents.core.citations import attach_matches, dangling, findings_in, remove_links
from ray_agents.core.evidence import Cited, Evidence, Finding, markers
from ray_agents.core.messages import Message
from ray_agents.core.result import Report, StopReason

LISTED_FINDINGS = 30
LISTED_PASSAGES = 5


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


def report_answer(agent: Agent, reason: StopReason) -> Report:
    """Check the last reply's citations and links against what the agent retrieved."""
    state, cited = agent.state, Evidence()
    assert state.last_reply
    text, matched = state.last_reply.message.text.strip(), False
    prose: list[str] = []
    # A report's numbers are its agent's own. The answer may have a sound citation of the same number.
    where = "" if agent.spec.answers else " (in an agent's report)"

    def check(words: str) -> str:
        words, links = remove_links(words, lambda url: _has_seen(agent, url))
        if links:
            agent.warn(f"Removed links that this run never retrieved{where}: {', '.join(links[:5])}")
        if numbers := dangling(words, state.evidence):
            agent.warn(f"Removed citations that point at nothing retrieved{where}: {numbers[:10]}")
        prose.append(cited.adopt(words, state.evidence.get))
        return prose[-1]

    if agent.spec.output is not None:
        # Indented, so that no list of numbers is left looking like a marker.
        text = json.dumps(_map_strings(_parse(text), check), indent=2, ensure_ascii=False)
    else:
        if matched := not markers(text):
            text = attach_matches(text, state.evidence.passages)
        text = check(text)
    passages = tuple(cited.passages)
    agent.record(findings_in(Cited("\n".join(prose), passages), agent.id))
    if state.last_reply.truncated and reason == "answered":
        reason = "max_output_tokens"
    output = None if agent.spec.output is None else json.loads(text)
    return Report(agent.id, "completed", reason, Cited(text, passages), True, matched, output=output)


def report_findings(agent: Agent, reason: StopReason, error: str | None = None) -> Report:
    """With no answer from the model, hand over what it found, or else what it retrieved."""
    first = agent.state.evidence.passages[:LISTED_PASSAGES]
    if not agent.state.findings:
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
        url in m.text for m in agent.state.history if m.role != "assistant" and not m.failed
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
