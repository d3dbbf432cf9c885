import json
import time
from contextlib import aclosing

import anyio
import pytest

from ray_agents import OverBudget, Price, Researcher, UsageError
from ray_agents.driver.questions import read_questions
from ray_agents.testing import ScriptedModel
from tests.support.cli import cli, model_flags
from tests.support.model_server import Fail, ModelServer
from tests.support.research import until

QUESTIONS = [f"Question {n}?" for n in range(60)]


def echo(request):
    return f"On {request.messages[0].text}"


def researcher(model, **options):
    return Researcher(model=model, search=[], effort="low", inline=True, **options)


async def test_the_total_cap_holds_and_a_higher_one_carries_on():
    model, answers = ScriptedModel(echo, price=Price(10, 10)), {}
    async with researcher(model) as asker:
        with pytest.raises(OverBudget, match="not asked"):
            async for index, result in asker.ask_many(QUESTIONS, name="n", max_cost=0.1):
                answers[index] = result
        assert 0.07 < sum(result.usage.cost_usd for result in answers.values()) <= 0.1
        answers = {index: r.answer async for index, r in asker.ask_many(QUESTIONS, name="n", max_cost=5)}
    assert answers == {index: f"On {question}" for index, question in enumerate(QUESTIONS)}
    assert len(model.requests) == 60


async def test_an_interrupted_batch_repeats_only_calls_in_flight():
    async def slow(request):
        await anyio.sleep(0.02)
        return echo(request)

    model, taken = ScriptedModel(slow, price=Price(1, 1)), []

    def lazily():
        for question in QUESTIONS:
            taken.append(question)
            yield question

    async with (
        researcher(model) as asker,
        aclosing(asker.ask_many(lazily(), name="n", concurrency=4)) as results,
    ):
        await anext(results)
    assert len(taken) <= 5
    async with researcher(model) as asker:
        results = [result async for _, result in asker.ask_many(QUESTIONS, name="n", max_cost=9)]
        assert len(await asker.runs()) == len(results) == 60
    assert len(model.requests) <= 64


async def test_a_limit_on_calls_at_once_holds_across_runs_and_a_small_run_gets_its_turn():
    busy, most = 0, 0

    async def slow(request):
        nonlocal busy, most
        busy, most = busy + 1, max(most, busy + 1)
        await anyio.sleep(0.02)
        busy -= 1
        return "Done."

    async with researcher(model := ScriptedModel(slow), max_concurrency=2) as asker:
        wide = await asker.start("Wide?", fanout=150)
        await until(lambda: model.requests)
        await asker.ask("Small?")
        assert len(model.requests) < 100
        await wide.result()
    assert most == 2


async def test_requests_per_minute_space_out_the_calls():
    times = []
    async with researcher(
        ScriptedModel(lambda _: times.append(time.monotonic()) or "Done."), requests_per_minute=600
    ) as asker:
        started = time.monotonic()
        await asker.ask("Go?", fanout=5)
    assert len(times) == 6 and times[-1] - started >= 0.5


async def test_on_429s_every_agent_slows_down_and_gets_through():
    busy, refused = [], []

    def script(turn):
        if len(busy) >= 5:
            refused.append(turn)
            return Fail(429, "Too many.")
        busy.append(turn)
        time.sleep(0.05)
        busy.pop()
        return "Done."

    with ModelServer(script) as server:
        async with researcher("chat/m", base_url=server.url) as asker:
            result = await asker.ask("Go?", fanout=60)
    assert {agent.stop_reason for agent in result.agents} == {"answered"}
    assert 0 < len(refused) < 120


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.txt", "\ufeffWho, and why?\r\n\r\n  When?\r\n"),
        ("q.csv", 'id,question\n1,"Who, and why?"\n2,When?\n'),
        ("q.CSV", "My questions\r\n\r\nID;Question\r\n1;Who, and why?\r\n;\r\n2;When?\r\n"),
        ("q.jsonl", '{"Question": "Who, and why?"}\n\n{"query": "When?"}'),
    ],
)
def test_questions_as_people_save_them(tmp_path, name, text):
    (path := tmp_path / name).write_bytes(text.encode())
    assert [item["question"] for item in read_questions(path)] == ["Who, and why?", "When?"]


@pytest.mark.parametrize(
    ("text", "message"), [("id,question\n1,Who?\n2,\n", "line 3"), ("a,b\n1,2\n", "no `question`")]
)
def test_a_bad_row_is_named(tmp_path, text, message):
    (path := tmp_path / "q.csv").write_text(text)
    with pytest.raises(UsageError, match=message):
        list(read_questions(path))


@pytest.mark.slow
def test_the_command_prints_a_line_for_each_and_pays_once(tmp_path):
    (path := tmp_path / "q.csv").write_text("id,question\na,Who?\nb,Who?\n")
    with ModelServer(["Done."]) as server:
        for _ in range(2):
            done = cli("batch", path, "--search", "none", "--inline", "--max-cost", 1, *model_flags(server))
            assert sorted(json.loads(line)["id"] for line in done.stdout.splitlines()) == ["a", "b"]
    assert len(server.turns) == 2
