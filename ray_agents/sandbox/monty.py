"""The sandbox on pydantic-monty: a subset of Python, interpreted in a process of its own."""

import ast
import subprocess
import warnings
from collections.abc import Callable
from contextlib import AsyncExitStack

import anyio
import pydantic_monty as monty

from ray_agents.sandbox import Execution, HostCall, SandboxLimits
from ray_agents.sandbox.errors import explain
from ray_agents.sandbox.workspace import Workspace

_KEEP = "_last = "
# A script that ends in a call seldom wants all that it returns, so the echo is short.
_ECHO = """
if _last is not None:
    _last = repr(_last)
    print(_last if len(_last) <= 500 else _last[:500] + "… (cut: print it to see more)")
"""
_RESTARTED = "The interpreter was restarted, so all variables are gone. Files are kept."


class _Stopped(Exception):
    """The script passed a limit that we enforce ourselves."""


class MontySandbox:
    """Starts on first use, and again after a script has wrecked it. `prelude` runs at each start."""

    def __init__(self, prelude: str = "", limits: SandboxLimits | None = None) -> None:
        self._prelude = prelude
        self._limits = limits or SandboxLimits()
        self._interpreter: _Interpreter | None = None
        self._folders: list[str] = []

    async def run(self, code: str, host: HostCall, files: dict[str, bytes]) -> Execution:
        if len(code) > self._limits.code:
            return Execution("", f"A script takes at most {self._limits.code:,} characters. Split it.")
        workspace = Workspace(files, self._folders, self._limits)
        output = _Output(self._limits, self._kill)
        error, sound = None, False
        try:
            if self._interpreter is None:
                self._interpreter = _Interpreter(self._limits)
                await self._interpreter.start(self._prelude)
            await self._interpreter.feed(_echo_last(code), host, workspace, output)
            sound = True
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as failure:
            error = explain(failure).replace(_KEEP, "")
            # These two stop the interpreter in mid-operation, and its heap cannot be trusted afterwards.
            sound = not isinstance(failure.exception(), TimeoutError | MemoryError)
        except monty.MontyError as failure:
            error = explain(failure)
        except _Stopped as stopped:
            error = str(stopped)
        finally:
            written, self._folders = workspace.contents()
            files.clear()
            files.update(written)
            if output.flooded:
                error = f"Stopped after printing {self._limits.printed:,} characters. Print less."
                sound = False
            if not sound:
                await self.aclose()
        return Execution(output.text(), error if sound else f"{error}\n{_RESTARTED}")

    async def aclose(self) -> None:
        interpreter, self._interpreter = self._interpreter, None
        if interpreter:
            with anyio.CancelScope(shield=True):
                await interpreter.aclose()

    def _kill(self) -> None:
        if self._interpreter:
            self._interpreter.kill()


class _Interpreter(AsyncExitStack):
    """One process, and the session in it."""

    def __init__(self, limits: SandboxLimits) -> None:
        super().__init__()
        self._limits = limits

    async def start(self, prelude: str) -> None:
        pool = await self.enter_async_context(monty.AsyncMonty(min_processes=0, max_processes=1))
        self._session = await self.enter_async_context(
            pool.checkout(
                limits={
                    "max_feed_duration_secs": self._limits.seconds,
                    "max_memory": self._limits.memory,
                    "max_suspensions": 2**31 - 1,  # counts a whole session; `feed` counts each script
                },
                os_policy={"sleep": "zero"},  # or a loop that sleeps would never reach the time limit
            )
        )
        await self._session.feed_run(prelude)
        # A busy interpreter does not notice that we died. This shell does, as its input ends, and kills it.
        guard = ["/bin/sh", "-c", f"read _; kill -9 {self._session.worker_pid}"]
        self._guard = subprocess.Popen(
            guard, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, env={}, start_new_session=True
        )
        self.callback(self.kill)

    def kill(self) -> None:
        if self._guard.returncode is None:
            self._guard.communicate()

    async def feed(self, code: str, host: HostCall, workspace: Workspace, output: "_Output") -> None:
        """Drive the script pause by pause, so that to the script our async host is a plain function."""
        pause = await self._session.feed_start(code, os=workspace, print_callback=output.write)
        for _ in range(self._limits.host_calls):
            if isinstance(pause, monty.MontyComplete):
                return
            if isinstance(pause, monty.AsyncFunctionSnapshot) and pause.function_name == "_host":
                pause = await pause.resume(await self._ask(host, pause.args))
            else:
                pause = await pause.resume_auto()
        raise _Stopped(f"Stopped after {self._limits.host_calls:,} SDK and file calls. Work in batches.")

    async def _ask(self, host: HostCall, args: tuple[object, ...]) -> monty.ExternalResult:
        try:
            match args:
                case (str(text),) if len(text) <= self._limits.message:
                    return {"return_value": await host(text)}
            raise ValueError(f"One call takes at most {self._limits.message:,} characters. Work in batches.")
        except ValueError as error:
            return {"exc_type": "ValueError", "message": str(error)}


class _Output:
    """Keeps the start and the end of what is printed."""

    def __init__(self, limits: SandboxLimits, on_flood: Callable[[], None]) -> None:
        self.flooded = False
        self._limits = limits
        self._on_flood = on_flood
        self._head = self._tail = ""
        self._size = 0

    def write(self, stream: str, text: str) -> None:
        tail_size = self._limits.shown // 5
        room = self._limits.shown - tail_size - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-tail_size:]
        self._size += len(text)
        if self._size > self._limits.printed and not self.flooded:
            self.flooded = True
            self._on_flood()

    def text(self) -> str:
        cut = self._size - len(self._head) - len(self._tail)
        return self._head + (f"\n(… {cut:,} characters cut …)\n" if cut else "") + self._tail


def _echo_last(code: str) -> str:
    """Have the script print its last expression. Returned to us, that value would be under no limit."""
    source = code.encode(errors="replace")
    try:
        with warnings.catch_warnings(action="ignore"):
            *_, last = ast.parse(source.decode()).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        last = None  # the interpreter, whose grammar may be newer than ours, has the last word
    if not isinstance(last, ast.Expr):
        return source.decode() + "\nNone"
    at = sum(map(len, source.splitlines(keepends=True)[: last.lineno - 1])) + last.col_offset
    return f"{source[:at].decode()}{_KEEP}{source[at:].decode()}{_ECHO}"
