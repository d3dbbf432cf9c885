"""`--help` puts the few flags that matter first, and groups the rest."""

import re

from typer.testing import CliRunner

from ray_agents.cli import app


def sections(command):
    text = CliRunner().invoke(app, [command, "--help"]).output
    found = re.findall(r"^(\w[\w ]*):\n((?:  .*\n)+)", text, re.MULTILINE)
    return {heading: re.findall(r"^  (?:-h, )?(--[\w-]+)", body, re.MULTILINE) for heading, body in found}


def test_ask_leads_with_a_few_flags():
    found = sections("ask")
    assert list(found)[:3] == ["Arguments", "Options", "Limits"]
    assert found["Options"][:4] == ["--docs", "--effort", "--model", "--max-cost"]
    assert "--save" in found["Options"] and "--address" in found["Where it runs"]
    assert max(map(len, found.values())) <= 12


def test_a_command_with_few_flags_has_one_list():
    assert list(sections("resume")) == ["Arguments", "Options"]
