"""Runs that a release left unfinished."""

import asyncio

from ray_agents import Price, Researcher
from ray_agents.testing import ScriptedModel, call
from tests.releases.stored_runs import ANSWER, Wiki
from tests.support.research import until

FUNCTIONS = "ray_agents.server.functions:ClientFunctions"
TOLL = {"name": "toll", "description": "Today's toll.", "parameters": {"type": "object"}}


def options(hang=False):
    """Each agent searches and then answers. With `hang`, it is stopped between the two."""

    async def script(request):
        if request.tools and len(request.messages) == 1:
            return call("search", query="Ness Bridge")
        await asyncio.sleep(3600 * hang)
        return ANSWER

    return {"model": ScriptedModel(script, price=Price(1, 4)), "search": [Wiki()], "inline": True}


async def lead(team):
    first, second = await team.spawn("Find the year."), await team.spawn("Check the year.")
    return [first, second, await team.send("Use the wiki.", to=second)]


async def make():
    async with Researcher(**(given := options(hang=True))) as researcher:
        await researcher.start("When?", effort="ultra", labels={"kind": "ultra"})
        settings = {"middleware": [..., FUNCTIONS], "middleware_options": {FUNCTIONS: {"functions": [TOLL]}}}
        await researcher.start("When?", labels={"kind": "functions"}, **settings)
        await until(lambda: len(given["model"].requests) == 8)
        await lead(await researcher.team("When?", labels={"kind": "team"}))
        await until(lambda: len(given["model"].requests) >= 11)
        await asyncio.sleep(1)
