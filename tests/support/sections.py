"""A script that can follow any shipped plan. Its report has a section for each of eight bridges."""

import json
import re

from ray_agents import Passage
from ray_agents.testing import call
from tests.support.research import who

BRIDGES = {name: 1900 + 7 * n for n, name in enumerate("Ness Holm Gull Tarn Skye Vik Orme Lund".split())}  # noqa: SIM905
KEPT = "The register is kept in Tarvik"


def register(bridge: str) -> list[Passage]:
    """Look a bridge up."""
    opened = Passage(f"register:{bridge}", bridge, f"The {bridge} Bridge opened in {BRIDGES[bridge]}.")
    return [Passage("register:about", "About", f"{KEPT}."), opened]


def reply(agent, task, looked_up):
    """Text, or the arguments of a call to `register`. Every researcher also says where the register is."""
    role = agent.partition("-")[0]
    if role == "planner":
        sections = [{"heading": name, "brief": "When it opened."} for name in BRIDGES]
        outline = {"title": "Bridges", "sections": sections}
        return json.dumps(outline if task.startswith("Outline") else {"tasks": [*BRIDGES]})
    if role == "researcher":
        bridge = next(iter(re.findall(r"is: (\w+)$", task)), "Ness")
        found = f"The {bridge} Bridge opened in {BRIDGES[bridge]} [2]. {KEPT} [1]."
        return found if looked_up else {"bridge": bridge}
    if role == "settle":
        return '{"conflicts": []}'
    cited = re.findall(rf"(The \w+ Bridge opened in \d+|{KEPT})\.? (\[\d+\])", task)
    chosen = cited if "Your section is" in task else [c for c in cited if c[0] != KEPT][-1:]
    return " ".join(f"{text} {marker}." for text, marker in chosen) or "Nothing is known."


def write_report(request):
    said = reply(who(request), request.messages[0].text, len(request.messages) > 1)
    return said if isinstance(said, str) else call("register", **said)
