"""The commands on the journal as a whole: spend and copy-journal."""

from __future__ import annotations

from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ray_agents.cli.flags import Json, with_options
from ray_agents.cli.terminal import counted, dollars, out, out_json, out_table, say
from ray_agents.core.errors import UsageError

if TYPE_CHECKING:
    from ray_agents.driver.run import Run
    from ray_agents.journal import Journal

commands = typer.Typer()


@commands.command()
@with_options("journal")
def spend(
    options: dict[str, Any],
    days: Annotated[int, typer.Option(metavar="N", min=1, max=36500, help="How far back to go.")] = 31,
    key: Annotated[str | None, typer.Option(metavar="NAME", help="Only this key.")] = None,
    as_json: Json = False,
) -> None:
    """List what each of the server's API keys has spent, by day (UTC)."""
    from ray_agents.journal.spending import KeyLimits, today

    spending = open_journal(options).spending
    since, limits = date.fromisoformat(today()) - timedelta(days - 1), spending.limits()
    found = [row for row in spending.by_day(since.isoformat()) if key in (None, row.key)]
    pairs = [(row, limits.get(row.key, KeyLimits())) for row in found]
    if as_json:
        return out_json([vars(row) | vars(limit) for row, limit in pairs], indent=2)
    if not found:
        return say(
            f"{'No key has' if key is None else f'No key called {key!r} has'} spent anything since {since}."
        )
    rows = (
        [
            r.day,
            r.key,
            r.runs,
            dollars(r.cost_usd, r.unconfirmed_cost_usd),
            *map(dollars, vars(limit).values()),
        ]
        for r, limit in pairs
    )
    return out_table(["DAY", "KEY", "RUNS", "SPENT", "PER DAY", "PER MONTH"], rows)


@commands.command()
@with_options("journal")
def copy_journal(
    options: dict[str, Any],
    source: Annotated[
        Path | None,
        typer.Argument(metavar="[PATH]", help="A journal.sqlite, or its folder. Default: RAY_AGENTS_HOME."),
    ] = None,
) -> None:
    """Copy the runs of a SQLite journal into the PostgreSQL that --journal names. It is safe to repeat."""
    from ray_agents.catalog.paths import home
    from ray_agents.journal import Busy, Journal
    from ray_agents.journal.sqlite import FILE

    if not _url(options):
        raise UsageError("Name the database to copy into, with --journal postgresql://….")
    path = (source or home()).expanduser()
    if not (path := path / FILE if path.is_dir() else path).is_file():
        raise UsageError(f"There is no journal at {path}.")
    if path.name != FILE:
        raise UsageError(
            f"A journal's file must be called {FILE}. Rename {path}, and its -wal file if it has one."
        )
    target, origin = open_journal(options), Journal(path.parent)
    copied = present = 0
    for record in reversed(origin.runs()):
        try:
            new = target.copy_from(origin, record.run_id)
            copied, present = copied + new, present + (not new)
        except Busy:
            say(f"Run {record.run_id} is running, so it was left out. Copy again once it has stopped.")
    target.spending.copy_from(origin.spending)
    target.close()
    out(f"Copied {counted(copied, 'run')}." + f" The database had {present:,} already." * bool(present))


def open_journal(options: dict[str, Any]) -> Journal:
    from ray_agents.catalog.paths import home
    from ray_agents.journal import Journal

    return Journal(home(), _url(options))


def open_run(journal: Journal, run_id: str) -> Run:
    from ray_agents.driver.run import Run

    return Run(journal.spec(journal.find(run_id.strip().lower()).run_id), journal)


def _url(options: dict[str, Any]) -> str | None:
    from ray_agents.config.options import configured_options

    return options.get("journal") or configured_options().get("journal")
