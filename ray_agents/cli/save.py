"""The `--save` flag."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ray_agents.cli.terminal import say
from ray_agents.core.errors import RayAgentsError, UsageError

if TYPE_CHECKING:
    from ray_agents.core.result import Result

_HELP = "Write the answer as .md, .html or .docx, or its table as .csv or .xlsx. May be repeated."
Save = Annotated[list[Path] | None, typer.Option(metavar="FILE", help=_HELP, show_default=False)]


def check_paths(paths: list[Path] | None, docs: Iterable[Path] = ()) -> None:
    for path in paths or ():
        from ray_agents.export import check_path

        if check_path(path) in [Path(doc).expanduser().resolve() for doc in docs]:
            raise UsageError(f"--save would replace {path}, which is one of the --docs. Choose another name.")


@contextmanager
def saving(result: Result, paths: list[Path] | None) -> Iterator[None]:
    """Save once the result is printed, even if it failed or nothing read it."""
    try:
        yield
    finally:
        _save(result, paths or [])


def save_finished(run_id: str, result: Result | None, paths: list[Path]) -> None:
    check_paths(paths)
    if not result:
        raise RayAgentsError(f"Run {run_id} has no result to save yet. Wait for it, or resume it.")
    _save(result, paths)


def _save(result: Result, paths: list[Path]) -> None:
    for path in paths:
        from ray_agents.export import save

        if result.status == "failed" and not result.citations:  # keep an older report
            raise RayAgentsError(f"{path} was not written, since the run failed with nothing found.")
        try:
            save(result, path)
        except UsageError as error:
            retry = f"ray-agents show {result.run_id} --save FILE"
            raise RayAgentsError(f"{error} The result is kept: try `{retry}`.") from None
        say(f"Saved {path}.")
