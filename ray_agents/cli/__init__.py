"""The `ray-agents` command. Each command imports what it needs as it runs, so `--help` is quick."""

import gc
import os
import sys

import typer

import ray_agents
from ray_agents.cli import (
    catalog,
    check,
    doctor,
    evals,
    journal,
    mcp,
    read,
    replies,
    research,
    runs,
    serve,
    sources,
)
from ray_agents.cli.flags import GroupedCommand
from ray_agents.cli.terminal import say
from ray_agents.core.errors import RayAgentsError, UsageError
from ray_agents.core.garbage import collect_less_often

app = typer.Typer(
    help="Research agents on Ray: cited answers, inside a budget.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks would show local variables, and so keys
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for group in (research, runs, replies, journal, sources, check, read, catalog, evals, mcp, serve, doctor):
    for command in group.commands.registered_commands:
        command.cls = GroupedCommand
    app.add_typer(group.commands)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ray-agents {ray_agents.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    pass


def main() -> None:
    # We stop in good order on SIGTERM, for which Ray would print a native stack trace.
    os.environ.setdefault("RAY_DISABLE_FAILURE_SIGNAL_HANDLER", "1")
    collect_less_often()
    try:
        app(prog_name="ray-agents")
    except RayAgentsError as error:
        say(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except BrokenPipeError:  # as in `ray-agents runs | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        gc.freeze()  # Python would search all modules for cycles as it exits
