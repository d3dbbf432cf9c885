"""The commands that measure: eval, ablate and tune."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ray_agents.cli.flags import Json, with_options
from ray_agents.cli.terminal import one_line, out, out_json, out_table, run_async, say
from ray_agents.core.errors import OverBudget, RayAgentsError, UsageError

if TYPE_CHECKING:
    from ray_agents.evals.outcomes import Measurement
    from ray_agents.evals.selection import Decision
    from ray_agents.evals.tables import Findings

commands = typer.Typer()

LISTED_FAILURES = 10
PROGRESS_EVERY = 5.0  # seconds between plain lines


def _option(metavar: str, help: str, *names: str, **checks: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False, **checks)


Suite = Annotated[Path, typer.Argument(help="JSON Lines or CSV, with `question` and `answer`.")]
Judge = Annotated[
    str | None, _option("M[=IN,OUT]", "A model that grades. Default: a match on the short answer.")
]
Limit = Annotated[int | None, _option("N", "Only the first N tasks of a suite.", min=1)]
Each = Annotated[float | None, _option("USD", "For one run. Default: the level's.")]
Concurrency = Annotated[
    int | None, _option("N", "Runs at once. Default: 16, or 1 on the local model.", min=1)
]
Name = Annotated[str, _option("TEXT", "Under a new name, no earlier run is reused.")]
Report = Annotated[Path | None, _option("FILE", "The HTML report. Default: under RAY_AGENTS_HOME.")]
Sweep = Annotated[list[str] | None, _option("KEY=A,B", "Values to try for a key of a level's file, or none.")]


@commands.command("eval")
@with_options(without=("effort",))
def evaluate(
    suite: Suite,
    options: dict[str, Any],
    effort: Annotated[
        list[str] | None, _option("LEVEL", "Repeat it to compare levels. Default: medium.")
    ] = None,
    configs: Annotated[
        Path | None, _option("FILE", "TOML: a [name] with options for each to compare.")
    ] = None,
    closed_book: Annotated[bool, typer.Option("--closed-book", help="Also run each with no search.")] = False,
    judge: Judge = None,
    limit: Limit = None,
    max_cost_each: Each = None,
    concurrency: Concurrency = None,
    name: Name = "",
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Measure quality and cost on a suite of tasks. Run it again to resume."""
    from ray_agents.evals.evaluation import evaluate, read_configurations

    _check_writable(report)
    chosen = {level: {"effort": level} for level in effort or ()}
    if configs:
        tables = read_configurations(configs)
        mixes = {
            f"{a} {b}": chosen[b] | tables[a] for a in tables for b in chosen if "effort" not in tables[a]
        }
        chosen = {a: table for a, table in tables.items() if not chosen or "effort" in table} | mixes
    options |= {"judge": judge, "limit": limit, "max_cost_each": max_cost_each, "concurrency": concurrency}
    with _progress(options):
        found = run_async(evaluate(suite, chosen, closed_book=closed_book, name=name, **options))
    _show(found, [m.to_dict() for m in found] if as_json else None, report, f"Evaluation of {suite}")
    _account_for(found)


