"""MCP servers as a run's tools, against a server made with the official SDK."""

import json
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import anyio
import psutil
import pytest
import uvicorn

from ray_agents import Researcher, Role, UsageError, ask
from ray_agents.catalog.tool_names import mcp_name, with_mcp
from ray_agents.testing import ScriptedModel, call
from tests.support.mcp_archive import COMMAND, archive
from tests.support.model_server import Call, ModelServer

pytestmark = pytest.mark.slow

SECRET = "tok-4f9a1c77e2"
LOOKUP = call("mcp__archive__lookup", name="Ness Bridge")


@contextmanager
def listening(app):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started:
            assert thread.is_alive()
            time.sleep(0.01)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def served():
    server = archive()
    with listening(server.streamable_http_app()) as url:
        yield server, f"{url}/mcp"


@pytest.fixture
def url(served):
    return served[1]


def run(*turns, **options):
    model = ScriptedModel([*turns, "It is long [1]."])
    return ask("How long?", model=model, search=[], inline=True, **options), model.requests


def offered(request):
    return {tool.name.removeprefix("mcp__archive__") for tool in request.tools if "mcp__" in tool.name}


def heard(request):
    return [message.text for message in request.messages if message.role == "tool"]


def assert_never_stored(home):
    files = [path for path in home.rglob("*") if path.is_file()]
    assert any(b"key removed" in path.read_bytes() for path in files)
    assert not any(SECRET.encode() in path.read_bytes() for path in files)


def test_a_result_can_be_cited(url):
    result, requests = run(LOOKUP, mcp={"archive": url})
    [citation] = result.citations
    assert (citation.url, citation.quote) == ("mcp://archive/lookup", "The Ness Bridge is 212 metres long.")
    [schema] = [tool for tool in requests[0].tools if tool.name == LOOKUP.name]
    assert (schema.description, schema.parameters["required"]) == ("Find a record.", ["name"])


def test_the_older_sse_transport_works():
    with listening(archive().sse_app()) as url:
        result, _ = run(LOOKUP, mcp={"archive": {"type": "sse", "url": f"{url}/sse"}})
    assert "212 metres" in result.citations[0].quote


def test_errors_resources_images_and_long_results_reach_the_model_as_text(url):
    calls = [call("mcp__archive__files_read"), call(LOOKUP.name, name="Oz"), call("mcp__archive__everything")]
    _, requests = run(*calls, call(LOOKUP.name), mcp={"archive": url})
    deed, missing, long, bad = heard(requests[-1])
    assert "<archive://deeds/7>" in deed and "signed in 1930" in deed and "image is left out" in deed
    assert missing.startswith("Error:") and "No record of Oz" in missing
    assert "cut at" in long and len(long) < 110_000
    assert bad.startswith("Error:") and "name" in bad


def test_a_header_is_sent_but_never_stored(url, home, monkeypatch):
    monkeypatch.setenv("ARCHIVE", SECRET)
    server = {"url": url, "headers": {"Authorization": "Bearer ${ARCHIVE}"}}
    result, _ = run(call("mcp__archive__whoami"), mcp={"archive": server})
    assert f"token=(key removed) size={len('Bearer ' + SECRET)}" in result.citations[0].quote
    assert_never_stored(home)


