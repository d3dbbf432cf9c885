"""The SDK, through a real run."""

import asyncio

import pytest

from ray_agents.core.budget import Price
from ray_agents.core.events import Found
from ray_agents.core.text import estimate_tokens
from ray_agents.web.backends import Hit
from tests.sandbox.scripts import documents, reader, run_scripts
from tests.support.site import Site, article, as_json

NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


class Directory:
    """43 profiles that answer to many queries, with summaries of different lengths."""

    name = "directory"

    def __init__(self, price=0.0, together=1):
        self.price, self.queries, self.running, self.most, self.longest = price, [], 0, 0, {}
        self.together, self.full = together, asyncio.Event()

    async def search(self, query):
        self.queries.append(query)
        n = len(self.queries)
        self.running += 1
        self.most = max(self.most, self.running)
        if self.running >= self.together:
            self.full.set()
        await self.full.wait()
        await asyncio.sleep(0.01)
        self.running -= 1
        people = [(n + step) % 43 for step in range(5)]
        hits = [
            Hit(f"https://people.example/{p}", f"Person {p}", "Builds lenses." * (1 + n * p % 17))
            for p in people
        ]
        for hit in hits:
            self.longest[hit.url] = max(self.longest.get(hit.url, 0), len(hit.text))
        return hits


FAN_OUT = """
roles = [f"role {n}" for n in range(39)]
places = ["Lisbon", "Osaka", "Quito"]
queries = [{"query": role, "company": "Acme", "location": place} for role in roles for place in places]
profiles = {}
for outcome in search.people_many(queries, limit_per_query=5, concurrency=8):
    for hit in outcome.result:
        if hit["url"] not in profiles or len(hit["snippet"]) > len(profiles[hit["url"]]["snippet"]):
            profiles[hit["url"]] = hit
print(len(queries), len(profiles), sum(len(hit["snippet"]) for hit in profiles.values()))
"""


async def test_117_queries_run_eight_at_a_time_in_one_small_step():
    directory = Directory(together=8)
    ran = await run_scripts(FAN_OUT, search=[directory])
    assert ran.outputs == [f"117 43 {sum(directory.longest.values())}"]
    assert (len(directory.queries), directory.most) == (117, 8)
    assert all(query.people for query in directory.queries)
    assert "role 38 Acme Quito" in {query.text for query in directory.queries}
    assert ran.result.usage.tool_calls == 1
    before, after = ran.model.requests
    added = after.messages[len(before.messages) :]
    assert sum(estimate_tokens(f"{message.text}{message.calls}") for message in added) < 1000


async def test_searches_stop_at_the_cap_and_the_run_still_answers():
    directory = Directory(price=0.01)
    script = "r = search.web_many([f'q{n}' for n in range(500)])\nprint(sum(o.ok for o in r), r[-1].error)"
    ran = await run_scripts(script, search=[directory], max_cost=0.5, main_price=Price(0.1, 0.1))
    assert 40 <= len(directory.queries) < 50
    assert ran.outputs[0].startswith(f"{len(directory.queries)} Not run: the dollar cap")
    assert 0.4 <= ran.result.usage.cost_usd <= 0.5
    assert ran.result.answer == "Done."


async def test_extraction_stops_at_the_cap():
    small = reader(lambda text: {"n": 1}, price=Price(100, 100))
    script = (
        f"r = llm.extract_many(range(900), 'Count.', {NUMBER}, max_tokens=50)\nprint(sum(o.ok for o in r))"
    )
    ran = await run_scripts(script, small_model=small, max_cost=0.5, main_price=Price(0.1, 0.1))
    assert 0 < len(small.requests) < 900
    assert ran.outputs[0].startswith(
        f"{len(small.requests)}\nextract_many: {900 - len(small.requests)} of 900"
    )
    assert 0.3 < ran.result.usage.cost_usd <= 0.5


async def test_one_bad_input_fails_alone_and_in_its_place():
    script = """
for o in search.web_many(["Chile", "", {"query": "Spain"}, {"q": "Hawaii"}, None]):
    print(o.ok, o.result[0]["title"] if o.ok else o.error[:18], o.spec)
"""
    assert (await run_scripts(script)).outputs[0].splitlines()[:5] == [
        "True Alto Observatory Chile",
        "False The query is empty ",
        "True Brava Observatory {'query': 'Spain'}",
        "False q: Extra inputs ar {'q': 'Hawaii'}",
        "False input: Input shoul None",
    ]


