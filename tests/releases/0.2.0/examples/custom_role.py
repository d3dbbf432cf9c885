"""A role of your own, from the Markdown file in roles/, which the orchestrator spawns.

The model is scripted, so that this runs without a key. Leave `model` out to use a real one.
"""

from pathlib import Path

from ray_agents import Passage, ask
from ray_agents.testing import ScriptedModel, call


def filing(company: str) -> Passage:
    """Get the summary of a company's latest annual filing."""
    return Passage(f"filings:{company}", f"{company}, 2025", f"{company} owed 40 million euros in 2025.")


def script(request):
    if "from the filing itself" in request.system:
        turns = [call("filing", company="Acme"), "Acme owed 40 million euros in 2025 [1]."]
    else:
        spawn = call("spawn_agent", role="filings", task="Find Acme's debt.")
        turns = [[spawn], call("wait_agents"), "40 million euros, as of 2025 [1]."]
    return turns[sum(message.role == "assistant" for message in request.messages)]


result = ask(
    "How much does Acme owe?",
    model=ScriptedModel(script),
    roles=Path(__file__).with_name("roles"),
    role="orchestrator",
    tools=[filing],
    search=[],
    inline=True,
)
print(result.answer, result.citations[0].quote, [agent.id for agent in result.agents], sep="\n")
