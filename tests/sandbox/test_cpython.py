"""The CPython back end under real bubblewrap. Without it the tests skip, unless REQUIRE_BUBBLEWRAP is set."""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import aclosing
from dataclasses import replace

import psutil
import pytest

from ray_agents import Researcher, UsageError
from ray_agents.sandbox import SandboxLimits, cpython
from ray_agents.sandbox.cpython import CPythonSandbox
from ray_agents.testing import ScriptedModel, call
from tests.sandbox.scripts import OBSERVATORIES, documents, run_scripts
from tests.sandbox.test_interpreter import alive, ends, shout

SMALL = SandboxLimits(memory=300_000_000, printed=2_000_000, host_calls=300, workspace=1000, paths=20)


@pytest.fixture
async def sandbox():
    async with aclosing(CPythonSandbox("ready = True", SMALL)) as sandbox:
        try:
            await sandbox.run("", shout, {})
        except UsageError as error:
            (pytest.fail if os.environ.get("REQUIRE_BUBBLEWRAP") else pytest.skip)(str(error))
        yield sandbox


@pytest.fixture
def run(sandbox):
    return lambda code, files=None: sandbox.run(code, shout, {} if files is None else files)


def confined(owner=None):
    wrappers = [child for child in psutil.Process(owner).children() if child.name() == "bwrap"]
    return [inner for wrapper in wrappers for inner in wrapper.children() if alive(inner)]


async def test_variables_outlast_a_script_and_its_error(run):
    failed = await run("x = 20\nprint('before')\ndef f():\n    return 1 / 0\nf()")
    assert failed.output == "before\n"
    assert failed.error == "line 5: f()\nline 4: return 1 / 0\nZeroDivisionError: division by zero"
    assert (await run("é = 1; (x +\n 22)  # the last value is shown")).output == "42\n"
    assert (await run("def f(:")).error.startswith("line 1: def f(:\nSyntaxError")
    assert "needs no await" in (await run("await _host('a')")).error
    assert (await run("exit()\n1 / 0")).error is None
    assert (await run("'x' * 9000")).output == f"'{'x' * 499}… (cut: print it to see more)\n"


async def test_the_host_can_be_called_from_anywhere(run):
    script = """
from concurrent.futures import ThreadPoolExecutor
print(sorted('ba', key=_host), ''.join(ThreadPoolExecutor(4).map(_host, 'threads')))
_host('')
"""
    execution = await run(script)
    assert execution.output == "['a', 'b'] THREADS\n"
    assert execution.error.endswith("ValueError: Say something.")


@pytest.mark.parametrize(
    ("code", "seconds", "cause"),
    [
        ("while True: pass", 1, "never ends"),
        ("import time\ntime.sleep(99)", 1, "never ends"),
        ("def f():\n    a = []\n    while True: a.append(bytes(10**7))\nf()", 20, "Keep less at once"),
        ("while True: print('x' * 1000)", 20, "Print less"),
        ("while True: _host('x')", 20, "Stopped after 300"),
    ],
)
async def test_a_runaway_script_is_stopped_and_loses_nothing_else(sandbox, run, code, seconds, cause):
    files = {}
    await run("rows = [1, 2]")
    sandbox._limits = replace(SMALL, seconds=seconds)
    stopped = await run(f"open('kept.txt', 'w').write('hi')\n{code}", files)
    sandbox._limits = SMALL
    assert cause in stopped.error
    assert len(stopped.output) < SMALL.shown + 100
    assert (await run("print(rows, open('kept.txt').read())", files)).output == "[1, 2] hi\n"


@pytest.mark.parametrize("code", ["sum(range(10**15))", "import os\nos._exit(1)"])
async def test_a_script_that_cannot_be_interrupted_costs_the_interpreter(sandbox, run, monkeypatch, code):
    monkeypatch.setattr(cpython, "GRACE", 0.2)
    (process,), files = confined(), {"old.txt": b"old"}
    sandbox._limits = replace(SMALL, seconds=0.3)
    assert "all variables are gone" in (await run(code, files)).error
    sandbox._limits = SMALL
    assert await ends(process)
    assert (await run("ready, open('old.txt').read()", files)).output == "(True, 'old')\n"


async def test_cancelling_in_a_call_keeps_the_variables_and_the_files(sandbox, run):
    async def cancel(text):
        task.cancel()
        await asyncio.sleep(60)

    files = {}
    task = asyncio.create_task(sandbox.run("x = 1\nopen('a', 'w').write('x')\n_host('')", cancel, files))
    with pytest.raises(asyncio.CancelledError):
        await task
    assert files == {"a": b"x"}
    assert (await run("x, _host('b')")).output == "(1, 'B')\n"


async def test_a_thread_that_is_left_over_gets_no_time(run):
    await run("import threading\ndef spin():\n    while True: pass\nthreading.Thread(target=spin).start()")
    (process,) = confined()
    async with asyncio.timeout(10):
        while process.status() != psutil.STATUS_STOPPED:
            await asyncio.sleep(0.01)


