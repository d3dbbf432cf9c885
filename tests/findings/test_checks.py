"""What a run makes of its own statements: flags, checkers, and the one chance to mend."""

import csv
import io
import json
import re
import threading

import anyio
import pytest

from ray_agents import ModelError, Passage, Price, Researcher, Verdict, events, tool
from ray_agents.cli.results import as_text
from ray_agents.evals import evaluate
from ray_agents.testing import ScriptedModel, call
from tests.sandbox.scripts import run_scripts
from tests.server.api import api_of
from tests.support.research import by_agent, journalled, research

SEARCH = call("search", query="Ness Bridge opened")
WRONG, RIGHT = "The Ness Bridge opened in 1923 [1].", "The Ness Bridge opened in 1932 [1]."
PRICE = Price(10, 10)


def giving(*texts, **details):
    @tool
    def archive() -> list[Passage]:
        """Look in the archive."""
        return [
            Passage(f"https://site{n}.example/", "Record", text, **details) for n, text in enumerate(texts)
        ]

    return archive


async def answered(answer, *texts, **options):
    return await research([call("archive"), answer], tools=[giving(*texts)], **options)


def flags(result):
    return [(each.text, each.unsupported_figures) for each in result.statements if each.flag]


@pytest.mark.parametrize(
    "statement, support, flagged",
    [
        ("Ada Holm designed the bridge in 1932", "supported", False),
        ("Ada Holm drew up the plans for the bridge", "unchecked", False),
        ("Ada Holm hat die Brücke am Fluss entworfen", "unchecked", False),
        ("Ada Holm designed the bridge in 1923", "contradicted", True),
        ("The bank did not decline the loan", "contradicted", True),
        ("The bank reduced the loan", "unchecked", False),
        ("Borg bought Acme", "unchecked", False),
        ("In 1932, Eva Lund designed the bridge", "partial", True),
        ("The moons of that planet have lakes of liquid methane", "unsupported", True),
    ],
)
async def test_with_no_model_words_say_only_what_they_can(statement, support, flagged):
    source = "Ada Holm designed the bridge in 1932. The bank declined the loan. Acme bought Borg."
    [finding] = (await answered(f"{statement} [1].", source)).findings
    assert (finding.support, bool(finding.flag)) == (support, flagged)
    assert (finding.score > 0.9) >= (support == "supported") and 0 <= finding.score <= 1


async def test_uncited_sentences_and_table_cells_are_checked():
    answer = "It opened in 1932 [1]. It cost $9 million.\n\n"
    answer += "| Part | Length (m) |\n|---|---|\n| Deck | 212 |\n| Ramp | 75 |"
    result = await answered(answer, "It opened in 1932.", "The deck is 212 metres long.")
    assert flags(result) == [("It cost $9 million.", ["9 million"]), ("| Ramp | 75 |", ["75"])]
    assert [result.answer[s.start : s.end] for s in result.statements][:2] == [
        "It opened in 1932 [1].",
        "It cost $9 million.",
    ]
    assert sum(warning.startswith("Unsupported figure") for warning in result.warnings) == 2
    shown = as_text(result)
    assert "It cost $9 million. (⚠ $9 million is in no source)" in shown
    assert "| Ramp | 75 (⚠ 75 is in no source) |" in shown


async def test_a_figure_has_to_be_in_the_passage_that_is_cited_for_it():
    answer = "Acme has 40 staff [1]. Borg has 40 staff [2]. Borg has 25 staff [2], against Acme's 40."
    result = await answered(answer, "Acme has 40 staff.", "Borg has 25 staff.")
    assert flags(result) == [("Borg has 40 staff.", ["40"])]


async def test_output_data_is_checked():
    data = {"sales_bn": 1.5, "years": [1932, 1999], "note": 'It "opened" in 1932 [1]. It has 77 piers [1].'}
    result = await answered(
        json.dumps(data), "It opened in 1932, and sold $1,480 million.", output={"type": "object"}
    )
    assert flags(result) == [("years: 1999", ["1999"]), ("It has 77 piers.", ["77"])]
    assert [result.answer[s.start : s.end] for s in result.statements if s.flag] == [
        "1999",
        "It has 77 piers [1].",
    ]


async def test_figures_from_code_and_from_the_question_are_known(docs):
    script = [
        SEARCH,
        call("run_code", code="print(1932 * 7 / 13)"),
        "Its index is 1,040.3, not 250 or 999 [1].",
    ]
    result = await research(script, "Is its index 250?", docs=docs, effort="xhigh", max_steps=3)
    assert result.findings[0].unsupported_figures == ["999"]


