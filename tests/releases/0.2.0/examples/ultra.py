"""Three researchers and a merger, each in a Ray actor of its own, under one cap.

The model is scripted, so that this runs without a key. Leave `model` out to use a real one.
"""

from ray_agents import Passage, Price, ask
from ray_agents.testing import ScriptedModel, call


def register(bridge: str) -> Passage:
    """Look a bridge up in the national register."""
    return Passage("register:ness", "Ness Bridge", "The Ness Bridge opened in 1932.")


def script(request):
    if request.tools and len(request.messages) == 1:
        return call("register", bridge="Ness")
    return "The Ness Bridge opened in 1932 [1]."


own = {"model": ScriptedModel(script, price=Price(1, 4)), "tools": [register], "search": []}
result = ask("When did the Ness Bridge open?", effort="ultra", max_cost=2.00, **own)

for agent in result.agents:
    print(f"{agent.id:14} process {agent.pid}  ${agent.usage.cost_usd:.4f}")
print(f"{result.answer} ({len(result.findings[0].agents)} agents agree)")
