"""What a retriever is: the protocol of our own index, and of a search engine that a team already has."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Protocol

from ray_agents.core.errors import UsageError
from ray_agents.core.evidence import Passage

_CONDITION = re.compile(r"\s*([^<>=!]*[^<>=!\s])\s*(<=|>=|!=|==?|<|>)\s*(.*?)\s*", re.DOTALL)


@dataclass(frozen=True)
class DocumentQuery:
    """A search of documents, as a retriever gets it.

    Attributes:
        text: What to search for, in plain words.
        limit: How many results are wanted.
        within: Only in the documents that this names: a file's name, a folder or a pattern. "" is all.
        where: Only in records that meet all of these conditions. Each is a field, an operator
            (`=`, `!=`, `<`, `<=`, `>` or `>=`) and a value.
        after: Not in documents dated before this day.
        before: Not in documents dated after this day.
    """

    text: str
    limit: int = 10
    within: str = ""
    where: tuple[tuple[str, str, str], ...] = ()
    after: date | None = None
    before: date | None = None


@dataclass(frozen=True)
class DocumentInfo:
    """One line of a list of documents.

    Attributes:
        url: What `read` and `within` take for it.
        title: Its name for people.
        details: Anything else that helps to choose it, such as its date and length.
    """

    url: str
    title: str = ""
    details: str = ""


class Retriever(Protocol):
    """A search engine for documents. Only `name` and `search` are required. It may also have:

    - `async read(url) -> Sequence[Passage]`: a whole document in order, or nothing if `url` is not one of
      its own. Agents can then fetch its documents, by page or section too, and see their outlines.
    - `async list_documents(query, offset) -> Sequence[DocumentInfo]`: up to `query.limit` documents that
      `query` selects, after the first `offset`. An empty `query.text` selects all.
    - `description`: what it holds, for the agents' prompt.
    - `filters`: which of `"within"`, `"where"` and `"dates"` it applies. Hits are checked against a `within`
      that it does not apply. Of the other two, the agent and the user are told that they had no effect.
    - `price`: dollars per search, booked against the cap.
    """

    @property
    def name(self) -> str:
        """Names it in the journal and in warnings."""

    async def search(self, query: DocumentQuery) -> Sequence[Passage]:
        """Return the passages for `query`, best first. Their URLs may be any identifiers."""


def conditions(typed: Iterable[str]) -> tuple[tuple[str, str, str], ...]:
    """From `year>=2020` to its field, operator and value. Raises `UsageError`."""
    parsed = []
    for text in typed:
        if not (match := _CONDITION.fullmatch(text[:1000])):
            raise UsageError(f"{text[:80]!r} is no condition. Write one such as status=open or year>=2020.")
        parsed.append((match[1], match[2].replace("==", "="), match[3].strip("\"'")))
    return tuple(parsed)