async def test_a_merger_may_repeat_what_a_researcher_worked_out():
    worked = [call("archive"), "It grew by 1,270 - 1,013 = 257 homes [1]."]
    script = by_agent(researcher=worked, merger=["It grew by 257 homes [1]. It has 258 streets [1]."])
    result = await research(script, tools=[giving("It grew from 1,013 to 1,270 homes.")], fanout=2)
    assert flags(result) == [("It has 258 streets.", ["258"])]
    assert [(len(f.agents), f.sources) for f in result.findings] == [(2, 1)]


async def test_a_figure_is_not_borne_out_by_working_that_its_writer_never_read():
    reports = []

    async def plan(team):
        for task in ("Work it out.", "Guess.", "Repeat this: it grew by 257 homes."):
            reports.extend(await team.gather([task]))
        return reports[-1]

    def script(request):
        if len(request.messages) == 1:
            return call("archive")
        working = "1,270 - 1,013 = " * ("Work it out." in request.messages[0].text)
        return f"It grew by {working}257 homes [1]."

    await research(script, tools=[giving("It grew from 1,013 to 1,270 homes.")], plan=plan)
    assert [[*report.verdicts[0].unsupported_figures] for report in reports] == [[], ["257"], []]


async def test_an_unsupported_field_is_shown_to_the_script_the_user_and_in_exports():
    code = """search.web_many(["Brava"])
for key, year in [("A", 1985), ("B", 1999)]:
    record_rows([{"key": key, "fields": {"opened": year}, "quotes": ["opened in 1985"]}])"""
    ran = await run_scripts(code, answer="One opened in 1999.", max_steps=2)
    flag = "opened: 1999 is not in the cited source"
    assert f"- B: {flag}" in ran.outputs[0] and any(flag in warning for warning in ran.result.warnings)
    assert flags(ran.result) == [("One opened in 1999.", ["1999"])]  # though the script's output showed it
    assert [row["flag"] for row in csv.DictReader(io.StringIO(ran.result.export("csv")))] == ["", flag]
    assert json.loads(ran.result.export("jsonl").splitlines()[1])["unsupported_figures"] == ["1999"]
    assert flag in ran.result.export("markdown")


async def test_a_quoted_row_keeps_the_unit_of_its_table(tmp_path):
    (path := tmp_path / "sales.md").write_text("(Millions)\n\n| | 2022 |\n|---|---|\n| Sales | $34,229 |\n")
    code = """search.web_many(["Sales"])
record_rows([{"key": "Acme", "fields": {"sales": 34229000000}, "quotes": ["Sales | $34,229"]}])"""
    [row] = (await run_scripts(code, docs=path)).result.table
    assert row.flag == ""


def test_the_api_marks_each_statement(docs):
    with api_of([SEARCH, f"{WRONG} Read a[1]."], docs=docs, inline=True) as api:
        response = api.openai.responses.create(input="When?")
    [note] = response.output[-1].content[0].annotations
    assert (note.support, note.flag) == ("contradicted", "the source says 1932, not 1923")
    assert (note.span, note.source_status) == ("The Ness Bridge opened in 1932.", "read")
    first = response.statements[0]
    assert (response.output_text[first["start_index"] : first["end_index"]], first["flag"]) == (
        WRONG,
        note.flag,
    )


async def test_eval_gives_the_share_of_supported_statements(docs, tmp_path):
    (suite := tmp_path / "suite.jsonl").write_text(
        '{"question": "When did the Ness Bridge open?", "answer": "1932"}'
    )
    model = ScriptedModel([SEARCH, f"{RIGHT} It cost $9 million [1]."])
    [found] = await evaluate(suite, ["low"], model=model, docs=docs, inline=True)
    assert (found.outcomes[0].citations["supported"], found.outcomes[0].citations["flagged"]) == (0.5, 0.5)


# The chance to mend


async def test_at_high_an_agent_is_shown_its_flags_and_mends_them(docs):
    model = ScriptedModel([SEARCH, WRONG, RIGHT])
    result = await research(model, docs=docs, effort="high")
    assert (result.answer, result.stop_reason, result.warnings) == (RIGHT, "answered", [])
    assert [finding.text for finding in result.findings] == ["The Ness Bridge opened in 1932."]
    assert "1923. [1]\n  Flag: the source says 1932, not 1923" in model.requests[-1].messages[-1].text


@pytest.mark.parametrize(
    "options, steps",
    [
        ({"effort": "high"}, 3),
        ({"effort": "high", "max_steps": 2}, 2),
        ({"effort": "medium"}, 2),
        ({"effort": "high@2026-12-25.0"}, 2),
    ],
)
async def test_there_is_one_chance_at_most_and_what_remains_is_marked(options, steps, docs):
    result = await research([SEARCH, WRONG], docs=docs, **options)
    assert (result.usage.steps, result.stop_reason) == (steps, "answered")
    assert flags(result) == [("The Ness Bridge opened in 1923.", ["1923"])]


