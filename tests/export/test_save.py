"""Saved files, as the programs that open them read them."""

import csv
import io
import json
import random
import re
from dataclasses import replace

import docx
import lxml.html
import openpyxl
import pytest
from markdown_it import MarkdownIt

from ray_agents import Citation, CitedFinding, Conflict, Result, Statement, Usage, UsageError, save, to_bytes
from tests.support.cli import cli, model_flags
from tests.support.model_server import ModelServer

DOCUMENTS = ["md", "html", "docx"]
BRIDGE = Citation(
    1, "file:///ab.pdf#page=4", "a b", "It is long. It opened in 1932.", span="It opened in 1932."
)
TOLL = Citation(2, "https://example.org/toll_(2)", "Tolls", "The toll is £5.", source_status="listed")
MISPRINT = Citation(3, "https://example.org/x", "Blog", "It opened in 1923.")
ANSWER = """# The Ness Bridge

## History

It opened in **1932** [1]. The toll is £7 [2]. Use `rows[1]`.

3. First
4. Second
   - Inner

| Bridge | Opened | Code |
| --- | --: | --- |
| Ness | 1932 [1] | 007 |
| Tarvik | 1950 [2] | 3.10 |
"""


def result(answer=ANSWER, citations=(BRIDGE, TOLL), flags=(), **more):
    statements = [
        Statement(text, start := answer.index(text), start + len(text), [], flag=flag) for text, flag in flags
    ]
    made = Result(
        "r1", "When?", "completed", "answered", answer, [*citations], [], "low", "m", Usage(), [], 1.0
    )
    return replace(made, statements=statements, **more)


def flagged():
    findings = [CitedFinding(c.quote, [c], ["a"]) for c in (BRIDGE, MISPRINT)]
    return result(
        flags=[("The toll is £7 [2].", "£7 is not there"), ("| Tarvik | 1950 [2] | 3.10 |", "no 1950")],
        findings=findings,
        conflicts=[Conflict([0, 1], "date", settled=True, reason="The blog has a misprint [1].")],
        warnings=["Skipped scan.pdf"],
    )


def page(made, format):
    data = to_bytes(made, format).decode()
    viewer = MarkdownIt().enable(["table", "strikethrough"])
    viewer.validateLink = lambda url: True  # the least careful of viewers
    html = viewer.render(data) if format == "md" else data
    return lxml.html.document_fromstring(html).body


def word(made):
    return docx.Document(io.BytesIO(to_bytes(made, "docx")))


def read(made, format):
    """A document's paragraphs and cells."""
    if format == "docx":
        found = [paragraph.text for paragraph in word(made).element.xpath("//w:p")]
    else:
        found = [
            e.text_content() for e in page(made, format).xpath("//h1|//h2|//p|//li[not(p)]|//th|//td|//pre")
        ]
    return [" ".join(text.split()) for text in found]


def grid(made, format, sheet="Table"):
    data = to_bytes(made, format)
    if format == "csv":
        return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))
    rows = [*openpyxl.load_workbook(io.BytesIO(data))[sheet].rows]
    assert "f" not in {cell.data_type for row in rows for cell in row}
    return [["" if cell.value is None else cell.value for cell in row] for row in rows]


@pytest.mark.parametrize("format", DOCUMENTS)
def test_a_document_has_the_answer_its_flags_conflicts_warnings_and_sources(format):
    parts = read(flagged(), format)
    assert parts[:4] == [
        "The Ness Bridge",
        "Question: When?",
        "History",
        "It opened in 1932 [1]. The toll is £7 [2]. ⚠ £7 is not there Use rows[1].",
    ]
    assert {"3.10 ⚠ no 1950", "Settled conflict over a date", "The blog has a misprint [1]."} <= {*parts}
    assert {"It opened in 1923. [3]", "Skipped scan.pdf"} <= {*parts}
    assert parts[parts.index("Sources") + 1 :][:6] == [
        "[1] a b file:///ab.pdf#page=4",
        BRIDGE.quote,
        f"[2] Tolls {TOLL.url} ⚠ from a search engine's snippet: the page was not read",
        TOLL.quote,
        f"[3] Blog {MISPRINT.url}",
        MISPRINT.quote,
    ]


