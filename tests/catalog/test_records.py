"""Tables and JSON Lines, as people and spreadsheets save them."""

import pytest

from ray_agents.catalog import records
from ray_agents.catalog.records import read_records
from ray_agents.core.errors import UsageError

MOONS = [
    {"name": "Titan", "known_for": "lakes, of methane", "radius": "2574"},
    {"name": "Triton", "known_for": 'a "backward" orbit', "radius": "1353"},
]
CSV = 'name,known_for,radius\nTitan,"lakes, of methane",2574\nTriton,"a ""backward"" orbit",1353\n'
SEMICOLONS = 'name;known_for;radius\nTitan;lakes, of methane;2574\nTriton;"a ""backward"" orbit";1353\n'
JSONL = (
    '{"name": "Titan", "known_for": "lakes, of methane", "radius": "2574"}\n'
    '{"name": "Triton", "known_for": "a \\"backward\\" orbit", "radius": "1353"}\n'
)
SAVED = {
    "clean.csv": CSV,
    "mark and CRLF.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "CR.csv": CSV.replace("\n", "\r"),
    "semicolons.csv": SEMICOLONS,
    "stated separator.csv": f"sep=;\n{SEMICOLONS}",
    "tabs.csv": SEMICOLONS.replace(";", "\t"),
    "bars.CSV": SEMICOLONS.replace(";", "|"),
    "tabs.tsv": SEMICOLONS.replace(";", "\t"),
    "headings.csv": CSV.replace("name,known_for,radius", "Name, Known For ,RADIUS"),
    "title.csv": f"Moons of the outer planets\n\n{CSV}",
    "padded title.csv": f"Moons,,\nExported on Friday,,\n,,\n{CSV}",
    "blank rows.csv": CSV.replace("\n", "\n\n,,\n"),
    "trailing separators.csv": CSV.replace("\n", ",\n"),
    "repeated header.csv": CSV.replace("Triton", "name,known_for,radius\nTriton"),
    "pasted.csv": f"```csv\n{CSV}```\n",
    "clean.jsonl": JSONL,
    "marks and blank lines.ndjson": "\ufeff" + JSONL.replace("\n", "\r\n\r\n\ufeff"),
    "keys.jsonl": JSONL.replace("known_for", "Known-For"),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_records(write, name):
    assert [record for _, record in read_records(write(name, SAVED[name]))] == MOONS


def test_a_record_comes_with_the_line_that_it_starts_on(write):
    path = write("a.csv", 'Notes\n\nid,text\na,"two\nlines"\n\nb,one\n')
    assert list(read_records(path)) == [
        (4, {"id": "a", "text": "two\nlines"}),
        (7, {"id": "b", "text": "one"}),
    ]


def test_in_a_lone_column_a_comma_is_punctuation(write):
    questions = ["Which is larger, Titan or Triton?", "Who found Titan?"]
    path = write("a.csv", "\n".join(["question", *questions]))
    assert [record["question"] for _, record in read_records(path)] == questions


def test_no_column_is_lost_to_a_missing_or_repeated_heading(write):
    ((_, record),) = read_records(write("a.csv", "a,,a\n1,2,3\n"))
    assert record == {"a": "1", "column_2": "2", "a_3": "3"}


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.csv", CSV + "Io,lava, and more,1821\n", "line 4: 4 cells under 3 headings"),
        ("a.csv", CSV + 'Io,"lava,1821\nRhea,ice,763\n', "line 4: a quote is never closed"),
        ("a.csv", CSV.encode("utf-16"), "save it as UTF-8"),
        ("a.csv", CSV + "x" * 1001, "line 4: over 1,000 characters"),
        ("a.jsonl", JSONL + "[1]\n", "line 3: not a JSON object"),
        ("a.jsonl", "{\n" + JSONL, "line 1: bad JSON"),
        ("a.json", JSONL, ".jsonl"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_what_cannot_be_read_names_the_line_and_the_cause(write, monkeypatch, name, content, said):
    monkeypatch.setattr(records, "MAX_RECORD", 1000)
    with pytest.raises(UsageError, match=said):
        list(read_records(write(name, content)))


def test_deep_nesting_is_refused(write):
    with pytest.raises(UsageError, match="too deep"):
        list(read_records(write("a.jsonl", "[" * 200_000)))
