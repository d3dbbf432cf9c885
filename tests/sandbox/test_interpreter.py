"""The sandbox on its own, with the real interpreter."""

import asyncio
import subprocess
import sys
import time
from contextlib import aclosing
from dataclasses import replace

import psutil
import pytest

from ray_agents.sandbox import MODULES, SandboxLimits
from ray_agents.sandbox.monty import MontySandbox

SMALL = SandboxLimits(
    seconds=5, memory=50_000_000, printed=2_000_000, host_calls=300, workspace=1000, paths=20
)


async def shout(text):
    await asyncio.sleep(0)
    if not text:
        raise ValueError("Say something.")
    return text.upper()


@pytest.fixture
async def sandbox():
    async with aclosing(MontySandbox("ready = True", SMALL)) as sandbox:
        yield sandbox


@pytest.fixture
def run(sandbox):
    return lambda code, files=None: sandbox.run(code, shout, {} if files is None else files)


def interpreters():
    return {child for child in psutil.Process().children() if "monty" in child.name() and alive(child)}


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def ends(process):
    deadline = time.monotonic() + 10
    while alive(process) and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
    return not alive(process)


async def test_variables_outlast_a_script_and_its_error(run):
    failed = await run("x = 20\nprint('before')\ndef f():\n    return 1 / 0\nf()")
    assert failed.output == "before\n"
    assert failed.error == "line 5: f()\nline 4: return 1 / 0\nZeroDivisionError: division by zero"
    assert (await run("é = 1; (x +\n 22)  # the last value is shown")).output == "42\n"


async def test_a_long_last_value_is_cut_short(run):
    assert (await run("'x' * 9000")).output == f"'{'x' * 499}… (cut: print it to see more)\n"


async def test_the_async_host_is_a_plain_function(run):
    assert (await run("print([_host(w) for w in 'ab'])")).output == "['A', 'B']\n"
    assert (
        await run("try:\n    _host('')\nexcept ValueError as e:\n    print(e)")
    ).output == "Say something.\n"


async def test_every_module_that_we_name_is_there(run):
    assert (await run(f"import {MODULES}")).error is None


@pytest.mark.parametrize(
    ("code", "remedy"),
    [
        ("from urllib.request import urlopen", "The modules: base64"),
        ("import io\nio.BytesIO()", "only StringIO"),
        ("import re\nre.sub('a', lambda m: 1 / 0, 'a')", "line 2: re.sub"),
        ("import json, re; 1 / 0", "line 1: import json, re; 1 / 0"),
        ("import socket", "There is no network"),
        ("def g():\n    yield 1", "Build a list"),
        ("d = {1: 2}\ndel d[1]", ".pop()"),
        ("class A:\n    @property\n    def p(self): pass", "plain method"),
        ("class E(Exception): pass", "built-in type"),
        ("next(n for n in [1])", "next(iter("),
        ("{'url': 1}.url", 'hit["url"]'),
        ("list(map(lambda w: _host(w), 'ab'))", "from a loop"),
        ("await _host('a')", "needs no await"),
        ("print(1, file=open('a', 'w'))", "file.write"),
        ("def f(:", "line 1: def f(:\nSyntaxError"),
        ("def f(): f()\nf()", "RecursionError"),
        ("#" * 100_001, "at most 100,000 characters"),
        ("(" * 5000 + ")" * 5000, "SyntaxError"),
    ],
    ids=lambda value: value[:20],
)
async def test_errors_say_what_to_do(run, code, remedy):
    await run("kept = 1")
    error = (await run(code)).error
    assert remedy in error
    assert len(error) < 700
    assert (await run("kept")).output == "1\n"


@pytest.mark.parametrize(
    ("code", "limits", "cause"),
    [
        ("while True: pass", {"seconds": 1}, "never ends"),
        ("import time\nwhile True: time.sleep(9)", {"seconds": 1}, "never ends"),
        ("a = []\nwhile True: a.append('x' * 10**6)", {}, "MemoryError"),
        ("'x' * 10**11", {}, "MemoryError"),
        ("a = []\nfor _ in range(60): a = [a, a]\na", {}, "MemoryError"),
        ("while True: print('x' * 1000)", {}, "Print less"),
        ("while True: _host('x')", {}, "Stopped after 300 SDK and file calls"),
    ],
)
async def test_a_runaway_script_is_stopped_and_the_next_one_runs(code, limits, cause):
    async with aclosing(MontySandbox("ready = True", replace(SMALL, **limits))) as sandbox:
        files = {}
        await sandbox.run("import io, re\nrows = [io.StringIO('kept'), re.compile('e')]", shout, files)
        stopped = await sandbox.run(
            f"rows.pop(); x = 1\nopen('kept.txt', 'w').write('hi')\n{code}", shout, files
        )
        assert cause in stopped.error
        assert "as they were before this script" in stopped.error
        assert len(stopped.output) < SMALL.shown + 100
        after = await sandbox.run(
            "print(ready, open('kept.txt').read(), rows[1].sub(lambda m: 'E', rows[0].read()))\nx",
            shout,
            files,
        )
        assert after.output == "True hi kEpt\n"
        assert "NameError" in after.error


