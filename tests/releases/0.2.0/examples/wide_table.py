"""Build a cited table of many entities from a folder of documents.

    python examples/wide_table.py papers/ "Every dataset that is used, with its size and licence"

That needs the key of a model that can write code. With no arguments it is a demonstration that needs none:
60 made-up documents, a script written in advance, and a regular expression in place of the small model.
"""

import asyncio
import json
import re
import sys
import tempfile
from pathlib import Path

from ray_agents import Researcher
from ray_agents.testing import ScriptedModel, call


async def build_table(folder, question, **options):
    async with Researcher(docs=folder, effort="xhigh", **options) as researcher:
        result = await researcher.ask(f"{question}. Record each one as a row.")
    print(result.answer, result.export("markdown"), sep="\n\n")


# What a model writes once it has loaded the wide-search skill.
SCRIPT = """
queries = [f"lighthouse {coast} coast" for coast in ["north", "south", "west"]]
searches = search.web_many(queries, limit_per_query=30)
hits = list({hit["url"]: hit for outcome in searches for hit in outcome.result}.values())

schema = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "lit": {"type": "integer"}, "quote": {"type": "string"}},
    "required": ["name", "lit", "quote"],
}
instruction = "Name the lighthouse, the year when it was first lit, and the sentence that says so."
facts = llm.extract_many([hit["snippet"] for hit in hits], instruction=instruction, output_schema=schema)

rows = [
    {
        "key": fact.result["name"],
        "fields": {"first lit": fact.result["lit"]},
        "quotes": [{"url": hit["url"], "text": fact.result["quote"]}],
    }
    for hit, fact in zip(hits, facts)
    if fact.ok
]
record_rows(rows)
cite(min(rows, key=lambda row: row["fields"]["first lit"])["quotes"])
"""


def read(request):
    found = re.search(r"(\w+ Light) was first lit in (\d+)\.", request.messages[0].text)
    return json.dumps({"name": found[1], "lit": int(found[2]), "quote": found[0]})


def write(request):
    if len(request.messages) == 1:
        return call("run_code", code=SCRIPT)
    number, sentence = re.search(r"^\[(\d+)\] (.* 1800)\.", request.messages[-1].text, re.MULTILINE).groups()
    return f"The table has each lighthouse. The oldest: {sentence} [{number}]."


async def demonstrate():
    starts = ["Ash", "Black", "Cold", "Dun", "Far", "Gull", "High", "Long", "Salt", "Wind"]
    names = [start + end for start in starts for end in ["head", "ness", "rock", "holm", "skerry", "wick"]]
    with tempfile.TemporaryDirectory() as folder:
        for n, name in enumerate(names):
            coast = ["north", "south", "west"][n % 3]
            text = f"This lighthouse is on the {coast} coast. {name} Light was first lit in {1800 + 2 * n}."
            Path(folder, f"{name}.txt").write_text(text)
        models = {"model": ScriptedModel(write), "small_model": ScriptedModel(read, name="reader")}
        await build_table(folder, "Every lighthouse, with the year it was first lit", inline=True, **models)


if __name__ == "__main__":
    if len(sys.argv) not in (1, 3):
        sys.exit(__doc__)
    asyncio.run(build_table(*sys.argv[1:]) if sys.argv[1:] else demonstrate())
