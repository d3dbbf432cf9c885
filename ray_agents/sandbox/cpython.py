"""The sandbox on real CPython, under bubblewrap. It has the packages that are installed beside us."""

import asyncio
import base64
import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import anyio
from pydantic import Base64Bytes, TypeAdapter

from ray_agents.sandbox import LIMITS, Execution, HostCall, SandboxLimits, bubblewrap, errors
from ray_agents.sandbox.names import check_name, without_clashes
from ray_agents.sandbox.output import Output

GRACE = 3.0  # seconds that a script has to stop when it is told to, and to hand over its files
STARTUP = 60.0

_Done = tuple[Literal["done"], str | None, list[tuple[int, str]], dict[str, Base64Bytes]]
_Message = tuple[Literal["print", "call"], str] | _Done
_MESSAGE: TypeAdapter[_Message] = TypeAdapter(_Message)

_KEPT = "Variables and files are kept."
_KILLED = "The interpreter was restarted, so all variables are gone, and so is what this script wrote."
_REMEDIES = {
    r"^ModuleNotFoundError": "Nothing can be installed here, and the SDK needs no import.",
    r"Operation not permitted|name resolution": "There is no network but the SDK, and no other process.",
    r"Read-only file system": "Write in the current folder.",
}


class _Lost(Exception):
    """The process has ended, or has said something that makes no sense."""


class CPythonSandbox:
    """Starts on first use, and again after a script has wrecked it. `prelude` runs at each start.

    Raises:
        UsageError: From `run`, if the process cannot be confined. Nothing has run then.
    """

    def __init__(self, prelude: str = "", limits: SandboxLimits | None = None) -> None:
        self._prelude = prelude
        self._limits = limits or LIMITS["cpython"]
        self._process: _Process | None = None

    @property
    def has_variables(self) -> bool:
        return self._process is not None

    async def run(self, code: str, host: HostCall, files: dict[str, bytes]) -> Execution:
        limits = self._limits
        if len(code) > limits.code:
            return Execution("", errors.TOO_LONG.format(limits))
        output, done, cause = Output(limits), None, None
        if self._process is None:
            self._process = await _Process.start(self._prelude, limits)
        process = self._process
        process.send(code, {name: base64.b64encode(data).decode() for name, data in without_clashes(files)})
        try:
            outcome = await self._serve(process, host, output)
            done, cause = (None, outcome) if isinstance(outcome, str) else (outcome, None)
        except _Lost:
            cause = "The interpreter crashed."
        finally:
            with anyio.CancelScope(shield=True):
                done = done or await self._interrupt(process, output)
            refusals = _take_files(done[3], files, limits) if done else []
        if done is None:
            return Execution(output.text(), f"{errors.explain(cause or '', [], _REMEDIES)}\n{_KILLED}")
        _, message, lines, _ = done
        error = errors.explain(message, lines, _REMEDIES) if (message := cause or message) else None
        return Execution(output.text(), "\n".join(filter(None, [error, cause and _KEPT, *refusals])) or None)

    async def aclose(self) -> None:
        process, self._process = self._process, None
        if process:
            await process.aclose()

    async def _serve(self, process: "_Process", host: HostCall, output: Output) -> _Done | str:
        """Answer the script until it is done, or say why it must stop."""
        limits = self._limits
        seconds, calls = limits.seconds, 0
        while not output.flooded:
            started = time.monotonic()
            message = await process.receive(seconds)
            seconds -= time.monotonic() - started
            if message is None:
                return errors.TOO_SLOW
            if message[0] == "done":
                return message
            if message[0] == "print":
                output.write(message[1])
            elif (calls := calls + 1) > limits.host_calls:
                return errors.TOO_MANY_CALLS.format(limits)
            elif len(message[1]) > limits.message:
                process.send("error", errors.TOO_LARGE_A_CALL.format(limits))
            else:
                try:
                    process.send("reply", await host(message[1]))
                except ValueError as error:
                    process.send("error", str(error))
        return errors.TOO_MUCH_OUTPUT.format(limits)

    async def _interrupt(self, process: "_Process", output: Output) -> _Done | None:
        """Stop the script with an exception, which keeps the variables. Failing that, end the process."""
        done, deadline = None, time.monotonic() + GRACE
        try:
            process.signal(signal.SIGURG)  # by default it is ignored, so bubblewrap's own process stays
            while not done:
                if process.asking:
                    process.send("stop", "")
                if not (message := await process.receive(deadline - time.monotonic())):
                    break
                if message[0] == "done":
                    done = message
                elif message[0] == "print":
                    output.write(message[1])
        except _Lost:
            pass
        finally:
            if not done:
                await self.aclose()
        return done


