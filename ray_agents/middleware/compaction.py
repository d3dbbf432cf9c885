"""Swapping a long history for a summary of it, and for the facts that code knows.

The new history holds user messages only. So it has no call to lose its result, and no reasoning whose
signature a provider could refuse.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ray_agents.core.agent import Agent, Middleware
from ray_agents.core.errors import ModelError, OverBudget, UsageError
from ray_agents.core.evidence import escape_markers, markers, numbers_shown, render, replace_markers
from ray_agents.core.host import ListAgents
from ray_agents.core.messages import Message
from ray_agents.core.meter import CallInfo, message_bytes, request_bytes
from ray_agents.core.shrink import flatten
from ray_agents.core.specs import ModelSpec
from ray_agents.core.text import clip, estimate_tokens
from ray_agents.middleware.caching import sharing_prefix, uses_cache

LEAST_ROOM = 600  # tokens beside what must stay; with fewer, every step would end in a compaction
FRAME = 150  # tokens of our own words around what is kept
LONGEST_SUMMARY = 3000  # tokens
TIER_SHARE = 0.8  # of a price tier, which leaves room under it for the step that passes the trigger
MAX_TASK = 2000  # characters of the task that the summariser reads


@dataclass(frozen=True)
class Compaction(Middleware):
    """Compacts at `threshold` tokens, at three quarters of the window, or when a provider refuses the size.

    Args:
        small: Have the small model write the summary, and not the agent's own.
        below_tier: Compact sooner, and summarise in pieces, if longer requests have a higher price.
    """

    threshold: int = 150_000
    small: bool = False
    below_tier: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.threshold, int) or self.threshold < 1:
            raise UsageError(f"Compaction's threshold must be a number of tokens, not {self.threshold!r}.")
        for name, value in (("small", self.small), ("below_tier", self.below_tier)):
            if not isinstance(value, bool):
                raise UsageError(f"Compaction's {name} must be true or false, not {value!r}.")

    async def rewrite(self, agent: Agent, history: tuple[Message, ...]) -> tuple[Message, ...]:
        if agent.model.plans and (room := self._room(agent, history)):
            return await self._compact(agent, history, _Room(room // 2 - FRAME))
        return history

    def _room(self, agent: Agent, history: Sequence[Message]) -> int:
        """The tokens between what must stay and the trigger, or 0 if it is no time to compact."""
        window = agent.model.context_window
        if not (agent.overflowed or agent.state.replies):
            return 0
        size, ceiling = agent.context_tokens, window * 3 // 4
        threshold = min(self.threshold, int(self._cheap_window(agent.model) * TIER_SHARE))
        if not agent.overflowed and size <= min(threshold, ceiling):
            return 0
        fixed = request_bytes(agent.request(m for m in history if m.pinned)) // 4
        # A long task or many skills move the trigger up, as far as the window allows.
        trigger = min(max(threshold, fixed + max(fixed // 2, LEAST_ROOM)), ceiling)
        if not agent.overflowed and size <= trigger:
            return 0
        room = trigger - fixed
        if agent.overflowed:  # the window is smaller than we were told, or the text is denser
            room = min(room, message_bytes(m for m in history if not m.pinned) // 4)
        if room >= LEAST_ROOM:
            return room
        if size > window:  # some servers would cut the request and say nothing
            raise ModelError("The prompt, the task and the loaded skills fill the window.", "overflow")
        return 0

    def _cheap_window(self, model: ModelSpec) -> int:
        tiers = model.price.tiers if model.price and self.below_tier else ()
        return min([model.context_window, *(start for start, _ in tiers)])

    async def _compact(
        self, agent: Agent, history: tuple[Message, ...], room: "_Room"
    ) -> tuple[Message, ...]:
        pinned = [Message("user", m.text, pinned=True, tag=m.tag) for m in history if m.pinned]
        loose = [m for m in history if not m.pinned and not m.tag.startswith(("compaction", "reminder"))]
        count = 1 + sum(int(m.tag.split()[1]) for m in history if m.tag.startswith("compaction "))

        tokens = min(room.tokens // 3, LONGEST_SUMMARY)
        notes = await self._ask_in_context(agent, history, tokens) or await self._notes(agent, loose, tokens)
        notes = replace_markers(notes, lambda n: n if agent.state.evidence.get(n) else None)
        notes = _quoted(_shorten(notes, tokens))
        room.tokens -= estimate_tokens(notes)
        last_step = max((n for n, m in enumerate(loose) if m.role == "assistant"), default=0)
        sent = [m.text for m in reversed(loose) if m.tag == "mail"]
        mail = room.take((_whole_lines(text, room.tokens // 8) for text in sent), 1 / 4)[::-1]
        carried = await _carried(agent, room)
        latest = _latest([m for m in loose[last_step:] if m.tag not in ("mail", "summary")], room)
        shown = numbers_shown("\n".join([latest, *mail, *(m.text for m in pinned)]))
        cited = _cited(agent, [n for n in markers(f"{notes}\n{carried}") if n not in shown], room)

        prompt = agent.run.prompt
        rest = prompt("compaction", carried=f"{carried}\n\n{cited}", budget=_budget(agent), count=count)
        return (
            *pinned,
            *(Message("user", text, tag="mail") for text in mail),
            Message("user", prompt("compaction_summary", notes=notes), tag="summary"),
            *([Message("user", prompt("compaction_latest", latest=latest), tag="latest")] if latest else []),
            Message("user", rest, tag=f"compaction {count}"),
        )

    async def _ask_in_context(self, agent: Agent, history: tuple[Message, ...], tokens: int) -> str:
        """Notes from one more turn of the conversation, which is read from the cache. Empty if that fails."""
        measured = agent.state.measured
        cached = uses_cache(agent) and measured.model == agent.model.name
        fits = not agent.overflowed and agent.context_tokens + 2 * tokens < agent.model.context_window
        if self.small or not (cached and fits):
            return ""
        asking = Message("user", agent.run.prompt("compaction_request", words=tokens // 2))
        request = sharing_prefix(agent, replace(agent.request((*history, asking)), final=True))
        try:
            reply = await agent.meter.complete(request, [agent.model], CallInfo("compaction", measured))
        except (ModelError, OverBudget):
            return ""
        return "" if reply.message.calls or reply.truncated else reply.message.text.strip()

    async def _notes(self, agent: Agent, messages: list[Message], tokens: int) -> str:
        window = self._cheap_window(agent.run.models["small"] if self.small else agent.model)
        if agent.overflowed:  # the true window is no larger than what was refused
            window = min(window, agent.context_tokens)
        try:
            return await self._summarise(agent, "", clip(flatten(messages).text, 12 * window), tokens, window)
        except (ModelError, OverBudget) as error:
            agent.warn(f"Compaction shortened old results, since no summary could be written: {error}")
        return flatten(
            replace(m, text=m.text.partition("\n")[2] if m.tag == "summary" else clip(m.text, 200))
            for m in messages
        ).text

    async def _summarise(self, agent: Agent, notes: str, record: str, tokens: int, window: int) -> str:
        """Bring `notes` up to date with `record`, which is read in halves if it does not fit."""
        prompt = agent.run.prompt(
            "compaction_summarise",
            task=clip(agent.task, MAX_TASK),
            record=f"{notes}\n\n{record}".strip(),
            words=tokens // 2,
        )
        divisible = len(record) > MAX_TASK
        if estimate_tokens(prompt) <= window * 4 // 5 or not divisible:
            try:
                written = await agent.complete(
                    prompt, purpose="compaction", small=self.small, max_tokens=min(window // 6, 8192)
                )
                if not written.strip():
                    raise ModelError("The model's summary was empty.")
                return written
            except ModelError as error:
                if error.kind != "overflow" or not divisible:
                    raise
        half = len(record) // 2
        half = max(half, record.find("\n", half, half * 3 // 2))
        notes = _shorten(await self._summarise(agent, notes, record[:half], tokens, window), tokens)
        return await self._summarise(agent, notes, record[half:], tokens, window)


@dataclass
class _Room:
    tokens: int

    def take(self, texts: Iterable[str], share: float) -> list[str]:
        """Those of `texts`, most wanted first, that fit in this share of what is left."""
        taken, floor = [], self.tokens * (1 - share)
        for text in filter(None, texts):
            if self.tokens - (size := estimate_tokens(text) + 1) >= floor:
                taken.append(text)
                self.tokens -= size
        return taken

    def listing(self, heading: str, items: Iterable[str], share: float) -> str:
        """A list, of which the last items matter most."""
        lines = list(dict.fromkeys(f"- {' '.join(item.split())}" for item in items))
        kept = self.take(reversed(lines), share)[::-1]
        more = f" ({len(kept)} of {len(lines)})" if len(kept) < len(lines) else ""
        return "\n".join([f"{heading}{more}:", *kept]) if lines else ""


async def _carried(agent: Agent, room: _Room) -> str:
    """What must not depend on the summary."""
    state = agent.state
    team = await agent.host.ask(ListAgents()) if "spawn_agent" in agent.tools else []
    children = sorted((a for a in team if a.parent == agent.id), key=lambda a: a.stop_reason is None)
    agent.number([passage for finding in state.findings for passage in finding.passages])

    def asked(tool: str, argument: str) -> list[str]:
        return [
            escape_markers(str(c.arguments.get(argument))) for c in state.calls.values() if c.name == tool
        ]

    lists = [
        room.listing("Your children", (f"{child.id}: {child.status}" for child in children), 1 / 4),
        room.listing("Your findings", map(state.evidence.state, state.findings), 1 / 4),
        room.listing("Pages visited", asked("fetch_url", "url"), 1 / 6),
        room.listing("Searches made", asked("search", "query"), 1 / 12),
    ]
    return "\n\n".join(filter(None, lists))


def _latest(messages: list[Message], room: _Room) -> str:
    """The last step, whose results the model has yet to read. Short ones leave their share to the long."""
    texts = [_quoted(flatten([m]).text) if m.role == "assistant" else m.text for m in messages]
    left = room.tokens * 2 // 3
    for done, n in enumerate(sorted(range(len(texts)), key=lambda n: len(texts[n]))):
        texts[n] = _whole_lines(texts[n], left // (len(texts) - done))
        left -= estimate_tokens(texts[n])
    return "\n\n".join(room.take(texts, 1))


def _cited(agent: Agent, numbers: list[int], room: _Room) -> str:
    passages = {n: passage for n in numbers if (passage := agent.state.evidence.get(n))}
    return render((n, p) for n, p in passages.items() if room.take([render([(n, p)])], 1))


def _budget(agent: Agent) -> str:
    left = {
        "{:.0f} steps": agent.steps_left,
        "{:.0f} tool calls": agent.tool_calls_left,
        "${:.3g}": agent.dollars_left,
        "{:.0f} seconds": agent.seconds_left,
    }
    return ", ".join(unit.format(n) for unit, n in left.items() if n < math.inf) or "no limit"


def _quoted(text: str) -> str:
    """Mark each line as a model's words, so that none can pass for a passage or for a source's name."""
    return "\n".join(f"> {line.removeprefix('> ')}" for line in text.splitlines() if line.strip())


def _shorten(text: str, tokens: int) -> str:
    return clip(text, len(text) * tokens // max(1, estimate_tokens(text)))


def _whole_lines(text: str, tokens: int) -> str:
    """The start of `text`. A passage is whole or absent, since one that is shown is never shown again."""
    if estimate_tokens(text) <= tokens:
        return text
    start = text.encode(errors="replace")[: max(0, tokens - 6) * 4].decode(errors="ignore")
    before, _, last = start.rpartition("\n")
    return f"{before if last.startswith('[') else start}\n(the rest was cut)" if start else ""
