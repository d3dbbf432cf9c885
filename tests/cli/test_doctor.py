import json
import shutil

import pytest
from typer.testing import CliRunner

from ray_agents.cli import app
from tests.support.model_server import Answer, Call, Fail, ModelServer
from tests.support.site import Site, article

KEY = "sk-test-0123456789abcdef"
LOOK = Call("search", query="tides")


def doctor(*flags, code=0):
    """Its lines, as `status topic: text`."""
    done = CliRunner().invoke(app, ["doctor", "--json", *map(str, flags)], catch_exceptions=False)
    assert done.exit_code == code, done.output
    return "\n".join("{status} {topic}: {text}".format(**line) for line in json.loads(done.stdout))


def live(server, *flags, code=0):
    model = ["--model", "chat/m", "--base-url", server.url, "--price", "2,8"]
    return doctor("--live", "--inline", *model, *(flags or ["--search", "none"]), code=code)


def test_it_says_where_each_setting_came_from_and_shows_no_secret(tmp_path, monkeypatch, docs):
    (tmp_path / "ray-agents.toml").write_text(
        f'effort = "high"\nmax_steps = 3\n[extra_headers]\nX-Key = "{KEY}"'
    )
    for name, value in {
        "RAY_AGENTS_MAX_STEPS": "7",
        "RAY_AGENTS_MAX_COTS": "1",
        "GEMINI_API_KEY": KEY,
    }.items():
        monkeypatch.setenv(name, value)
    said = doctor("--max-cost", 3, "--docs", docs)
    for expected in (
        "effort = high, from ray-agents.toml",
        "max_steps = 7, from RAY_AGENTS_MAX_STEPS",
        "max_cost = 3.0, from a flag",
        "warn settings: ",
        "7 steps, 40 tool calls, $3,",
        "main: google/gemini-3.8-flash",
        "ok keys: GEMINI_API_KEY",
        "ok web: off",
        "GB free",
        "A private instance",
    ):
        assert expected in said
    assert KEY not in said and "RAY_AGENTS_MAX_COST" in said


def test_it_fits_one_screen_and_calls_nothing_unasked():
    with ModelServer(["Never."]) as server:
        done = CliRunner().invoke(app, ["doctor", "--model", "chat/m", "--base-url", server.url])
    assert len(done.stdout.splitlines()) <= 24 and "Add --live" in done.stdout and not server.requests


def test_one_fault_does_not_hide_the_next(home, monkeypatch):
    home.mkdir()
    (home / "journal.sqlite").write_text("This is no database. " * 100)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: shutil._ntuple_diskusage(9, 9, 0))
    said = doctor("--model", "openai/gpt-6-luna", "--address", "127.0.0.1:0", code=1)
    assert "fail run: openai/gpt-6-luna needs a key: set OPENAI_API_KEY" in said
    assert "nearly full" in said and "fail disk: " in said and "fail ray: No Ray cluster answers" in said


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (["--docs", "nowhere"], "Correct --docs"),
        (["--model", "local/none.gguf"], "no such file"),
        (["--max-steps", "0"], "`max_steps` is 0"),
        (["--model", "chat/m", "--base-url", "http://me:hunter2@localhost/v1"], "no credentials"),
    ],
)
def test_a_wrong_setting_names_its_remedy(flags, remedy):
    said = doctor("--inline", *flags, code=1)
    assert remedy in said and "hunter2" not in said


def test_live_makes_one_call_and_one_search():
    with ModelServer([LOOK]) as server, Site({"/": article("Report", "The annual report.")}) as site:
        server.models, server.listed = ["m"], {"max_model_len": 8192}
        said = live(server, "--search", f"searxng={site.url()}")
    assert (len(server.requests), site.count("/search")) == (1, 1)
    assert f"ok usage: {server.tokens.input} tokens in" in said and "--context-window 8192" in said
    assert "ok tools" in said and "ok streaming: it works" in said and "ok search: it works, with 1" in said


def test_live_names_what_a_poor_server_lacks(docs):
    written = Answer('<tool_call>{"name": "search", "arguments": {"query": "a"}}</tool_call>', usage=False)
    with ModelServer([written], streams=False) as server:
        said = live(server, "--docs", docs)
    assert all(f"warn {topic}: " in said for topic in ("tools", "streaming", "usage")) and "ok search" in said


@pytest.mark.parametrize(
    ("entry", "expected"),
    [("The moon.", "fail tools: It made no usable call"), (Fail(401, "No."), "Check CHAT_API_KEY")],
)
def test_live_fails_with_a_remedy(entry, expected):
    with ModelServer([entry]) as server, Site({"/search": lambda request: "<html>"}) as site:
        said = live(server, "--search", f"searxng={site.url()}", code=1)
    assert expected in said and "fail search: " in said


def test_live_keeps_to_the_cap():
    with ModelServer([LOOK]) as server:
        assert "Raise --max-cost" in live(server, "--search", "none", "--max-cost", "0.001", code=1)
    assert not server.requests
