"""What eval, ablate and tune print: progress, tables, failures and verdicts."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from ray_agents.cli.terminal import one_line, out, out_json, out_table, say
from ray_agents.core.errors import OverBudget, RayAgentsError, UsageError

if TYPE_CHECKING:
    from ray_agents.evals.outcomes import Measurement
    from ray_agents.evals.selection import Decision
    from ray_agents.evals.tables import Findings

LISTED_FAILURES = 10
PROGRESS_EVERY = 5.0  # seconds between plain lines


@contextmanager
def measuring(options: dict[str, Any], bar: bool = True) -> Iterator[None]:
    """Adds `on_progress` to the options: a bar on a terminal, and a line now and then anywhere else."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console, told = Console(stderr=True), 0.0
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    live = Progress(*columns, console=console, transient=True, disable=not (bar and console.is_terminal))
    task = live.add_task("starting", total=None)

    def tell(stage: str, done: int, total: int) -> None:
        nonlocal told
        live.update(task, description=stage, completed=done, total=total)
        if live.disable and done < total and time.monotonic() - told > PROGRESS_EVERY:
            told = time.monotonic()
            say(f"  {stage}: {done:,} of {total:,} runs")

    options["on_progress"] = tell
    options.setdefault("name", "")  # with any name, runs are reused even if they have MCP tools
    try:
        with live:
            yield
    except typer.Exit:
        say("Stopped. Run the same command again to carry on.")
        raise


def check_writable(report: Path | None) -> None:
    if report and (report.suffix.lower() not in (".html", ".htm") or not report.parent.is_dir()):
        raise UsageError(f"Cannot write the report {report}. Name an .html file in a folder that exists.")


def show(findings: Findings, data: object, report: Path | None, title: str, indent: int | None = 2) -> None:
    from ray_agents.catalog.paths import home
    from ray_agents.evals.conclusion import conclusion, notices
    from ray_agents.evals.report import write_report
    from ray_agents.evals.selection import Decision
    from ray_agents.evals.tables import tables_of

    if data is not None:
        out_json(data, indent)
    for table in tables_of(findings) if data is None else ():
        out(table.title)
        out_table(
            [cell.upper() for cell in table.header], ([one_line(c, 120) for c in r] for r in table.rows)
        )
        out("")
    if not isinstance(findings, Decision):  # which has a verdict of its own
        (out if data is None else say)(one_line(" ".join(conclusion(findings)), 4000))
    for notice in notices(findings):
        say(notice)
    if not report:
        (folder := home() / "reports").mkdir(exist_ok=True)
        report = folder / f"{title.split()[0].lower()}-{time.time_ns() // 10**6}.html"
    write_report(findings, report, title)
    say(f"Report: {report}")


def account_for(measurements: list[Measurement]) -> None:
    from ray_agents.evals.tables import money

    failures = [(m.name, outcome) for m in measurements for outcome in m.errors]
    for name, outcome in failures[:LISTED_FAILURES]:
        say(f"Failed: {name}, task {outcome.task.id}, run {outcome.run_id}: {outcome.grade.error}")
    if failures:
        say("The report has every failure. Run this again to retry them.")
    runs, judging = (sum(m.summary()[key] for m in measurements) for key in ("cost_usd", "judge_cost_usd"))
    say(f"These runs cost {money(runs)}" + (f", and their judging {money(judging)}." if judging else "."))
    if not_run := sum(m.not_run for m in measurements):
        raise OverBudget(f"The cap left {not_run:,} runs undone. Raise it and run the same command to go on.")
    if len(failures) == sum(len(m.outcomes) for m in measurements):
        raise RayAgentsError("No task got a grade, so nothing was measured.")


def announce(decision: Decision, as_json: bool, report: Path | None) -> None:
    from ray_agents.evals.tables import money, verdict

    level, main = decision.incumbent.level.name, decision.candidate.spec.models["main"]
    show(decision, decision.to_dict() if as_json else None, report, f"Tuning of {level}", indent=None)
    (say if as_json else out)(verdict(decision))
    say(f"This command has spent {money(decision.spent_usd)}.")
    if decision.promoted:
        say(f"To undo it: ray-agents levels --roll-back {level}")
        if main.provider == "chat":
            say("A level holds no server's address or price, so keep giving --base-url and --price.")
