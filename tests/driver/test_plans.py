"""Plans: the shipped ones, users' own, and how both resume."""

import ast
import asyncio
import json
import random
import re
from collections import Counter
from pathlib import Path

import anyio
import pytest

import ray_agents
from ray_agents import Cited, ModelError, Passage, Price, Researcher, UsageError, compose
from ray_agents.testing import ScriptedModel, call
from tests.support.research import by_agent, research, seen_by, until, who
from tests.support.sections import BRIDGES, register, write_report

FOUND = [call("search", query="Ness Bridge opened"), "The Ness Bridge opened in 1932 [1]."]
MERGER = ["It opened in 1932 [1]."]
CONFIRMED = "Confirmed. The Ness Bridge opened in 1932 [1]."
OWN = """
async def verified(team):
    [report] = await team.gather([team.spec.question])
    [verdict] = await team.gather([report.answer], role="verifier")
    return verdict
"""


def verifying():
    return ScriptedModel(by_agent(researcher=FOUND, verifier=[CONFIRMED], merger=MERGER))


async def verified(team):
    [report] = await team.gather([team.spec.question])
    [verdict] = await team.gather([report.answer], role="verifier")
    return verdict


def test_the_shipped_plans_use_only_public_names():
    files = sorted(Path(ray_agents.__file__).with_name("plans").glob("[a-z]*.py"))
    assert [file.stem for file in files] == ["ensemble", "report", "split"]
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_text()))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ray_agents"):
            assert node.module == "ray_agents" and {a.name for a in node.names} <= {*ray_agents.__all__}
        assert not (isinstance(node, ast.Attribute) and node.attr.startswith("_"))


@pytest.mark.parametrize("way", ["function", "file", "file:function", "module", "name", "level", "variable"])
async def test_every_way_to_choose_a_plan(docs, way, monkeypatch):
    (folder := Path(".agents/plans")).mkdir(parents=True)
    for path in (folder / "verified.py", Path("verified.py"), Path("my_plans.py")):
        path.write_text(OWN)
    Path("careful.toml").write_text('extends = "medium"\nplan = "verified"')
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("RAY_AGENTS_PLAN", "verified" * (way == "variable"))
    plans = {"function": verified, "file": Path("verified.py"), "file:function": "my_plans.py:verified"}
    plan = (plans | {"module": "my_plans:verified", "name": " Verified"}).get(way)
    result = await research(
        verifying(), docs=docs, plan=plan, effort="careful.toml" if way == "level" else None
    )
    assert (result.answer, [a.role for a in result.agents]) == (
        CONFIRMED,
        ["researcher", "verifier"],
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plan": "reprot"}, "Did you mean 'report'"),
        ({"plan": "absent.py"}, "Cannot load the plan .*absent.py"),
        ({"plan": "json:loads"}, "is no plan"),
        ({"plan": lambda team: None}, "async def"),
    ],
)
async def test_a_wrong_plan_is_named_before_any_spending(options, message):
    with pytest.raises(UsageError, match=message):
        await research(model := ScriptedModel(["Done."]), **options)
    assert model.requests == []


async def test_waves_without_a_fan_out_get_a_warning():
    assert "`wave` had no effect" in (await research(["Done."], wave=3)).warnings[0]


async def test_split_researches_the_parts_side_by_side(docs):
    started = set()

    async def together(request):
        started.add(who(request))
        await until(lambda: len(started) == 2)
        return call("search", query=request.messages[0].text.rpartition(":")[2])

    planner = [json.dumps({"tasks": ["Ness Bridge opened", "Gull Light", "Gull Light", " "]})]
    script = by_agent(
        planner=planner,
        researcher_1=[together, FOUND[1]],
        researcher_2=[together, "Gull Light stands 41 metres high [1]."],
        merger=["It opened in 1932 [1], and the light is 41 metres high [2]."],
    )
    result = await research(model := ScriptedModel(script), docs=docs, plan="split")
    assert [a.role for a in result.agents] == ["planner", "researcher", "researcher", "merger"]
    assert [Path(c.url).name for c in result.citations] == ["bridge.md", "light.md"]
    assert "tasks" not in seen_by(model, "merger-1") and "which is: Gull Light" in seen_by(model, "merger-1")


@pytest.mark.parametrize("plan", ["split", "report"])
async def test_a_planner_that_gives_no_plan_still_ends_in_an_answer(docs, plan):
    script = by_agent(planner=["I would rather not."], researcher=FOUND, merger=MERGER)
    result = await research(script, docs=docs, plan=plan)
    assert result.answer == MERGER[0] and result.warnings[0].startswith("The planner")


async def test_a_report_has_a_summary_one_numbering_and_no_repeats():
    result = await research(write_report, tools=[register], plan="report")
    assert re.findall(r"(?m)^#+ .*", result.answer) == [
        "# Bridges",
        "## Summary",
        *(f"## {b}" for b in BRIDGES),
    ]
    assert result.answer.count("The register is kept in Tarvik") == 1
    cited = re.findall(r"The (\w+) Bridge opened in (\d+) \[(\d+)\]", result.answer)
    assert len(cited) == 9 and len(result.citations) == 9
    for bridge, year, n in cited:
        assert result.citations[int(n) - 1].quote == f"The {bridge} Bridge opened in {year}."
    assert {agent for f in result.findings for agent in f.agents} == {f"researcher-{n + 1}" for n in range(8)}
    assert (result.stop_reason, result.warnings) == ("answered", [])


async def test_a_section_whose_writer_fails_holds_its_notes():
    def script(request):
        return ModelError("Too long.", "rejected") if who(request) == "writer-2" else write_report(request)

    result = await research(script, tools=[register], plan="report")
    assert result.status == "completed" and result.answer.count("Bridge opened") == 9
    assert "holds the researcher's notes" in result.warnings[0]


