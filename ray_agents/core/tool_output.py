"""The result of a tool call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

from pydantic_core import to_json

from ray_agents.core.events import Mail
from ray_agents.core.evidence import Passage

MAX_LABEL_CHARACTERS = 4000  # of a passage's URL, title, context or place
_LABELS = ("url", "title", "context", "place")


@dataclass(frozen=True)
class ToolOutput:
    """The result of a tool call. The model sees `text`, and then the passages with their numbers.

    Attributes:
        text: Plain text, which cannot be cited.
        passages: What the model may cite.
        page: The whole page that `passages` come from, for extraction to choose from.
        failed: The model is told that this is an error.
        pinned: It survives compaction word for word.
        mail: Messages from other agents that this call delivers.

    Raises:
        TypeError: `text` is not a string, or a passage is not a `Passage`.
    """

    text: str = ""
    passages: tuple[Passage, ...] = ()
    page: tuple[Passage, ...] = ()
    failed: bool = False
    pinned: bool = False
    mail: tuple[Mail, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.text, str) or not all(isinstance(p, Passage) for p in self.passages):
            raise TypeError("A ToolOutput takes a string and a sequence of Passages.")

    @classmethod
    def of(cls, value: object) -> ToolOutput:
        """The output for a tool's return `value`: text, one or more passages, or else its JSON."""
        match value:
            case ToolOutput():
                return value
            case str():
                return cls(value)
            case Passage():
                return cls(passages=(value,))
            case [_, *_] if all(isinstance(item, Passage) for item in value):
                return cls(passages=tuple(cast(list[Passage], value)))
        return cls(to_json(value, fallback=str).decode())


def redacted(output: ToolOutput, redact: Callable[[str], str]) -> ToolOutput:
    def clean(passage: Passage) -> Passage:
        return _changed(passage, {name: redact(getattr(passage, name)) for name in ("text", *_LABELS)})

    passages, page = (tuple(map(clean, some)) for some in (output.passages, output.page))
    return replace(output, text=redact(output.text), passages=passages, page=page)


def bounded(output: ToolOutput, size: int) -> ToolOutput:
    """With `size` characters of passages at most. A passage keeps its start, and so is still a quote."""
    if output.passages == ():
        return output
    kept, room = [], size
    for passage in output.passages:
        if room <= 0:
            break
        labels = {name: getattr(passage, name)[:MAX_LABEL_CHARACTERS] for name in _LABELS}
        kept.append(passage := _changed(passage, labels | {"text": passage.text[:room]}))
        room -= len(passage.text) + len(passage.url) + len(passage.title)
    text = output.text
    if cut := sum(len(p.text) for p in output.passages) - sum(len(p.text) for p in kept):
        text = f"{text}\n\n(The passages are too long, so their last {cut:,} characters are cut.)".lstrip()
    return replace(output, text=text, passages=tuple(kept))


def _changed(passage: Passage, values: dict[str, Any]) -> Passage:
    same = all(getattr(passage, name) == value for name, value in values.items())
    return passage if same else replace(passage, **values)