@commands.command()
@with_options()
def ablate(
    suite: Suite,
    options: dict[str, Any],
    sweep: Sweep = None,
    judge: Judge = None,
    limit: Limit = None,
    max_cost_each: Each = None,
    concurrency: Concurrency = None,
    name: Name = "",
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Remove a level's skills and middleware one at a time, and sweep its budgets."""
    from ray_agents.evals.ablation import ablate
    from ray_agents.evals.variants import parse_sweep

    _check_writable(report)
    options |= {"judge": judge, "limit": limit, "max_cost_each": max_cost_each, "concurrency": concurrency}
    with _progress(options):
        found = run_async(ablate(suite, sweep=parse_sweep(sweep) if sweep else None, name=name, **options))
    _show(found, found.to_list() if as_json else None, report, f"Ablation on {suite}")
    _account_for(found.measurements)


@commands.command()
@with_options()
def tune(
    suites: Annotated[
        list[Path], typer.Argument(metavar="SUITE...", help="Split between the sweep and the gate.")
    ],
    options: dict[str, Any],
    candidate: Annotated[
        list[str] | None, _option("M[=IN,OUT]", "A model to try. Default: only settings.")
    ] = None,
    private: Annotated[list[Path] | None, _option("SUITE", "A suite on which it may not lose.")] = None,
    promote: Annotated[
        bool, typer.Option("--promote", help="Save a pass as the level's next version.")
    ] = False,
    sweep: Sweep = None,
    cost_tolerance: Annotated[
        float | None, _option("SHARE", "How much dearer it may be. Default: 0.05.")
    ] = None,
    investigator: Annotated[
        str | None, _option("M[=IN,OUT]", "Reads a regression. Default: the incumbent.")
    ] = None,
    investigations: Annotated[
        int | None, _option("N", "The most times that it does. Default: 2.", min=0)
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Try each model that a provider adds.")] = False,
    match: Annotated[
        list[str] | None, _option("PATTERN", "Watch only for these, such as 'openai/gpt-*'.")
    ] = None,
    interval: Annotated[float | None, _option("S", "Between looks. Default: 3600.", min=1)] = None,
    once: Annotated[bool, typer.Option("--once", help="Watch for one look only, as from cron.")] = False,
    judge: Judge = None,
    limit: Limit = None,
    max_cost_each: Each = None,
    concurrency: Concurrency = None,
    name: Name = "",
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Look for a model or settings that beat a level at no more cost."""
    from ray_agents.evals import tuning, watching
    from ray_agents.evals.variants import parse_sweep

    if watch and candidate:
        raise UsageError(
            "--watch finds its own candidates. Try those of --candidate in a command of their own."
        )
    if not watch and (match or interval or once):
        raise UsageError("--match, --interval and --once go with --watch. Add it.")
    _check_writable(report)
    options |= {"judge": judge, "limit": limit, "max_cost_each": max_cost_each, "concurrency": concurrency}
    options |= {"private": private, "promote": promote, "sweep": parse_sweep(sweep) if sweep else None}
    options |= {
        "cost_tolerance": cost_tolerance,
        "investigator": investigator,
        "investigations": investigations,
    }

    async def keep_watch() -> None:
        pause = None if once else interval or watching.INTERVAL
        found = watching.watch(suites, match=match or (), interval=pause, on_notice=say, name=name, **options)
        async for decision in found:
            _announce(decision, as_json, report)

    with _progress(options, bar=not watch):
        decision = run_async(
            keep_watch() if watch else tuning.tune(suites, candidate or (), name=name, **options)
        )
    if decision:
        _announce(decision, as_json, report)


@contextmanager
def _progress(options: dict[str, Any], bar: bool = True) -> Iterator[None]:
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
    try:
        with live:
            yield
    except typer.Exit:
        say("Stopped. Run the same command again to carry on.")
        raise


def _check_writable(report: Path | None) -> None:
    if report and (report.suffix.lower() not in (".html", ".htm") or not report.parent.is_dir()):
        raise UsageError(f"Cannot write the report {report}. Name an .html file in a folder that exists.")


def _show(findings: Findings, data: object, report: Path | None, title: str, indent: int | None = 2) -> None:
    from ray_agents.catalog.paths import home
    from ray_agents.evals.report import write_report
    from ray_agents.evals.tables import tables_of

    if data is not None:
        out_json(data, indent)
    for table in tables_of(findings) if data is None else ():
        out(table.title)
        out_table(
            [cell.upper() for cell in table.header], ([one_line(c, 120) for c in r] for r in table.rows)
        )
        out("")
    if not report:
        (folder := home() / "reports").mkdir(exist_ok=True)
        report = folder / f"{title.split()[0].lower()}-{time.time_ns() // 10**6}.html"
    write_report(findings, report, title)
    say(f"Report: {report}")


def _account_for(measurements: list[Measurement]) -> None:
    from ray_agents.evals.tables import money

    failures = [(m.name, outcome) for m in measurements for outcome in m.errors]
    for name, outcome in failures[:LISTED_FAILURES]:
        say(f"Failed: {name}, task {outcome.task.id}, run {outcome.run_id}: {outcome.grade.error}")
    if failures:
        say(f"{len(failures):,} failed, and count as wrong. The report has all. Run this again to retry.")
    runs, judging = (sum(m.summary()[key] for m in measurements) for key in ("cost_usd", "judge_cost_usd"))
    say(f"These runs cost {money(runs)}" + (f", and their judging {money(judging)}." if judging else "."))
    if not_run := sum(m.not_run for m in measurements):
        raise OverBudget(f"The cap left {not_run:,} runs undone. Raise it and run the same command to go on.")
    if len(failures) == sum(len(m.outcomes) for m in measurements):
        raise RayAgentsError("No task got a grade, so nothing was measured.")


def _announce(decision: Decision, as_json: bool, report: Path | None) -> None:
    from ray_agents.evals.tables import money, verdict

    level, main = decision.incumbent.level.name, decision.candidate.spec.models["main"]
    _show(decision, decision.to_dict() if as_json else None, report, f"Tuning of {level}", indent=None)
    (say if as_json else out)(verdict(decision))
    say(f"This command has spent {money(decision.spent_usd)}.")
    if decision.promoted:
        say(f"To undo it: ray-agents levels --roll-back {level}")
        if main.provider == "chat":
            say("A level holds no server's address or price, so keep giving --base-url and --price.")
