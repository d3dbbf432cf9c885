"""Runs a model's Python where it can reach only the functions and files that it is handed."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

MODULES = (
    "base64, bisect, collections, copy, csv, dataclasses, datetime, decimal, fnmatch, functools, hashlib, "
    "itertools, json, math, os, pathlib, random, re, statistics, time, tomllib, typing, unicodedata"
)

# The one way out: a script calls this as `_host(text)`. A ValueError from it is raised in the script.
HostCall = Callable[[str], Awaitable[str]]


@dataclass(frozen=True)
class SandboxLimits:
    """What one script may use."""

    seconds: float = 20  # of computing; waiting for the host is free
    memory: int = 256_000_000
    code: int = 100_000  # characters
    shown: int = 8_000  # characters of output that are returned
    printed: int = 20_000_000  # characters of output at which the script is stopped
    host_calls: int = 100_000  # file operations included
    message: int = 32_000_000  # characters in one host call
    workspace: int = 16_000_000  # bytes in all files
    paths: int = 500  # files and folders


@dataclass(frozen=True)
class Execution:
    output: str  # what was printed, and the value of a last expression
    error: str | None = None


LIMITS = {  # by back end
    "monty": SandboxLimits(),
    "cpython": SandboxLimits(seconds=60, memory=2_000_000_000),  # of address space, which libraries reserve
}


class Sandbox(Protocol):
    @property
    def has_variables(self) -> bool:
        """Whether the next script starts with the variables of earlier ones."""

    async def run(self, code: str, host: HostCall, files: dict[str, bytes]) -> Execution:
        """Run one script, with the variables of those before it. Call it once at a time.

        `files` is all that the script can open, by relative path. It is updated in place, even when the
        script fails or is cancelled. Whatever the script does comes back as an `Execution`.
        """

    async def aclose(self) -> None:
        """End the interpreter."""
