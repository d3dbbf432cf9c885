"""A team that plain Python leads: an agent for each bridge, a follow-up, and one merged answer.

The model is scripted, so that this runs without a key. Leave `model` out to use a real one.
"""

import asyncio
import re

from ray_agents import Passage, Researcher
from ray_agents.testing import ScriptedModel, call

OPENED = {"Ness": 1932, "Tarvik": 1957, "Holm": 1904}


def register(bridge: str) -> Passage:
    """Look a bridge up in the national register."""
    return Passage(f"register:{bridge}", bridge, f"The {bridge} Bridge opened in {OPENED[bridge]}.")


def script(request):
    if not request.tools:  # the merger
        return re.search(r"The Holm Bridge opened in 1904\. \[\d\]", request.messages[0].text)[0]
    bridge = re.search(r"the (\w+) Bridge", request.messages[0].text)[1]
    if len(request.messages) == 1:
        return call("register", bridge=bridge)
    return f"The {bridge} Bridge opened in {OPENED[bridge]} [1]."


async def main():
    async with Researcher(
        model=ScriptedModel(script), tools=[register], search=[], inline=True
    ) as researcher:
        team = await researcher.team("Which bridge is the oldest?", max_cost=1.0)
        for bridge in OPENED:
            await team.spawn(f"When did the {bridge} Bridge open?", max_steps=3)
        first, *_ = await team.wait()
        print(await team.send("Are you sure?", to=first.agent))
        result = await team.merge()
    for finding in result.findings:
        print(finding.agents, finding.text)
    print(result.answer)


asyncio.run(main())
