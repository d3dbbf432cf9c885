"""What a script hands on: rows for the run's table, and quotes for the agent to cite."""

import json
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from ray_agents.core.agent import Agent
from ray_agents.core.errors import ToolError
from ray_agents.core.evidence import Finding, Passage, escape_markers
from ray_agents.core.table import row_text
from ray_agents.findings.review import ROWS_NOTE, review_rows
from ray_agents.tools.sdk.batch import Outcome, digest, fan_out
from ray_agents.tools.sdk.quotes import Quote, Retrieved

LARGEST_ROW = 10_000  # characters of fields
MOST_ROWS = 50_000  # per agent
MOST_CITED = 16_000  # characters of quotes that one script may put into the context
PREVIEW = 2_400  # characters of recorded rows and their quotes that the agent is shown
SHOWN_FLAGS = 8


class Row(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    key: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
    fields: dict[str, Any] = {}
    quotes: list[Quote] = Field(min_length=1, max_length=20)


class Rows:
    """The rows and quotes of one script."""

    def __init__(self, agent: Agent, retrieved: Retrieved) -> None:
        self._agent = agent
        self._retrieved = retrieved
        self._recorded: dict[str, Finding] = {}
        self._cited: dict[Passage, None] = {}
        self._journalled: set[str] | None = None

    async def record(self, inputs: list[Any]) -> list[Outcome]:
        checked = await fan_out(inputs, self._check, 1)
        if self._journalled is None:  # a script that is run again must not record its rows twice
            self._journalled = {_identity(f) for f in self._agent.state.findings if f.key is not None}
        rows = {_identity(outcome.result): outcome.result for outcome in checked if outcome.result}
        if len(self._journalled) + len(new := [i for i in rows if i not in self._journalled]) > MOST_ROWS:
            raise ValueError(f"An agent records at most {MOST_ROWS:,} rows. None of these was recorded.")
        rows.update(zip([*rows], await review_rows(self._agent, [*rows.values()]), strict=True))
        self._agent.record(rows[identity] for identity in new if identity not in self._journalled)
        self._journalled.update(new)
        self._recorded.update(rows)
        return [Outcome(outcome.result.key) if outcome.result else outcome for outcome in checked]

    async def cite(self, raw: Any) -> str:
        passage = await self._retrieved.locate(Quote.model_validate(raw))
        if sum(len(cited.text) for cited in {*self._cited, passage}) > MOST_CITED:
            raise ToolError(f"One script cites at most {MOST_CITED:,} characters. Use record_rows for more.")
        self._cited[passage] = None
        return passage.text

    def report(self) -> tuple[list[str], tuple[Passage, ...]]:
        """Lines that describe the recorded rows, and the passages that the agent may now cite."""
        if not self._recorded:
            return [], tuple(self._cited)
        keys = {finding.key for finding in self._agent.state.findings} - {None}
        lines = [f"{ROWS_NOTE} {len(keys):,} rows, and the user gets all of them. Some of this script's:"]
        passages, room = dict(self._cited), PREVIEW
        for row in list(self._recorded.values())[:8]:
            if room <= 0:
                break
            line, first = row.text[:300], row.passages[0]
            lines.append(f"- {line} (passage {self._agent.number([first])[0]})")
            passages[first] = None
            room -= len(line) + len(first.url) + len(first.title) + len(first.text)
        if flagged := [
            (row.key, row.verdict.flag) for row in self._recorded.values() if row.verdict and row.verdict.flag
        ]:
            lines.append(f"{len(flagged):,} of these rows are unsupported by their quotes, and flagged:")
            lines += [f"- {key}: {flag}"[:300] for key, flag in flagged[:SHOWN_FLAGS]]
        return lines, tuple(passages)

    async def _check(self, raw: Any) -> Finding:
        row = Row.model_validate(raw)
        if len(json.dumps(row.fields, ensure_ascii=False)) > LARGEST_ROW:
            raise ToolError(f"A row's fields take at most {LARGEST_ROW:,} characters.")
        passages = tuple(dict.fromkeys([await self._retrieved.locate(quote) for quote in row.quotes]))
        text = escape_markers(row_text(row.key, row.fields))
        return Finding(text, passages, (self._agent.id,), key=row.key, fields=row.fields)


def _identity(row: Finding) -> str:
    return digest(row.key, row.fields, [(passage.url, passage.text) for passage in row.passages])
