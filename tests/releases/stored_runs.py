"""The runs in the stored journals. A resume needs these same objects."""

import asyncio

from ray_agents import Hit, Price, Researcher
from ray_agents.testing import ScriptedModel, call
from tests.support.research import by_agent, until

ANSWER = "It opened in 1932 [1]."
CODE = """
hit = search.web_many(["Ness Bridge"])[0].result[0]
quote = {"url": hit["url"], "text": "opened in 1932"}
record_rows([{"key": "Ness", "fields": {"opened": 1932}, "quotes": [quote]}])
open("notes.txt", "w").write("Checked.")
"""


class Wiki:
    name, price = "wiki", 0.001

    async def search(self, query):
        return [Hit("https://wiki.example/ness", "Ness Bridge", "The Ness Bridge opened in 1932.")]


def options(last_turn=ANSWER):
    child = [
        [call("load_skill", name="multi-hop"), call("search", query="Ness Bridge")],
        [call("run_code", code=CODE), call("send_message", to="parent", text="Found it [1].")],
        ANSWER,
    ]
    lead = [call("spawn_agent", task="Find the year."), call("wait_agents"), call("wait_agents"), last_turn]
    model = ScriptedModel(by_agent(lead=lead, researcher=child), price=Price(1, 4))
    return {"model": model, "search": [Wiki()], "effort": "xhigh", "inline": True}


async def make():
    """One run that is finished, and one that is stopped in its last call."""
    async with Researcher(**options()) as researcher:
        await researcher.ask("When?")
    stopped = []

    async def hang(request):
        stopped.append(request)
        await asyncio.sleep(3600)

    async with Researcher(**options(hang)) as researcher:
        await researcher.start("When?")
        await until(lambda: stopped)