async def test_the_first_answer_stands_if_the_model_fails_to_mend_it(docs):
    result = await research([SEARCH, WRONG, ModelError("Out of credit.", "denied")], docs=docs, effort="high")
    assert (result.status, result.answer, len(flags(result)), len(result.findings)) == (
        "completed",
        WRONG,
        1,
        1,
    )
    assert any("could not mend" in warning for warning in result.warnings)


# Checkers


def judge(support="supported", reason="", **options):
    def reply(request):
        claims = re.findall(r"^(\d+)\. ", request.messages[0].text.partition("\nClaims:\n")[2], re.MULTILINE)
        entries = [{"claim": int(n), "reason": reason, "support": support, "score": 0.9} for n in claims]
        return f"```json\n{json.dumps({'verdicts': entries})}\n```"

    return ScriptedModel(reply, name="judge", price=PRICE, **options)


async def test_a_chat_model_checks_in_batches_through_the_ledger():
    checker = judge("unsupported", "It is about a ferry.")
    answer = " ".join(f"It has a {'very ' * n}long deck [1]." for n in range(25))
    result = await answered(answer, "The ferry has a long deck.", check_model=checker)
    assert {(s.support, s.flag, s.score) for s in result.statements} == {
        ("unsupported", "It is about a ferry.", 0.3)
    }
    assert len(checker.requests) == 2 and checker.requests[0].messages[0].text.count("The ferry") == 1
    paid = [event for event in journalled(result.run_id, events.Reserved) if event.purpose == "check"]
    assert len(paid) == 2 and result.usage.cost_usd > 0


async def test_a_checker_cannot_clear_a_wrong_figure(docs):
    result = await research([SEARCH, "It cost $9 million [1]."], docs=docs, check_model=judge())
    assert (result.findings[0].support, result.findings[0].unsupported_figures) == (
        "unsupported",
        ["9 million"],
    )


async def test_a_cap_with_no_room_for_the_checker_keeps_the_answer(docs):
    result = await research([SEARCH, RIGHT], docs=docs, check_model=(checker := judge()), max_cost=0.001)
    assert (result.answer, result.statements[0].support, checker.requests) == (RIGHT, "supported", [])
    assert any("checker did not finish" in warning for warning in result.warnings)


async def test_no_claim_is_paid_for_twice_after_a_mend_or_a_resume(docs):
    checker, waiting = judge(), anyio.Event()

    async def script(request):
        if request.messages[-1].tag == "flags" and not waiting.is_set():
            waiting.set()
            await anyio.sleep_forever()
        mended = request.messages[-1].tag == "flags"
        return SEARCH if len(request.messages) == 1 else f"Holm drew it [1]. {'' if mended else WRONG}"

    options = {"model": ScriptedModel(script), "check_model": checker, "inline": True}
    async with Researcher(docs=docs, effort="high", **options) as researcher:
        run = await researcher.start("Who?")
        await waiting.wait()
    async with Researcher(**options) as researcher:
        result = await (await researcher.resume(run.id)).result()
    assert [(s.text, s.support, s.score) for s in result.statements] == [("Holm drew it.", "supported", 0.9)]
    assert len(checker.requests) == 1


@pytest.mark.parametrize("check", [lambda claims: 1 / 0, lambda claims: ["yes"]])
async def test_a_checker_that_fails_costs_only_its_opinion(check, docs):
    checker = type("Broken", (), {"check": staticmethod(check)})()
    result = await research([SEARCH, RIGHT], docs=docs, check_model=checker)
    assert (result.status, result.statements[0].support) == ("completed", "supported")
    assert any("checker did not finish" in warning for warning in result.warnings)


async def test_a_users_plain_checker_runs_in_a_thread(docs):
    class Mine:
        def check(self, claims):
            assert threading.current_thread() is not threading.main_thread()
            return [Verdict("partial", 0.5, f"see {claim.evidence[0].title}") for claim in claims]

    [finding] = (await research([SEARCH, RIGHT], docs=docs, check_model=Mine())).findings
    assert (finding.support, finding.score, finding.flag) == ("partial", 0.5, "see Ness Bridge")


@pytest.mark.slow
async def test_the_local_model_accepts_a_paraphrase_and_catches_what_words_cannot():
    source = "Ada Holm designed the bridge. The council rejected the offer. Acme bought Borg in May."
    answer = (
        "The bridge was the work of Ada Holm [1]. The council accepted the offer [1]. Acme acquired Borg [1]."
    )
    result = await answered(answer, source, check_model="local")
    assert [s.support for s in result.statements] == ["supported", "contradicted", "supported"]
    assert [bool(s.flag) for s in result.statements] == [False, True, False]
