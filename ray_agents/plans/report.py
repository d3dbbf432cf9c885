"""A long document: an outline, research on each section, a writer for each section, and a summary."""

import re

from pydantic import BaseModel

from ray_agents import Cited, Report, Team, UsageError, compose

MOST_SECTIONS = 24


class Section(BaseModel):
    heading: str
    brief: str = ""


class Outline(BaseModel):
    title: str
    summary_heading: str = "Summary"
    sections: list[Section]


async def report(team: Team) -> Cited | Report | None:
    run = team.spec
    if run.output:
        raise UsageError("A report is a document, so it takes no schema for its output.")
    most = await team.affordable(MOST_SECTIONS, keep=0.45, steps=3)
    asking = run.prompt("report_outline", question=run.question, most=most)
    [planned] = await team.gather([asking], role="planner", output=Outline, keep=0.7)
    if planned.status == "failed":
        return planned
    if not planned.output or not (outline := Outline(**planned.output)).sections:
        await team.warn("The planner gave no outline, so the question was answered without one.")
        await team.gather([run.question])
        return None
    if len(outline.sections) > MOST_SECTIONS:
        await team.warn(f"Only the first {MOST_SECTIONS} sections of the outline were written.")
    sections = outline.sections[:MOST_SECTIONS]
    headings = [plain(section.heading) for section in sections]
    contents = "\n".join(f"- {plain(section.heading)}: {plain(section.brief)}" for section in sections)

    def task(prompt: str, heading: str = "") -> str:
        return run.prompt(prompt, question=run.question, outline=contents, heading=heading)

    topics = [plain(f"{outline.title}: {section.heading}. {section.brief}") for section in sections]
    briefs = topics if run.code_searches else [task("report_research", heading) for heading in headings]
    research = await team.gather(briefs, keep=0.4)
    if all(report.status != "completed" for report in research):
        return None
    # A fact goes to the first section that found it, so that the writers need not see each other's work.
    notes = await team.without_repeats([report.answer for report in research])
    tasks = [compose(task("report_section", h), text) for h, text in zip(headings, notes, strict=True)]
    drafts = await team.gather(tasks, role="writer", keep=0.1)
    for heading, draft in zip(headings, drafts, strict=True):
        if not draft.written or draft.stop_reason == "max_output_tokens":
            state = "is cut short" if draft.written else "holds the researcher's notes"
            await team.warn(f"The section {heading!r} {state}: its writer stopped ({draft.stop_reason}).")
    texts = [draft.answer if draft.written else text for draft, text in zip(drafts, notes, strict=True)]
    body = compose(*map(section, headings, await team.without_repeats(texts)))

    [summary] = await team.gather([compose(task("report_summary"), body)], role="writer", keep=0.02)
    if not summary.written:
        await team.warn(f"The report has no summary: its writer stopped ({summary.stop_reason}).")
    opening = section(plain(outline.summary_heading), summary.answer) if summary.written else ""
    return compose(f"# {plain(outline.title)}", opening, body)


def section(heading: str, body: Cited) -> Cited:
    """The body under its heading. Its own headings go beneath that one, and a repeat of that one goes."""
    text = re.sub(rf"\A#+ *{re.escape(heading)}\s*(\n|\Z)", "", body.text, flags=re.IGNORECASE)
    text = re.sub(r"(?ms)(^```.*?^```)|^##? ", lambda found: found[1] or "### ", text)
    return compose(f"## {heading}", Cited(text.strip(), body.passages))


def plain(text: str) -> str:
    """On one line, and without citations: the planner's numbers mean nothing to anyone else."""
    return " ".join(re.sub(r" ?\[\d+\]", "", text).lstrip("# ").split())
