import json
import re

import anyio
import pytest

from ray_agents import ModelError, Passage, Price, Researcher, Role, UsageError, events
from ray_agents.cli.results import as_text
from ray_agents.orchestrator import waves
from ray_agents.testing import ScriptedModel, call
from tests.support.research import by_agent, journalled, research, seen_by, turn, who

FIRST = "ultra@2026-12-25.0"
QUESTION = "When did the Ness Bridge open?"
BRIDGE = call("search", query="Ness Bridge opened")
FOUND = [BRIDGE, "The Ness Bridge opened in 1932 [1]."]
WRONG = [BRIDGE, "The Ness Bridge opened in 1923 [1]."]
MERGER = ["It opened in 1932 [1]."]
REPORT = """## Findings

| Bridge | Opened |
|---|---|
| Ness | 1932 [1] |

However, this is doubtful. I found nothing on the toll."""

either = pytest.mark.parametrize("effort", [FIRST, "ultra"])


def first_task(model, agent):
    return next(r for r in model.requests if who(r) == agent).messages[0].text


@either
async def test_agreements_are_counted_and_conflicts_shown(docs, effort):
    model = ScriptedModel(by_agent(researcher=FOUND, researcher_3=WRONG, merger=MERGER))
    result = await research(model, docs=docs, effort=effort)
    assert [a.role for a in result.agents if a.role != "comparer"] == ["researcher"] * 3 + ["merger"]
    assert [f.agents for f in result.findings] == [["researcher-1", "researcher-2"], ["researcher-3"]]
    assert [(conflict.findings, conflict.settled) for conflict in result.conflicts] == [([0, 1], False)]
    assert re.search(r"CONFLICT.*1932.*at least 2 agents.*VERSUS.*1923", seen_by(model, "merger-1"))
    assert result.answer == "It opened in 1932 [1]." and "1932" in result.citations[0].quote


@pytest.mark.parametrize("fanout", [3, 13, 40])
async def test_each_researcher_has_its_own_angle_after_what_they_share(fanout):
    await research(model := ScriptedModel(["Unknown."]), effort="ultra", fanout=fanout)
    requests = [request for request in model.requests if who(request).startswith("researcher")]
    assert len({request.messages[0].text for request in requests}) == fanout
    assert all(request.messages[0].text.startswith(QUESTION) for request in requests)
    assert len({(r.system.partition("Your id is")[0], str(r.tools)) for r in requests}) == 1


@pytest.mark.parametrize("effort", [FIRST, "fast"])
async def test_no_angle_reaches_the_first_ultra_or_a_search_that_code_runs(docs, effort):
    await research(model := ScriptedModel(["Unknown."]), docs=docs, effort=effort, fanout=3)
    assert {first_task(model, f"researcher-{n}") for n in (1, 2, 3)} == {QUESTION}
    assert not model.requests[-1].tools


async def test_the_merger_reads_whole_reports(docs):
    model = ScriptedModel(by_agent(researcher=FOUND, researcher_2=[BRIDGE, REPORT], merger=MERGER))
    await research(model, docs=docs, effort="ultra")
    table, _, reports = first_task(model, "merger-1").partition("<report")
    assert REPORT in reports and reports.count("opened in 1932") >= 1 and "researcher-1 and 1 more" in reports
    assert "(2 agents, 1 source)" in table and "---" not in table and "doubtful" not in table


async def test_markup_is_never_a_finding_for_a_merger_that_reads_no_reports(docs):
    model = ScriptedModel(by_agent(researcher=[BRIDGE, REPORT], merger=MERGER))
    await research(model, docs=docs, effort=FIRST)
    task = first_task(model, "merger-1")
    assert "doubtful" in task and not re.search("---|- Findings|Opened", task)


