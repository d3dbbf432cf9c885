"""The commands on runs that exist: runs, show, send, cancel and delete."""

from __future__ import annotations

import sys
import time
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ray_agents.cli.flags import Json, RunId, with_options
from ray_agents.cli.journal import open_journal, open_run
from ray_agents.cli.replies import describe_request, how_to_reply
from ray_agents.cli.results import print_result
from ray_agents.cli.save import Save, save_finished
from ray_agents.cli.terminal import cost, counted, dollars, one_line, out, out_json, out_table, run_async, say
from ray_agents.core.errors import RayAgentsError, UsageError

if TYPE_CHECKING:
    from ray_agents.driver.run import Run
    from ray_agents.journal import Journal

commands = typer.Typer()


class TableFormat(StrEnum):
    csv = "csv"
    jsonl = "jsonl"
    markdown = "markdown"


@commands.command()
@with_options("journal")
def runs(
    options: dict[str, Any],
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Default: 30, or all as JSON.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List runs, newest first."""
    records = open_journal(options).runs(limit or (-1 if as_json else 30))
    if as_json:
        return out_json([vars(record) for record in records], indent=2)
    if not records:
        return say("There are no runs yet. Start one with `ray-agents ask`.")
    rows = (
        [
            r.run_id,
            f"{datetime.fromtimestamp(r.started):%Y-%m-%d %H:%M}",
            "waiting" if r.waiting and r.status == "running" else r.status,
            r.effort,
            dollars(r.cost_usd, r.unconfirmed_cost_usd),
            one_line(r.question, 60),
        ]
        for r in records
    )
    return out_table(["RUN", "STARTED", "STATUS", "EFFORT", "COST", "QUESTION"], rows)


@commands.command()
@with_options("journal")
def show(
    options: dict[str, Any],
    run_id: RunId,
    table: Annotated[TableFormat | None, typer.Option(case_sensitive=False, help="Print its table.")] = None,
    files: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the files it wrote.")] = None,
    events: Annotated[bool, typer.Option("--events", help="Print its journal as JSON Lines.")] = False,
    html: Annotated[bool, typer.Option("--html", help="Print its page, as one HTML file.")] = False,
    save: Save = None,
    as_json: Json = False,
) -> None:
    """Print a run's result, or how far it has come."""
    run = open_run(journal := open_journal(options), run_id)
    if save:
        save_finished(run.id, journal.result(run.id), save)
        if not (events or html or files or table or as_json):
            return
    if events:
        from ray_agents.core.codec import encode

        for event in journal.events(run.id):
            out(f'{{"type":"{type(event).__name__}",{encode(event).decode()[1:]}')
    elif html:
        from ray_agents.server.page.saved import saved_page

        sys.stdout.buffer.write(saved_page(run.id, journal).encode())
    elif files:
        _save(run_async(run.files()), files)
    elif not (result := journal.result(run.id)):
        _show_progress(journal, run, as_json)
    elif table:
        if not result.table:
            raise RayAgentsError(f"Run {run.id} recorded no rows. Tables come from xhigh and ultra.")
        out(result.export(table.value).removesuffix("\n"))
    else:
        print_result(result, as_json)


@commands.command()
@with_options("journal")
def send(
    options: dict[str, Any],
    run_id: RunId,
    text: Annotated[str, typer.Argument(help="What the agents should know.")],
    to: Annotated[str | None, typer.Option(metavar="AGENT", help="Default: every agent at the top.")] = None,
) -> None:
    """Steer a live run."""
    if (reply := run_async(open_run(open_journal(options), run_id).send(text, to))).startswith("Undelivered"):
        raise RayAgentsError(reply)
    out(reply)


@commands.command()
@with_options("journal")
def cancel(run_id: RunId, options: dict[str, Any]) -> None:
    """Stop a live run for good. Its result keeps what was found."""
    run = open_run(journal := open_journal(options), run_id)
    if (status := journal.find(run.id).status) != "running":
        raise RayAgentsError(f"Run {run.id} is not running: it is {status}.")
    run_async(run.cancel())
    out(f"Run {run.id} is {run_async(run.result()).status}.")


@commands.command()
@with_options("journal")
def delete(
    options: dict[str, Any],
    run_ids: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...")] = None,
    older_than: Annotated[float | None, typer.Option(metavar="DAYS", min=0, help="Every such run.")] = None,
) -> None:
    """Remove runs from the journal."""
    journal = open_journal(options)
    if not run_ids and older_than is None:
        raise UsageError("Name the runs to delete, or give --older-than DAYS.")
    ids = {journal.find(id).run_id for id in run_ids or ()}
    journal.delete(*ids)
    old = 0 if older_than is None else journal.delete_older(time.time() - older_than * 86400)
    out(f"Deleted {counted(len(ids) + old, 'run')}.")


def _show_progress(journal: Journal, run: Run, as_json: bool) -> None:
    from pydantic_core import to_jsonable_python

    from ray_agents.core.progress import Progress

    progress, record = Progress(run.spec), journal.find(run.id)
    for event in journal.events(run.id):
        progress.apply(event)
    agents = [agent.summary() for agent in progress.agents.values()]
    requests = [asked.request for asked in progress.requests.values()]
    if as_json:
        more = {"usage": progress.usage, "agents": agents, "input_requests": requests}
        return out_json(to_jsonable_python(vars(record) | more), indent=2)
    out(f"{one_line(record.question, 200)}\nIt is {record.status}, after {cost(progress.usage)}.")
    rows = ([a.id, a.parent, a.status, a.usage.steps, a.usage.tool_calls, cost(a.usage)] for a in agents)
    out_table(["AGENT", "WORKS FOR", "STATUS", "STEPS", "TOOL CALLS", "COST"], rows)
    for request in requests:
        out(f"\n{describe_request(request)}\n{how_to_reply(run.id, request)}")
    if record.status == "interrupted":
        say(f"To carry on: ray-agents resume {run.id}")
    return None


def _save(files: dict[str, bytes], folder: Path) -> None:
    paths = {(folder / name).resolve(): data for name, data in files.items()}
    for path, data in paths.items():
        if not path.is_relative_to(folder.resolve()):
            raise RayAgentsError(
                f"The run's file {path.name} would land outside {folder}. Use an empty folder."
            )
        if path.is_dir() or (path.exists() and path.read_bytes() != data):
            raise UsageError(f"{path} exists already. Use an empty folder.")
    try:
        for path, data in paths.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            out(str(path))
    except OSError as error:
        raise UsageError(f"Cannot write in {folder}: {error.strerror}.") from None
    if not paths:
        say("The run wrote no files.")
