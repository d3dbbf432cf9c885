"""The commands that measure: eval, ablate and tune."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from ray_agents.cli.eval_output import account_for, announce, check_writable, measuring, show
from ray_agents.cli.flags import MEASURING, Json, with_options
from ray_agents.cli.terminal import run_async, say
from ray_agents.core.errors import UsageError

commands = typer.Typer()


def _option(metavar: str, help: str, *names: str, **checks: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False, **checks)


Suite = Annotated[Path, typer.Argument(help="JSON Lines or CSV, with `question` and `answer`.")]
Report = Annotated[Path | None, _option("FILE", "The HTML report. Default: under RAY_AGENTS_HOME.")]
Sweep = Annotated[list[str] | None, _option("KEY=A,B", "Values to try for a key of a level's file, or none.")]


@commands.command("eval")
@with_options(without=("effort",), also=MEASURING)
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
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Measure quality and cost on a suite of tasks. Run it again to resume."""
    from ray_agents.evals.evaluation import evaluate, read_configurations
    from ray_agents.evals.outcomes import comparable

    check_writable(report)
    chosen = {level: {"effort": level} for level in effort or ()}
    if configs:
        tables = read_configurations(configs)
        mixes = {
            f"{a} {b}": chosen[b] | tables[a] for a in tables for b in chosen if "effort" not in tables[a]
        }
        chosen = {a: table for a, table in tables.items() if not chosen or "effort" in table} | mixes
    with measuring(options):
        found = run_async(evaluate(suite, chosen, closed_book=closed_book, **options))
    pairs = zip(found, comparable(found), strict=True)
    data = [m.to_dict() | {"on_shared_tasks": shared.summary()} for m, shared in pairs]
    show(found, data if as_json else None, report, f"Evaluation of {suite}")
    account_for(found)


@commands.command()
@with_options(also=MEASURING)
def ablate(
    suite: Suite,
    options: dict[str, Any],
    sweep: Sweep = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Remove a level's skills and middleware one at a time, and sweep its budgets."""
    from ray_agents.evals.ablation import ablate
    from ray_agents.evals.variants import parse_sweep

    check_writable(report)
    with measuring(options):
        found = run_async(ablate(suite, sweep=parse_sweep(sweep) if sweep else None, **options))
    show(found, found.to_list() if as_json else None, report, f"Ablation on {suite}")
    account_for(found.measurements)


@commands.command()
@with_options(also=MEASURING)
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
    check_writable(report)
    options |= {"private": private, "promote": promote, "sweep": parse_sweep(sweep) if sweep else None}
    options |= {
        "cost_tolerance": cost_tolerance,
        "investigator": investigator,
        "investigations": investigations,
    }

    async def keep_watch() -> None:
        pause = None if once else interval or watching.INTERVAL
        found = watching.watch(suites, match=match or (), interval=pause, on_notice=say, **options)
        async for decision in found:
            announce(decision, as_json, report)

    with measuring(options, bar=not watch):
        decision = run_async(keep_watch() if watch else tuning.tune(suites, candidate or (), **options))
    if decision:
        announce(decision, as_json, report)
