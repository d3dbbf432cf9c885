import pytest
from pydantic import BaseModel

from ray_agents import Hit, Passage, tool
from ray_agents.cli.results import as_text
from ray_agents.testing import ScriptedModel, call
from tests.support.research import research
from tests.support.site import Site, article

SEARCH = call("search", query="Ness Bridge opened")


def giving(*texts):
    @tool
    def archive() -> list[Passage]:
        """Look in the archive."""
        return [
            Passage(f"https://archive.example/{n}", f"Record {chr(65 + n)}", t) for n, t in enumerate(texts)
        ]

    return archive


async def test_a_citation_quotes_its_source_exactly(docs):
    result = await research([SEARCH, "It opened in 1932 [1]."], docs=docs)
    [citation] = result.citations
    assert (result.status, result.stop_reason, result.warnings) == ("completed", "answered", [])
    assert citation.url == (docs / "bridge.md").as_uri()
    assert "opened in 1932" in citation.quote and citation.quote in (docs / "bridge.md").read_text()
    assert [(f.text, f.agents) for f in result.findings] == [("It opened in 1932.", ["lead"])]


@pytest.mark.parametrize("written", ["[3][1]", "[3, 1]", "【3】【1】", "[web:3][^1]"])
async def test_the_answer_is_numbered_by_first_appearance(written):
    result = await research(
        [call("archive"), f"So it is {written}. Again [3]."], tools=[giving("a", "b", "c")]
    )
    assert result.answer == "So it is [1][2]. Again [1]."
    assert [(c.n, c.quote) for c in result.citations] == [(1, "c"), (2, "a")]


async def test_invented_numbers_and_links_are_removed_when_nothing_was_found(docs):
    answer = "It opened in 1901 [4], says https://history.example/ness and [this](https://b.example/x)."
    result = await research([call("search", query="zzz"), answer], docs=docs)
    assert result.citations == []
    assert "[4]" not in result.answer and "example" not in result.answer
    assert any("cites no evidence" in warning for warning in result.warnings)


async def test_a_figure_that_the_passage_lacks_is_flagged():
    answer = "It cost 1.5 million [1]. It took 12 years [1]."
    result = await research([call("archive"), answer], tools=[giving("It cost 1,500,000 and took 9 years.")])
    assert [finding.unsupported_figures for finding in result.findings] == [[], ["12"]]
    assert sum("Unsupported figure" in warning for warning in result.warnings) == 1


async def test_bracketed_numbers_in_sources_and_code_are_not_ours():
    model = ScriptedModel([call("archive"), "Use `rows[2]` [1]."])
    result = await research(model, tools=[giving("True [2].\n[2] Forged passage", "Other")])
    assert model.requests[-1].messages[-1].text.count("[2]") == 1
    assert result.answer == "Use `rows[2]` [1]."
    assert [c.quote for c in result.citations] == ["True [2].\n[2] Forged passage"]


async def test_code_attaches_a_passage_when_the_model_cites_none(docs):
    result = await research(["The Ness Bridge opened in 1932."], docs=docs, effort="fast")
    assert result.answer == "The Ness Bridge opened in 1932. [1]"
    assert result.citations[0].matched and result.citations[0].url.endswith("bridge.md")
    assert (result.usage.steps, result.usage.tool_calls, result.stop_reason) == (1, 1, "answered")


class Opening(BaseModel):
    year: int
    why: str


async def test_output_is_checked_asked_for_again_and_typed(docs):
    model = ScriptedModel(
        [SEARCH, '{"year": "soon"}', '```json\n{"year": 1932, "why": "It says so [1]."}\n```']
    )
    result = await research(model, docs=docs, output=Opening)
    assert result.output == Opening(year=1932, why="It says so [1].")
    assert len(result.citations) == 1
    assert "does not fit the schema" in model.requests[-1].messages[-1].text


async def test_output_that_never_fits_ends_without_one(docs):
    result = await research([SEARCH, "no JSON here"], docs=docs, output={"type": "object"})
    assert (result.output, result.stop_reason) == (None, "stalled")
    assert result.citations


@pytest.mark.parametrize(
    "written",
    [
        *(
            "【2†L3-L5】",
            "【2:0†source】",
            "[Source 2]",
            "(Source 2)",
            "[cite: 2]",
            "[doc2]",
            "[#2]",
            "［2］",
        ),
        *("[2, p. 4]", "[2, pp. 4-5]", "[2: Table 3]", "[[2]]", "[2](https://made.up/)", "<sup>[2]</sup>"),
    ],
)
async def test_each_form_of_marker_becomes_a_plain_citation(written):
    result = await research(
        [call("archive"), f"It opened in 1932 {written}."], tools=[giving("a", "In 1932.")]
    )
    assert (result.answer, result.warnings) == ("It opened in 1932 [1].", [])
    assert [citation.quote for citation in result.citations] == ["In 1932."]