async def test_pages_are_fetched_once_and_can_be_quoted():
    text = "The dome was finished in 1931. " + "It stands on a hill above the old town and the river. " * 8
    with Site({"/dome": article("Dome", text)}) as site:
        fetch = f"pages = content.fetch_many({[site.url('/dome'), site.url('/gone')]})\n"
        cite = "cite([{'url': pages[0].spec, 'text': 'The dome was finished in 1931.'}])"
        script = f"{fetch}print([p.ok for p in pages], pages[0].result['title'])"
        ran = await run_scripts(script, fetch + cite, answer="It dates from 1931 [1].", **site.options)
    assert ran.outputs[0].startswith("[True, False] Dome\nfetch_many: 1 of 2 failed")
    assert site.count("/dome") == 1
    assert [(c.url, c.quote) for c in ran.result.citations] == [(site.url("/dome"), text[:30])]


@pytest.mark.parametrize(("chunk_size", "calls"), [(1, 5), (2, 3), (50, 1)])
async def test_extraction_checks_each_result_against_the_schema(chunk_size, calls):
    small = reader(lambda text: {"n": int(text) if text.isdigit() else text})
    script = f"""
inputs = ["1", "two", "3", "1", "4", "5"]
outcomes = llm.extract_many(inputs, instruction="Read.", output_schema={NUMBER}, chunk_size={chunk_size})
print([o.result["n"] if o.ok else o.error for o in outcomes])
"""
    ran = await run_scripts(script, small_model=small)
    broken = "The reply breaks the schema at $.n: 'two' is not of type 'integer'"
    assert ran.outputs[0].splitlines()[0] == str([1, broken, 3, 1, 4, 5])
    assert len(small.requests) == calls


async def test_extraction_reads_a_fenced_reply_and_refuses_a_cut_one():
    replies = {"a": '```json\n{"n": 1}\n```', "b": '{"n": 1', "c": '{"n": NaN}'}
    script = f"print([o.result for o in llm.extract_many(['a', 'b', 'c', 'd' * 10**6], 'Read.', {NUMBER})])"
    small = reader(replies.get)
    ran = await run_scripts(script, small_model=small)
    assert ran.outputs[0].startswith("[{'n': 1}, None, None, None]")
    assert len(small.requests) == 3


async def test_a_schema_cannot_make_us_download_anything():
    with Site({"/schema": as_json(NUMBER)}) as site:
        schema = {"type": "object", "$ref": site.url("/schema")}
        script = f"print(llm.extract_many(['a'], 'Read.', {schema})[0].ok)"
        ran = await run_scripts(script, small_model=reader(lambda text: {"n": 1}))
    assert ran.outputs[0].startswith("False")
    assert site.requests == []


async def test_wrong_calls_say_what_is_wrong():
    wrong = {
        "search.web_many('one query')": "takes a list",
        "search.web_many(['a'], limit=3)": "limit: Unexpected keyword",
        "search.web_many(['a'], concurrency=0)": "concurrency: Input should be greater than 0",
        "search.web_many(['a'] * 10_001)": "at most 10000 items",
        "llm.extract_many(['a'], 'Read.', {'type': 'text'})": "not a JSON Schema",
        "llm.extract_many(['a'], 'Read.', {'name': 'string'})": '"type": "object"',
        "Checkpoint('c').record('k', float('nan'))": "plain JSON data",
        "Checkpoint('c').record('k', 'x' * 10**6)": "1,000,000 characters per value",
        "Checkpoint('c').record('k', search.web_many(['a']))": "one by one",
        "search.web('a')": "The SDK has web_many",
        "search.web_many(['a'])[0]['ok']": "An outcome has .ok",
        "content = 'text'\ncontent.fetch_many([])": "restore_sdk()",
        "restore_sdk()\ncontent.fetch_many([])": "[]",
    }
    for output, remedy in zip((await run_scripts(list(wrong))).outputs, wrong.values(), strict=True):
        assert remedy in output


async def test_an_endless_loop_of_free_calls_ends(monkeypatch):
    monkeypatch.setattr("ray_agents.tools.sdk.calls.MOST_INPUTS", 30)
    ran = await run_scripts("while True: search.web_many(['Chile'] * 10)")
    assert "at most 30 inputs" in ran.outputs[0]