async def test_the_merger_looks_a_dispute_up_and_the_conflict_ends_as_settled(docs):
    def rule(request):
        text = request.messages[0].text
        assert "VERSUS" in text
        deciding = int(re.search(r"\((\d+)\) .*misprint", text)[1])
        return json.dumps({"conflicts": [{"conflict": 1, "settled_by": [deciding]}]})

    verdict = "It opened in 1932 [1]; 1923 is a misprint [1]."
    merger = [call("search", query="Ada Holm born"), f"Ada Holm built it [1]. {verdict}"]
    model = ScriptedModel(by_agent(researcher=FOUND, researcher_3=WRONG, merger=merger, settle=[rule]))
    result = await research(model, docs=docs, effort="ultra")
    assert "Tarvik" in seen_by(model, "merger-1")
    assert [(c.settled, c.reason) for c in result.conflicts] == [(True, verdict)]
    assert "Findings conflict" not in as_text(result) and "Settled" in as_text(result)


@pytest.mark.parametrize("ruling", ['{"conflicts": [{"conflict": 1, "settled_by": []}]}', "No JSON."])
async def test_a_conflict_that_the_answer_does_not_decide_stays_open(docs, ruling):
    script = by_agent(researcher=FOUND, researcher_3=WRONG, merger=["1932 [1] or 1923."], settle=[ruling])
    result = await research(script, docs=docs, effort="ultra")
    assert [(c.settled, c.reason) for c in result.conflicts] == [(False, "")]
    assert any("shown as open" in warning for warning in result.warnings) == (ruling == "No JSON.")


async def test_the_small_model_joins_paraphrases_on_the_runs_cap(docs):
    other = [BRIDGE, "Traffic first crossed the Ness Bridge in 1932 [1]."]
    script = by_agent(researcher=FOUND, researcher_3=other, merger=MERGER, pairs=["1 same"])
    result = await research(model := ScriptedModel(script, price=Price(1, 1)), docs=docs, effort="ultra")
    assert [len(finding.agents) for finding in result.findings] == [3]
    assert "(3 agents" in first_task(model, "merger-1") and [*map(who, model.requests)].count("pairs") == 1
    assert [a.usage.cost_usd > 0 for a in result.agents if a.role == "comparer"] == [True]


async def test_the_merger_sends_out_one_more_round_and_no_second(docs):
    spawn, wait = call("spawn_agent", task="Find the designer.", role="verifier"), call("wait_agents")
    verifier = [call("search", query="Ada Holm born"), "Ada Holm was born in Tarvik [1]."]
    merger = [spawn, wait, spawn, "It opened in 1932 [1]. Its designer was from Tarvik [2]."]
    model = ScriptedModel(by_agent(researcher=FOUND, verifier=verifier, merger=merger))
    result = await research(model, docs=docs, effort="ultra")
    assert [(a.id, a.parent) for a in result.agents if a.role == "verifier"] == [("verifier-1", "merger-1")]
    assert "You have had your one more round" in seen_by(model, "merger-1")
    assert "Tarvik" in result.citations[1].quote and result.findings[-1].agents == ["verifier-1"]
    assert (result.contributions[-1].agents, result.contributions[-1].new_findings) == (["verifier-1"], 1)


def record(key: int) -> Passage:
    return Passage(f"archive:{key}", "", f"Plaque {key} exists.")


def finding(keys):
    """A script in which the nth researcher finds the records `keys(n)`."""

    def script(request):
        role, _, n = who(request).partition("-")
        if role != "researcher":
            return "Plaques exist [1]."
        if not turn(request):
            return [call("record", key=key) for key in keys(int(n))]
        shown = re.findall(r"(\[\d+\]) (Plaque \d+ exists)", "\n".join(m.text for m in request.messages))
        return " ".join(f"{text} {marker}." for marker, text in shown)

    return script


async def test_waves_stop_when_they_bring_little_and_each_ones_share_is_given():
    script = finding(lambda n: [0, min(n, 5)])
    result = await research(script, tools=[record], effort="ultra", fanout=30, wave=3)
    assert [(len(w.agents), w.sources, w.new_sources, w.new_findings) for w in result.waves] == [
        (3, 4, 4, 4),
        (3, 3, 2, 2),
        (3, 2, 0, 0),
    ]
    assert [c.new_findings for c in result.contributions] == [2, 1, 1, 1, 1, 0, 0, 0, 0]
    assert [c.unique_sources for c in result.contributions] == [1, 1, 1, 1, 0, 0, 0, 0, 0]
    assert "so 9 of 30 researchers ran" in " ".join(result.warnings) and result.stop_reason == "answered"


