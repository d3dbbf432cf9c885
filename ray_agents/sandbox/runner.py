"""The program inside the CPython sandbox. It runs scripts, and speaks lines of JSON with `cpython.py`.

A script can take this process over, so nothing here is trusted: limits are held by the kernel and the host.
"""

import ast
import base64
import io
import json
import linecache
import os
import resource
import signal
import site
import sys
import threading
import time
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any


class Interrupted(BaseException):
    """The host has asked the script to stop."""


class Channel(io.TextIOBase):
    """The pipes to the host. It is also the script's standard output."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        self._lock = threading.RLock()
        self._lock.acquire()  # between scripts, so that a thread that is left over waits for the next
        self._printed: list[str] = []
        self._unsent, self._sent_at = 0, 0.0
        self._interruptible = self._interrupted = False
        signal.signal(signal.SIGURG, self._interrupt)

    def send(self, *message: Any) -> None:
        printed, self._printed, self._unsent, self._sent_at = self._printed, [], 0, time.monotonic()
        for item in filter(None, [printed and ("print", "".join(printed)), message]):
            self._output.write(json.dumps(item, ensure_ascii=False).encode(errors="replace") + b"\n")
        self._output.flush()

    def receive(self) -> Any:
        return json.loads(self._input.readline() or os._exit(0))

    def write(self, text: str) -> int:
        with self._exclusive():
            for start in range(0, len(text), 65_536):
                self._printed.append("" + text[start : start + 65_536])
                self._unsent += len(self._printed[-1])
                if self._unsent > 8192 or time.monotonic() - self._sent_at > 0.05:
                    self.send()
        return len(text)

    def ask(self, text: str) -> str:
        with self._exclusive():
            self.send("call", text)
            kind, reply = self.receive()
        if kind == "reply":
            return str(reply)
        raise ValueError(reply) if kind == "error" else Interrupted

    @contextmanager
    def lent(self) -> Iterator[None]:
        """While a script runs."""
        self._interruptible, self._interrupted = True, False
        self._lock.release()
        try:
            yield
        finally:
            self._interruptible = False
            self._lock.acquire()

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        """An interruption waits until a message is whole."""
        with self._lock:
            if threading.current_thread() is not threading.main_thread():
                yield
                return
            was, self._interruptible = self._interruptible, False
            try:
                yield
            finally:
                self._interruptible = was
        if self._interrupted:
            self._interrupt()

    def _interrupt(self, *_: object) -> None:
        self._interrupted = not self._interruptible
        if self._interruptible:
            raise Interrupted


def execute(code: str, name: str, variables: dict[str, Any]) -> None:
    linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
    tree = ast.parse(code, name)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, name, "exec"), variables)
    if isinstance(last, ast.Expr):
        value = eval(compile(ast.Expression(last.value), name, "eval"), variables)
        if value is not None:
            text = repr(value)
            print(text if len(text) <= 500 else text[:500] + "… (cut: print it to see more)")


def describe(error: BaseException) -> tuple[str, list[tuple[int, str]]]:
    """The error, and the lines of scripts that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [(f.lineno or 0, f.line or "") for f in frames if f.filename.startswith("<script")]
    if isinstance(error, SyntaxError) and error.lineno and (error.filename or "").startswith("<script"):
        lines.append((error.lineno, linecache.getline(error.filename or "", error.lineno)))
        return f"SyntaxError: {error.msg}", lines
    return "".join(traceback.format_exception_only(error)).strip(), lines


def files_in(workspace: Path) -> dict[str, Path]:
    paths = (path for path in workspace.rglob("*") if path.is_file() and not path.is_symlink())
    return {str(path.relative_to(workspace)): path for path in paths}


def save(workspace: Path, given: dict[str, str], most_new: int) -> dict[str, str]:
    paths = files_in(workspace)
    names = [*paths.keys() & given.keys(), *sorted(paths.keys() - given.keys())[:most_new]]
    return {name: base64.b64encode(paths[name].read_bytes()).decode() for name in names}


def load(workspace: Path, files: dict[str, str]) -> None:
    """Touch only what differs, since a script may still have a file open."""
    for name, path in files_in(workspace).items():
        if name not in files:
            path.unlink()
    for name, text in files.items():
        path, data = workspace / name, base64.b64decode(text)
        if not (path.is_file() and path.read_bytes() == data):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


def main() -> None:
    channel, workspace = Channel(), Path.cwd()
    prelude, memory, file_size, most_files = channel.receive()
    limits = {"AS": memory, "FSIZE": file_size, "CORE": 0, "NOFILE": 256}
    for kind, limit in limits.items():
        resource.setrlimit(getattr(resource, f"RLIMIT_{kind}"), (limit, limit))
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    variables = vars(script)
    variables["_host"] = channel.ask
    exec(prelude, variables)
    site.setquit()
    sys.path.append(str(workspace))
    for descriptor in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    channel.send("ready")
    for number in count(1):
        code, files = channel.receive()
        sys.stdout = sys.stderr = channel
        load(workspace, files)
        failure: tuple[str | None, list[tuple[int, str]]] = (None, [])
        try:
            with channel.lent():
                execute(code, f"<script {number}>", variables)
        except BaseException as error:
            if not (isinstance(error, SystemExit) and not error.code):
                failure = describe(error)
        for value in list(variables.values()):
            if isinstance(value, io.IOBase):
                with suppress(OSError, ValueError):
                    value.flush()
        channel.send("done", *failure, save(workspace, files, most_files))


if __name__ == "__main__":
    main()
