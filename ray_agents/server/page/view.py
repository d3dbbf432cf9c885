"""A run as the page shows it: a fold over its events, sent as updates that hold only what has changed."""

from collections import defaultdict
from typing import Any

from pydantic_core import to_jsonable_python

from ray_agents.core import events as ev
from ray_agents.core.evidence import strip_markers
from ray_agents.core.progress import Progress
from ray_agents.core.specs import RunSpec
from ray_agents.core.text import clip
from ray_agents.journal import Journal
from ray_agents.server.page.prose import tree_of
from ray_agents.server.page.quotes import surroundings

Json = dict[str, Any]

TASK_SIZE, MESSAGE_SIZE, ACTION_SIZE = 600, 2000, 120  # characters


class View:
    def __init__(self, spec: RunSpec) -> None:
        self._progress = Progress(spec)
        self._sizes: defaultdict[str, list[int | None]] = defaultdict(list)  # None marks a compaction
        self._changed: dict[str, None] = {}
        self._messages: list[Json] = []
        self._draft = ""

    def apply(self, event: ev.Event) -> None:
        if isinstance(event, ev.TextStreamed):
            self._draft = event.text if event.fresh else self._draft + event.text
            return
        self._progress.apply(event)
        self._changed[event.agent] = None
        match event:
            case ev.AgentSpawned(spec=spec):
                self._changed[spec.id] = None
            case ev.ModelReplied(context_tokens=int(tokens)):
                self._sizes[event.agent].append(tokens)
            case ev.ContextRewritten():
                self._sizes[event.agent].append(None)
            case ev.MailSent(mail=mail):
                text = clip(strip_markers(mail.body.text), MESSAGE_SIZE)
                sent = {"from": mail.sender, "to": mail.to, "kind": mail.kind, "text": text}
                self._messages.append(sent | {"seconds": self._progress.seconds})

    def update(self, status: str = "running") -> Json:
        """The run's totals, and the agents and messages that the last update did not have."""
        progress, spec = self._progress, self._progress.spec
        agents = [self._agent(id) for id in self._changed if id in progress.agents]
        messages, self._messages, self._changed = self._messages, [], {}
        return {
            "id": spec.id,
            "question": spec.question,
            "effort": spec.level.pin,
            "model": spec.models["main"].name,
            "status": status,
            "seconds": progress.clock() if status == "running" and progress.seq else progress.seconds,
            "limits": vars(spec.level.limits),
            "usage": vars(progress.usage),
            "agents": agents,
            "messages": messages,
            "draft": strip_markers(self._draft),
        }

    def last_update(self, journal: Journal) -> Json:
        """With the result, if there is one. It blocks, since it reads the sources around the quotes."""
        spec = self._progress.spec
        if not (result := self._progress.result):
            return self.update(journal.find(spec.id).status)
        # Many findings quote one passage, so each is sent once and they name it by its number.
        citations = {c.n: c for c in (*result.citations, *(c for f in result.findings for c in f.citations))}
        around = surroundings(list(citations.values()), spec, journal)
        outcome = {
            "stop_reason": result.stop_reason,
            "error": result.error,
            "warnings": result.warnings,
            "files": result.files,
            "answer": [["pre", result.answer]] if result.output is not None else tree_of(result.answer),
            "cited": [citation.n for citation in result.citations],
            "citations": {n: vars(c) | {"around": around.get(n)} for n, c in citations.items()},
            "findings": [vars(f) | {"citations": [c.n for c in f.citations]} for f in result.findings],
            "conflicts": result.conflicts,
        }
        return self.update(result.status) | {"result": to_jsonable_python(outcome)}

    def _agent(self, id: str) -> Json:
        agent = self._progress.agents[id]
        spec, call = agent.spec, agent.call
        about = str(next(iter(call.arguments.values()), ""))[:ACTION_SIZE] if call else ""
        return vars(agent.summary()) | {
            "usage": vars(agent.usage),
            "limits": vars(spec.limits),
            "task": clip(strip_markers(spec.task.text), TASK_SIZE),
            "action": call and f"{call.name} {about}".strip(),
            "context": self._sizes[id],
            "window": self._progress.spec.models[spec.model].context_window,
        }


def whole_run(run: str, journal: Journal) -> Json:
    view = View(journal.spec(run))
    for event in journal.events(run):
        view.apply(event)
    return view.last_update(journal)