async def test_a_script_has_no_real_file_no_variable_no_network_and_no_child(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_SETTING", "on")
    (notes := tmp_path / "notes.txt").write_text("private")
    (packages := tmp_path / "site-packages").mkdir()
    (packages / "installed.py").write_text("value = 7")
    monkeypatch.syspath_prepend(packages)
    await sandbox.aclose()
    with socket.create_server(("127.0.0.1", 0)) as server:
        expected = {
            "import installed\nraise ValueError(installed.value)": "ValueError: 7",
            "open(installed.__file__, 'w')": "Write in the current folder",
            f"open({str(notes)!r}).read()": "FileNotFoundError",
            "import os\nos.environ['SOME_SETTING']": "KeyError",
            f"import socket\nsocket.create_connection({server.getsockname()})": "There is no network",
            "import subprocess, sys\nsubprocess.run([sys.executable, '-V'])": "no other process",
            "os.fork()": "no other process",
            "import resource\nresource.setrlimit(resource.RLIMIT_AS, (-1, -1))": "not allowed",
        }
        for code, error in expected.items():
            assert error in (await sandbox.run(code, shout, {})).error
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    files = {}
    await sandbox.run(f"os.symlink({str(notes)!r}, 'link')", shout, files)
    assert files == {}


async def test_files_are_written_moved_and_removed(run):
    files = {"old.txt": b"old", "in/a.txt": "é".encode()}
    await run("import os\nos.mkdir('empty')\nos.remove('old.txt')\nos.rename('in', 'out')", files)
    await run("log = open('empty/b.txt', 'a')\nlog.write(open('out/a.txt').read() * 2)", files)
    assert files == {"out/a.txt": "é".encode(), "empty/b.txt": "éé".encode()}
    del files["out/a.txt"]  # as another agent might
    assert (await run("log.write('!')\nos.listdir('out')", files)).output == "[]\n"
    assert files == {"empty/b.txt": "éé!".encode()}


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("open('big', 'w').write('x' * 1001)", "'big' was not saved. The workspace is full"),
        ("open('big', 'wb').write(bytes(10**7))", "No space left on device"),
        ("for n in range(99): open(str(n), 'w')", "at most 20 files"),
        ("open('..\\\\up', 'w')", "backslash"),
    ],
)
async def test_the_workspace_is_limited(run, code, cause):
    files = {"old.txt": b"old"}
    assert cause in (await run(code, files)).error
    assert files["old.txt"] == b"old"
    assert len(files) <= 20
    assert not {"big", "..\\up"} & files.keys()
    assert (await run("open('new.txt', 'w').close()" * (len(files) < 20), files)).error is None


OWNER = """
import asyncio
from ray_agents.sandbox.cpython import CPythonSandbox

async def host(text):
    asyncio.get_running_loop().call_later(0.1, lambda: print(text, flush=True))
    return ""

asyncio.run(CPythonSandbox().run("_host('busy')\\nwhile True: pass", host, {}))
"""


async def test_a_busy_interpreter_dies_with_its_killed_owner(sandbox):
    with subprocess.Popen([sys.executable, "-c", OWNER], stdout=subprocess.PIPE) as owner:
        assert owner.stdout.readline() == b"busy\n"
        (process,) = confined(owner.pid)
        owner.kill()
    assert await ends(process)


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere the cause is always the platform.")
@pytest.mark.parametrize(
    ("bwrap", "cause"),
    [(None, "apt install bubblewrap"), ("echo 'No permissions' >&2; exit 1", "No permissions. Bubblewrap")],
)
async def test_without_confinement_nothing_starts(tmp_path, monkeypatch, bwrap, cause):
    if bwrap:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{bwrap}")
        (tmp_path / "bwrap").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    model = ScriptedModel(["Done."])
    async with Researcher(model=model, search=[], effort="xhigh", inline=True) as researcher:
        with pytest.raises(UsageError, match=cause):
            await researcher.ask("List the observatories.", sandbox="cpython")
    assert not model.requests


async def test_a_level_without_scripts_says_that_the_sandbox_is_unused():
    async with Researcher(model=ScriptedModel(["Done."]), search=[], inline=True) as researcher:
        result = await researcher.ask("List the observatories.", sandbox="CPython")
    assert any("--tool run_code" in warning for warning in result.warnings)


async def test_the_sdk_is_the_same_on_both_back_ends(sandbox):
    script = """
hits = search.web_many(["observatory opened", ""])
pages = content.fetch_many(sorted(hit["url"] for hit in hits[0].result))
done = Checkpoint("pages")
print(hits[1].error, done.record(["a", 1], pages[0]), done.has(["a", 1]), done.read_all())
quote = {"url": pages[0].result["url"], "text": "opened in 1967"}
row = {"key": "Alto", "fields": {"opened": 1967}, "quotes": [quote]}
print(record_rows([row])[0].ok, cite([quote])[0].ok)
"""
    monty, real = [await run_scripts(script, sandbox=name) for name in ("monty", "cpython")]
    assert "True True" in real.outputs[0]
    assert (real.outputs, real.result.table) == (monty.outputs, monty.result.table)
    assert "full CPython" in real.model.requests[0].system
    assert "full CPython" not in monty.model.requests[0].system


@pytest.mark.slow
async def test_an_agent_on_ray_uses_pandas_and_draws_a_chart(sandbox):
    script = r"""
import matplotlib.pyplot as plt, pandas as pd
table = pd.DataFrame(search.web_many(["observatory opened"])[0].result)
table["opened"] = table.snippet.str.extract(r"(19\d\d)").astype(float)
table.dropna(subset="opened").plot.bar(x="title", y="opened")
plt.savefig("opened.png")
Checkpoint("years").record("latest", table.opened.idxmax())
print(table.opened.mean())
"""

    def reply(request):
        last = request.messages[-1]
        return last.text if last.role == "tool" else call("run_code", code=script)

    options = {"docs": documents(OBSERVATORIES), "effort": "xhigh", "sandbox": "cpython"}
    async with Researcher(model=ScriptedModel(reply), **options) as researcher:
        run = await researcher.start("Chart the years.")
        assert (await run.result()).answer == "1976.0\nSaved for the user: opened.png"
        assert (await run.files())["opened.png"].startswith(b"\x89PNG")