async def test_variables_too_large_for_a_snapshot_last_until_a_script_is_stopped(run):
    await run("small = 1")
    await run("large = [str(n) * 1_000_000 for n in range(10, 28)]")
    assert (await run("len(large)")).output == "18\n"
    assert "all variables are gone" in (await run("while True: _host('x')")).error
    assert "NameError" in (await run("small")).error


async def test_the_cap_on_host_calls_is_per_script(run):
    for _ in range(6):  # more in all than the library's own default of 1,000
        assert (await run("for _ in range(250): _host('x')")).error is None


async def test_long_output_keeps_its_start_and_end(run):
    execution = await run("for n in range(50_000): print(n)")
    assert execution.error is None
    assert execution.output.startswith("0\n1\n")
    assert execution.output.endswith("49999\n")
    assert "280,890 characters cut" in execution.output


async def test_a_crashed_interpreter_is_replaced(run):
    others = interpreters()
    await run("x = 1")
    (interpreter,) = interpreters() - others
    interpreter.kill()
    assert "The interpreter crashed" in (await run("x")).error
    assert (await run("ready, x")).output == "(True, 1)\n"


async def test_a_script_sees_no_real_file_and_no_variable(run, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_SETTING", "on")
    (tmp_path / "notes.txt").write_text("private")
    for path in ("notes.txt", str(tmp_path / "notes.txt")):
        assert "FileNotFoundError" in (await run(f"open({path!r}).read()")).error
    assert (await run("import os\nprint(os.environ, os.listdir('/'))")).output == "{} []\n"
    files = {}
    await run("open('../../up.txt', 'w').write('x')", files)
    assert files == {"up.txt": b"x"}


async def test_files_are_written_moved_and_removed(run):
    files = {"old.txt": b"old", "in/a.txt": "é".encode()}
    await run("import os\nos.mkdir('empty')\nos.remove('old.txt')\nos.rename('in', 'out')", files)
    await run("open('empty/b.txt', 'a').write(open('out/a.txt').read() * 2)", files)
    assert files == {"out/a.txt": "é".encode(), "empty/b.txt": "éé".encode()}


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("open('big', 'w').write('x' * 1001)", "workspace is full"),
        ("for n in range(99): open(str(n), 'w')", "at most 20 files"),
        ("open('..\\\\up', 'w')", "backslash"),
        ("import os\nos.makedirs('a/' * 2000)", "at most 200 bytes"),
        ("import os\nos.makedirs('a/' + 'b' * 150)\nos.rename('a', 'c' * 150)", "at most 200 bytes"),
    ],
)
async def test_the_workspace_is_limited(run, code, cause):
    assert cause in (await run(code)).error


async def test_cancelling_ends_the_interpreter_and_keeps_the_files(run):
    others, files = interpreters(), {}
    await run("1")
    (interpreter,) = interpreters() - others
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(run("open('a', 'w').write('x')\nwhile True: pass", files), 0.5)
    assert await ends(interpreter)
    assert files == {"a": b"x"}
    assert (await run("ready")).output == "True\n"


OWNER = """
import asyncio
from ray_agents.sandbox import SandboxLimits
from ray_agents.sandbox.monty import MontySandbox

async def host(text):
    asyncio.get_running_loop().call_later(0.2, lambda: print(text, flush=True))
    return ""

asyncio.run(MontySandbox(limits=SandboxLimits(seconds=60)).run("_host('busy')\\nwhile True: pass", host, {}))
"""


async def test_a_busy_interpreter_dies_with_its_killed_owner():
    with subprocess.Popen([sys.executable, "-c", OWNER], stdout=subprocess.PIPE) as owner:
        assert owner.stdout.readline() == b"busy\n"
        children = psutil.Process(owner.pid).children()
        assert any("monty" in child.name() for child in children)
        owner.kill()
    assert all([await ends(child) for child in children])
