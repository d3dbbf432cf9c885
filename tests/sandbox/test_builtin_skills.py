"""The shipped skills: their tree, and every code sample in them."""

import json
import re

import pytest

from ray_agents import Researcher
from ray_agents.catalog.skills import load_skills
from ray_agents.core.events import ToolFinished
from ray_agents.testing import ScriptedModel, call
from tests.sandbox.scripts import OBSERVATORIES, documents, input_of, run_scripts

SKILLS, PROBLEMS = load_skills()
SAMPLES = {name: re.findall(r"```python\n(.*?)```", s.instructions, re.DOTALL) for name, s in SKILLS.items()}
LAST_WORDS = {
    "wide-search": "['Alto Observatory', 'Brava Observatory']",
    "fanout": "3 kept; 1 of 1 pages read",
    "people-search": "1 of 1 profiles recorded",
    "checkpointing": "3 done; missing: []",
}
TEXTS = OBSERVATORIES | {"Ana Reis": "Ana Reis is a lens designer at Acme Optics."}


def fill_in(request):
    text = input_of(request.messages[0].text)
    year = re.search(r"19\d\d", text)
    known = {"name": text.splitlines()[0], "title": "lens designer", "current": True}
    known |= {"opened": year and int(year[0]), "quote": text.splitlines()[-1]}
    return json.dumps({name: known[name] for name in request.output_schema["properties"]})


def test_the_tree():
    assert PROBLEMS == []
    assert {name: skill.parent for name, skill in SKILLS.items()} == {
        **dict.fromkeys(["wide-search", "multi-hop", "close-reading"]),
        **dict.fromkeys(["fanout", "people-search", "checkpointing"], "wide-search"),
    }


@pytest.mark.parametrize("name", [name for name, samples in SAMPLES.items() if samples])
async def test_every_sample_runs(name):
    ran = await run_scripts(
        *SAMPLES[name], docs=documents(TEXTS), small_model=ScriptedModel(fill_in, name="s")
    )
    finished = [event.message for event in ran.events if isinstance(event, ToolFinished)]
    assert [message.failed for message in finished] == [False] * len(SAMPLES[name]), ran.outputs
    assert not any("failed, such as" in output for output in ran.outputs), ran.outputs
    assert LAST_WORDS[name] in ran.outputs[-1]


async def test_an_agent_without_the_sandbox_is_offered_the_reading_skills_only():
    model = ScriptedModel([call("load_skill", name="multi-hop"), "Done."])
    async with Researcher(model=model, docs=documents(TEXTS), effort="medium", inline=True) as researcher:
        await researcher.ask("Which opened first?")
    request = model.requests[-1]
    assert "close-reading" in request.system
    assert "wide-search" not in request.system
    assert any("Write the chain" in message.text for message in request.messages)
