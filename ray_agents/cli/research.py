"""The commands that spend: ask, resume and batch."""

from __future__ import annotations

import asyncio
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ray_agents.cli.flags import Json, RunId, with_options
from ray_agents.cli.results import finish_with
from ray_agents.cli.save import Save, check_paths, saving
from ray_agents.cli.terminal import cost, dollars, out_json, run_async, say
from ray_agents.core.budget import Usage
from ray_agents.core.errors import UsageError

if TYPE_CHECKING:
    from ray_agents.core.result import Result
    from ray_agents.driver.run import Run

commands = typer.Typer()


@commands.command()
@with_options()
def ask(
    question: Annotated[str, typer.Argument(help="What to research. - reads it from stdin.")],
    options: dict[str, Any],
    follows: Annotated[str | None, typer.Option(metavar="RUN", help="Follow up on a finished run.")] = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="A JSON schema for the answer.")] = None,
    save: Save = None,
    as_json: Json = False,
) -> None:
    """Research a question, and print a cited answer."""
    from ray_agents.config.options import configured_options
    from ray_agents.researcher import Researcher

    check_paths(save, options.get("docs", ()))
    if output:
        options["output"] = _read_schema(output)
    if not sys.stdin.isatty() and "input_timeout" not in configured_options():
        options.setdefault("input_timeout", 0)  # nobody is there to ask
    text = sys.stdin.read() if question == "-" else question

    async def research() -> Result:
        async with Researcher(**options) as researcher:
            return await _watch(await researcher.start(text, follows=follows))

    with saving(result := run_async(research()), save):
        finish_with(result, as_json)


@commands.command()
@with_options("address", "max_actors", "inline", "journal", "extra_headers", "mcp")
def resume(
    run_id: RunId,
    options: dict[str, Any],
    max_cost: Annotated[
        float | None, typer.Option(metavar="USD", help="A new cap, counting what it has spent.")
    ] = None,
    save: Save = None,
    as_json: Json = False,
) -> None:
    """Carry on an interrupted or failed run. Paid work is not repeated."""
    from ray_agents.driver.team import Team
    from ray_agents.researcher import Researcher

    check_paths(save)

    async def research() -> Result:
        async with Researcher(**options) as researcher:
            run = await researcher.resume(run_id, max_cost=max_cost)
            if isinstance(run, Team):  # the code that led it is gone, so merge what it had started
                return (await asyncio.gather(run.merge(), _watch(run)))[0]
            return await _watch(run)

    with saving(result := run_async(research()), save):
        finish_with(result, as_json)


@commands.command()
@with_options()
def batch(
    file: Annotated[Path, typer.Argument(help="A question a line, or CSV or JSON Lines with `question`.")],
    options: dict[str, Any],
    max_cost_each: Annotated[float | None, typer.Option(metavar="USD", help="For one question.")] = None,
    concurrency: Annotated[int, typer.Option(metavar="N", min=1, help="Questions at once.")] = 32,
    name: Annotated[
        str | None, typer.Option(help="Resumes under this. Default: the file and settings.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    """Research a file of questions, and print a line of JSON for each. Run it again to resume."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from ray_agents.driver.questions import batch_name, read_questions
    from ray_agents.researcher import Researcher

    ids = [item.get("id") for item in read_questions(file)]  # a bad row is found before any spending
    console, total = Console(stderr=True), options.pop("max_cost", None)

    async def research() -> tuple[int, Usage]:
        failed, spent = 0, Usage()
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        async with Researcher(**options) as researcher:
            results = researcher.ask_many(
                read_questions(file),
                name=name or batch_name(file, options),
                concurrency=concurrency,
                max_cost=total,
                max_cost_each=max_cost_each,
            )
            with Progress(*columns, console=console, redirect_stdout=False) as bar:
                task = bar.add_task(dollars(0), total=len(ids))
                async for index, result in results:
                    out_json({"index": index, "id": ids[index], **result.to_dict()})
                    failed, spent = failed + (result.status != "completed"), spent + result.usage
                    bar.update(task, advance=1, description=cost(spent))
        return failed, spent

    failed, spent = run_async(research())
    say(f"{len(ids) - failed:,} of {len(ids):,} questions answered, for {cost(spent)}.")
    if failed:
        say("Run the same command again to retry the others.")
        raise typer.Exit(1)


async def _watch(run: Run) -> Result:
    from ray_agents.cli.display import follow

    try:
        await follow(run)
        return await run.result()
    except asyncio.CancelledError:
        say(f"Stopping. To carry on: ray-agents resume {run.id}")
        raise


def _read_schema(path: Path) -> Any:
    from ray_agents.catalog.files import read_text

    try:
        return json.loads(read_text(path, 256 * 1024))
    except (json.JSONDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON ({error}). --output takes a JSON schema.") from None
