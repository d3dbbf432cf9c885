"""eval, ablate and tune on real runs, with models whose knowledge we set."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from ray_agents import OverBudget, Price, UsageError
from ray_agents.catalog.levels import load_level
from ray_agents.evals import ablate, evaluate, tune, watch, write_report
from ray_agents.evals.tables import money
from ray_agents.testing import ScriptedModel, call
from tests.support.browser import browser_page, check_accessibility
from tests.support.cli import cli, cli_json, model_flags
from tests.support.model_server import Fail, ModelServer

pytestmark = pytest.mark.slow

OFFLINE = {"search": [], "inline": True}


def suite(count=10, name="suite.jsonl", first=0):
    rows = ({"question": f"What is twice {n}?", "answer": 2 * n} for n in range(first, first + count))
    Path(name).write_text("\n".join(map(json.dumps, rows)))
    return name


def asked(request):
    return int(re.search(r"twice (\d+)", request.messages[0].text)[1])


def knows(condition):
    return lambda request: f"Answer: {2 * n if condition(n := asked(request)) else 'unknown'}"


def test_eval_on_ray_lists_failures_and_pays_only_for_them_again():
    down = {3}

    def script(turn):
        return Fail(400, "No.") if asked(turn) in down else knows(lambda n: n < 8)(turn)

    with ModelServer(script) as server:
        command = [
            "eval",
            suite(),
            *model_flags(server),
            "--search",
            "none",
            "--effort",
            "low",
            "--effort",
            "high",
        ]
        low, high = cli_json(*command, "--max-cost", 5)
        assert (low["tasks"], low["accuracy"], high["name"]) == (10, 0.7, "high")
        assert [failure["id"] for failure in low["failed"]] == ["4"]
        assert low["cost_usd"] + high["cost_usd"] == pytest.approx(
            (server.tokens.input + server.tokens.output) / 1e6
        )
        down.clear()
        before = len(server.requests)
        assert "80.0% (49.0 to 94.3)" in cli(*command, "--max-cost", 5, "--inline").stdout
        assert len(server.requests) == before + 2


def test_a_right_answer_in_a_sentence_counts_as_wrong_and_the_user_is_told():
    replies = ["Answer: 0", "Twice that is 2.", "It is 44.", "It may be 6.\nAnswer: 7", "It comes to 8."]
    with ModelServer(lambda turn: replies[asked(turn)]) as server:
        printed = cli("eval", suite(5), *model_flags(server), "--search", "none", "--inline")
    said = " ".join((printed.stdout + printed.stderr).split())
    assert "got 1 of 5 tasks right" in said
    assert re.search(r"In 2 tasks, \w+ gave an accepted answer inside a longer reply", said)


def test_a_malformed_suite_costs_nothing():
    Path("bad.csv").write_text("question,answer\nA?,a\nB?,\n")
    with ModelServer(["Answer: a"]) as server:
        assert "line 3" in cli("eval", "bad.csv", *model_flags(server), "--search", "none", code=2).stderr
    assert server.requests == []


async def test_the_total_cap_holds_and_a_higher_one_carries_on():
    with ModelServer(knows(lambda n: True)) as server:
        options = {"model": "chat/m", "base_url": server.url, "price": "1,1", **OFFLINE}
        [cut] = await evaluate(suite(40), max_cost=0.02, **options)
        assert 0 < cut.not_run < 40 and cut.accuracy == 1
        assert (server.tokens.input + server.tokens.output) / 1e6 <= 0.02
        server.requests.clear()
        [whole] = await evaluate(suite(40), max_cost=1, **options)
        assert (len(whole.outcomes), whole.accuracy, len(server.requests)) == (40, 1, cut.not_run)


async def test_a_run_that_a_lowered_cap_cuts_off_or_hurries_is_not_counted(docs):
    def script(request):
        if "Budget reminder" in request.messages[-1].text:
            return "Answer: unknown"
        return (
            call("search", query=f"bridge {n}") if (n := len(request.messages)) < 16 else knows(bool)(request)
        )

    options = {"model": ScriptedModel(script, price=Price(1, 0.01)), "docs": docs, "inline": True}
    [whole] = await evaluate(suite(1, first=1), **options)
    [cut] = await evaluate(suite(1, first=1), max_cost=1.2 * whole.cost_per_task, **options)
    assert (whole.accuracy, cut.outcomes, cut.not_run) == (1, [], 1) and cut.discarded_cost_usd


def test_levels_are_compared_on_the_tasks_that_both_finished_when_the_total_runs_out():
    def script(turn):  # over all tasks `low` is ahead, but only by those that `high` never gets to
        return knows(lambda n: n % 2 if turn.model == "high" else n >= 12)(turn)

    Path("levels.toml").write_text(
        '[low]\neffort = "low"\nmodel = "chat/low"\nprice = "0.001,0.001"\nmax_cost = 0.001\n'
        '[high]\neffort = "high"\nmodel = "chat/high"\nprice = "1,1"\n'
    )
    with ModelServer(script) as server:
        command = [
            "eval",
            suite(40),
            "--configs",
            "levels.toml",
            "--base-url",
            server.url,
            "--search",
            "none",
        ]
        command += ["--inline", "--concurrency", 1, "--max-cost", 0.012, "--report", "report.html", "--json"]
        printed = cli(*command, code=1)
    low, high = json.loads(printed.stdout)
    shared = high["tasks"]
    assert low["quality"] > high["quality"] > low["on_shared_tasks"]["quality"] == 0
    notices = [
        f"on the {shared} tasks that each of them finished",
        f"{shared} of the runs of high a lower cap",
    ]
    assert all(notice in " ".join(printed.stderr.split()) for notice in notices)
    with browser_page() as page:
        page.goto(Path("report.html").resolve().as_uri())
        expect(page.locator(".notice")).to_contain_text(notices)
        expect(page.locator(".verdict")).to_contain_text(f"low got 0 of {shared} tasks right")
        expect(page.locator(".verdict h2")).to_have_text(re.compile("^high "))
        expect(page.locator("figure li")).to_contain_text(["low0.0%", f"high{high['quality']:.1%}"])


async def test_a_judge_grades_and_its_unreadable_reply_is_an_error():
    def judge(request):
        verdict = ["correct", "incorrect", None][asked(request)]
        return json.dumps({"reason": "So.", "verdict": verdict}) if verdict else "Correct! Pass."

    model = ScriptedModel(knows(lambda n: n == 2))
    [found] = await evaluate(suite(3), model=model, judge=ScriptedModel(judge, name="judge"), **OFFLINE)
    assert [outcome.grade.score for outcome in found.outcomes] == [1, 0, 0]
    assert [outcome.task.id for outcome in found.errors] == ["3"]


async def test_a_wide_task_counts_the_rows_that_their_quotes_bear_out(docs):
    Path("wide.jsonl").write_text('{"question": "List the works.", "rows": 4}')
    code = """
