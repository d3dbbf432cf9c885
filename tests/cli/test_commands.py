import json
import os
import pty
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support.cli import COMMAND, cli, cli_json, model_flags
from tests.support.local_model import TINY
from tests.support.model_server import Call, Fail, ModelServer

pytestmark = pytest.mark.slow

SCRIPT = [Call("search", query="Ness Bridge opened"), "It opened in 1932 [1].\x1b[2J"]


def test_ask_show_runs_follow_up_and_delete(docs, home, monkeypatch):
    monkeypatch.setenv("CHAT_API_KEY", "sk-very-secret-key")
    with ModelServer(SCRIPT) as server:
        asked = cli("ask", "When?", "--docs", docs, "--inline", *model_flags(server))
        [run] = cli_json("runs")
        cli("ask", "By whom?", "--follows", run["run_id"], "--docs", docs, "--inline", *model_flags(server))
    assert asked.stdout.startswith("It opened in 1932 [1].") and "\x1b" not in asked.stdout
    assert "> The Ness Bridge opened in 1932." in asked.stdout and "lead: search Ness Bridge" in asked.stderr
    assert "It opened in 1932 [1]" in server.turns[2].text and "Ada Holm designed it" in server.turns[2].text
    assert cli("show", run["run_id"][:6]).stdout == asked.stdout
    result = cli_json("resume", run["run_id"])
    assert {
        "run_id",
        "status",
        "stop_reason",
        "answer",
        "citations",
        "findings",
        "effort",
        "usage",
        "agents",
    } <= {*result}
    assert result["effort"].startswith("medium@") and len(server.turns) == 4
    assert json.loads(cli("show", run["run_id"], "--events").stdout.splitlines()[-1])["type"] == "RunFinished"
    assert not any(b"very-secret" in path.read_bytes() for path in home.rglob("*") if path.is_file())
    cli("delete", run["run_id"])
    assert [run["question"] for run in cli_json("runs")] == ["By whom?"]


def test_a_terminal_shows_the_tree_and_the_bars(docs):
    def script(turn):
        time.sleep(0.4)
        return "Merged [1]." if "Your id is merger" in turn.system else SCRIPT[min(turn.n, 1)]

    ours, theirs = pty.openpty()
    with ModelServer(script) as server:
        flags = ["--docs", docs, "--inline", "--effort", "ultra", "--fanout", "30", *model_flags(server)]
        environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
        with subprocess.Popen(
            [*COMMAND, "ask", "When?", *flags], stderr=theirs, stdout=theirs, env=environment
        ):
            os.close(theirs)
            screen = b""
            with suppress(OSError):
                while chunk := os.read(ours, 65536):
                    screen += chunk
    os.close(ours)
    assert all(
        part in screen.decode() for part in ("researcher-1", "of $80.00", "30 agents: ", "Merged [1].")
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--effort", "mediun"], "Did you mean 'medium'"),
        (["--model", "openai/gpt-6-luna"], "set OPENAI_API_KEY"),
        (["--model", "chat/m"], "--base-url"),
        (["--docs", "nowhere"], "does not exist"),
        (["--role", "poet"], "The roles are"),
        (["--max-cost", "-1"], "greater than 0"),
        (["--price", "cheap"], "IN,OUT"),
        (["--address", "ray://head:10001"], "ray job submit"),
    ],
)
def test_bad_usage_gets_one_line_with_the_remedy(docs, flags, message):
    model = [] if "--model" in flags else ["--model", "ollama/m"]
    done = cli("ask", "When?", "--docs", docs, *model, *flags, code=2)
    assert message in done.stderr and len(done.stderr.splitlines()) == 1 and done.stdout == ""


def test_a_dead_endpoint_fails_the_run(docs):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        done = cli("ask", "When?", "--docs", docs, "--inline", "--model", "chat/m", "--base-url", url, code=1)
    assert "Check that the server is running" in done.stderr.splitlines()[-1]


