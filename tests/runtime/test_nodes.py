"""A real cluster of three nodes."""

import sys
import threading
import types

import pytest

from ray_agents import Researcher, Role, UsageError, check, events
from ray_agents.testing import ScriptedModel, call
from tests.support.chaos import play_round
from tests.support.cli import cli_json, model_flags
from tests.support.clouds import TokenServer
from tests.support.cluster import three_nodes
from tests.support.local_model import TINY
from tests.support.model_server import Call, ModelServer
from tests.support.research import journalled, research, until
from tests.support.team_script import TeamScript

pytestmark = pytest.mark.slow

FOUND = [call("search", query="Ness Bridge opened"), "The Ness Bridge opened in 1932 [1]."]


@pytest.fixture(scope="module")
def nodes():
    with three_nodes() as nodes:
        yield nodes


def test_ultra_spreads_over_the_nodes_from_the_command_line(nodes, docs):
    def script(turn):
        return Call("search", query="Ness Bridge") if turn.tools and not turn.n else "In 1932 [1]."

    with ModelServer(script) as server:
        flags = ["--docs", docs, "--address", nodes.address, "--effort", "ultra", "--fanout", 50]
        result = cli_json("ask", "When?", *model_flags(server), *flags)
    assert len(result["agents"]) == 51 and len({agent["node"] for agent in result["agents"]}) == 3
    assert len(result["findings"][0]["agents"]) == 50


def test_claims_are_checked_on_the_nodes_in_order(nodes):
    claims = [{"claim": f"It has {n} piers.", "evidence": "It has 33 piers."} for n in range(13, 113)]
    assert [v.support == "supported" for v in check(claims, address=nodes.address)] == [
        n == 33 for n in range(13, 113)
    ]


def test_doctor_lists_the_nodes_and_their_versions(nodes):
    lines = cli_json("doctor", "--address", nodes.address, "--search", "none")
    cluster, versions = (line["text"] for line in lines if line["topic"] == "ray")
    assert "3 alive" in cluster and versions.startswith("3 with Python 3.") and "ray-agents 0." in versions


async def test_agents_on_other_nodes_use_the_caller_s_cloud_credentials(nodes, tmp_path, monkeypatch):
    with TokenServer() as tokens, ModelServer(["In 1932."]) as server:
        tokens.service_account(tmp_path / "account.json")
        monkeypatch.setenv(
            "GOOGLE_APPLICATION_CREDENTIALS", "account.json"
        )  # no process of the cluster has it
        options = {"base_url": server.root, "fanout": 3, "inline": False, "address": nodes.address}
        result = await research("vertex/gemini-3.8-flash", **options)
    assert len({agent.node for agent in result.agents if agent.status == "completed"}) > 1
    assert {turn.headers["authorization"] for turn in server.turns} == {"Bearer minted-token-0"}


async def test_a_roles_resources_place_it_and_the_local_model_is_relayed(nodes, docs):
    scanning = Role("scanning", resources={"scanner": 1})
    result = await research(
        TINY, docs=docs, role=scanning, effort="fast", inline=False, address=nodes.address
    )
    assert "scanner" in nodes.workers[result.agents[0].node].get_resource_and_label_spec().resources
    assert result.status == "completed" and result.usage.output_tokens > 0


async def test_a_module_that_the_nodes_lack_is_named_before_any_spending(nodes, monkeypatch):
    monkeypatch.setitem(sys.modules, "only_here", module := types.ModuleType("only_here"))
    exec("def lookup() -> str: return 'x'", vars(module))
    with (
        ModelServer(["Done."]) as server,
        pytest.raises(UsageError, match=r"Node .* No module named 'only_here'"),
    ):
        await research(
            "chat/m", base_url=server.url, tools=[module.lookup], inline=False, address=nodes.address
        )
    assert server.requests == []


async def test_another_version_on_a_node_is_refused_and_a_pass_is_not_checked_again(nodes, monkeypatch):
    async with Researcher(search=[], address=nodes.address) as researcher:
        await researcher.ask("When?", model=ScriptedModel(["In 1932."]))
        monkeypatch.setattr("ray_agents.runtime.serialization.version", lambda name: "9.9")
        assert (await researcher.ask("When?", model=ScriptedModel(["In 1933."]))).answer == "In 1933."
        with pytest.raises(UsageError, match=r"has ray-agents .*, and this node has 9\.9"):
            await researcher.ask("When?", model=ScriptedModel(FOUND, name="another"))


async def test_a_run_survives_the_loss_of_a_node(nodes, docs):
    with ModelServer(script := TeamScript()) as server:
        options = {"model": "chat/m", "base_url": server.url, "price": "1,1", "address": nodes.address}
        async with Researcher(docs=docs, effort="xhigh", **options) as researcher:
            run = await researcher.start("When?")
            await until(lambda: len(script.waiting) == 3)
            lost = next(e for e in journalled(run.id, events.AgentStarted) if e.node in nodes.workers)
            nodes.kill(lost.node)
            await until(lambda: script.calls[lost.agent, 2] == 2, 90)
            script.gate.set()
            script.check(result := await run.result(), server)
    assert lost.node not in {agent.node for agent in result.agents}


@pytest.mark.parametrize("seed", range(2))
async def test_chaos(nodes, seed, request):
    database = (
        request.getfixturevalue("database") and request.getfixturevalue("postgres_server") if seed else None
    )
    tally = await play_round(nodes, seed, database=database)
    assert tally["runs"] == 5 and tally["agents rebuilt"] and tally["calls lost or refused"]


async def test_researchers_on_a_frozen_node_are_cut_off_and_the_rest_is_merged(nodes, docs):
    frozen = threading.Event()

    def script(turn):
        if turn.n == 1:
            frozen.wait(90)
        return Call("search", query="Ness Bridge") if turn.can_call and not turn.n else "In 1932 [1]."

    with ModelServer(script) as server:
        options = {"model": "chat/m", "base_url": server.url, "address": nodes.address, "max_actors": 4}
        async with Researcher(docs=docs, **options) as researcher:
            await researcher.warm()
            await researcher.ask("When?", fanout=3, max_steps=1, max_tool_calls=0)  # loads their code
            run = await researcher.start("When?", fanout=3, role=Role("researcher", timeout=10))
            await until(lambda: len(journalled(run.id, events.ToolFinished)) == 3)
            lost = next(e for e in journalled(run.id, events.AgentStarted) if e.node in nodes.workers)
            nodes.freeze(lost.node)
            frozen.set()
            try:
                result = await run.result()
            finally:
                nodes.kill(lost.node)
    assert (result.status, result.answer) == ("completed", "In 1932 [1].")
    assert {a.id: a.stop_reason for a in result.agents}["merger-1"] == "answered"
    assert {a.id: a.stop_reason for a in result.agents}[lost.agent] == "timeout"
    assert "did not respond" in str(result.warnings)
