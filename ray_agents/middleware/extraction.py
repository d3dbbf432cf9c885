"""Passing on only those passages of a fetched page that bear on the task."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Literal

import anyio

from ray_agents.core.agent import Agent, CallTool, Middleware
from ray_agents.core.errors import ModelError, OverBudget, UsageError
from ray_agents.core.evidence import Passage, markers, render
from ray_agents.core.messages import ToolCall
from ray_agents.core.text import clip, estimate_tokens
from ray_agents.core.tool_output import ToolOutput

SHORT_PAGE = 400  # tokens; choosing among so few would cost more than it saves
MAX_CALLS = 4  # for one page
REPLY_TOKENS = 4096  # the reply is a few numbers, but some models think first whatever they are told
MAX_TASK = 2000  # characters
_ONLY_NUMBERS = re.compile(r"(?:[\W\d]|and|passages?|numbers?|json|none)*", re.IGNORECASE)


@dataclass(frozen=True)
class Extraction(Middleware):
    """The small model points at passages by number, so what the agent reads is the page's own words.

    Args:
        method: "lexical" never calls the small model. "auto" does, unless it is local or cannot plan.
        max_passages: The most that the model may choose from one page.
        ranked_passages: How many the ranker keeps.
        read_tokens: The most of one page that the model reads. Of a longer page it gets the best ranked.
        timeout: Seconds that the model may take over one page, before the ranker takes over.
    """

    method: Literal["auto", "model", "lexical"] = "auto"
    max_passages: int = 8
    ranked_passages: int = 4
    read_tokens: int = 60_000
    timeout: float = 60

    def __post_init__(self) -> None:
        if self.method not in ("auto", "model", "lexical"):
            raise UsageError(f"The method of extraction is auto, model or lexical, not {self.method!r}.")
        for name in ("max_passages", "ranked_passages", "read_tokens"):
            if not isinstance(value := getattr(self, name), int) or value < 1:
                raise UsageError(f"Extraction's {name} must be a whole number above 0, not {value!r}.")
        if not isinstance(self.timeout, int | float) or not self.timeout > 0:
            raise UsageError(f"Extraction's timeout must be some seconds, not {self.timeout!r}.")

    async def call_tool(self, agent: Agent, call: ToolCall, proceed: CallTool) -> ToolOutput:
        output = await proceed(call)
        page = output.page
        if len(page) < 2 or sum(map(_tokens, page)) <= SHORT_PAGE:
            return output
        from ray_agents.retrieval.semantic import rank_page

        asked = str(call.arguments.get("focus") or "").strip()
        focus = asked or _last_query(agent)
        ranked = await rank_page(agent, asked or f"{focus}\n{agent.task}", page)
        chosen = await self._choose(agent, page, ranked, focus)
        best = chosen[: self.max_passages] if chosen else ranked[: self.ranked_passages]
        kept = sorted(_fitting(best, page, agent.model.context_window // 6))
        note = agent.run.prompt(
            "extraction_none" if chosen == [] else "extraction_kept", kept=len(kept), total=len(page)
        )
        return replace(output, text=f"{output.text} {note}".strip(), passages=tuple(page[n] for n in kept))

    async def _choose(
        self, agent: Agent, page: Sequence[Passage], ranked: list[int], focus: str
    ) -> list[int] | None:
        """The model's choice, best first, or None if the ranker must do the job."""
        small = agent.run.models["small"]
        slow = small.provider == "local" or not small.plans  # a CPU reads some 30 tokens a second
        if self.method == "lexical" or (self.method == "auto" and slow):
            return None
        task = clip(agent.task, MAX_TASK)
        if focus:
            task = agent.run.prompt("extraction_focus", task=task, focus=clip(focus, MAX_TASK))
        dearer = small.price.tiers[0][0] if small.price and small.price.tiers else small.context_window
        size = min(small.context_window, dearer) * 3 // 5
        parts = _split(sorted(_fitting(ranked, page, min(self.read_tokens, MAX_CALLS * size))), page, size)
        with anyio.move_on_after(self.timeout):
            choices = await asyncio.gather(*(self._ask(agent, page, part, task) for part in parts))
            merged = [n for row in zip_longest(*filter(None, choices)) for n in row if n is not None]
            return merged or (None if None in choices else [])
        agent.warn(f"Extraction ranked by words, since {small.name} took over {self.timeout:g} seconds.")
        return None

    async def _ask(
        self, agent: Agent, page: Sequence[Passage], part: list[int], task: str
    ) -> list[int] | None:
        small = agent.run.models["small"]
        shown = render((n + 1, page[n]) for n in part)
        prompt = agent.run.prompt("extraction", passages=shown, task=task, most=self.max_passages)
        try:
            most = REPLY_TOKENS if small.plans else 32  # one that cannot plan would only ramble
            reply = await agent.complete(prompt, purpose="extraction", max_tokens=most)
        except OverBudget:
            return None
        except ModelError as error:
            agent.warn(f"Extraction ranked by words, since the small model failed: {error}")
            return None
        if chosen := [n - 1 for n in dict.fromkeys(_numbers(reply)) if n - 1 in part]:
            return chosen
        if re.match(r"\W*none\b|\s*\[\s*\]", reply, re.IGNORECASE):
            return []
        agent.warn(f"Extraction ranked by words, since {small.name} did not reply with passage numbers.")
        return None


def _last_query(agent: Agent) -> str:
    """What the agent is after just now: in a chain of lookups, the task itself may never mention it."""
    searches = (call for call in reversed(agent.state.calls.values()) if call.name == "search")
    query = next((str(call.arguments.get("query", "")) for call in searches), "")
    return "" if query == agent.task else query


def _numbers(reply: str) -> list[int]:
    """In prose only bracketed numbers count, since the others are the page's figures."""
    bare = re.sub(r"[`\[\]]", " ", reply)
    if not _ONLY_NUMBERS.fullmatch(bare):
        return markers(reply)
    return [n for span in re.findall(r"\d+(?:\s*[–-]\s*\d+)?", bare) for n in markers(f"[{span}]")]


def _tokens(passage: Passage) -> int:
    return estimate_tokens(passage.text) + 2  # and its number


def _fitting(indexes: Iterable[int], page: Sequence[Passage], tokens: int) -> list[int]:
    """The first of `indexes`, and as many after it as `tokens` hold."""
    return _split(indexes, page, tokens)[0]


def _split(indexes: Iterable[int], page: Sequence[Passage], tokens: int) -> list[list[int]]:
    parts: list[list[int]] = []
    room = 0
    for n in indexes:
        if _tokens(page[n]) > room:
            parts.append([])
            room = tokens
        parts[-1].append(n)
        room -= _tokens(page[n])
    return parts
