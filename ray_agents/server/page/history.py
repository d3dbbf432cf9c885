"""One agent's history, as a fold over its own events: what it asked for, read, heard and said."""

from collections.abc import Iterable, Iterator

from ray_agents.core import events as ev
from ray_agents.core.evidence import Cited, Evidence, Passage, markers, numbers_shown, without_passages
from ray_agents.core.messages import Message, ToolCall
from ray_agents.core.stop_reasons import why_stopped
from ray_agents.core.table import cell_text
from ray_agents.core.text import clip
from ray_agents.findings.sources import labels
from ray_agents.server.page import Json
from ray_agents.server.page.outcome import prose, quote_of

TEXT_SIZE = 8000  # characters
_HEARD = {"task": "Task", "opening": "Opening search", "mail": "Message in", "report": "Report in"}


def history(events: Iterable[ev.Event], with_sources: bool = True) -> list[Json]:
    """Later events only add entries. Without sources, it names what the agent read but holds none of it."""
    return [*_entries(events, with_sources)]


def _entries(events: Iterable[ev.Event], with_sources: bool) -> Iterator[Json]:
    evidence, calls = Evidence(), dict[str | None, ToolCall]()

    def quotes(numbers: Iterable[int], table: Evidence) -> dict[int, Json]:
        found: dict[int, Passage] = {n: passage for n in numbers if (passage := table.get(n))}
        named = labels(found.values())
        return {
            n: {"n": n, **(quote_of(p, named[p]) if with_sources else {"label": named[p]})}
            for n, p in found.items()
        }

    def said(title: str, text: str, table: Evidence) -> Json:
        cited = quotes(markers(text := clip(text, TEXT_SIZE)), table)
        return {"title": title, "prose": prose(text, cited), "citations": cited}

    def passed_on(title: str, cited: Cited) -> Json:
        own = Evidence(evidence.passages)  # so that its numbers are those of what it read
        return said(title, own.adopt(cited.text, Evidence(cited.passages).get), own)

    def given(title: str, message: Message) -> Json:
        text = clip(without_passages(message.text).strip(), TEXT_SIZE)
        read = quotes(sorted(numbers_shown(message.text)), evidence)
        withheld = not with_sources and message.role == "tool" and not message.failed
        return {"title": title, "text": "" if withheld else text, "read": [*read.values()]}

    for event in events:
        match event:
            case ev.PassagesNumbered(passages=passages):
                for passage in passages:
                    evidence.number(passage)
            case ev.ModelReplied(message=message):
                calls |= {call.id: call for call in message.calls}
                if message.calls and message.text.strip():
                    yield said("Note", message.text, evidence)
            case ev.ToolStarted(call=call):  # a person may have changed its arguments
                calls[call.id] = call
            case ev.ToolFinished(message=message) if called := calls.get(message.call_id):
                arguments = {name: clip(cell_text(v), TEXT_SIZE) for name, v in called.arguments.items()}
                yield given(called.name, message) | {"arguments": arguments, "failed": message.failed}
            case ev.MessageAdded(message=message):
                yield given(_HEARD.get(message.tag, "Instruction"), message)
            case ev.AgentSpawned(spec=spec):
                yield passed_on(f"Started {spec.id}", spec.task)
            case ev.MailSent(mail=mail) if mail.kind == "message":
                yield passed_on(f"Message to {mail.to}", mail.body)
            case ev.ContextRewritten():
                yield {"title": "Compaction", "text": "A summary replaced its older history."}
            case ev.Settled(error=error) if error:
                yield {"title": "Model call", "text": error, "failed": True}
            case ev.AgentFinished(report=report):
                ending = {"text": report.error, "failed": bool(report.error)}
                yield passed_on(f"Report: it {why_stopped(report.stop_reason)}", report.answer) | ending
