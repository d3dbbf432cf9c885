"""An agent finds its way around a collection."""

import json

import pytest

from ray_agents import Hit, Middleware, Role, ToolError
from ray_agents.core.text import estimate_tokens
from ray_agents.testing import call
from tests.documents.samples import pdf
from tests.retrieval.agents import TOPICS, explore, harbour, report, sources
from tests.sandbox.scripts import run_scripts
from tests.support.site import Reply, Site, article


@pytest.fixture
def docs(tmp_path):
    return harbour(tmp_path / "docs")


async def test_the_prompt_says_what_the_collection_holds(docs):
    _, _, request = await explore(docs=docs)
    assert "4 files (2 .txt, 1 .md, 1 .jsonl), 3 records" in request.system
    assert "- staff/handbook.md: Handbook" in request.system
    assert "- tickets.jsonl (3 records; fields: id, status, cost, date)" in request.system


async def test_a_large_collection_is_described_by_its_folders_and_listed_by_pages(docs):
    for n in range(400):
        (docs / "ops" / f"inspection-report-{n:03}.txt").write_text(f"Inspection {n}.")
    calls = [call("list_documents", filter="ops/*.txt", page=n) for n in (1, 9, 10)]
    (first, last, beyond), _, request = await explore(calls, docs=docs)
    assert "- ops/ (400 files (400 .txt))" in request.system and "- tickets.jsonl (3" in request.system
    assert estimate_tokens(request.system) < 1500
    assert first.count("\n- ") == 49 and first.endswith("ask for page=2.")
    assert (last, beyond) == (
        "- ops/inspection-report-398.txt\n- ops/inspection-report-399.txt",
        "The list has no page 10.",
    )


async def test_an_old_pin_has_its_old_prompt_and_tools(docs):
    _, _, request = await explore(docs=docs, effort="medium@2026-12-25.0")
    assert "handbook" not in request.system
    assert [tool.name for tool in request.tools] == ["search", "fetch_url", "load_skill"]
    assert "within" not in json.dumps([vars(tool) for tool in request.tools])


async def test_listing_by_folder_words_and_fields(docs):
    asked = [{"filter": "2025"}, {"filter": "handbook staff"}, {"where": ["status=open"]}, {"filter": "none"}]
    shown, _, _ = await explore([call("list_documents", **given) for given in asked], docs=docs)
    assert [[line.split()[1] for line in text.splitlines()] for text in shown] == [
        ["ops/2025/notes.txt"],
        ["staff/handbook.md:"],
        ["tickets.jsonl#t1:", "tickets.jsonl#t3:"],
        ["documents"],
    ]


async def test_an_outline_leads_to_a_section(docs):
    (outline, section, none), result, _ = await explore(
        call("outline", url="handbook.md"),
        call("fetch_url", url="handbook", section="leave"),
        call("fetch_url", url="handbook", section="Pensions"),
        answer="Five days [2].",
        docs=docs,
    )
    assert outline.splitlines()[1:] == [
        "# Handbook",
        "## Leave",
        "### Carrying over",
        "## Pay",
        "Table: Rates by grade, in euros: Grade | Hourly rate",
    ]
    assert "28 days" in section and "Under: Handbook > Leave\n[2] ### Carrying over" in section
    assert "Pilot" not in section and "No heading is called 'Pensions'" in none
    assert result.citations[0].quote.endswith("Five days may be carried over.")


async def test_a_long_outline_keeps_its_top_levels_to_the_end(docs):
    chapters = (
        f"# Chapter {n}\n\nText.\n\n" + "".join(f"## Rule {n}.{m}\n\nText.\n\n" for m in range(30))
        for n in range(40)
    )
    (docs / "rules.md").write_text("".join(chapters))
    (whole, one), _, _ = await explore(
        call("outline", url="rules.md"), call("outline", url="rules.md", section="Chapter 39"), docs=docs
    )
    assert "# Chapter 39" in whole and "Rule" not in whole and "1,200 lines" in whole
    assert one.count("## Rule 39.") == one.count("## Rule") == 30


@pytest.mark.parametrize("effort", ["medium", "medium@2026-12-25.0"])
async def test_a_document_opens_by_its_name_and_a_range_gives_those_pages(docs, effort):
    url = (report(docs) / "Annual Report.pdf").as_uri()
    asked = [
        f"{url}#page=2-3",
        "annual report.pdf#page=5",
        "Annual Report.pdf#page=9",
        "notes.txt",
        "nil.pdf",
    ]
    (two, one, beyond, both, none), _, _ = await explore(
        [call("fetch_url", url=typed) for typed in asked], docs=docs, effort=effort
    )
    assert [[word for word in TOPICS if word in text] for text in (two, one)] == [TOPICS[1:3], ["Storage"]]
    assert "The last page with text is 6" in beyond
    assert "ops/2024/notes.txt, ops/2025/notes.txt" in both and "not among the indexed" in none


async def test_a_page_that_is_asked_for_by_number_comes_whole(docs):
    lines = [
        f"Cash flow of kind {n} rose in the year, as it had done in the one before it." for n in range(45)
    ]
    (docs / "report.pdf").write_bytes(pdf("The pension plan is closed.", "\n".join(lines)))
    (_, page), _, _ = await explore(
        call("search", query="pension plan"), call("fetch_url", url="report.pdf", pages="2"), docs=docs
    )
    assert all(f"kind {n} rose" in page for n in range(45))


