"""The commands that reply to a run that waits for a person: approve, deny and answer."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ray_agents.cli.flags import RunId, with_options
from ray_agents.cli.journal import open_journal, open_run
from ray_agents.cli.terminal import out, run_async, say
from ray_agents.core.errors import UsageError

if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine

    from ray_agents.core.input import InputRequest
    from ray_agents.driver.run import Run

commands = typer.Typer()

Which = Annotated[
    int | None, typer.Option("--request", metavar="N", help="Its number, if several wait. `show` lists them.")
]


@commands.command()
@with_options("journal")
def approve(
    run_id: RunId,
    options: dict[str, Any],
    request: Which = None,
    arguments: Annotated[str | None, typer.Option(metavar="JSON", help="In place of the model's.")] = None,
) -> None:
    """Let a tool call that waits for approval run."""
    edited = None if arguments is None else parse_arguments(arguments)
    _reply(options, run_id, request, "Approved", lambda run, id: run.approve(id, edited))


@commands.command()
@with_options("journal")
def deny(
    run_id: RunId,
    options: dict[str, Any],
    request: Which = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What the agent is told.")] = "",
) -> None:
    """Refuse a tool call that waits for approval, or decline a question."""
    _reply(options, run_id, request, "Denied", lambda run, id: run.deny(id, reason))


@commands.command()
@with_options("journal")
def answer(
    run_id: RunId,
    text: Annotated[str, typer.Argument(help="Your answer.")],
    options: dict[str, Any],
    request: Which = None,
) -> None:
    """Answer an agent's question."""
    _reply(options, run_id, request, "Answered", lambda run, id: run.answer(id, text))


def describe_request(request: InputRequest) -> str:
    """Arguments are shown whole, with invisible characters escaped: what runs must be what was seen."""
    if request.question is not None:
        return f"{request.agent} asks: {request.question}"
    lines = [f"{request.agent} wants to call {request.tool}"]
    for name, value in request.arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        text = "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in f"{name}: {text}")
        lines.append("  " + text.replace("\n", "\n  | "))
    return "\n".join(lines)


def how_to_reply(run: str, request: InputRequest) -> str:
    which = f"{run} --request {request.id}"
    if request.question is not None:
        return f"To reply: ray-agents answer {which} TEXT"
    return f"To reply: ray-agents approve {which}, or ray-agents deny {which}"


def parse_arguments(text: str) -> dict[str, Any]:
    try:
        arguments = json.loads(text)
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise UsageError('The arguments must be a JSON object, such as {"query": "tides"}.')
    return arguments


def _reply(
    options: dict[str, Any],
    run_id: str,
    id: int | None,
    done: str,
    reply: Callable[[Run, int], Coroutine[Any, Any, None]],
) -> None:
    run = open_run(journal := open_journal(options), run_id)
    if id is None:
        if not (requests := journal.input_requests(run.id)):
            raise UsageError(f"Run {run.id} is not waiting for anyone.")
        if len(requests) > 1:
            raise UsageError(f"{len(requests)} requests wait. Pick one with --request; `show` lists them.")
        id = requests[0].id
    run_async(reply(run, id))
    out(f"{done} request {id}.")
    if journal.find(run.id).status == "interrupted":
        say(f"The run is interrupted. To carry on: ray-agents resume {run.id}")
