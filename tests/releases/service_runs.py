"""What a service keeps from 0.2.0 on, in either database: a checked report, a waiting run and spending."""

import asyncio
import json

from ray_agents import Price, Researcher, tool
from ray_agents.journal.spending import LABEL
from ray_agents.testing import ScriptedModel, call
from tests.releases.stored_runs import ANSWER, Wiki

FLAGGED = "It opened in 1923 [1]."
KEY = "ada"


@tool(approve=True)
def publish(text: str) -> str:
    """Publish a note."""
    return "Published."


def options():
    def script(request):
        task, steps = request.messages[0].text, sum(m.role == "assistant" for m in request.messages)
        if "Publish" in task:
            return ANSWER if steps else [call("search", query="Ness"), call("publish", text="1932")]
        if request.output_schema:
            return json.dumps({"tasks": ["Find the year.", "Check the year."]})
        return FLAGGED if steps else call("search", query="Ness Bridge")

    model = ScriptedModel(script, price=Price(1, 4))
    return {"model": model, "search": [Wiki()], "tools": [publish], "inline": True}


async def make(journal=None):
    async with Researcher(**options(), journal=journal) as researcher:
        await researcher.ask("When?", plan="split", labels={"kind": "plan", LABEL: KEY})
        run = await researcher.start("Publish the year.", labels={"kind": "waiting", LABEL: KEY})
        while not await run.input_requests():
            await asyncio.sleep(0.1)
        await asyncio.sleep(1)  # for its search to end
