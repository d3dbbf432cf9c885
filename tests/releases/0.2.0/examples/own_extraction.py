"""Replacing extraction: of each page, keep the passages that state a figure. It calls no model."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from ray_agents import Middleware, ask
from ray_agents.testing import ScriptedModel, call


class FiguresOnly(Middleware):
    async def call_tool(self, agent, call, proceed):
        output = await proceed(call)
        figures = tuple(passage for passage in output.page if re.search(r"\d", passage.text))
        return replace(output, passages=figures[:10]) if figures else output


REPORT = """# From the chair
It was a year of change, and we thank everyone who stood by us.

# Results
Revenue rose to 41 million euros.

# Outlook
We face the future with confidence.
"""

with tempfile.TemporaryDirectory() as folder:
    (report := Path(folder, "report.md")).write_text(REPORT, encoding="utf-8")
    model = ScriptedModel([call("fetch_url", url=report.as_uri()), "It was 41 million euros [1]."])
    middleware = ["compaction", "reminders", FiguresOnly()]  # the level's list, with ours for "extraction"
    result = ask("What was the revenue?", model=model, docs=folder, middleware=middleware, inline=True)

print(model.requests[-1].messages[-1].text)
print(result.answer, result.citations[0].quote, sep="\n")
