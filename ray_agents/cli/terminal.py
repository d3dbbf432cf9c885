"""The terminal: results go to stdout, all else to stderr, and no text can act as a control sequence."""

import asyncio
import json
import re
import signal
import sys
from collections.abc import Coroutine, Iterable, Sequence
from typing import Any, TypeVar

import typer

from ray_agents.core.budget import Usage
from ray_agents.core.budget import dollars as dollars

T = TypeVar("T")

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def plain(text: str) -> str:
    return _CONTROL.sub("", text)


def one_line(text: str, width: int) -> str:
    line = " ".join(plain(text[: 4 * width]).split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def out(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(plain(text).encode(encoding, "replace").decode(encoding), flush=True)


def out_json(data: object, indent: int | None = None) -> None:
    print(json.dumps(data, indent=indent, default=str), flush=True)


def say(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def out_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    out("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def cost(usage: Usage) -> str:
    return dollars(usage.cost_usd, usage.unconfirmed_cost_usd)


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def run_async(work: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C and SIGTERM cancel `work` once, and let it clean up however often they are sent."""
    received: list[int] = []

    async def main() -> T:
        def stop(number: int) -> None:
            received.append(number)
            if len(received) == 1:
                task.cancel()

        loop, task = asyncio.get_running_loop(), asyncio.create_task(work)
        for number in (signal.SIGINT, signal.SIGTERM):
            try:
                loop.add_signal_handler(number, stop, number)
            except NotImplementedError:  # on Windows
                signal.signal(number, lambda received, _: loop.call_soon_threadsafe(stop, received))
        return await task

    try:
        return asyncio.run(main())
    except asyncio.CancelledError:
        raise typer.Exit(128 + received[0]) from None
