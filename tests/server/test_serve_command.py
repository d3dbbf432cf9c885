"""`ray-agents serve`, as a process."""

import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from itertools import islice

import httpx
import pytest

from tests.server.api import ANSWER, QUESTION, Api, eventually, parse, text_of
from tests.server.test_functions import TOLL
from tests.support.model_server import Call, ModelServer, Silence

pytestmark = pytest.mark.slow

SERVE = [sys.executable, "-m", "ray_agents", "serve"]
KEY = "a-key-for-this-test"


@contextmanager
def served(*flags):
    env = os.environ | {"RAY_AGENTS_API_KEYS": f"another-key, {KEY}"}
    with subprocess.Popen(
        [*SERVE, "--port", "0", "--shutdown-grace", "0", *flags], stderr=subprocess.PIPE, text=True, env=env
    ) as process:
        try:
            line = next(line for line in process.stderr if line.startswith("Serving on "))
            yield process, Api(line.split()[-1], KEY)
        finally:
            process.terminate()


@pytest.mark.parametrize(
    ("stop", "where"), [(signal.SIGKILL, ["--inline"]), (signal.SIGTERM, ["--max-actors", "1"])]
)
def test_a_background_run_and_its_cursor_survive_a_restart(stop, where, docs):
    restarted = threading.Event()

    def script(turn):
        return (
            Call("search", query="Ness opened") if not turn.n else ANSWER if restarted.is_set() else Silence()
        )

    with ModelServer(script) as model:
        flags = ["--model", "chat/any", "--base-url", model.url, "--docs", str(docs), *where]
        with served(*flags) as (process, api):
            body = {"input": QUESTION, "stream": True, "tools": [TOLL]}
            with (
                api.http.stream("POST", "/v1/responses", json=body | {"background": True}) as kept,
                api.http.stream("POST", "/v1/responses", json=body) as dropped,
            ):
                lines = [filter(None, reply.iter_lines()) for reply in (kept, dropped)]
                before, others = (parse(islice(each, 4)) for each in lines)
                eventually(lambda: len(model.turns) == 4)
                process.send_signal(stop)
                assert "Traceback" not in process.stderr.read()
        restarted.set()
        with served(*flags) as (_, api):
            id = before[0]["response"]["id"]
            after = api.events(id, starting_after=before[-1]["sequence_number"])
            assert before + after == api.events(id)
            assert text_of(after[-1]["response"]) == ANSWER
            assert api.get(others[0]["response"]["id"])["status"] in ("failed", "cancelled")
            assert httpx.get(f"{api.url}/v1/models").status_code == 401
    assert [turn.n for turn in model.turns[4:]] == [1]  # only the call in flight, and only for the one run


def test_mistakes_get_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cases = {
            "RAY_AGENTS_API_KEYS": ["--host", "0.0.0.0"],
            "already in use": ["--port", str(taken.getsockname()[1])],
            "does not exist": ["--port", "0", "--docs", "missing"],
        }
        safe = [
            "--inline",
            "--search",
            "none",
            "--model",
            "chat/any",
            "--base-url",
            f"http://127.0.0.1:{taken.getsockname()[1]}",
        ]
        for cause, flags in cases.items():
            done = subprocess.run([*SERVE, *safe, *flags], capture_output=True, text=True, timeout=60)
            [line] = done.stderr.splitlines()
            assert done.returncode == 2 and cause in line


def test_a_missing_extra_names_the_install_command():
    code = "import sys; sys.modules['fastapi'] = None; from ray_agents.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "serve"], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and "pip install 'ray-agents[serve]'" in done.stderr