@pytest.mark.parametrize("format", DOCUMENTS)
def test_arithmetic_keeps_its_signs_and_a_row_comes_with_its_header(format):
    row = Citation(1, "", "Filing", "| Sales | $5 |", span="| Item | 2022 |\n| Sales | $5 |")
    found = read(result("So 2*3 + 4*(1+1) = *14*, or `2*7`, or a[1].", [row]), format)
    assert {"So 2*3 + 4*(1+1) = 14, or 2*7, or a[1].", "| Item | 2022 |", row.quote} <= {*found}
    assert b"#source-1" not in to_bytes(result("Take a[1].", [row]), "html")


def test_word_gets_real_structure_and_each_marker_jumps_to_its_source():
    document = word(flagged())
    styles = {paragraph.text: paragraph.style.name for paragraph in document.paragraphs}
    assert [styles[text] for text in ("The Ness Bridge", "History", "First", "Inner", TOLL.quote)] == [
        *("Title", "Heading 1", "List Number", "List Bullet 2", "Quote")
    ]
    assert [cell.text for cell in document.tables[0].rows[1].cells] == ["Ness", "1932 [1]", "007"]
    markers = document.element.xpath("//w:hyperlink[@w:anchor]")
    assert [marker.text for marker in markers] == ["[1]", "[2]", "[1]", "[2]", "[1]", "[3]", "[1]"]
    for marker in markers:
        [source] = document.element.xpath(f"//w:p[w:bookmarkStart/@w:name='{marker.anchor}']")
        assert source.text.startswith(f"{marker.text} ")
    [quote] = [paragraph for paragraph in document.paragraphs if paragraph.text == BRIDGE.quote]
    assert [run.text for run in quote.runs if run.bold] == [BRIDGE.span]


def test_each_marker_of_a_page_links_to_its_source():
    body = page(flagged(), "html")
    assert len(markers := body.find_class("cite")) == 7
    assert all(body.get_element_by_id(m.get("href")[1:]).text_content().startswith(m.text) for m in markers)


@pytest.mark.parametrize("format", DOCUMENTS)
@pytest.mark.parametrize("seed", range(3))
def test_the_text_of_sources_and_questions_stays_text(format, seed):
    rng = random.Random(seed)
    parts = "<b> <script> & &amp; * ** _ ` ``` [1] ]( ![ http://a.b ) | # - + 1. > = ~~ $ \\ : a 文 א"
    texts = [
        "".join(rng.choice(parts.split()) + rng.choice(["", " "]) for _ in range(6)).strip()
        for _ in range(60)
    ]
    citations = [Citation(n, "javascript:x", text, text) for n, text in enumerate(texts[:30], 1)]
    made = result("Fine.", citations, question=texts[0], warnings=texts[30:])
    found = read(made, format)
    assert found[0] == texts[0]
    assert [text for text in texts if text not in found] == []
    assert format == "docx" or page(made, format).xpath("//a|//img|//script|//b") == []


@pytest.mark.parametrize("format", ["md", "html"])
def test_an_answer_runs_and_loads_nothing_and_cannot_redirect_a_marker(format):
    answer = (
        "<script>x</script> <img src=x> ![a](https://example.org/i) [b](javascript:x) [1](2022)"
        "\x00\x1b\ud800\n\n[1]: https://example.org/other\n\n```\n</pre><script>y</script>"
    )
    body = page(result(answer, [BRIDGE]), format)
    assert body.xpath("//script|//img") == []
    assert {*body.xpath("//a/@href")} - {"#source-1"} == {"https://example.org/i", BRIDGE.url}
    assert "<script>x</script> <img src=x> !a [b](javascript:x) [1](2022)" in body.text_content()
    assert "</pre><script>y</script>" in read(result(answer), "docx")


@pytest.mark.parametrize("format", DOCUMENTS)
def test_a_run_that_was_cut_short_says_so_and_no_flag_is_lost_in_data(format):
    answer = json.dumps({"year": "1933 [1]"}, indent=2)
    made = result(answer, flags=[("1933", "no 1933")], output={"year": "1933 [1]"}, stop_reason="max_cost")
    assert {"⚠ The research ended early (max_cost).", "1933 ⚠ no 1933"} <= {*read(made, format)}


