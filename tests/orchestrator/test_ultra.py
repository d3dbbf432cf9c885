import re

import anyio
import pytest

from ray_agents import ModelError, Price, Researcher, UsageError, events
from ray_agents.orchestrator import plans
from ray_agents.testing import ScriptedModel, call
from tests.support.research import by_agent, journalled, research, seen_by, who

BRIDGE = call("search", query="Ness Bridge opened")
FOUND = [BRIDGE, "The Ness Bridge opened in 1932 [1]."]
MERGER = ["It opened in 1932 [1]."]


async def test_agreements_are_counted_and_conflicts_shown(docs):
    wrong = [BRIDGE, "The Ness Bridge opened in 1933 [1]."]
    model = ScriptedModel(by_agent(researcher=FOUND, researcher_3=wrong, merger=MERGER))
    result = await research(model, docs=docs, effort="ultra")
    assert [a.role for a in result.agents] == ["researcher"] * 3 + ["merger"]
    assert [f.agents for f in result.findings] == [["researcher-1", "researcher-2"], ["researcher-3"]]
    assert [conflict.findings for conflict in result.conflicts] == [[0, 1]]
    assert "CONFLICT" in seen_by(model, "merger-1") and "(2 agents)" in seen_by(model, "merger-1")
    assert result.answer == "It opened in 1932 [1]." and "1932" in result.citations[0].quote


async def test_a_warning_about_a_report_is_told_from_one_about_the_answer(docs):
    script = by_agent(researcher=[BRIDGE, "It opened in 1932 [1] [77]."], merger=["In 1932 [1] [88]."])
    result = await research(script, docs=docs, effort="ultra")
    assert result.warnings == [
        "Removed citations that point at nothing retrieved (in an agent's report): [77]",
        "Removed citations that point at nothing retrieved: [88]",
    ]


async def test_a_failure_and_a_straggler_do_not_sink_the_run(docs, monkeypatch):
    async def slow(request):
        return await anyio.sleep_forever() if request.use_tools else "Out of time."

    monkeypatch.setattr(plans, "LEAST_PATIENCE", 0.1)
    script = by_agent(
        researcher=FOUND, researcher_1=[RuntimeError("boom")], researcher_2=[slow], merger=MERGER
    )
    result = await research(script, docs=docs, effort="ultra", fanout=5)
    assert (result.status, result.answer) == ("completed", "It opened in 1932 [1].")
    assert [a.stop_reason for a in result.agents[:3]] == ["error", "timeout", "answered"]


async def test_a_failed_merger_leaves_the_merged_findings(docs):
    script = by_agent(researcher=FOUND, merger=[ModelError("Down.", "denied")])
    result = await research(script, docs=docs, effort="ultra")
    assert result.answer.count("opened in 1932") == 1 and result.citations


async def test_a_small_cap_starts_fewer_researchers_and_says_so(docs):
    model = ScriptedModel(by_agent(researcher=FOUND, merger=MERGER), price=Price(1, 1))
    result = await research(model, docs=docs, effort="ultra", fanout=20, max_cost=0.08)
    started = len(result.agents) - 1
    assert 1 <= started < 20 and f"so only {started} started" in result.warnings[0]
    assert result.answer == "It opened in 1932 [1]."


async def test_researchers_take_a_mix_of_roles_in_turn(docs):
    script = by_agent(researcher=FOUND, verifier=FOUND, merger=MERGER)
    result = await research(script, docs=docs, effort="ultra", researchers=["researcher", "verifier"])
    assert [a.id for a in result.agents] == ["researcher-1", "verifier-1", "researcher-2", "merger-1"]


async def test_findings_that_outgrow_the_window_merge_in_a_tree_and_none_is_lost(docs):
    def report(request):
        n = int(who(request).rpartition("-")[2])
        return " ".join(
            f"Pier {n}x{i} of the bridge holds a plaque named after Quay{n}x{i} [1]." for i in range(20)
        )

    model = ScriptedModel(
        by_agent(researcher=[BRIDGE, report], merger=["Many plaques [1]."]), context_window=16_000
    )
    result = await research(model, docs=docs, effort="ultra", fanout=30)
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
