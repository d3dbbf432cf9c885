"""From several agents' scripts to the user's table and files."""

import asyncio
import csv
import io
import subprocess
import sys
from pathlib import Path

from ray_agents import Researcher
from ray_agents.testing import ScriptedModel, call
from tests.sandbox.scripts import OBSERVATORIES, documents, run_scripts

RECORD = """
hit = search.web_many([{place!r}], limit_per_query=1)[0].result[0]
record_rows([{{"key": {key!r}, "fields": {fields}, "quotes": [hit]}}])
"""


async def test_ultra_merges_its_researchers_rows_by_key():
    versions = [
        {"place": "Chile", "key": "Alto", "fields": {"opened": 1967, "kind": "telescope"}},
        {"place": "Spain", "key": "ALTO", "fields": {"opened": None, "kind": "40 cm telescope"}},
        {"place": "Hawaii", "key": "Coral", "fields": {"kind": "radio"}},
    ]
    scripts = (RECORD.format(**version) for version in versions)

    def reply(request):
        if request.tools and len(request.messages) == 1:
            return call("run_code", code=next(scripts))
        return "Done."

    model = ScriptedModel(reply)
    async with Researcher(model=model, docs=documents(OBSERVATORIES), inline=True) as researcher:
        result = await researcher.ask("List the observatories.", effort="ultra")
    alto, coral = sorted(result.table, key=lambda row: row.key)
    assert (alto.fields, coral.fields) == ({"opened": 1967, "kind": "40 cm telescope"}, {"kind": "radio"})
    assert sorted(citation.url[-3:] for citation in alto.citations) == ["#r0", "#r1"]
    assert len(alto.agents) == 2
    assert "opened: 1967; kind: 40 cm telescope [1][2] (2 agents" in model.requests[-1].messages[0].text


async def test_show_prints_the_table_and_saves_the_files():
    script = RECORD.format(place="Chile", key="=Alto", fields={"note": "two\nlines, é"})
    ran = await run_scripts(script + "import os\nos.mkdir('a')\nopen('a/b.bin', 'wb').write(b'\\xff\\x00')")

    async def show(*flags):
        command = [sys.executable, "-m", "ray_agents", "show", ran.result.run_id, *flags]
        return (await asyncio.to_thread(subprocess.check_output, command)).decode()

    table, _ = await asyncio.gather(show("--table", "csv"), show("--files", "out"))
    assert table == ran.result.export("csv")
    [row] = csv.DictReader(io.StringIO(table))
    assert (row["key"], row["note"]) == ("'=Alto", "two\nlines, é")
    assert row["quotes"] == OBSERVATORIES["Alto Observatory"]
    assert Path("out/a/b.bin").read_bytes() == b"\xff\x00"
