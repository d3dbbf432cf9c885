"""The sandbox on pydantic-monty: a subset of Python, interpreted in a process of its own."""

import subprocess
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from pathlib import Path

import anyio
import psutil
import pydantic_monty as monty

from ray_agents.sandbox import MODULES, Execution, HostCall, SandboxLimits, errors
from ray_agents.sandbox.output import Output
from ray_agents.sandbox.regex import RegexEngine
from ray_agents.sandbox.script import as_written, for_monty
from ray_agents.sandbox.workspace import Workspace

_OUR_MODULES = {  # where Monty looks for each, and its file under `modules`
    "io.py": "io.py",
    "urllib/__init__.py": "__init__.py",
    "urllib/parse.py": "parse.py",
    "_re.py": "re.py",
}
_SETUP = """
import io as _io, urllib.parse as _parse, _re
_re.outside.append(lambda request: _regex(request))
"""
_OUR_CODE = {"<python-input-0>", *_OUR_MODULES}
_ROLLED_BACK = "Variables are as they were before this script. Files are kept."
_REMEDIES = {
    r"^ModuleNotFoundError": (
        f"There is no network, and the SDK needs no import. The modules: {MODULES}, io, urllib.parse."
    ),
    r"BytesIO": "io has only StringIO. Write bytes to a file.",
    r"support yield": "Build a list and return it.",
    r"the 'del' statement": "Use .pop(), or assign None.",
    r"support method decorators": "Use a plain method or function.",
    r"support subclassing": "Use the built-in type as it is.",
    r"'list' object is not an iterator": "A generator expression is a list here: write next(iter(...)).",
    r"cannot suspend in this synchronous": "Make this call from a loop, not from map, filter or a sort key.",
    r"print\(\) 'file' argument": "Use file.write(text).",
}


class _Stopped(Exception):
    """The script passed a limit that we enforce ourselves."""


class MontySandbox:
    """Starts on first use, with `prelude`. After a script has wrecked it, it restarts from a snapshot."""

    def __init__(self, prelude: str = "", limits: SandboxLimits | None = None) -> None:
        self._prelude = prelude
        self._limits = limits or SandboxLimits()
        self._interpreter: _Interpreter | None = None
        self._snapshot: bytes | None = None  # of the variables after the last script that ended soundly
        self._folders: list[str] = []

    @property
    def has_variables(self) -> bool:
        return bool(self._interpreter or self._snapshot)

    async def run(self, code: str, host: HostCall, files: dict[str, bytes]) -> Execution:
        limits = self._limits
        if len(code) > limits.code:
            return Execution("", errors.TOO_LONG.format(limits))
        workspace, output = Workspace(files, self._folders, limits), Output(limits)
        calls = {"_host": host, "_regex": RegexEngine(limits.seconds, limits.memory).match}
        error, sound = None, False

        def write(stream: str, text: str) -> None:
            output.write(text)
            if output.flooded and self._interpreter:
                self._interpreter.kill()

        try:
            if self._interpreter is None:
                self._interpreter = _Interpreter(limits)
                await self._interpreter.start(self._prelude, self._snapshot)
            try:
                await self._interpreter.feed(for_monty(code), calls, workspace, write)
            except (monty.MontyRuntimeError, monty.MontySyntaxError) as failure:
                # These two stop the interpreter in mid-operation, and its heap cannot be trusted afterwards.
                if isinstance(failure.exception(), TimeoutError | MemoryError):
                    raise
                error = _explain(failure)
            self._snapshot = await self._interpreter.snapshot()
            sound = True
        except monty.MontyError as failure:
            error = _explain(failure)
        except _Stopped as stopped:
            error = str(stopped)
        finally:
            written, self._folders = workspace.contents()
            files.clear()
            files.update(written)
            if output.flooded:
                error, sound = errors.TOO_MUCH_OUTPUT.format(limits), False
            if not sound:
                await self.aclose()
        if not sound:
            error = f"{error}\n{_ROLLED_BACK if self._snapshot else errors.RESTARTED}"
        return Execution(output.text(), error)

    async def aclose(self) -> None:
        interpreter, self._interpreter = self._interpreter, None
        if interpreter:
            with anyio.CancelScope(shield=True):
                await interpreter.aclose()


class _Interpreter(AsyncExitStack):
    """One process, and the session in it."""

    def __init__(self, limits: SandboxLimits) -> None:
        super().__init__()
        self._limits = limits

    async def start(self, prelude: str, snapshot: bytes | None) -> None:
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
        self._empty = self._heap()
        if snapshot:
            await self._session.load_session(snapshot)
        else:
            folder = Path(__file__).with_name("modules")
            sources = [monty.MemoryFile(path, (folder / f).read_bytes()) for path, f in _OUR_MODULES.items()]
            await self._session.feed_run(_SETUP + prelude, os=monty.OSAccess(sources))
        # A busy interpreter does not notice that we died. This shell does, as its input ends, and kills it.
        guard = ["/bin/sh", "-c", f"read _; kill -9 {self._session.worker_pid}"]
        self._guard = subprocess.Popen(
            guard, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, env={}, start_new_session=True
        )
        self.callback(self.kill)

    def kill(self) -> None:
        if self._guard.returncode is None:
            self._guard.communicate()

    async def snapshot(self) -> bytes | None:
        """None for a large heap: writing one takes up to three times its size, within the memory limit."""
        return await self._session.dump() if self._heap() - self._empty < self._limits.memory // 4 else None

    def _heap(self) -> int:
        try:
            memory = psutil.Process(self._session.worker_pid).memory_info()
        except psutil.NoSuchProcess:
            raise _Stopped("The interpreter crashed.") from None
        return int(memory.rss - getattr(memory, "shared", 0))

    async def feed(
        self, code: str, calls: Mapping[str, HostCall], files: Workspace, write: Callable[[str, str], None]
    ) -> None:
        """Drive the script pause by pause, so that to the script our async `calls` are plain functions."""
        pause = await self._session.feed_start(code, os=files, print_callback=write)
        for _ in range(self._limits.host_calls):
            if isinstance(pause, monty.MontyComplete):
                return
            if isinstance(pause, monty.AsyncFunctionSnapshot) and pause.function_name in calls:
                pause = await pause.resume(await self._ask(calls[pause.function_name], pause.args))
            else:
                pause = await pause.resume_auto()
        raise _Stopped(errors.TOO_MANY_CALLS.format(self._limits))

    async def _ask(self, call: HostCall, args: tuple[object, ...]) -> monty.ExternalResult:
        try:
            match args:
                case (str(text),) if len(text) <= self._limits.message:
                    return {"return_value": await call(text)}
            raise ValueError(errors.TOO_LARGE_A_CALL.format(self._limits))
        except ValueError as error:
            return {"exc_type": "ValueError", "message": str(error)}


def _explain(error: monty.MontyError) -> str:
    if isinstance(error, monty.MontyCrashedError) and error.timed_out:
        return errors.explain(errors.TOO_SLOW, [], _REMEDIES)
    if not isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
        return f"The interpreter crashed: {error}"
    frames = (frame for frame in error.traceback() if frame.filename.lstrip("/") not in _OUR_CODE)
    lines = [(frame.line, as_written(frame.source_line or "")) for frame in frames]
    return errors.explain(error.display("type-msg"), lines, _REMEDIES)