async def test_pages_of_a_pdf_on_the_web_and_one_warning_for_pages_that_fail(docs):
    served = Reply(body=(report(docs) / "Annual Report.pdf").read_bytes(), type="application/pdf")
    with Site({"/report.pdf": served}) as site:
        calls = [call("fetch_url", url=site.url(path)) for path in ("/report.pdf#page=4", "/a", "/b")]
        (page, *_), result, _ = await explore(calls, **site.options)
    assert [word for word in TOPICS if word in page] == ["Mooring"]
    assert result.warnings == ["A web page could not be read: HTTP 404."]


async def test_search_within_a_file_a_folder_or_a_pattern(docs):
    both = ["ops/2024/notes.txt", "ops/2025/notes.txt"]
    cases = {
        "ops": both,
        "OPS\\2024\\": both[:1],
        "**/*.txt": both,
        "*25*": both[1:],
        (docs / both[1]).as_uri(): both[1:],
        str(docs / "ops"): both,
        "tickets.jsonl#t2": ["tickets.jsonl#t2"],
    }
    for within, expected in cases.items():
        (shown,), _, _ = await explore(call("search", query="crane", within=within), docs=docs)
        assert sorted(sources(shown)) == expected, within
    (shown,), _, _ = await explore(call("search", query="crane", within="finance"), docs=docs)
    assert "No document, folder or pattern is called 'finance'" in shown


async def test_a_passage_is_sent_once(docs):
    shown, _, _ = await explore(
        call("search", query="days of leave"),
        call("search", query="leave for staff"),
        call("fetch_url", url="handbook.md"),
        docs=docs,
    )
    assert "".join(shown).count("28 days") == 1
    assert all("Shown earlier: [" in text for text in shown[1:])


@pytest.mark.parametrize("effort", ["medium", "medium@2026-12-25.0"])
async def test_the_run_s_dates_apply_to_dated_documents_and_it_warns_of_the_others(docs, effort):
    (shown,), result, _ = await explore(
        call("search", query="crane"), docs=docs, after="2025-01-01", effort=effort
    )
    assert sorted(url for url in sources(shown) if "#" in url) == ["tickets.jsonl#t2", "tickets.jsonl#t3"]
    assert result.warnings == ["Date filters had no effect on the documents that have no date (3 of them)."]


async def test_a_back_end_of_one_s_own_may_use_any_identifiers():
    class Archive:
        name = "archive"

        async def search(self, query):
            return [Hit(url, "Notes", f"Stored as {url}.") for url in urls]

    urls = ["s3://bucket/a.pdf", "file:///a.md", "doc-17"]
    _, result, _ = await explore(
        call("search", query="notes"), answer="Stored [1][2][3].", search=[Archive()]
    )
    assert [citation.url for citation in result.citations] == urls


async def test_what_governs_fetch_url_governs_outline(docs):
    class Closed(Middleware):
        async def call_tool(self, agent, call, proceed):
            if call.name == "fetch_url":
                raise ToolError("Closed.")
            return await proceed(call)

    with Site({"/page": article("Tides", "The tide turns twice a day.")}) as site:
        (shown,), _, _ = await explore(
            call("outline", url=site.url("/page")),
            docs=docs,
            middleware=[Closed()],
            allow_hosts=["127.0.0.1"],
        )
        assert (shown, site.requests) == ("Error: Closed.", [])
    _, _, request = await explore(docs=docs, role=Role("blind", disallowed_tools=("search", "fetch_url")))
    assert [tool.name for tool in request.tools] == ["load_skill"] and "handbook" not in request.system


async def test_a_script_has_the_same_calls(docs):
    ran = await run_scripts(
        """
print([d["url"] for d in list_documents("ops")])
print([entry["title"] for entry in outline("handbook.md") if entry["level"] == 2])
asked = [{"query": "crane", "where": ["cost<100"]}, {"query": "carried", "within": "staff"}]
record, section = [outcome.result for outcome in search.web_many(asked)]
print([hit["snippet"][:21] for hit in record], section[0]["context"])
print(content.fetch_many([{"url": "Annual Report.pdf", "pages": 3}])[0].result["text"])
""",
        docs=report(docs),
    )
    assert ran.outputs[0].splitlines() == [
        "['ops/2024/notes.txt', 'ops/2025/notes.txt']",
        "['Leave', 'Pay']",
        "['The crane needs paint'] Handbook > Leave > Carrying over",
        "Towage is discussed here.",
    ]


async def test_a_search_for_a_heading_shows_its_section_whole_and_mere_mentions_briefly(docs):
    filler = " ".join(f"Pier {n} was swept on day {n}." for n in range(30))
    sections = [f"## Annual catch record\n\n{filler} That is all the catch."]
    sections += [
        f"## Note {n}\n\nSee the annual catch record, part {n}. {filler} End of note." for n in range(3)
    ]
    (docs / "port.md").write_text("\n\n".join(sections))
    (by_title,), _, _ = await explore(call("search", query="annual catch record"), docs=docs)
    assert "That is all the catch." in by_title
    assert by_title.count("See the annual catch record") == 3 and "End of note." not in by_title
    (by_words,), _, _ = await explore(call("search", query="see part note"), docs=docs)
    assert by_words.count("End of note.") == 3
