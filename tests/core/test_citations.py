import pytest
from pydantic import BaseModel

from ray_agents import Passage, tool
from ray_agents.testing import ScriptedModel, call
from tests.support.research import research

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