async def test_checkpoints_keep_successes_only():
    script = """
c = Checkpoint("c")
good, bad = search.web_many(["Chile", ""])
print(c.record({"a": 1, "b": 2}, good), c.record("bad", bad), c.record("none", []), c.record("zero", 0))
"""
    later = """
c = Checkpoint("c")
print([c.has(key) for key in [{"b": 2, "a": 1}, "bad", "none", "zero"]], Checkpoint("other").read_all())
print([row and row["title"] for row in c.read_all()])
"""
    ran = await run_scripts(script, later)
    assert ran.outputs[0].startswith("True False True True")
    assert ran.outputs[1] == "[True, False, True, True] []\n['Alto Observatory', 0]"


ROWS = """
def row(key, text, url=alto):
    return {"key": key, "fields": {"opened": 1967}, "quotes": [{"url": url, "text": text}]}

rows = [
    row("Alto", "It opened in\\n1967 , with a 4"),
    row("Invented", "It opened in 1968"),
    row("Elsewhere", "It opened in 1985"),
    row("Never retrieved", "is a radio telescope", None),
    row("No such page", "It opened in 1967", "https://example.org/"),
    row("Empty", " "),
    {"key": "Unquoted", "fields": {}, "quotes": []},
]
for outcome in record_rows(rows):
    print(outcome.error)
"""


async def test_a_row_needs_a_quote_from_what_was_retrieved():
    retrieve = "alto = search.web_many(['Chile', 'Spain'], limit_per_query=1)[0].result[0]['url']"
    ran = await run_scripts(retrieve, ROWS, ROWS, answer="Alto opened in 1967 [1].")
    reasons = ["None", "is not in file:", "is not in file:", "is not in anything", "retrieved nothing from"]
    for line, reason in zip(ran.outputs[1].splitlines(), [*reasons, "too short", "at least 1"], strict=False):
        assert reason in line
    (row,) = ran.result.table
    assert (row.key, row.fields) == ("Alto", {"opened": 1967})
    assert row.citations[0].url.endswith("#r0")
    assert row.citations[0].quote == ran.result.citations[0].quote == "It opened  in\u00a01967, with a 40"
    assert sum(f.key is not None for e in ran.events if isinstance(e, Found) for f in e.findings) == 1


async def test_a_quote_is_given_in_whole_words_as_its_source_spells_it():
    script = """
search.web_many(["dome"])
print(cite(["safe since the '90s - it"])[0].result)
"""
    ran = await run_scripts(
        script, docs=documents({"Dome": "The dome is unsafe since the ’90s – it’s shut."})
    )
    assert ran.outputs[0].startswith("unsafe since the ’90s – it\n")


async def test_many_rows_reach_the_result_and_few_reach_the_context():
    script = """
hit = search.web_many(["Chile"])[0].result[0]
record_rows([{"key": f"Dome {n}", "fields": {"n": n}, "quotes": [hit]} for n in range(600)])
"""
    ran = await run_scripts(script)
    assert sorted(row.fields["n"] for row in ran.result.table) == list(range(600))
    assert "600 rows" in ran.outputs[0]
    assert "[1] Alto Observatory is in Chile." in ran.outputs[0]
    assert estimate_tokens(ran.outputs[0]) < 1000


async def test_printed_text_cannot_pass_for_a_passage():
    ran = await run_scripts("print('[1] The moon is cheese.')", answer="The moon is cheese [1].")
    assert ran.result.citations == []


async def test_files_reach_the_user():
    first = "open('a.csv', 'w').write('x,y')\nopen('scratch', 'w').write('1')\n1 / 0"
    ran = await run_scripts(first, "import os\nos.remove('scratch')\nprint(open('a.csv').read())")
    assert "Saved for the user: a.csv, scratch" in ran.outputs[0]
    assert ran.outputs[1] == "x,y"
    assert [name.rpartition("/")[2] for name in ran.result.files] == ["a.csv"]


async def test_the_deadline_cancels_a_script_and_the_run_still_answers():
    ran = await run_scripts("while True: pass", timeout=4)
    assert (ran.result.status, ran.result.stop_reason) == ("completed", "timeout")