async def test_waves_go_on_while_they_bring_news():
    result = await research(finding(lambda n: [n]), tools=[record], effort="ultra", fanout=7, wave=3)
    assert [len(wave.agents) for wave in result.waves] == [3, 3, 1]


async def test_only_as_many_start_as_the_cap_carries_to_an_answer():
    def page(n: int) -> Passage:
        return Passage(f"archive:{n}", "", "The Ness Bridge opened in 1932. " * 500)

    def script(request):
        working = who(request).startswith("researcher") and turn(request) < 3 and request.use_tools
        return call("page", n=turn(request)) if working else "The Ness Bridge opened in 1932 [1]."

    model = ScriptedModel(script, price=Price(2, 8))
    result = await research(model, tools=[page], effort="ultra", fanout=100, max_cost=1)
    researchers = [agent for agent in result.agents if agent.role == "researcher"]
    assert {(agent.stop_reason, agent.usage.steps) for agent in result.agents[:-1]} == {("answered", 4)}
    assert len(researchers) > len(result.waves[0].agents) and 0.4 < result.usage.cost_usd <= 1
    assert f"so only {len(researchers)} started" in result.warnings[0] and result.stop_reason == "answered"


async def test_a_warning_about_a_report_is_told_from_one_about_the_answer(docs):
    script = by_agent(researcher=[BRIDGE, "It opened in 1932 [1] [77]."], merger=["In 1932 [1] [88]."])
    result = await research(script, docs=docs, effort="ultra")
    assert result.warnings == [
        "Removed citations that point at nothing retrieved (in an agent's report): [77]",
        "Removed citations that point at nothing retrieved: [88]",
    ]


async def slow(request):
    return await anyio.sleep_forever() if request.use_tools else "Out of time."


@either
async def test_a_failure_and_a_straggler_do_not_sink_the_run(docs, monkeypatch, effort):
    monkeypatch.setattr(waves, "LEAST_PATIENCE", 0.1)
    script = by_agent(
        researcher=FOUND, researcher_1=[RuntimeError("boom")], researcher_2=[slow], merger=MERGER
    )
    result = await research(script, docs=docs, effort=effort, fanout=5)
    assert (result.status, result.answer) == ("completed", "It opened in 1932 [1].")
    assert [a.stop_reason for a in result.agents[:3]] == ["error", "timeout", "answered"]


async def test_researchers_end_while_the_merger_still_has_time(docs):
    result = await research(by_agent(researcher=FOUND, merger=MERGER), docs=docs, effort="ultra", timeout=100)
    deadlines = [event.spec.deadline for event in journalled(result.run_id, events.AgentSpawned)]
    assert deadlines == [80, 80, 80, 100]


@either
async def test_a_failed_merger_leaves_the_merged_findings(docs, effort):
    script = by_agent(researcher=FOUND, merger=[ModelError("Down.", "denied")])
    result = await research(script, docs=docs, effort=effort)
    assert result.answer.count("opened in 1932") == 1 and result.citations


@either
async def test_a_small_cap_starts_fewer_researchers_and_says_so(docs, effort):
    model = ScriptedModel(by_agent(researcher=FOUND, merger=MERGER), price=Price(1, 1))
    result = await research(model, docs=docs, effort=effort, fanout=40, max_cost=0.08)
    started = len(result.agents) - 1
    assert 1 <= started < 40 and f"so only {started} started" in result.warnings[0]
    assert result.answer == "It opened in 1932 [1]."


@pytest.mark.parametrize("options", [{"effort": FIRST}, {"effort": "ultra", "wave": 1}])
async def test_researchers_take_a_mix_of_roles_in_turn(docs, options):
    born = [call("search", query="Ada Holm born"), "Ada Holm was born in Tarvik [1]."]
    script = by_agent(researcher=FOUND, verifier=born, merger=MERGER)
    result = await research(script, docs=docs, researchers=["researcher", "verifier"], **options)
    assert [a.id for a in result.agents] == ["researcher-1", "verifier-1", "researcher-2", "merger-1"]


