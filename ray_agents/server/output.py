"""A response and its stream of events, as one fold over a run's journal.

So an event has the same number for every reader and after a restart. The answer is sent once it is
final: until then it can start over, and its citations and links are still to be checked.
"""

import json
import re
from collections.abc import AsyncIterator, Iterator
from typing import Any

from ray_agents.core import events as ev
from ray_agents.core.errors import RayAgentsError
from ray_agents.core.evidence import Passage
from ray_agents.core.findings import Statement
from ray_agents.core.input import InputRequest
from ray_agents.core.markers import find_markers
from ray_agents.core.messages import ToolCall
from ray_agents.core.result import Result
from ray_agents.core.specs import RunSpec
from ray_agents.driver.run import Run
from ray_agents.server.service import Service
from ray_agents.server.usage import Bill

Json = dict[str, Any]

UNCITED_RESULTS = 50  # listed after the cited ones
_PIECE = re.compile(r".{1,80}(?:\s|\Z)|.{1,80}", re.DOTALL)


def call_id(run: str, index: int) -> str:
    return f"call_{run}_{index}"


def snapshot(spec: RunSpec, started: float, status: str) -> Json:
    """A response with no output yet."""
    return {
        "id": f"resp_{spec.id}",
        "object": "response",
        "created_at": int(started),
        "status": status,
        "model": spec.models["main"].name,
        "effort": spec.level.pin,
        "preset": spec.level.pin,
        "background": spec.labels.get("background") == "true",
        "store": spec.labels.get("store") != "false",
        **json.loads(spec.labels.get("echo", "{}")),
        "output": [],
        "error": None,
        "usage": None,
        # OpenAI's type requires these three.
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def input_request(request: InputRequest) -> Json:
    return {"object": "input_request"} | {name: v for name, v in vars(request).items() if name != "call_id"}


async def stream_of(run: Run, service: Service, drafts: bool = False) -> AsyncIterator[list[Json]]:
    """The events, in the groups that come together. The last one holds the whole response."""
    fold, number = _Fold(run.spec), -1

    def numbered(events: Iterator[Json]) -> Iterator[Json]:
        nonlocal number
        for event in events:
            number += 1
            yield {**event, "type": f"response.{event['type']}", "sequence_number": number}

    try:
        async for event in service.events(run):
            if isinstance(event, ev.TextStreamed):
                if drafts:  # never journalled, so they take no number of their own
                    draft = {"delta": event.text, "restart": event.fresh, "sequence_number": number}
                    yield [{"type": "response.draft.delta", **draft}]
            elif events := list(numbered(fold.apply(event))):
                yield events
        ending = fold.end(fold.result or await run.result())
    except RayAgentsError as error:
        ending = fold.fail(snapshot(run.spec, fold.started, "failed"), "interrupted", str(error))
    yield list(numbered(ending))


async def final_response(run: Run, service: Service) -> Json:
    groups = [group async for group in stream_of(run, service)]
    response: Json = groups[-1][-1]["response"]
    return response


class _Fold:
    def __init__(self, spec: RunSpec) -> None:
        self.spec = spec
        self.started = 0.0
        self.bill = Bill(spec)
        self.result: Result | None = None
        self.lead: str | None = None
        self.unanswered: list[ToolCall] = []  # the lead's
        self.queries: dict[str, None] = {}
        self.retrieved: dict[Passage, None] = {}
        self.output: list[Json] = []

    def apply(self, event: ev.Event) -> Iterator[Json]:
        self.bill.apply(event)
        match event:
            case ev.RunStarted():
                self.started = event.at
                yield {"type": "created", "response": snapshot(self.spec, event.at, "queued")}
                yield {"type": "in_progress", "response": snapshot(self.spec, event.at, "in_progress")}
                yield {"type": "reasoning.started"}
            case ev.AgentSpawned(spec=agent) if agent.answers:
                self.lead = agent.id
            case ev.ModelReplied(message=message) if event.agent == self.lead:
                self.unanswered = list(message.calls)
            case ev.ToolFinished(message=message) if event.agent == self.lead:
                self.unanswered = [call for call in self.unanswered if call.id != message.call_id]
            case ev.ToolStarted(call=ToolCall(name="search", arguments={"query": str(query)})):
                self.queries[query] = None
                yield {"type": "reasoning.search_queries", "queries": [query], "agent": event.agent}
            case ev.ToolStarted(call=ToolCall(name="fetch_url", arguments={"url": str(url)})):
                yield {"type": "reasoning.fetch_url_queries", "urls": [url], "agent": event.agent}
            case ev.PassagesNumbered(passages=passages):
                self.retrieved |= dict.fromkeys(passages)
            case ev.RunFinished():
                self.result = event.result
            case ev.InputRequested(request=request):
                yield {"type": "input_request.opened", "input_request": input_request(request)}
            case ev.InputGiven(reply=reply):
                yield {"type": "input_request.closed", "id": reply.request, "decision": reply.decision}
            case ev.SkillLoaded(name=name):
                yield {"type": "skill.loaded", "name": name, "agent": event.agent}
                yield from self._item({"type": "skill_loaded", "name": name})

    def end(self, result: Result) -> Iterator[Json]:
        # A marker's number is the id of its result, so results are listed only once the answer has them.
        cited = [Passage(c.url, c.title, c.quote) for c in result.citations]
        passages = [*dict.fromkeys([*cited, *self.retrieved])][: len(cited) + UNCITED_RESULTS]
        results = [
            {"id": n, "url": p.url, "title": p.title, "snippet": p.text} for n, p in enumerate(passages, 1)
        ]
        if results:
            yield {"type": "reasoning.search_results", "results": results}
            yield from self._item({"type": "search_results", "queries": [*self.queries], "results": results})
        yield {"type": "reasoning.stopped"}

        cut_short = {"max_output_tokens": "max_output_tokens", "refused": "content_filter"}.get(
            result.stop_reason
        )
        status: str = "incomplete" if cut_short else result.status
        unfit = False
        if result.stop_reason == "function_call":
            for index, call in enumerate(self.unanswered):
                yield from self._function_call(call, call_id(result.run_id, index))
        elif not (unfit := self.spec.output is not None and result.output is None):
            yield from self._message(result, "completed" if status == "completed" else "incomplete")

        response = snapshot(self.spec, self.started, status) | {
            "model": result.model,
            "output": self.output,
            "usage": self.bill.usage(result.usage),
            "incomplete_details": {"reason": cut_short} if cut_short else None,
            "stop_reason": result.stop_reason,
            "warnings": result.warnings,
            "statements": [*map(_statement, result.statements)],
        }
        if status == "failed":
            yield from self.fail(response, "server_error", result.error or "The run failed.")
        elif unfit and status != "cancelled":
            message = f"The run stopped ({result.stop_reason}) without an answer that fits the schema."
            yield from self.fail(response, "upstream_structured_output_failed", message)
        else:
            yield {"type": status, "response": response}

    def fail(self, response: Json, code: str, message: str) -> Iterator[Json]:
        error = {"type": code, "code": code, "message": message}
        response = response | {"status": "failed", "output": self.output, "error": error}
        yield {"type": "failed", "error": error, "response": response}

    def _message(self, result: Result, status: str) -> Iterator[Json]:
        text, notes = result.answer, list(_annotations(result))
        part = {"type": "output_text", "text": text, "annotations": notes, "logprobs": []}
        steps: list[Json] = [
            {"type": "content_part.added", "part": part | {"text": "", "annotations": []}},
            *(
                {"type": "output_text.delta", "delta": piece, "logprobs": []}
                for piece in _PIECE.findall(text)
            ),
            *(
                {"type": "output_text.annotation.added", "annotation_index": index, "annotation": note}
                for index, note in enumerate(notes)
            ),
            {"type": "output_text.done", "text": text, "logprobs": []},
            {"type": "content_part.done", "part": part},
        ]
        item = {"type": "message", "role": "assistant", "status": status, "content": [part]}
        opened = {"status": "in_progress", "content": []}
        return self._item(item, opened, *(step | {"content_index": 0} for step in steps))

    def _function_call(self, call: ToolCall, id: str) -> Iterator[Json]:
        text = json.dumps(call.arguments, ensure_ascii=False)
        return self._item(
            {
                "type": "function_call",
                "call_id": id,
                "name": call.name,
                "arguments": text,
                "status": "completed",
            },
            {"status": "in_progress", "arguments": ""},
            {"type": "function_call_arguments.delta", "delta": text},
            {"type": "function_call_arguments.done", "name": call.name, "arguments": text},
        )

    def _item(self, item: Json, opened: Json | None = None, *steps: Json) -> Iterator[Json]:
        """`opened` is how the item differs as it is added, and `steps` fill it in."""
        index = len(self.output)
        prefix = {"message": "msg", "function_call": "fc"}.get(item["type"], "item")
        self.output.append(item := {"id": f"{prefix}_{self.spec.id}_{index}", **item})
        yield {"type": "output_item.added", "output_index": index, "item": item | (opened or {})}
        for step in steps:
            yield step | {"output_index": index, "item_id": item["id"]}
        yield {"type": "output_item.done", "output_index": index, "item": item}


def _annotations(result: Result) -> Iterator[Json]:
    for start, end, numbers in find_markers(result.answer):
        stated = next((each for each in result.statements if each.start <= start < each.end), None)
        cited = [*(stated.citations if stated else ()), *result.citations]
        if citation := next((citation for citation in cited if [citation.n] == numbers), None):
            yield {
                "type": "url_citation",
                "url": citation.url,
                "title": citation.title,
                "start_index": start,
                "end_index": end,
                "quote": citation.quote,
                "span": citation.span,
                "label": citation.label,
                "source_status": citation.source_status,
            } | ({"support": stated.support, "flag": stated.flag} if stated else {})


def _statement(stated: Statement) -> Json:
    """Its indexes are those of the message's text, as an annotation's are."""
    names = ("text", "support", "score", "flag", "unsupported_figures")
    place = {
        "start_index": stated.start,
        "end_index": stated.end,
        "citations": [c.n for c in stated.citations],
    }
    return {name: getattr(stated, name) for name in names} | place
