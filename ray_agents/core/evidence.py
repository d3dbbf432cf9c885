"""Passages and the numbers that point at them. Code owns both; a model only writes the numbers."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from ray_agents.core.markers import LOOKALIKE, find_markers
from ray_agents.core.verdicts import Verdict

_SHOWN = re.compile(r"^\[([1-9]\d{0,4})\] ", re.MULTILINE)
_RENDERED = re.compile(r"^(?:Source: .* <.*>\n(?:Under: .*\n)?\[\d+\] |Shown earlier: \[)", re.MULTILINE)
_YEARS = range(1000, 3000)


@dataclass(frozen=True)
class Passage:
    """A piece of a source, word for word. Equal passages are the same passage, in any agent.

    Attributes:
        url: Where it is from. Any identifier will do.
        title: The source's name. None becomes "", and a path or a number becomes its text.
        text: The words themselves.
        context: What is needed to read them: the headings above, and a table's caption, units and header.
        place: Where a person finds them, such as "page 48", "slide 3" or a heading.
        ocr: They were read from an image, and so may hold mistakes.
        listed: They are a search engine's snippet, and not from the page itself.

    Raises:
        TypeError: `text` is not a string.
    """

    url: str
    title: str
    text: str
    context: str = field(default="", compare=False)
    place: str = field(default="", compare=False)
    ocr: bool = field(default=False, compare=False)
    listed: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise TypeError(f"A passage's text must be a string, not {type(self.text).__name__}.")
        for name in ("url", "title", "context", "place"):
            if not isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, "" if value is None else str(value))


@dataclass(frozen=True)
class Cited:
    """Text that carries its evidence.

    Attributes:
        text: `[n]` in it points at `passages[n - 1]`.
        passages: What it cites.
    """

    text: str
    passages: tuple[Passage, ...] = ()


@dataclass(frozen=True)
class Finding:
    """A cited statement or a row, as an agent records it.

    Attributes:
        text: What it states.
        passages: What supports it.
        agents: The ids of those that found it.
        key: Names a row. None for a statement.
        fields: A row's values.
        verdict: What the checks made of it. None until it is checked.
    """

    text: str
    passages: tuple[Passage, ...]
    agents: tuple[str, ...] = ()
    key: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    verdict: Verdict | None = field(default=None, compare=False)


class Evidence:
    """Numbers passages from 1, in the order they are first met."""

    def __init__(self, passages: Iterable[Passage] = ()) -> None:
        self.passages: list[Passage] = []
        self._numbers: dict[Passage, int] = {}
        for passage in passages:
            self.number(passage)

    def __contains__(self, passage: Passage) -> bool:
        return passage in self._numbers

    def get(self, number: int) -> Passage | None:
        return self.passages[number - 1] if 1 <= number <= len(self.passages) else None

    def number(self, passage: Passage) -> int:
        if passage not in self._numbers:
            self.passages.append(passage)
            self._numbers[passage] = len(self.passages)
        return self._numbers[passage]

    def adopt(self, text: str, source: Callable[[int], Passage | None]) -> str:
        """Rewrite another table's markers with this table's numbers. Those that point nowhere go."""
        return replace_markers(text, lambda n: self.number(found) if (found := source(n)) else None)

    def state(self, finding: Finding) -> str:
        """A finding as text, cited with this table's numbers."""
        numbers = "".join(f"[{self.number(p)}]" for p in finding.passages)
        return f"{escape_markers(finding.text)} {numbers}".rstrip()

    def cite(self, text: str) -> Cited:
        """Make text that uses this table's numbers stand on its own, numbered by first appearance."""
        cited = Evidence()
        return Cited(cited.adopt(text, self.get), tuple(cited.passages))


def replace_markers(text: str, renumber: Callable[[int], int | None]) -> str:
    """Write each marker plainly, with its new numbers. One that is left with none goes."""
    done, at = [], 0
    for start, end, old in find_markers(text):
        before, at = text[at:start], end
        if new := dict.fromkeys(n for n in map(renumber, old) if n is not None):
            done += [before, *(f"[{n}]" for n in new)]
        elif old and old[0] in _YEARS:
            done += [before, f"({text[start + 1 : end - 1]})"]
        else:
            done.append(before.removesuffix(" "))
    return "".join([*done, text[at:]])


def markers(text: str) -> list[int]:
    """The numbers that `text` cites, in order."""
    return [n for marker in find_markers(text) for n in marker.numbers]


def strip_markers(text: str) -> str:
    return replace_markers(text, lambda _: None)


def escape_markers(text: str) -> str:
    """Pad bracketed numbers in a tool's text. It stays valid JSON or code, but holds no marker."""
    return LOOKALIKE.sub(r"[ \1 ]", text) if "[" in text or not text.isascii() else text


def escape_passage_lines(text: str) -> str:
    """A model's words with their markers intact, but with no line that could pass for a passage."""
    return _SHOWN.sub(r"- \g<0>", text)


def render(numbered: Iterable[tuple[int, Passage]]) -> str:
    """Passages as a model sees them: one line each, under lines that give their source and context."""

    def line(text: str) -> str:  # a source's own footnote numbers must not look like ours
        return LOOKALIKE.sub(r"⟦\1⟧", " ¶ ".join(filter(str.strip, text.splitlines())))

    def lines(group: Iterable[tuple[int, Passage]]) -> Iterator[str]:
        context = ""
        for n, passage in group:
            if passage.context != context:
                context = passage.context
                heading = re.match(r"#+ (.+)", passage.text)  # its own need not be paid for twice
                above = context.removesuffix(f" > {heading[1]}") if heading else context
                yield line(f"Under: {above or '(no heading)'}")
            yield f"[{n}] {'(OCR) ' * passage.ocr}{line(passage.text)}"

    return "\n\n".join(
        "\n".join([line(f"Source: {title} <{url}>"), *lines(group)])
        for (title, url), group in groupby(numbered, lambda pair: (pair[1].title, pair[1].url))
    )


def numbers_shown(text: str) -> set[int]:
    """The passages that `render` put into `text`."""
    return {int(number) for number in _SHOWN.findall(text)} if "[" in text else set()


def without_passages(text: str) -> str:
    """A tool's own text, without the passages that `render` put after it."""
    return _RENDERED.split(text, maxsplit=1)[0] if "[" in text else text