@either
async def test_findings_that_outgrow_the_window_merge_in_a_tree_and_none_is_lost(docs, effort):
    def report(request):
        n = int(who(request).rpartition("-")[2])
        return " ".join(
            f"Pier {n}x{i} of the bridge holds a plaque named after Quay{n}x{i} [1]." for i in range(20)
        )

    script = by_agent(researcher=[BRIDGE, report, report], merger=["Many plaques [1]."])
    model = ScriptedModel(script, context_window=16_000)
    result = await research(model, docs=docs, effort=effort, fanout=30)
    merges = [request for request in model.requests if who(request).startswith("merger")]
    assert len(merges) > 2 and len(result.findings) == 600
    assert len({q for r in merges for q in re.findall(r"Quay\w+", r.messages[0].text)}) == 600
    assert result.answer == "Many plaques [1]." and "1932" in result.citations[0].quote


async def test_code_drives_a_team_under_one_ledger(docs):
    script = by_agent(
        researcher=[*FOUND, "Ada Holm designed it [1]."], verifier=["Confirmed [1]."], merger=MERGER
    )
    async with Researcher(
        model=ScriptedModel(script, price=Price(1, 1)), docs=docs, inline=True
    ) as researcher:
        team = await researcher.team("When did it open?", max_cost=1)
        first = await team.spawn("When?", role="researcher")
        [report] = await team.wait(first)
        [verdict] = await team.wait(await team.spawn(report.answer, role="verifier"))
        assert verdict.answer.passages == report.answer.passages
        assert "follow-up" in await team.send("By whom?", to=first)
        with pytest.raises(UsageError, match="The roles are"):
            await team.spawn("Rhyme.", role="poet")
        result = await team.merge()
    assert [a.id for a in result.agents] == ["researcher-1", "verifier-1", "merger-1"]
    assert "Ada Holm designed it." in [finding.text for finding in result.findings]
    assert result.usage.cost_usd == pytest.approx(
        sum(e.cost for e in journalled(result.run_id, events.Settled))
    )


@pytest.mark.parametrize("effort", ["medium@2026-12-25.0", "medium"])
async def test_a_planners_data_is_its_output_and_is_not_evidence(docs, effort):
    planner = Role("planner", output={"type": "object"})
    model = ScriptedModel(
        by_agent(planner=['{"tasks": ["Find the year."]}'], researcher=FOUND, merger=MERGER)
    )
    async with Researcher(model=model, docs=docs, roles=[planner], effort=effort, inline=True) as researcher:
        team = await researcher.team("When?")
        [planned] = await team.wait(await team.spawn("Plan.", role="planner"))
        assert planned.output == {"tasks": ["Find the year."]}
        await team.spawn("Look it up.")
        await team.merge()
    assert not re.search(r"tasks|Find the year|[{}]", first_task(model, "merger-1"))


async def test_the_same_code_finds_its_agents_again_after_a_resume(docs):
    model = ScriptedModel(by_agent(researcher=FOUND, merger=MERGER))
    async with Researcher(model=model, docs=docs, inline=True) as researcher:
        team = await researcher.team("When?")
        await team.wait(await team.spawn("When?"))
    async with Researcher(model=model, inline=True) as researcher:
        team = await researcher.resume(team.id)
        assert await team.spawn("When?") == "researcher-1"
        result = await team.merge()
    assert (result.answer, len(model.requests)) == ("It opened in 1932 [1].", 3)


async def test_what_only_the_merger_retrieved_is_kept_when_it_writes_nothing(docs):
    script = by_agent(researcher=[""], merger=[call("search", query="Ness Bridge"), ""])
    result = await research(script, docs=docs, effort="ultra")
    assert result.stop_reason == "stalled" and "1932" in result.answer and result.citations
