"""Matches that Monty's engine gives up on, made by CPython's in a process that can be stopped."""

import contextlib
import subprocess
import sys
import time

import anyio

# A pattern is only data to this program.
_PROGRAM = """
import json, re, resource, sys
seconds, memory = map(int, sys.argv[1:])
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
pattern, flags, method, arguments = json.load(sys.stdin.buffer)
compiled = re.compile(pattern, flags)
if method in ("findall", "split", "sub"):
    result = getattr(compiled, method)(*arguments)
elif method == "finditer":
    result = [found.regs for found in compiled.finditer(*arguments)]
elif method in ("search", "match", "fullmatch"):
    result = [found.regs for found in [getattr(compiled, method)(*arguments)] if found]
print(json.dumps([result, dict(compiled.groupindex)]))
"""
_TOO_HARD = (
    "This pattern backtracks too much. Remove nested repeats such as (a+)+, write \\b or a capturing group "
    "in place of a lookaround, or match line by line."
)


class RegexEngine:
    """Serves one script, for `seconds` in all."""

    def __init__(self, seconds: float, memory: int) -> None:
        self._seconds, self._memory = seconds, memory

    async def match(self, request: str) -> str:
        """`[pattern, flags, method, arguments]` to `[result, group names]`, both as JSON."""
        limits = [str(max(0, int(self._seconds)) + 1), str(self._memory)]
        started = time.monotonic()
        try:
            with anyio.move_on_after(self._seconds), contextlib.suppress(subprocess.CalledProcessError):
                command = [sys.executable, "-I", "-S", "-c", _PROGRAM, *limits]
                return (await anyio.run_process(command, input=request.encode())).stdout.decode()
        finally:
            self._seconds -= time.monotonic() - started
        raise ValueError(_TOO_HARD)