def test_a_failed_run_resumes_once_the_cause_is_mended(docs):
    faults = [Fail(401, "Bad key.")]
    with ModelServer(lambda turn: faults.pop() if turn.n and faults else SCRIPT[turn.n]) as server:
        failed = cli_json("ask", "When?", "--docs", docs, "--inline", *model_flags(server), code=1)
        result = cli_json("resume", failed["run_id"], "--inline")
    assert (failed["status"], result["status"], len(server.turns)) == ("failed", "completed", 3)


def test_a_tool_from_a_module_needs_no_flag_to_resume(tmp_path):
    (tmp_path / "mine.py").write_text("def year() -> int:\n    return 1932\n")
    faults = [Fail(400)]
    with ModelServer(
        lambda turn: faults.pop() if faults else turn.last if turn.n else Call("year")
    ) as server:
        failed = cli_json(
            "ask",
            "When?",
            "--search",
            "none",
            "--tool",
            "mine:year",
            "--inline",
            *model_flags(server),
            code=1,
        )
        assert cli_json("resume", failed["run_id"], "--inline")["answer"] == "1932"


def test_ultra_completes_with_a_real_model(docs):
    result = cli_json(
        "ask", "When did the Ness Bridge open?", "--docs", docs, "--effort", "ultra", "--model", TINY
    )
    assert result["status"] == "completed" and len({agent["pid"] for agent in result["agents"]}) == 4
    assert all(agent["usage"]["output_tokens"] for agent in result["agents"])


def test_search_and_read_print_a_line_each(docs):
    lines = cli("search", "lighthouse", "zzz", "--docs", docs, "--limit", 1, "--json").stdout.splitlines()
    found, nothing = map(json.loads, lines)
    assert [hit["title"] for hit in found["hits"]] == ["Gull Light"] and nothing == {
        "query": "zzz",
        "hits": [],
    }
    done = cli("read", "missing.md", docs / "holm.md", "--json", code=1)
    assert "Tarvik" in json.loads(done.stdout)["text"] and "missing.md does not exist" in done.stderr


def test_the_catalog_is_listed_and_checked(tmp_path):
    (tmp_path / "bad.md").write_text("---\ntools: teleport\n---\nGo.")
    done = cli("roles", "--roles", tmp_path, code=1)
    assert "verifier" in done.stdout and "no tool 'teleport'" in done.stderr
    assert "\n  fanout" in cli("skills").stdout
    assert [level["name"] for level in cli_json("levels")] == [
        "fast",
        "low",
        "medium",
        "high",
        "xhigh",
        "ultra",
    ]


def test_help_imports_neither_ray_nor_pydantic():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ray_agents", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"ray", "pydantic", "httpx"}


def test_under_uv_run_with_a_long_temporary_path_actors_use_this_environment(tmp_path):
    """Left to itself, Ray would copy the project and install it afresh, and its sockets would not fit."""
    (deep := tmp_path / ("d" * 90)).mkdir()
    Path("pyproject.toml").write_text(
        '[project]\nname = "app"\nversion = "1"\ndependencies = ["no-such-package"]'
    )
    (folder := Path("src")).mkdir()
    (folder / "app.py").write_text(
        "import os, sys, ray\n"
        "from ray_agents import Passage, ask\n"
        "from ray_agents.testing import ScriptedModel, call\n"
        "def where(): return Passage('at', 'At', f'{sys.prefix} {os.getcwd()}')\n"
        "model = ScriptedModel([call('where'), 'Here [1].'])\n"
        "print(ask('Where?', model=model, tools=[where], search=[]).citations[0].quote)"
    )
    uv = [find_uv_bin(), "run", "--offline", "--no-sync", "--active", "python", "app.py"]
    environment = os.environ | {"TMPDIR": str(deep), "VIRTUAL_ENV": sys.prefix}
    done = subprocess.run(uv, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.stdout.split() == [sys.prefix, str(folder.resolve())], done.stderr