def test_recorded_rows_keep_their_types_and_come_before_the_answers_table():
    fields = {"staff": 40, "id": 10**20, "ok": True, "tags": ["x"], "flags": "=1+1", "place": "天文台"}
    made = result(findings=[CitedFinding("", [BRIDGE], ["a"], ["40"], "-Orb", fields)])
    header = ["key", "staff", "id", "ok", "tags", "fields.flags", "place", "sources", "quotes", "flags"]
    evidence = ["天文台", BRIDGE.url, BRIDGE.quote, "not in the sources: 40"]
    assert grid(made, "xlsx") == [header, ["-Orb", 40, str(10**20), True, '["x"]', "=1+1", *evidence]]
    assert grid(made, "csv") == [header, ["'-Orb", "40", str(10**20), "true", '["x"]', "'=1+1", *evidence]]
    assert to_bytes(made, "csv").startswith(b"\xef\xbb\xbf")
    assert grid(made, "xlsx", "Table 2")[1][:2] == ["Ness", 1932]
    assert "[1] ⚠ not in the sources: 40" in read(made, "docx")


def test_the_answers_table_gets_its_sources_and_flags_as_columns():
    assert grid(flagged(), "xlsx") == [
        ["Bridge", "Opened", "Code", "sources", "quotes", "flags"],
        ["Ness", 1932, "007", BRIDGE.url, BRIDGE.quote, ""],
        [
            "Tarvik",
            1950,
            "3.10",
            TOLL.url,
            TOLL.quote,
            "no 1950\nfrom a search engine's snippet: the page was not read",
        ],
    ]
    assert ["flag", "The toll is £7 [2].\n⚠ £7 is not there"] in grid(flagged(), "xlsx", "Answer")
    assert [row[0] for row in grid(flagged(), "xlsx", "Sources")] == ["n", 1, 2, 3]


def test_data_is_a_table_and_so_are_findings():
    output = {"bridges": [{"name": "Ness [1]", "year": 1932}]}
    assert grid(result(json.dumps(output), output=output), "xlsx")[1][:3] == ["Ness", 1932, BRIDGE.url]
    made = result("No table.", findings=[CitedFinding("x" * 40_000, [BRIDGE], ["a"], support="supported")])
    [_, (text, support, *_)] = grid(made, "xlsx")
    assert support == "supported" and len(text) <= 32_767 and text.endswith("a cell holds no more)")
    assert grid(result("", ()), "csv") == [["statement", "support", "sources", "quotes", "flags"]]


def test_the_ending_picks_the_format_and_an_older_file_is_replaced(tmp_path):
    for answer in ("Old.", "New."):
        save(result(answer), path := tmp_path / "new" / "Report.MARKDOWN")
    assert path.read_bytes() == to_bytes(result("New."), "md") and [*path.parent.iterdir()] == [path]
    (tmp_path / "folder.md").mkdir()
    for name, cause in [("a.pdf", r"\.docx"), ("folder.md", "a folder"), (path / "a.md", "not a folder")]:
        with pytest.raises(UsageError, match=cause):
            save(result(), name)
    with pytest.raises(UsageError, match="docx"):
        to_bytes(result(), "pdf")


@pytest.mark.slow
def test_ask_show_and_resume_save_and_a_bad_name_costs_nothing(docs, tmp_path):
    with ModelServer(["It opened in 1933 [1]."]) as server:
        ask = ["ask", "When did the Ness Bridge open?", "--effort", "fast", "--inline", *model_flags(server)]
        assert ".docx" in cli(*ask, "--docs", docs, "--save", "a.pdf", code=2).stderr
        assert "--docs" in cli(*ask, "--docs", docs / "holm.md", "--save", docs / "holm.md", code=2).stderr
        assert not server.requests
        done = cli(*ask, "--docs", docs, "--json", "--save", "a.md", "--save", "a.xlsx")
        id = json.loads(done.stdout)["run_id"]
        assert cli("show", id, "--save", "b.md").stdout == ""
        cli("resume", id, "--inline", "--save", "c.md")
    [text] = {(tmp_path / name).read_text() for name in ("a.md", "b.md", "c.md")}
    assert re.search(r"It opened in 1933 \[1\]\..*1933.*Ness Bridge opened in 1932", text, re.DOTALL)
    assert openpyxl.load_workbook("a.xlsx")["Table"]["A2"].value == "It opened in 1933."
