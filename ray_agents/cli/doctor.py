"""The command that says what a run would do, and what is wrong."""

import shutil
import textwrap
from typing import Annotated, Any

import typer

from ray_agents.cli.flags import Json, with_options
from ray_agents.cli.terminal import counted, out, out_json, run_async

commands = typer.Typer()

_INDENT = " " * 17


@commands.command()
@with_options()
def doctor(
    options: dict[str, Any],
    live: Annotated[
        bool, typer.Option("--live", help="Make one tiny paid model call, and one search.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show the settings in force and what is wrong. It takes the flags of `ask`."""
    from ray_agents.driver.doctor import examine

    width = max(shutil.get_terminal_size((1000, 0)).columns, 60)

    async def show() -> int:
        lines = []
        async for line in examine(options, live):
            lines.append(line)
            if not as_json:
                head = f"{'' if line.status == 'ok' else line.status.upper():<5}{line.topic:<12}"
                out(
                    textwrap.fill(
                        line.text,
                        width,
                        initial_indent=head,
                        subsequent_indent=_INDENT,
                        break_long_words=False,
                        break_on_hyphens=False,
                    )
                )
        if as_json:
            out_json([vars(line) for line in lines])
        return sum(line.status == "fail" for line in lines)

    failures = run_async(show())
    if not as_json:
        untried = "" if live or failures else " Add --live to try the model and the search."
        out(f"\n{counted(failures, 'problem') if failures else 'No problem'} found.{untried}")
    raise typer.Exit(1 if failures else 0)
