"""Real Ray, on one node."""

import os
import signal
import threading
import time
from contextlib import suppress

import anyio
import psutil
import pytest
import ray

from ray_agents import Passage, Researcher, Role, UsageError, events, tool
from ray_agents.orchestrator.actor_slots import SLOW
from ray_agents.testing import ScriptedModel, call
from tests.support.model_server import Call, ModelServer
from tests.support.research import by_agent, journalled, research, until
from tests.support.team_script import TeamScript

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("ray_cluster")]


async def test_ultra_has_four_processes_and_the_next_run_reuses_them(docs):
    def script(turn):
        return Call("search", query="Ness Bridge") if turn.tools and not turn.n else "In 1932 [1]."

    with ModelServer(script) as server:
        async with Researcher(model="chat/m", base_url=server.url, docs=docs, effort="ultra") as researcher:
            first, second = await researcher.ask("When?"), await researcher.ask("When?")
    pids = {agent.pid for agent in first.agents}
    assert len(pids - {os.getpid()}) == 4 and pids == {agent.pid for agent in second.agents}
    assert first.citations and first.status == "completed"
    await until(lambda: not any(map(psutil.pid_exists, pids)))


async def test_parents_that_wait_leave_room_for_their_children(docs):
    spawn, wait = call("spawn_agent", task="Go."), call("wait_agents")

    def child(request):
        return spawn if "You work for lead" in request.system else "Done."

    script = by_agent(lead=[[spawn] * 4, wait, "Done."], researcher=[child, wait, "Done."])
    result = await research(script, docs=docs, effort="xhigh", inline=False, max_actors=2)
    assert [a.status for a in result.agents] == ["completed"] * 9
    assert len({a.pid for a in result.agents}) <= 2


async def test_a_tool_can_hold_the_users_own_actor():
    @ray.remote(num_cpus=0)
    class Archive:
        def get(self, key):
            return f"Record {key} says 1932."

    archive = Archive.remote()

    @tool
    async def record(key: str) -> Passage:
        return Passage(f"archive:{key}", "Archive", await archive.get.remote(key))

    result = await research([call("record", key="k"), "1932 [1]."], tools=[record], inline=False)
    assert result.citations[0].quote == "Record k says 1932."


async def test_an_exception_that_cannot_be_pickled_crosses_as_text():
    class Odd(Exception):
        def __init__(self, *, code):
            super().__init__(f"code {code}")

    def script(request):
        raise Odd(code=7)

    result = await research(script, inline=False)
    assert (result.status, result.error) == ("failed", "Odd: code 7")


async def test_a_tool_that_cannot_travel_is_named_before_any_spending():
    lock = threading.Lock()

    def guarded() -> bool:
        return lock.locked()

    with ModelServer(["Done."]) as server, pytest.raises(UsageError, match=r"tool guarded .* inline=True"):
        await research("chat/m", base_url=server.url, tools=[guarded], inline=False)
    assert server.requests == []


async def test_an_actor_that_cannot_be_placed_fails_after_a_deadline():
    role = Role("hungry", resources={"unobtainium": 1})
    result = await research(["Done."], role=role, inline=False, placement_timeout=1)
    assert result.status == "failed" and "unobtainium" in result.error


def test_the_private_ray_keeps_to_loopback_and_runs_no_api_server():
    processes, outward = psutil.Process().children(recursive=True), []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            assert not any(part.endswith("dashboard/dashboard.py") for part in process.cmdline())
            outward += [
                c
                for c in process.net_connections()
                if c.laddr.ip.removeprefix("::ffff:") not in ("127.0.0.1", "::1")
            ]
    assert "raylet" in {process.name() for process in processes if process.is_running()}
    assert outward == []


@pytest.mark.parametrize("victim", ["researcher-1", "lead"], ids=["a child", "the orchestrator"])
async def test_kill_9_repeats_only_calls_in_flight(docs, victim):
    with ModelServer(script := TeamScript()) as server:
        async with Researcher(model="chat/m", base_url=server.url, price="1,1", docs=docs) as researcher:
            run = await researcher.start("When?", effort="xhigh")
            await until(lambda: len(script.waiting) == 3)
            [pid] = [e.pid for e in journalled(run.id, events.AgentStarted) if e.agent == victim]
            os.kill(pid, signal.SIGKILL)
            await until(lambda: script.calls[victim, 2] == 2)
            script.gate.set()
            script.check(await run.result(), server)


async def test_a_tool_that_is_unsafe_to_repeat_is_not_run_again(tmp_path):
    @tool(repeatable=False)
    def pay() -> str:
        with (tmp_path / "payments").open("a") as file:
            file.write("x")
        os.kill(os.getpid(), signal.SIGKILL)

    script = lambda request: request.messages[-1].text if len(request.messages) > 1 else call("pay")  # noqa: E731
    result = await research(script, tools=[pay], inline=False)
    assert "outcome is unknown" in result.answer and (tmp_path / "payments").read_text() == "x"


async def test_only_the_agent_whose_tool_crashes_a_shared_actor_fails(capfd):
    def crash() -> str:
        os._exit(1)

    async def rest() -> str:
        await anyio.sleep(0.5)
        return "Rested."

    script = by_agent(researcher_2=[call("crash")], researcher=[call("rest"), "Done."], merger=["Merged."])
    result = await research(script, tools=[crash, rest], fanout=3, inline=False, max_actors=2)
    assert [agent.id for agent in result.agents if agent.status != "completed"] == ["researcher-2"]
    assert result.answer == "Merged." and "died 4 times in a row. The tool crash" in str(result.warnings)
    assert capfd.readouterr().out == ""


async def test_an_agent_whose_code_is_slow_to_load_stays_where_it_is(tmp_path):
    def load():
        with (tmp_path / "loads").open("a") as file:
            file.write("x")
        time.sleep(SLOW + 1)

    class Heavy:
        def __reduce__(self):
            return load, ()

    heavy = Heavy()
    result = await research(lambda request: f"Done{heavy or '.'}", inline=False)
    assert (result.answer, (tmp_path / "loads").read_text()) == ("Done.", "x")


async def test_a_tool_that_blocks_holds_up_no_other_run_no_cancel_and_no_timeout(tmp_path):
    async def block(name: str) -> str:
        (tmp_path / name).touch()
        time.sleep(600)

    def script(request):
        return "Done." if (name := request.messages[0].text) == "quick" else call("block", name=name)

    async with Researcher(model=ScriptedModel(script), tools=[block], search=[], max_actors=3) as researcher:
        blocked = await researcher.start("blocked")
        await until((tmp_path / "blocked").exists)
        assert (await researcher.ask("quick")).answer == "Done."
        late = await researcher.ask("late", timeout=2)
        await blocked.cancel()
        assert (await blocked.result()).status == "cancelled" and late.stop_reason == "timeout"
        assert "The tool block blocked" in (await blocked.result()).warnings[0]
        assert (await researcher.ask("quick")).answer == "Done."  # though every worker is now blocked
