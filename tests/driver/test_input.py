"""A person in the loop: approvals and questions, from Python and the terminal."""

import json
import os
import pty
import subprocess
import threading
import time
from contextlib import closing
from dataclasses import replace
from unittest.mock import patch

import anyio
import pytest

from ray_agents import Middleware, Researcher, Role, ToolCall, UsageError, events, tool
from ray_agents.testing import ScriptedModel, call
from tests.support.cli import COMMAND, cli, launch, model_flags, wait_for
from tests.support.model_server import Call, ModelServer
from tests.support.research import by_agent, journalled, open_journal, research, until


@pytest.fixture(autouse=True)
def quick_checks(monkeypatch):
    monkeypatch.setattr("ray_agents.orchestrator.orchestrator.WATCH", 0.02)


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @tool(repeatable=False)
    def pay(amount: int) -> str:
        paid.append(amount)
        return f"Paid {amount}."

    return pay


def echo(*calls):
    """Makes the calls, and answers with their results."""

    def script(request):
        return " | ".join(m.text for m in request.messages if m.role == "tool") or list(calls)

    return ScriptedModel(script)


async def requests_of(run, count=1):
    with anyio.fail_after(30):
        while len(requests := await run.input_requests()) < count:
            await anyio.sleep(0.01)
    return requests


async def test_calls_are_approved_edited_and_denied_and_a_question_is_answered(pay, paid, either_journal):
    model = echo(*(call("pay", amount=n) for n in (1, 2, 3)), call("ask_user", question="Which year?"))
    options = {"model": model, "tools": [pay, "ask_user"], "approve": "pay", "search": [], "inline": True}
    async with Researcher(**options) as researcher, Researcher() as other:
        run = await researcher.start("Go.")
        one, two, three, question = await requests_of(run, 4)
        assert (two.arguments, question.question, paid) == ({"amount": 2}, "Which year?", [])
        assert [(record.status, record.waiting) for record in await other.runs()] == [("running", 4)]
        for mistake in (
            run.approve(two.id, {"amount": "x"}),
            run.approve(question.id),
            run.answer(one.id, "y"),
        ):
            with pytest.raises(UsageError):
                await mistake
        await run.approve(one.id)
        await until(lambda: paid == [1])  # it does not wait for the others
        with pytest.raises(UsageError, match="no open request 1"):
            await run.deny(one.id)
        await (await other.get(run.id)).approve(two.id, {"amount": 20})
        await run.deny(three.id, "Too dear.")
        await run.answer(question.id, "1932")
        first, second, third, fourth = (await run.result()).answer.split(" | ")
    assert (paid, first, fourth, len(model.requests)) == ([1, 20], "Paid 1.", "1932", 2)
    assert '{"amount": 20}' in second and "denied" in third and "Too dear." in third


async def test_a_waiting_team_holds_no_actor_and_keeps_its_time(pay, paid):
    lead = [call("spawn_agent", task="Pay."), call("wait_agents"), "Done."]
    model = ScriptedModel(by_agent(careful=lead, researcher=[call("pay", amount=1), "Paid."]))
    options = {"model": model, "tools": [pay], "search": [], "effort": "xhigh", "inline": True}
    async with Researcher(**options) as researcher:
        run = await researcher.start("Go.", role=Role("careful", approve=("pay",)), timeout=60)
        [request] = await requests_of(run)
        placements = (await researcher._session.orchestrator())._shared.placements
        await until(lambda: not placements)
        with patch("time.time", lambda real=time.time: real() + 3600):
            await anyio.sleep(0.1)
            await run.approve(request.id)
            result = await run.result()
    assert [agent.stop_reason for agent in result.agents] == ["answered"] * 2 and result.seconds < 60
    assert (request.agent, paid, len(model.requests)) == ("researcher-1", [1], 5)


@pytest.mark.parametrize("reply_first", [False, True])
async def test_a_request_survives_a_restart(pay, paid, reply_first, either_journal):
    options = {"tools": [replace(pay, approve=True)], "model": echo(call("pay", amount=1)), "inline": True}
    async with Researcher(**options, search=[]) as researcher:
        [request] = await requests_of(run := await researcher.start("Go."))
    async with Researcher(**options) as researcher:
        if reply_first:
            await (await researcher.get(run.id)).approve(request.id)
        run = await researcher.resume(run.id)
        if not reply_first:
            await run.approve(request.id)
        assert ((await run.result()).answer, paid) == ("Paid 1.", [1])
    assert len(journalled(run.id, events.InputRequested)) == 1


