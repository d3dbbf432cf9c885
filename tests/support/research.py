"""Short ways to run a scripted model, and to look at what it did."""

import os
import re

import anyio

from ray_agents import Researcher
from ray_agents.catalog.paths import home
from ray_agents.journal import Journal
from ray_agents.testing import ScriptedModel


async def research(script, question="When did the Ness Bridge open?", **options):
    """An inline run. `script` is a model, or a script for one."""
    model = script if isinstance(script, ScriptedModel | str) else ScriptedModel(script)
    async with Researcher(**{"model": model, "inline": True, "search": []} | options) as researcher:
        return await researcher.ask(question)


def open_journal():
    return Journal(home(), os.environ.get("RAY_AGENTS_JOURNAL"))


def journalled(run_id, kind=object):
    journal = open_journal()
    try:
        return [event for event in journal.events(run_id) if isinstance(event, kind)]
    finally:
        journal.close()


def who(request):
    """The id of the agent that sent a request, ours or a `ModelServer`'s.

    The calls that compare findings are made by no agent's loop. They are "pairs" and "settle".
    """
    found = re.search(r"Your id is ([\w-]+)", request.system)
    return found[1] if found else "pairs" if request.system else "settle"


def turn(request):
    return sum(message.role == "assistant" for message in request.messages)


def by_agent(**scripts):
    """A script with a list of turns for each agent, found by its id (`researcher_1`) or its role."""
    scripts = {"pairs": ["None are alike."], "settle": ['{"conflicts": []}']} | scripts

    async def script(request):
        id = who(request)
        turns = scripts.get(id.replace("-", "_")) or scripts[id.rpartition("-")[0]]
        entry = turns[min(turn(request), len(turns) - 1)]
        entry = entry(request) if callable(entry) else entry
        return await entry if hasattr(entry, "__await__") else entry

    return script


def seen_by(model, agent):
    """All the text in an agent's last request."""
    request = [request for request in model.requests if who(request) == agent][-1]
    return "\n".join(message.text for message in request.messages)


async def until(condition, seconds=60):
    with anyio.fail_after(seconds):
        while not (value := condition()):
            await anyio.sleep(0.01)
    return value
