"""Ctrl-C, kill -9 and other terminals, with a private Ray."""

import json
import os
import signal
import threading

import pytest

from tests.support.cli import alive, cli, cli_json, launch, model_flags, wait_for
from tests.support.model_server import Call, ModelServer
from tests.support.team_script import TeamScript

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_leaves_a_resumable_run_and_no_process(stop, docs):
    with ModelServer(script := TeamScript()) as server:
        caller = launch("ask", "When?", "--docs", docs, "--effort", "xhigh", *model_flags(server))
        wait_for(lambda: len(script.waiting) == 3)
        family = caller.children(recursive=True)
        (os.killpg if stop == signal.SIGINT else os.kill)(caller.pid, stop)
        _, errors = caller.communicate(timeout=60)
        wait_for(lambda: not alive(family), 5)
        [run] = cli_json("runs")
        assert (caller.returncode, run["status"]) == (128 + stop, "interrupted")
        assert f"ray-agents resume {run['run_id']}" in errors.splitlines()[-1] and "***" not in errors
        script.gate.set()
        assert cli_json("resume", run["run_id"], "--inline")["answer"] == "In 1932 [1]."


def test_after_kill_9_one_resume_continues_inside_every_child(docs):
    with ModelServer(script := TeamScript()) as server:
        caller = launch("ask", "When?", "--docs", docs, "--effort", "xhigh", *model_flags(server))
        wait_for(lambda: len(script.waiting) == 3)
        family = caller.children(recursive=True)
        caller.kill()
        wait_for(lambda: cli_json("runs")[0]["status"] == "interrupted")
        for process in alive(family):  # Ray's own agents would linger for a minute
            process.kill()
        caller.communicate()
        id = cli_json("runs")[0]["run_id"]
        resumer = launch("resume", id, "--json")
        wait_for(lambda: script.calls["lead", 2] == 2)
        assert "running in another process" in cli("resume", id, "--inline", code=2).stderr
        script.gate.set()
        result = json.loads(resumer.communicate(timeout=60)[0])
    assert (result["answer"], len(result["agents"])) == ("In 1932 [1].", 3)
    assert [count for (_, turn), count in script.calls.items() if turn != 2] == [1] * 9
    assert max(script.calls.values()) == 2
    assert result["usage"]["cost_usd"] >= (server.tokens.input + server.tokens.output) / 1e6


def test_another_terminal_steers_and_cancels(docs):
    gates = [threading.Event(), threading.Event()]

    def script(turn):
        gates[turn.n].wait(60)
        return Call("search", query="Ness Bridge")

    with ModelServer(script) as server:
        caller = launch("ask", "When?", "--docs", docs, "--inline", "--json", *model_flags(server))
        wait_for(lambda: server.turns)
        id = cli_json("runs")[0]["run_id"]
        assert cli_json("show", id)["status"] == "running"
        assert cli("send", id, "Focus on 2025.").stdout == "Sent to lead.\n"
        gates[0].set()
        wait_for(lambda: len(server.turns) == 2)
        assert "cancelled" in cli("cancel", id).stdout
        result = json.loads(caller.communicate(timeout=60)[0])
        gates[1].set()
    assert server.turns[1].text.count("Focus on 2025.") == 1
    assert (caller.returncode, result["status"]) == (1, "cancelled")
    assert "is not running" in cli("send", id, "More?", code=1).stderr