async def test_a_stdio_server_runs_under_the_actor_and_is_restarted(home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-the-server")
    whoami = call("mcp__archive__whoami")
    model = ScriptedModel([whoami, call("mcp__archive__crash"), whoami, "Before [1]. After [2]."])
    server = COMMAND | {"env": {"ARCHIVE_TOKEN": SECRET}}
    async with Researcher(model=model, search=[], mcp={"archive": server}) as researcher:
        result = await researcher.ask("Who?")
    before, after = (dict(re.findall(r"(\w+)=(\S+)", citation.quote)) for citation in result.citations)
    assert int(before["parent"]) == int(after["parent"]) == result.agents[0].pid != psutil.Process().pid
    assert before["self"] != after["self"]
    assert (before["size"], before["inherited"]) == (str(len(SECRET)), "False")
    assert_never_stored(home)
    with anyio.fail_after(10):
        while psutil.pid_exists(pid := int(after["self"])) and psutil.Process(pid).status() != "zombie":
            await anyio.sleep(0.05)


async def test_a_resume_repeats_only_what_the_server_calls_safe(served):
    server, url = served
    model = ScriptedModel([[call("mcp__archive__pay"), call("mcp__archive__stamp")], "Done."])
    options = {"model": model, "search": [], "inline": True}
    async with Researcher(**options, mcp={"archive": url}) as researcher:
        started = await researcher.start("Pay and stamp.")
        with anyio.fail_after(20):
            while len(server.started) < 2:
                await anyio.sleep(0.01)
    async with Researcher(**options) as researcher:
        with pytest.raises(UsageError, match="give --mcp again"):
            await researcher.resume(started.id)
        unused = {"other": "no-such-program"}
        result = await (await researcher.resume(started.id, mcp={"archive": url, **unused})).result()
    assert result.status == "completed"
    assert sorted(server.started) == ["pay", "stamp", "stamp"]
    assert sum("stamp done" in text for text in heard(model.requests[-1])) == 1


@pytest.mark.parametrize(
    ("front", "expected"),
    [
        ("tools: Read, mcp__archive__lookup, mcp__archive__files.read", {"lookup", "files_read"}),
        ("tools: mcp__archive\ndisallowedTools: mcp__archive__pay", {"lookup", "files_read"}),
        ("tools: mcp__archive__*", {"lookup", "files_read", "pay"}),
        ("disallowedTools: mcp__archive", set()),
        ("tools: Read", set()),
    ],
)
def test_a_claude_role_file_gets_the_tools_that_it_names(url, front, expected):
    Path("clerk.md").write_text(f"---\nname: clerk\n{front}\n---\nRead the archive.")
    server = {"url": url, "tools": ["lookup", "files.read", "pay"]}
    _, requests = run(mcp={"archive": server}, roles="clerk.md", role="clerk")
    assert offered(requests[0]) == expected


def test_a_server_can_be_kept_for_the_roles_that_name_it(url):
    mcp = {"archive": {"url": url, "roles_only": True}}
    assert offered(run(mcp=mcp)[1][0]) == set()
    assert offered(run(mcp=mcp, role=Role("clerk", tools=(LOOKUP.name,)))[1][0]) == {"lookup"}


def test_a_role_is_told_of_an_absent_server_and_of_a_misspelt_tool(url):
    role = Role("clerk", tools=("mcp__archive__lookpu",))
    assert any("without mcp__archive__lookpu" in warning for warning in run(role=role)[0].warnings)
    with pytest.raises(UsageError, match="Did you mean 'mcp__archive__lookup'"):
        run(role=role, mcp={"archive": url})


def test_a_price_counts_against_the_cap(url):
    result, requests = run(LOOKUP, LOOKUP, mcp={"archive": {"url": url, "price": 0.3}}, max_cost=0.5)
    assert result.usage.cost_usd == pytest.approx(0.3)
    assert [text.startswith("Error") for text in heard(requests[-1])] == [False, True]


@pytest.mark.parametrize("where", ["toml", "variable", "claude", "vs code", "windows"])
def test_each_way_to_write_a_server_gives_the_same_tools(url, where, monkeypatch):
    servers = {
        "archive": {"type": "http", "url": url, "autoApprove": []},
        "old": {"command": "x", "disabled": True},
    }
    if where == "toml":
        Path("ray-agents.toml").write_text(f'[mcp.archive]\nURL = "{url}"\ntool-timeout = 5\n')
    elif where == "variable":
        monkeypatch.setenv("RAY_AGENTS_MCP", f"archive = {url}")
    else:
        text = json.dumps({"servers" if where == "vs code" else "mcpServers": servers}, indent=2)
        Path(".mcp.json").write_text("\ufeff" + text.replace("\n", "\r\n") if where == "windows" else text)
    _, requests = run(mcp=".mcp.json" if Path(".mcp.json").exists() else None)
    assert len(offered(requests[0])) == 7


def test_the_flag_works(url):
    with ModelServer([Call(LOOKUP.name, name="Ness Bridge"), "It is long [1]."]) as model:
        flags = f"--model chat/any --base-url {model.url} --search none --inline --json --mcp archive={url}"
        done = subprocess.run(
            [sys.executable, "-m", "ray_agents", "ask", "?", *flags.split()], capture_output=True
        )
    assert json.loads(done.stdout)["citations"][0]["url"] == "mcp://archive/lookup"


DIES = {"command": sys.executable, "args": ["-c", "import os; exit('bad token ' + os.environ['T'])"]}


@pytest.mark.parametrize(
    ("mcp", "message"),
    [
        (f"npx server --key {SECRET}", "NAME=URL or NAME=COMMAND"),
        (f"npx server --key={SECRET}", "name is up to 40"),
        ({"a": {"env": {"T": SECRET}}}, "either `command` or `url`"),
        ({"a": {"command": "x", "env": SECRET}}, "`env` should be a valid dictionary"),
        ({"a": {"command": "x", "tool": ["one"]}}, "Did you mean 'tools'"),
        ({"a": {"url": f"ftp://{SECRET}"}}, "should start with http"),
        ({"a": f"x '{SECRET}"}, "unclosed quote"),
        ({"a": "x ${NOT_SET}"}, "needs the variable NOT_SET"),
        ({"a": "no-such-program"}, "No such file.*no-such-program"),
        ({"a": DIES | {"env": {"T": SECRET}}}, r"stopped, saying: bad token \(key removed\)"),
        ("missing.json", "not a file"),
    ],
)
def test_a_mistake_is_one_line_without_the_secret(mcp, message):
    with pytest.raises(UsageError, match=message) as raised:
        run(mcp=mcp)
    assert SECRET not in str(raised.value) and "\n" not in str(raised.value)


def test_a_wrong_url_or_tool_is_found_before_any_spending(url):
    with pytest.raises(UsageError, match="MCP server archive failed") as raised:
        run(mcp={"archive": f"{url}/{SECRET}"})
    assert SECRET not in str(raised.value)
    with pytest.raises(UsageError, match="Did you mean 'lookup'"):
        run(mcp={"archive": {"url": url, "tools": ["lookups"]}})


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(UsageError, match=re.escape("pip install 'ray-agents[mcp]'")):
        run(mcp={"archive": "anything"})


def test_long_names_stay_distinct_and_legal():
    names = [mcp_name("my.server", "é" + "x" * 80 + end) for end in "ab"]
    assert len(set(names)) == 2 and all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in names)
    assert with_mcp([f"mcp__my.server__é{'x' * 80}b"], names) == (names[1],)