class _Process:
    """The confined process. It is paused while it waits for us, so that its threads get no free time."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process, self._input, self._output, self._errors = (
            process,
            process.stdin,
            process.stdout,
            process.stderr,
        )
        self.asking = False  # it has made a call, and awaits the reply

    @classmethod
    async def start(cls, prelude: str, limits: SandboxLimits) -> "_Process":
        room = limits.workspace + 4096 * limits.paths  # each file takes whole pages
        seccomp, writing = os.pipe()
        try:
            with os.fdopen(writing, "wb") as pipe:
                pipe.write(bubblewrap.seccomp_filter())
            started = await asyncio.create_subprocess_exec(
                *bubblewrap.command(room, seccomp),
                *("-c", Path(__file__).with_name("runner.py").read_text(encoding="utf-8")),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                env={},
                pass_fds=[seccomp],
                start_new_session=True,
                limit=max(4 * limits.message, 2 * room),
            )
        finally:
            os.close(seccomp)
        process = cls(started)
        try:
            process.send(prelude, limits.memory, max(room, bubblewrap.TEMPORARY_BYTES), limits.paths + 1)
            await process._await_ready()
        except BaseException:
            await process.aclose()
            raise
        return process

    async def _await_ready(self) -> None:
        said = b"It did not start in time."
        with anyio.move_on_after(STARTUP):
            if await self._output.readline() == b'["ready"]\n':
                return
            said = await self._errors.read()
        raise bubblewrap.unavailable(
            f"{said.decode(errors='replace').strip()[-500:].rstrip('.')}. "
            "Bubblewrap needs user namespaces, which a container or AppArmor may forbid."
        )

    def send(self, *message: Any) -> None:
        self.asking = False
        self._input.write(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")
        self.signal(signal.SIGCONT)

    async def receive(self, seconds: float) -> _Message | None:
        """None if the time runs out first."""
        with anyio.move_on_after(seconds):
            await anyio.lowlevel.checkpoint()  # a flood of lines must not hold up the actor
            try:
                message = _MESSAGE.validate_json(await self._output.readline())
            except ValueError:
                raise _Lost from None
            self.asking = message[0] == "call"
            if message[0] != "print":
                self.signal(signal.SIGSTOP)
            return message
        return None

    def signal(self, number: int) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)

    async def aclose(self) -> None:
        self.signal(signal.SIGKILL)
        self._input.close()
        with anyio.CancelScope(shield=True):
            await asyncio.gather(self._output.read(), self._errors.read(), self._process.wait())


def _take_files(written: dict[str, bytes], files: dict[str, bytes], limits: SandboxLimits) -> list[str]:
    """Make `files` what the script left, as far as the limits allow. Returns a word on the first refused."""
    before = dict(files)
    files.clear()
    files.update({name: data for name, data in before.items() if name in written})
    size, refusals = sum(map(len, files.values())), []
    for name, data in sorted(written.items(), key=lambda item: len(item[1]) - len(before.get(item[0], b""))):
        growth = len(data) - len(before.get(name, b""))
        try:
            check_name(name)
            if str(PurePosixPath(name)) != name or {"", ".", ".."} & set(name.split("/")):
                raise OSError("A path must be inside the workspace.")
            if name not in files and len(files) >= limits.paths:
                raise OSError(errors.TOO_MANY_PATHS.format(limits))
            if growth > 0 and size + growth > limits.workspace:
                raise OSError("The workspace is full. Write less, or remove a file.")
        except OSError as error:
            refusals.append(f"{name[:80]!r} was not saved. {error}")
        else:
            files[name], size = data, size + growth
    return refusals[:1]
