"""A run's events as spans, by OpenTelemetry's conventions for generative AI."""

import json
import os
from collections import defaultdict
from importlib.metadata import version
from typing import Any

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, TracerProvider

from ray_agents.core import events as ev
from ray_agents.core.progress import Progress
from ray_agents.core.specs import USER, RunSpec
from ray_agents.driver.run import Run

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
MAX_CONTENT = 16_000  # characters
# Where the conventions have another name than we do.
_PROVIDERS = {
    "google": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
    "bedrock": "aws.bedrock",
    "azure": "azure.ai.openai",
}
_FAILURES = {"released": "refused", "unknown": "reply_lost"}


async def trace_run(run: Run, provider: TracerProvider, since: float) -> None:
    spans = _Spans(run.spec, provider.get_tracer("ray_agents", version("ray-agents")), since)
    try:
        async for event in run.events():
            if not isinstance(event, ev.TextStreamed):
                spans.progress.apply(event)
                if event.at >= since:  # what came before a resume was traced by whoever ran it
                    spans.apply(event)
    finally:
        spans.abandon()


class _Spans:
    def __init__(self, run: RunSpec, tracer: Tracer, since: float) -> None:
        self.progress = Progress(run)
        self._run = run
        self._tracer = tracer
        self._now = int(since * 1e9)
        self._capture = os.environ.get(CAPTURE, "").strip().lower() in ("true", "span_only", "span_and_event")
        attributes = {"gen_ai.workflow.name": "research", "ray_agents.effort": run.level.pin}
        root = self._start(
            "invoke_workflow", "research", None, attributes | self._said("input", run.question)
        )
        self._agents = {USER: root}  # an agent's latest span stays here, as its children's parent
        self._calls: defaultdict[str, dict[str, Span]] = defaultdict(dict)  # open ones, by agent and id

    def apply(self, event: ev.Event) -> None:
        self._now, id = int(event.at * 1e9), event.agent
        match event:
            case ev.AgentSpawned(spec=spec):
                self._agent(spec.id)
            case ev.AgentStarted():
                self._end_calls(id, "actor_lost")
                self._agent(id).set_attributes({"ray_agents.node": event.node, "process.pid": event.pid})
            case ev.Reserved(model=model) if model:
                attributes = _model(model) | {"ray_agents.purpose": event.purpose}
                name = attributes["gen_ai.request.model"]
                span = self._start("chat", name, self._agent(id), attributes, SpanKind.CLIENT)
                self._calls[id][event.id] = span
            case ev.Settled() if event.id in self._calls[id]:
                failure = "rate_limited" if event.throttled_for is not None else _FAILURES.get(event.outcome)
                self._end(self._calls[id].pop(event.id), _usage(event), failure)
            case ev.ToolStarted(call=call):
                attributes = {
                    "gen_ai.tool.name": call.name,
                    "gen_ai.tool.call.id": call.id,
                    "gen_ai.tool.type": "extension" if call.name.startswith("mcp__") else "function",
                    **self._content("gen_ai.tool.call.arguments", json.dumps(call.arguments)),
                }
                self._calls[id][call.id] = self._start("execute_tool", call.name, self._agent(id), attributes)
            case ev.ToolFinished(message=message) if message.call_id in self._calls[id]:
                span = self._calls[id].pop(message.call_id)
                result = self._content("gen_ai.tool.call.result", message.text)
                self._end(span, result, "tool_error" if message.failed else None)
            case ev.MessageAdded(message=message) if message.tag == "opening":
                self._note(id, "opening_search", {})
            case ev.ContextRewritten():
                self._note(id, "compaction", {"ray_agents.tokens": self.progress.agents[id].context_tokens})
            case ev.AgentClosing(reason=reason):
                self._note(id, "closing", {"ray_agents.stop_reason": reason})
            case ev.MailSent(mail=mail) if mail.kind == "message":
                self._note(mail.sender, "message", {"ray_agents.to": mail.to})
            case ev.RunResumed():
                self._note(USER, "resumed", {})
            case ev.AgentFinished(report=report):
                self._end_calls(id, "cancelled")
                cost = self.progress.agents[id].usage.cost_usd
                self._finish(id, report.status, report.stop_reason, cost, report.answer.text)
            case ev.RunFinished(result=result):
                self._finish(USER, result.status, result.stop_reason, result.usage.cost_usd, result.answer)

    def abandon(self) -> None:
        """End whatever is still open, as when the run is interrupted."""
        for id, span in reversed(self._agents.items()):
            self._end_calls(id, "interrupted")
            if span.is_recording():
                self._end(span, {}, "interrupted")

    def _agent(self, id: str) -> Span:
        """An agent that is reopened for a follow-up gets a new span."""
        if id == USER or (id in self._agents and self._agents[id].is_recording()):
            return self._agents[id]
        spec = self.progress.agents[id].spec
        attributes = {"gen_ai.agent.id": id, "gen_ai.agent.name": spec.role}
        attributes |= _model(self._run.models[spec.model].name) | self._said("input", spec.task.text)
        parent = self._agents.get(spec.parent) or self._agent(spec.parent)
        self._agents[id] = self._start("invoke_agent", spec.role, parent, attributes)
        return self._agents[id]

    def _start(
        self,
        operation: str,
        name: str,
        parent: Span | None,
        attributes: dict[str, Any],
        kind: SpanKind = SpanKind.INTERNAL,
    ) -> Span:
        attributes = {"gen_ai.operation.name": operation, "gen_ai.conversation.id": self._run.id} | attributes
        context = trace.set_span_in_context(parent) if parent else None
        return self._tracer.start_span(f"{operation} {name}", context, kind, attributes, start_time=self._now)

    def _end(self, span: Span, attributes: dict[str, Any], failure: str | None) -> None:
        span.set_attributes(attributes)
        if failure:
            span.set_attribute("error.type", failure)
            span.set_status(StatusCode.ERROR)
        span.end(self._now)

    def _end_calls(self, agent: str, failure: str) -> None:
        for span in self._calls.pop(agent, {}).values():
            self._end(span, {}, failure)

    def _finish(self, id: str, status: str, reason: str, cost: float, answer: str) -> None:
        # Tokens are on the model calls alone: back ends add them up over a trace.
        attributes = {
            "ray_agents.status": status,
            "ray_agents.stop_reason": reason,
            "ray_agents.cost_usd": cost,
        }
        said = self._said("output", answer)
        self._end(self._agent(id), attributes | said, reason if status == "failed" else None)

    def _note(self, id: str, name: str, attributes: dict[str, Any]) -> None:
        self._agent(id).add_event(f"ray_agents.{name}", attributes, self._now)

    def _content(self, name: str, text: str) -> dict[str, str]:
        return {name: text[:MAX_CONTENT]} if self._capture else {}

    def _said(self, direction: str, text: str) -> dict[str, str]:
        if not self._capture:
            return {}
        speaker = {"role": "user"} if direction == "input" else {"role": "assistant", "finish_reason": "stop"}
        message = {**speaker, "parts": [{"type": "text", "content": text[:MAX_CONTENT]}]}
        return {f"gen_ai.{direction}.messages": json.dumps([message])}


def _model(name: str) -> dict[str, str]:
    provider, _, model = name.partition("/")
    return {"gen_ai.provider.name": _PROVIDERS.get(provider, provider), "gen_ai.request.model": model or name}


def _usage(settled: ev.Settled) -> dict[str, Any]:
    usage: dict[str, Any] = {"ray_agents.cost_usd": settled.cost, "ray_agents.outcome": settled.outcome}
    if tokens := settled.tokens:
        usage["gen_ai.usage.input_tokens"] = tokens.input
        usage["gen_ai.usage.output_tokens"] = tokens.output
        usage["gen_ai.usage.cache_read.input_tokens"] = tokens.cached
        usage["gen_ai.usage.cache_creation.input_tokens"] = tokens.cache_written
    return usage