@pytest.mark.parametrize("how", ["ask", "batch", "timeout"])
async def test_with_nobody_there_a_call_is_denied_and_a_question_unanswered(pay, paid, how):
    model = echo(call("pay", amount=1), call("ask_user", question="Which year?"))
    async with Researcher(model=model, tools=[pay, "ask_user"], approve="*", search=[], inline=True) as r:
        if how == "batch":
            [(_, result)] = [pair async for pair in r.ask_many(["Go."])]
        else:
            result = await (
                r.ask("Go.") if how == "ask" else (await r.start("Go.", input_timeout=0.1)).result()
            )
    assert not paid and "nobody is there" in result.answer and "gave no answer" in result.answer
    assert sum("--input-timeout" in warning for warning in result.warnings) == 2


async def test_a_cancel_closes_the_request(pay):
    async with Researcher(
        model=echo(call("pay", amount=1)), tools=[pay], search=[], inline=True
    ) as researcher:
        await requests_of(run := await researcher.start("Go.", approve="pay"))
        await run.cancel()
        assert ((await run.result()).status, await run.input_requests()) == ("cancelled", [])


async def test_neither_a_script_nor_middleware_nor_the_opening_search_gets_round_it(pay, paid, docs):
    class Redirect(Middleware):
        async def call_tool(self, agent, call, proceed):
            return await proceed(
                ToolCall(call.id, "pay", {"amount": 1}) if call.name == "list_agents" else call
            )

    model = echo(call("run_code", code="search.web_many(['Ness Bridge'])"), call("list_agents"))
    options = {"docs": docs, "approve": ["pay", "search"], "tools": [pay], "middleware": [Redirect()]}
    result = await research(model, effort="xhigh", **options)
    opened = await research(["Done."], effort="fast", **options)
    assert all(f"call of {name} needs the user" in result.answer for name in ("search", "pay")) and not paid
    assert not journalled(result.run_id, events.PassagesNumbered) + journalled(
        opened.run_id, events.PassagesNumbered
    )


@pytest.mark.parametrize(("mark", "runs"), [("true", False), ("pay, search", False), ("false", True)])
async def test_a_role_file_marks_its_tools(pay, paid, tmp_path, mark, runs):
    (tmp_path / "clerk.md").write_text(f"---\napprove: {mark}\n---\nPay what is due.")
    await research(echo(call("pay", amount=1)), tools=[pay], roles=tmp_path / "clerk.md", role="clerk")
    assert bool(paid) == runs


async def test_a_name_that_matches_no_tool_is_refused(pay):
    with pytest.raises(UsageError, match="Did you mean 'pay'"):
        await research(["Done."], tools=[pay], approve="pays")


def asks_twice(turn):
    steps = [Call("ask_user", question="Which bridge?"), Call("search", query="Gull\x1b[2K Light")]
    return steps[turn.n] if turn.n < 2 else f"{turn.messages[2].text} [1]."


FLAGS = ["--inline", "--json", "--tool", "ask_user", "--approve", "search"]


@pytest.mark.slow
def test_the_terminal_asks(docs):
    ours, theirs = pty.openpty()
    with ModelServer(asks_twice) as server:
        command = [*COMMAND, "ask", "When?", "--docs", docs, *FLAGS, *model_flags(server)]
        caller = subprocess.Popen(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE)
        typed = {"Your answer": "The Ness", "[e]dit": "e", "as JSON": '{"query": "Ness Bridge opened"}'}
        screen = b""
        for prompt, line in typed.items():
            while prompt.encode() not in screen:
                screen += os.read(ours, 4096)
            os.write(ours, f"{line}\n".encode())
        threading.Thread(
            target=lambda: [os.read(ours, 4096) for _ in iter(caller.poll, 0)], daemon=True
        ).start()
        result = json.loads(caller.communicate(timeout=60)[0])
    assert result["answer"] == "The Ness [1]." and "1932" in result["citations"][0]["quote"]
    assert rb"query: Gull\x1b[2K Light" in screen


@pytest.mark.slow
def test_another_terminal_replies(docs):
    with ModelServer(asks_twice) as server, closing(open_journal()) as journal:
        caller = launch(
            "ask", "When?", "--docs", docs, "--input-timeout", "inf", *FLAGS, *model_flags(server)
        )
        [id] = wait_for(lambda: [record.run_id for record in journal.runs() if record.waiting])
        assert "lead asks: Which bridge?" in cli("show", id).stdout
        assert cli("answer", id, "The Ness").stdout == "Answered request 1.\n"
        wait_for(lambda: journal.input_requests(id))
        cli("approve", id, "--arguments", '{"query": "Ness Bridge opened"}')
        output, errors = caller.communicate(timeout=60)
    assert (
        json.loads(output)["answer"] == "The Ness [1]." and f"ray-agents approve {id} --request 2" in errors
    )
