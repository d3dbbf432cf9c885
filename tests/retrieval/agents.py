"""Runs that make given tool calls, and a small collection for them to explore."""

import json
import re

from ray_agents.testing import ScriptedModel
from tests.documents.samples import pdf
from tests.support.research import research


async def explore(*turns, answer="Done.", **options):
    """Returns the text of each tool result, the run's result, and the first request."""
    model = ScriptedModel([*turns, answer])
    result = await research(model, **{"max_steps": 50, "max_tool_calls": 100} | options)
    assert result.status == "completed", result.error
    result.warnings[:] = [text for text in result.warnings if "cites no evidence" not in text]
    return [m.text for m in model.requests[-1].messages if m.role == "tool"], result, model.requests[0]


def sources(shown):
    """The end of each URL in a tool's result."""
    return [url.rpartition("/docs/")[2] for url in re.findall(r"^Source: .*<(.*)>$", shown, re.MULTILINE)]


HANDBOOK = """# Handbook

## Leave

Staff have 28 days of leave.

### Carrying over

Five days may be carried over.

## Pay

Rates by grade, in euros:

| Grade | Hourly rate |
| --- | --- |
| Pilot | 61 |
| Rigger | 34 |
"""
TICKETS = [
    {"id": "t1", "text": "The crane jammed.", "Status": "Open", "cost": 900, "date": "2001-04-01"},
    {"id": "t2", "text": "The crane leaked oil.", "Status": "closed", "cost": 1200, "date": "2025-06-01"},
    {"id": "t3", "text": "The crane needs paint.", "Status": "open", "cost": 85.5, "date": "2026-01-15"},
]


def harbour(docs):
    for name, text in {
        "staff/handbook.md": HANDBOOK,
        "ops/2024/notes.txt": "The crane was inspected in May.",
        "ops/2025/notes.txt": "The crane was inspected in June.",
        "tickets.jsonl": "\n".join(map(json.dumps, TICKETS)),
    }.items():
        (path := docs / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return docs


def report(docs, pages=6):
    (docs / "Annual Report.pdf").write_bytes(pdf(*(f"{word} is discussed here." for word in TOPICS[:pages])))
    return docs


TOPICS = ["Dredging", "Pilotage", "Towage", "Mooring", "Storage", "Customs"]