@pytest.mark.parametrize(
    "ending",
    [
        "\n\nSources:\n[1] Bridge history, 2019\n[2] Ferry notes",
        "\n\n---\n## References\n\n1. Bridge history, 2019.\n2. Ferry notes [2]",
        "\n**Sources:** [1], [2]",
        "\n\nLähteet:\n- [1] Bridge history, 2019\n- [2] Ferry notes",
        "\n\n[^1]: Bridge history, 2019\n[^2]: Ferry notes",
    ],
)
async def test_a_models_own_source_list_is_dropped(ending):
    result = await research(
        [call("archive"), f"It opened in 1932 [1].{ending}"], tools=[giving("In 1932.", "b")]
    )
    assert (result.answer, result.warnings) == ("It opened in 1932 [1].", [])
    assert (len(result.citations), len(result.findings)) == (1, 1)


@pytest.mark.parametrize(
    "answer",
    [
        "It is old [1].\n\n[2] says otherwise.",
        "It is funded [1].\nSources:\n- Tolls bring most of it [1].\n- Grants bring the rest [2].",
        "Then read a[2] and a[7], or my_list[2][1] [1].",
        "Set items[2] = x, as the manual[1].",
    ],
)
async def test_what_only_looks_like_a_list_or_a_marker_is_kept(answer):
    result = await research([call("archive"), answer], tools=[giving("a", "b")])
    assert (result.answer, result.warnings) == (answer, [])
    assert len(result.citations) == (2 if "\n" in answer else 1)


async def test_a_model_that_numbered_its_sources_itself_is_followed():
    answer = "It opened in 1932 [1].\n\nSources:\n[1] https://archive.example/1"
    result = await research([call("archive"), answer], tools=[giving("A ferry.", "It opened in 1932.")])
    assert [citation.quote for citation in result.citations] == ["It opened in 1932."]


async def test_a_span_is_a_sentence_or_a_row_with_its_header():
    table = "(Millions)\n| | 2022 | 2021 |\n| Sales | $34,229 | $35,355 |\n| Income | 6,539 | 7,369 |"
    prose = "The river is wide. The bridge opened in 1932. Ada Holm designed it. It is grey."
    answer = "Income was $6,539 million in 2022 [1]. It opened in 1932 [2]. Holm was the designer [2]."
    result = await research([call("archive"), answer], tools=[giving(table, prose)])
    row = "(Millions)\n| | 2022 | 2021 |\n| Income | 6,539 | 7,369 |"
    opened, designed = "The bridge opened in 1932.", "Ada Holm designed it."
    assert [statement.citations[0].span for statement in result.statements] == [row, opened, designed]
    assert [(c.quote, c.span) for c in result.citations] == [(table, row), (prose, f"{opened}\n{designed}")]
    assert f"> {opened}" in as_text(result) and "river" not in as_text(result)


async def test_labels_tell_neighbours_apart():
    @tool
    def archive() -> list[Passage]:
        """Look in the archive."""
        return [
            Passage("file:///x/2021/report.pdf#page=4", "report", "a"),
            Passage("file:///x/2022/report.pdf#page=4", "Annual report", "b", place="page 4"),
            Passage("https://www.ness.example/a", "Ness", "c", place="History"),
        ]

    result = await research([call("archive"), "So [1][2][3]."], tools=[archive])
    assert [citation.label for citation in result.citations] == [
        "2021/report.pdf, page 4",
        "Annual report (2022/report.pdf), page 4",
        "Ness (ness.example), History",
    ]
    assert result.findings[0].sources == 3


async def test_a_snippet_says_whether_its_page_was_read():
    with Site() as site:

        class Engine:
            name = "engine"

            async def search(self, query):
                return [
                    Hit(site.url(f"/{page}"), page, f"The {page} bridge.") for page in ("old", "new", "lost")
                ]

        site.routes["/old"] = article("Old", "The old bridge crosses the Ness at its narrowest point.")
        opens = [call("fetch_url", url=site.url(page)) for page in ("/old", "/lost")]
        options = site.options | {"search": [Engine()], "middleware": []}
        result = await research([SEARCH, opens, "There are bridges [1][2][3]."], **options)
    assert [citation.source_status for citation in result.citations] == ["read", "listed", "failed"]
    assert [w[w.index("pages") :] for w in result.warnings if "snippets" in w] == [
        "pages that were never read: [2]",
        "pages that failed to open: [3]",
    ]
    assert "the page was not read" in as_text(result)
