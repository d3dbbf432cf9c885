"""What a follow-up question is told of the run before it."""

from ray_agents.core.evidence import Cited, Evidence, Passage, escape_markers
from ray_agents.core.result import Result
from ray_agents.core.specs import RunSpec


def background(earlier: RunSpec, result: Result) -> Cited:
    """The exchange so far, with the passages that its answers cite, so that they can be cited again."""
    table, before = Evidence(), earlier.background or Cited("")
    history = table.adopt(before.text, Evidence(before.passages).get)
    answer = table.adopt(
        result.answer, Evidence(Passage(c.url, c.title, c.quote) for c in result.citations).get
    )
    latest = earlier.prompt("background", question=escape_markers(result.question), answer=answer)
    return Cited(f"{history}\n\n{latest}".strip(), tuple(table.passages))
