"""The progress of long work before a run, on stderr. Work that ends within moments shows none."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

QUIET_SECONDS = 2.0
LINE_SECONDS = 15.0  # between lines, where there is no terminal to draw a bar on


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with how much is done, of how much."""
    began = time.monotonic()
    due = began + QUIET_SECONDS
    with ExitStack() as stack:
        draw: Callable[[float, str], None] | None = None

        def report(done: int, total: int) -> None:
            nonlocal draw, due
            if (now := time.monotonic()) < due or not 0 < done < total:
                return
            left = f"about {timedelta(seconds=round((now - began) * (total - done) / done))} left"
            if sys.stderr.isatty():
                draw = draw or stack.enter_context(_bar(label))
                draw(done / total, left)
            else:
                print(f"{label}: {done / total:.0%}, {left}", file=sys.stderr, flush=True)
                due = now + LINE_SECONDS

        yield report


@contextmanager
def _bar(label: str) -> Iterator[Callable[[float, str], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    columns = "{task.description}", BarColumn(), TaskProgressColumn(), "{task.fields[left]}"
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=1, left="")
        yield lambda share, left: bar.update(task, completed=share, left=left)
