"""`ray-agents mcp`, with the official SDK as its client."""

import json
import subprocess
import sys

import anyio
import pytest
from mcp import Client

from ray_agents import Researcher, ask
from ray_agents.server.mcp import create_server
from ray_agents.testing import ScriptedModel, call
from tests.support.model_server import Call, ModelServer

pytestmark = pytest.mark.slow

SCRIPT = [call("search", query="Ness Bridge"), "It opened in 1932 [1]."]


def connect(docs, script=SCRIPT, **options):
    return Client(create_server(model=ScriptedModel(script), docs=docs, inline=True, **options))


def held(gate):
    async def script(request):
        if len(request.messages) == 1:
            return SCRIPT[0]
        await gate.wait()
        return SCRIPT[1]

    return script


async def test_the_command_researches_on_ray_and_prints_nothing_but_protocol(docs, home, tmp_path):
    from mcp import StdioServerParameters

    (tmp_path / "noisy.py").write_text(
        'print("importing")\ndef shout() -> str:\n    print("hey")\n    return "ok"'
    )
    told = []

    async def on_progress(progress, total, message):
        told.append((progress, message))

    with ModelServer([[Call("search", query="Ness Bridge"), Call("shout")], SCRIPT[1]]) as model:
        command = f"{sys.executable} -m ray_agents mcp --model chat/any --base-url {model.url} --docs {docs}"
        shell = ["-c", f"{command} --tool noisy:shout | tee wire"]
        server = StdioServerParameters(command="sh", args=shell, env={"RAY_AGENTS_HOME": str(home)})
        async with Client(server, mode="legacy") as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            reply = await client.call_tool("research", {"question": "When?"}, progress_callback=on_progress)
    assert names == ["research", "research_result", "cancel_research"]
    assert "It opened in 1932 [1]." in reply.content[0].text and "> # Ness Bridge" in reply.content[0].text
    assert reply.structured_content["citations"][0]["url"].endswith("bridge.md")
    assert any("search Ness Bridge" in message for _, message in told)
    assert [n for n, _ in told] == sorted({n for n, _ in told})
    assert {json.loads(line)["jsonrpc"] for line in (tmp_path / "wire").read_text().splitlines()} == {"2.0"}


async def test_a_long_run_is_collected_later_and_followed_up(docs):
    gate = anyio.Event()
    async with connect(docs, held(gate)) as client:
        first = await client.call_tool("research", {"question": "When?", "wait": 0, "effort": "Low"})
        assert first.structured_content["status"] == "running"
        gate.set()
        id = first.structured_content["run_id"]
        done = (await client.call_tool("research_result", {"run_id": id})).structured_content
        assert (done["answer"], done["effort"][:4]) == (SCRIPT[1], "low@")
        again = await client.call_tool("research", {"question": "And who?", "follows": id})
    async with Researcher(inline=True) as researcher:
        assert "1932" in (await researcher.get(again.structured_content["run_id"])).spec.background.text


async def test_a_run_survives_a_restart_of_the_server(docs):
    async with connect(docs, held(anyio.Event())) as client:
        id = (await client.call_tool("research", {"question": "When?", "wait": 0})).structured_content[
            "run_id"
        ]
    async with connect(docs) as client:
        assert (await client.call_tool("research_result", {"run_id": id})).structured_content[
            "answer"
        ] == SCRIPT[1]


async def test_cancelling_the_request_or_the_run_stops_it(docs):
    async with connect(docs, held(anyio.Event())) as client, Researcher(inline=True) as onlooker:
        id = (await client.call_tool("research", {"question": "A?", "wait": 0})).structured_content["run_id"]
        assert (await client.call_tool("cancel_research", {"run_id": id})).structured_content[
            "status"
        ] == "cancelled"

        with anyio.CancelScope() as scope:

            async def give_up(*_):
                scope.cancel()

            await client.call_tool("research", {"question": "B?"}, progress_callback=give_up)
        assert [record.status for record in await onlooker.runs()] == ["cancelled", "cancelled"]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ({"question": " "}, {}, "question is empty"),
        ({"question": "?", "effort": "../mine.toml"}, {}, "There is no level"),
        ({"question": "?", "effort": "ultra"}, {"effort": "low"}, "fixed at low"),
        ({"question": "?", "follows": "abc"}, {}, "There is no run"),
    ],
)
async def test_a_bad_call_is_a_tool_error(docs, arguments, options, message):
    async with connect(docs, **options) as client:
        reply = await client.call_tool("research", arguments)
    assert reply.is_error and message in reply.content[0].text


async def test_a_host_cannot_read_the_users_other_runs(docs):
    private = ask("When?", model=ScriptedModel(SCRIPT), docs=docs, inline=True)
    async with connect(docs) as client:
        reply = await client.call_tool("research_result", {"run_id": private.run_id})
    assert reply.is_error and "There is no run" in reply.content[0].text


def test_a_missing_extra_names_the_install_command():
    code = "import sys; sys.modules['mcp'] = None; from ray_agents.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "mcp"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "pip install 'ray-agents[mcp]'" in done.stderr
