import csv
import io
import json

import pytest
from markdown_it import MarkdownIt

from ray_agents.core.budget import Usage
from ray_agents.core.errors import UsageError
from ray_agents.core.findings import Citation, CitedFinding
from ray_agents.core.result import Result

URL = "https://example.org/a_b|c>"


def result(*rows, quote="Said so."):
    citations = [Citation(1, URL, "A", quote)]
    findings = [CitedFinding("", citations, ["lead"], key=key, fields=fields) for key, fields in rows]
    findings.append(CitedFinding("Not a row.", citations, ["lead"]))
    return Result("r", "q", "completed", "answered", "", [], findings, "xhigh", "m", Usage(), [], 0.0)


def read_csv(table):
    return list(csv.reader(io.StringIO(table.export("csv"), newline="")))


def test_csv_has_a_column_for_every_field():
    table = result(("Alto", {"opened": 1967, "key": 'a,"b"\nc'}), ("天文台", {"lat": -30.2, "tags": ["x"]}))
    assert read_csv(table) == [
        ["key", "opened", "fields.key", "lat", "tags", "sources", "quotes"],
        ["Alto", "1967", 'a,"b"\nc', "", "", URL, "Said so."],
        ["天文台", "", "", "-30.2", '["x"]', URL, "Said so."],
    ]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+2", "@SUM(A1)", "  =1", "\t1", "\r=1", "＝1", "\x01=1"])
def test_no_cell_can_be_a_formula(text):
    header, row = read_csv(result((text, {text: text}), quote=text))
    assert [header[1], row[0], row[1], row[3]] == [f"'{text}"] * 4


def test_an_unknown_format_is_refused():
    with pytest.raises(UsageError, match="csv, jsonl or markdown"):
        result().export("xlsx")


def test_json_lines_keep_values_as_they_are():
    (line,) = result(("=1", {"n": 2, "text": "a\u2028b"})).export("jsonl").splitlines()
    assert json.loads(line) == {
        "key": "=1",
        "fields": {"n": 2, "text": "a\u2028b"},
        "citations": [{"url": URL, "title": "A", "quote": "Said so."}],
        "agents": ["lead"],
    }


def test_text_stays_text_in_markdown():
    text = "a|b\\|<b>![x](y)*c*\nd"
    html = MarkdownIt().enable("table").render(result((text, {})).export("markdown"))
    assert "<td>a|b\\|&lt;b&gt;![x](y)*c*<br>d</td>" in html
    assert '<a href="https://example.org/a_b%7Cc%3E">' in html
    assert html.count("<td>") == 3