async def test_repeats_go_from_lists_and_prose_and_tables_stay_whole():
    ness, holm = (Passage(f"register:{name}", "", f"{name} is old.") for name in ("Ness", "Holm"))
    first = Cited("Ness is old [1].", (ness,))
    second = Cited(
        "- NESS is old [2].\n- Holm is old [1].\n\nSo. Ness is old [2]. Yes.\n\n| Ness is old [2] |",
        (holm, ness),
    )

    async def plan(team):
        return compose(*await team.without_repeats([first, second]), "Not a marker: [1]")

    result = await research(["Unused."], plan=plan)
    expected = (
        "Ness is old [1].\n\n- Holm is old [2].\n\nSo. Yes.\n\n| Ness is old [1] |\n\nNot a marker: [ 1 ]"
    )
    assert (result.answer, [c.quote for c in result.citations]) == (expected, [ness.text, holm.text])


async def test_a_plan_that_raises_keeps_its_findings_and_resumes_once_mended(docs):
    Path("verified.py").write_text(OWN.replace('role="verifier"', "role=1 / 0"))
    result = await research(model := verifying(), docs=docs, plan="verified.py")
    assert result.error == "The plan failed at verified.py:4: ZeroDivisionError: division by zero"
    assert result.status == "failed" and "opened in 1932" in result.answer
    Path("verified.py").write_text(OWN)
    async with Researcher(model=model, inline=True) as researcher:
        result = await (await researcher.resume(result.run_id)).result()
    assert (result.answer, len(model.requests)) == (CONFIRMED, 3)


@pytest.mark.parametrize("plan", ["ensemble", "split", "report"])
async def test_a_run_that_an_outage_failed_resumes(plan):
    down = ScriptedModel([ModelError("No credit.", "denied")])
    result = await research(down, tools=[register], plan=plan)
    assert (result.status, result.error) == ("failed", "No credit.")
    async with Researcher(model=ScriptedModel(write_report), tools=[register], inline=True) as researcher:
        result = await (await researcher.resume(result.run_id)).result()
    assert result.status == "completed" and "Bridge opened" in result.answer and result.citations


async def test_a_replay_takes_the_same_path(docs):
    """Its random choice, its first report and the report before a follow-up are all as they were."""
    seen, go_on = [], asyncio.Event()

    async def plan(team):
        async def draw():
            return random.random()

        id = await team.spawn(f"Try {await team.once('draw', draw)}.")
        [first] = await team.wait()
        await team.send("By whom?", to=id)
        [second] = await team.wait(id)
        seen.append((id, first.answer.text, second.answer.text))
        await go_on.wait()

    model = ScriptedModel(by_agent(researcher=[*FOUND, "Ada Holm designed it [1]."], merger=MERGER))
    async with Researcher(model=model, docs=docs, inline=True) as researcher:
        run = await researcher.start("When?", plan=plan)
        await until(lambda: seen)
    go_on.set()
    async with Researcher(model=model, inline=True) as researcher:
        with pytest.raises(UsageError, match="with that function as `plan`"):
            await researcher.resume(run.id)
        result = await (await researcher.resume(run.id, plan=plan)).result()
    assert seen == [("researcher-1", FOUND[1], "Ada Holm designed it [1].")] * 2
    assert (result.answer, result.warnings, len(model.requests)) == (MERGER[0], [], 4)


async def test_a_batch_resumes_its_plans():
    hang, asked = True, Counter()

    async def script(request):
        if hang and who(request).startswith("writer"):
            await anyio.sleep_forever()
        asked[who(request)] += 1
        return write_report(request)

    async def batch():
        async with Researcher(model=model, tools=[register], search=[], inline=True) as researcher:
            return [result async for _, result in researcher.ask_many(["A?", "B?"], name="b", plan="report")]

    model = ScriptedModel(script)
    first = asyncio.create_task(batch())
    await until(lambda: sum(who(r).startswith("writer") for r in model.requests) == 16)
    first.cancel()
    await asyncio.wait([first])
    hang = False
    assert [result.answer.count("## ") for result in await batch()] == [9, 9]
    assert (asked["planner-1"], asked["researcher-8"], asked["writer-8"]) == (2, 4, 2)


async def test_a_cancel_stops_the_plan(docs):
    states = []

    async def plan(team):
        await team.gather(["When?"])
        states.append("waiting")
        try:
            await anyio.sleep_forever()
        finally:
            states.append("stopped")

    async with Researcher(model=verifying(), docs=docs, inline=True) as researcher:
        run = await researcher.start("When?", plan=plan)
        await until(lambda: states)
        await run.cancel()
        result = await run.result()
        await until(lambda: states == ["waiting", "stopped"])
    assert result.status == "cancelled" and "opened in 1932" in result.answer


async def test_a_plan_that_never_ends_is_merged_when_the_money_is_gone(docs):
    async def endless(team):
        while True:
            await team.gather(["When?"])

    model = ScriptedModel(by_agent(researcher=FOUND, merger=MERGER), price=Price(1, 1))
    result = await research(model, docs=docs, plan=endless, max_cost=0.05)
    assert (result.answer, result.stop_reason) == (MERGER[0], "max_cost") and result.usage.cost_usd <= 0.05


async def test_a_plan_that_hangs_is_merged_before_the_timeout(docs):
    async def hanging(team):
        await team.spawn("When?")
        await anyio.sleep_forever()

    result = await research(verifying(), docs=docs, plan=hanging, timeout=2)
    assert "The plan ran out of time, so what it had found was merged." in result.warnings
    assert result.status == "completed" and result.agents[-1].role == "merger"
