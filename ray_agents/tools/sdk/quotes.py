"""Checks a script's quotes against what the run retrieved."""

import re
from collections.abc import Iterable
from dataclasses import astuple

from pydantic import AliasChoices, BaseModel, Field, model_validator

from ray_agents.core.agent import Agent
from ray_agents.core.errors import ToolError
from ray_agents.core.evidence import Passage
from ray_agents.core.text import CJK, words
from ray_agents.findings.spans import excerpt
from ray_agents.tools.sdk.batch import digest
from ray_agents.tools.sdk.store import Store

LONGEST_QUOTE = 2000
_NAMESPACE = "retrieved"
_PLAIN = str.maketrans("‘’“”–—", "''\"\"--")  # a model often retypes these
_WORD_OR_NUMBER = re.compile(rf"\d+(?:[.,]\d+)*|[^\W\d_{CJK}]+")


class Quote(BaseModel):
    """Bare text will do as one, and so will a short hit."""

    text: str = Field(validation_alias=AliasChoices("quote", "text", "snippet"))
    url: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        return {"text": value} if isinstance(value, str) else value


class Retrieved:
    """The text that any script of the run has been given, and the passages that this agent has been shown."""

    def __init__(self, agent: Agent, store: Store) -> None:
        self._agent = agent
        self._store = store
        self._squashed: dict[str, dict[Passage, str]] = {}  # by URL: each text without its whitespace
        self._complete = False

    def add(self, sources: Iterable[Passage]) -> None:
        for source in sources:
            if self._index(source):
                self._store.put(_NAMESPACE, digest(source.url, source.title, source.text), [*astuple(source)])

    async def locate(self, quote: Quote) -> Passage:
        """The quote in its source's own spelling, or a `ToolError` that says why it is refused."""
        if len(quote.text) > LONGEST_QUOTE:
            raise ToolError(f"A quote takes at most {LONGEST_QUOTE:,} characters. Quote one sentence.")
        if len(words(quote.text)) < 2:
            raise ToolError(f"The quote {quote.text[:60]!r} is too short. Quote the whole sentence.")
        if found := self._find(quote):
            return found
        if not self._complete:  # what earlier scripts and other agents retrieved is read only when needed
            stored = [Passage(*parts) for parts in (await self._store.namespace(_NAMESPACE)).values()]
            for source in (*stored, *self._agent.state.evidence.passages):
                self._index(source)
            self._complete = True
            return await self.locate(quote)
        if quote.url and quote.url not in self._squashed:
            raise ToolError(f"This run has retrieved nothing from {quote.url}.")
        where = quote.url or "anything that this run retrieved"
        raise ToolError(f"The quote {quote.text[:60]!r} is not in {where}. Copy it word for word.")

    def _index(self, source: Passage) -> bool:
        if source in self._squashed.get(source.url, {}):
            return False
        squashed = _squash(source.text)
        for url in (source.url, source.url.partition("#")[0]):  # a page's URL covers its anchors
            self._squashed.setdefault(url, {})[source] = squashed
        return True

    def _find(self, quote: Quote) -> Passage | None:
        wanted = _squash(quote.text)
        for known in [self._squashed.get(quote.url, {})] if quote.url else self._squashed.values():
            for source, squashed in known.items():
                if (start := squashed.find(wanted)) >= 0:
                    return excerpt(source, _cut(source.text, start, len(wanted)))
        return None


def _squash(text: str) -> str:
    return "".join(text.split()).translate(_PLAIN)


def _cut(text: str, skip: int, take: int) -> str:
    """Part of `text`, counted without whitespace. It grows to whole words: 40 is no evidence for 4."""
    span = re.match(rf"(?:\s*+\S){{{skip}}}+\s*+((?:\s*+\S){{{take}}}+)", text)
    assert span
    start, end = span.span(1)
    for word in _WORD_OR_NUMBER.finditer(text, max(0, start - 40), end + 40):
        if word.start() < start < word.end():
            start = word.start()
        if word.start() < end < word.end():
            end = word.end()
    return text[start:end]
