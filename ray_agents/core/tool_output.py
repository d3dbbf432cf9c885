"""The result of a tool call."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

from pydantic_core import to_json

from ray_agents.core.events import Mail
from ray_agents.core.evidence import Passage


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