quotes = [{"url": search.web_many(["Gull"])[0].result[0]["url"], "text": "Gull Light is a lighthouse"}]
record_rows([{"key": key, "fields": {}, "quotes": quotes} for key in ["Gull Light", "Eiffel Tower"]])
"""
    options = {"model": ScriptedModel([call("run_code", code=code), "Done."]), "docs": docs, "inline": True}
    [found] = await evaluate("wide.jsonl", ["xhigh"], **options)
    assert found.outcomes[0].grade.metrics == pytest.approx({"precision": 0.5, "recall": 0.25, "f1": 1 / 3})
    with pytest.raises(UsageError, match="lacks run_code"):
        await evaluate("wide.jsonl", ["low"], **options)


async def test_ablation_finds_the_skill_that_matters(docs):
    def script(request):
        if asked(request) < 6 and len(request.messages) == 1:
            return call("load_skill", name="multi-hop")
        return knows(lambda n: n >= 6 or not request.messages[-1].failed)(request)

    found = await ablate(suite(), model=ScriptedModel(script), docs=docs, inline=True)
    changes = {c.changed.name: (len(c.pairs), c.gain) for c in found.comparisons}
    assert found.load_rates == {"close-reading": 0, "multi-hop": 0.6}
    assert changes.pop("without skill multi-hop") == (6, -1)
    assert set(changes.values()) == {(10, 0)} and set(changes) == {
        "all skills preloaded",
        *(f"without {name}" for name in ("compaction", "reminders", "extraction", "caching")),
        *(f"medium {change}" for change in ("max_steps=7", "max_steps=30")),
        *(f"medium {change}" for change in ("search_tokens=2000", "search_tokens=8000")),
    }


def by_model(turn):
    return knows(lambda n: n < 1000 if turn.model == "new" else n % 4 == 0)(turn)


def test_only_promote_writes_a_version_and_it_can_be_rolled_back(home):
    with ModelServer(by_model) as server:
        flags = ["--base-url", server.url, "--price", "1,1", "--search", "none", "--inline"]
        command = [
            "tune",
            suite(30),
            "--model",
            "chat/old",
            "--candidate",
            "chat/new",
            "--sweep",
            "none",
            *flags,
        ]
        shipped = load_level("medium")
        refused = cli_json(*command, "--private", suite(8, "own.jsonl", 1000), "--promote")
        assert [c["name"] for c in refused["checks"] if not c["passed"]] == ["private own.jsonl"]
        assert "passed the gate" in cli(*command).stdout and load_level("medium") == shipped
        pin = cli_json(*command, "--promote")["promoted"]
        assert load_level("medium").pin == pin != shipped.pin and load_level(shipped.pin) == shipped
        assert json.loads((home / "levels" / f"{pin}.evidence.json").read_text())
        assert cli_json("ask", "What is twice 7?", *flags)["answer"] == "Answer: 14"
    cli("levels", "--roll-back", "medium")
    assert load_level("medium") == shipped and load_level(pin).models["chat"].main == "chat/new"


async def test_the_investigator_reads_a_trace_and_its_proposal_is_tried():
    def investigate(request):
        if len(request.messages) == 1:
            return call("read_trace", number=1)
        assert "Answer: unknown" in request.messages[-1].text
        nothing = dict.fromkeys(["reasoning", "max_tool_calls", "search_tokens", "max_output_tokens"])
        return json.dumps({"diagnosis": "Too few steps.", "max_steps": 22, **nothing})

    new = ScriptedModel(lambda request: knows(lambda n: "22 steps" in request.system)(request), name="new")
    options = {"model": ScriptedModel(knows(lambda n: n % 2)), "sweep": {}, **OFFLINE}
    decision = await tune(suite(40), [new], investigator=ScriptedModel(investigate), **options)
    assert [proposal.diagnosis for proposal in decision.proposals] == ["Too few steps."]
    assert decision.passed and decision.candidate.changes == {"max_steps": 22}


async def test_a_cap_that_runs_out_decides_nothing():
    old, new = (ScriptedModel(knows(bool), name, Price(1, 1)) for name in ("old", "new"))
    with pytest.raises(OverBudget, match="nothing is decided"):
        await tune(suite(40), [new], model=old, sweep={}, max_cost=0.01, **OFFLINE)


async def test_watching_tries_each_new_model_once():
    with ModelServer(by_model) as server:
        options = {"model": "chat/old", "base_url": server.url, "price": "1,1", "sweep": {}, **OFFLINE}

        async def look(*models):
            server.models = models
            found = watch(suite(30), match=["chat/n*"], interval=None, **options)
            return [(decision.candidate.model, decision.passed) async for decision in found]

        assert await look("old") == []
        assert await look("old", "new", "embedder") == [("chat/new", True)]
        assert await look("old", "new") == []


def test_the_report_in_a_browser(tmp_path):
    trap = "<script>alert(1)</script>"
    configurations = {
        "cheap": {"model": ScriptedModel(knows(lambda n: n < 4), "a", Price(1, 1))},
        "good": {"model": ScriptedModel(knows(lambda n: n < 9), "b", Price(3, 3))},
        trap: {
            "model": ScriptedModel(
                lambda r: knows(lambda n: n < 2)(r).replace("unknown", trap), "c", Price(5, 5)
            )
        },
    }
    found = asyncio.run(evaluate(suite(), configurations, **OFFLINE))
    write_report(found, report := tmp_path / "report.html")
    with browser_page() as page:
        page.goto(report.as_uri())
        expect(page.locator(".verdict > *")).to_contain_text(
            [
                "good did best, but its lead over cheap could be chance.",
                f"good got 9 of 10 tasks right, at {money(found[1].cost_per_task / 0.9)} per right answer.",
                "good is 50 points ahead of cheap, but with 10 tasks that could be chance (p = 0.062).",
                "A right answer costs least with cheap.",
            ]
        )
        expect(page.locator("article").last).to_contain_text("Expected: 18")
        expect(page.locator("article").last.locator("summary").first).to_contain_text(
            "wrongcheapunknownThe run gave its answer."
        )
        check_accessibility(page)
        expect(page.locator(".point.best text")).to_have_text(["1", "2"])
        expect(page.locator("article").last).to_contain_text(trap)
        expect(page.locator("article").first).to_contain_text(found[0].outcomes[0].run_id)
        page.get_by_label("Where grades differ").check()
        expect(page.locator("article:visible")).to_have_count(7)
