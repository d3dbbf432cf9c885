"""Runs scripts as an agent's `run_code` calls."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from ray_agents import Researcher
from ray_agents.core.result import Result
from ray_agents.testing import ScriptedModel, call

OBSERVATORIES = {
    "Alto Observatory": "Alto Observatory is in Chile. It opened  in\u00a01967, with a 40 cm telescope.",
    "Brava Observatory": "Brava Observatory is in Spain. It opened in 1985.",
    "Coral Observatory": "Coral Observatory is a radio telescope in Hawaii.",
}


@dataclass
class Ran:
    result: Result
    outputs: list[str]  # what the model was told after each script
    events: list
    model: ScriptedModel


async def run_scripts(*scripts, answer="Done.", **options):
    """Each script is a step. A list of scripts is one step with several calls."""
    steps = [[call("run_code", code=code) for code in ([s] if isinstance(s, str) else s)] for s in scripts]
    model = ScriptedModel([*steps, answer], price=options.pop("main_price", None))
    if not {"search", "docs"} & options.keys():
        options["docs"] = documents(OBSERVATORIES)
    async with Researcher(model=model, effort="xhigh", inline=True, **options) as researcher:
        run = await researcher.start("List the observatories.")
        result = await run.result()
        events = [event async for event in run.events()]
    outputs = [message.text for message in model.requests[-1].messages if message.role == "tool"]
    return Ran(result, outputs, events, model)


def documents(texts):
    path = Path("records.jsonl").resolve()
    records = ({"id": f"r{n}", "title": title, "text": text} for n, (title, text) in enumerate(texts.items()))
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def input_of(prompt):
    return re.search(r"<input>\n(.*)\n</input>", prompt, re.DOTALL)[1]


def reader(read, **options):
    """A small model that gives `read(input)` for each input, alone or in a chunk."""

    def reply(request):
        prompt = request.messages[0].text
        if chunk := re.findall(r"<(input_\d+)>\n(.*?)\n</\1>", prompt, re.DOTALL):
            return json.dumps({name: read(text) for name, text in chunk})
        value = read(input_of(prompt))
        return value if isinstance(value, str) else json.dumps(value)

    return ScriptedModel(reply, name="reader", **options)
