"""The one model of a document, whether it came from a file, a record or the web."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import BinaryIO, Protocol

from ray_agents.core.evidence import Passage
from ray_agents.documents.blocks import Block
from ray_agents.documents.passages import cut

_UNPRINTABLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\xad\ud800-\udfff\ufeff\ufffe\uffff]")


@dataclass(frozen=True)
class Document:
    """What a reader makes of a file, or of one record in it.

    Attributes:
        blocks: Its parts, in reading order. Empty ones are dropped.
        title: Its own title. Without one, it gets the file's name.
        metadata: What it says of itself. `date` (as 2031-03-14) and `author` have a fixed meaning.
            A record has its fields here.
        warnings: A sentence for each part that could not be read, which names the file.
        id: Tells it from the other documents of its file, and follows `#` in its URL.
        url: Where it is. A reader leaves this out.
    """

    blocks: Sequence[Block]
    title: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    id: str = ""
    url: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "blocks", tuple(b for b in map(_printable, self.blocks) if b.text.strip()))
        object.__setattr__(self, "warnings", tuple(self.warnings))

    @cached_property
    def text(self) -> str:
        """All of it, as `ray-agents read` prints it."""
        return "".join(block.gap * bool(n) + block.text for n, block in enumerate(self.blocks))

    @cached_property
    def passages(self) -> tuple[Passage, ...]:
        """Unbroken pieces of `text`, each with its place and context."""
        return tuple(cut(self.blocks, self.url, self.title))


class Reader(Protocol):
    """Reads one format. Give it to `register_reader`."""

    @property
    def suffixes(self) -> Sequence[str]:
        """The endings of its files' names, such as ".srt"."""

    def read(self, file: BinaryIO, name: str) -> Iterable[Document]:
        """The documents in `file`, which is mostly one. `name` is its path or URL, for messages.

        Raises:
            UsageError: The file cannot be read. The user sees the message, and loses only this file.
        """


def clean(text: str) -> str:
    """Text with plain line ends, and without the characters that show nothing."""
    if text.isascii() and text.isprintable():
        return text
    return _UNPRINTABLE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def _printable(block: Block) -> Block:
    if "\r" in block.text or _UNPRINTABLE.search(block.text):
        return replace(block, text=clean(block.text), header=clean(block.header))
    return block
