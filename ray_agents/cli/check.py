"""The `check` command: the checks of a run, on anyone's claims."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from ray_agents.cli.flags import Json, with_options
from ray_agents.cli.terminal import counted, dollars, one_line, out, out_json, run_async, say
from ray_agents.core.errors import UsageError

commands = typer.Typer()


@commands.command()
@with_options("check_model", "base_url", "price", "context_window", "max_cost")
def check(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A .jsonl or .csv of id, claim, evidence, or -.")
    ],
    options: dict[str, Any],
    address: Annotated[
        str | None, typer.Option(metavar="RAY", help="Spread the work over this Ray cluster.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check claims against their evidence."""
    from ray_agents.catalog.records import parse_records, read_records
    from ray_agents.driver.check import Account, as_item, check_items

    records = list(parse_records(sys.stdin, Path("input.jsonl")) if str(file) == "-" else read_records(file))
    if not records:
        raise UsageError(f"{file} holds no claims. Each line needs a `claim` and its `evidence`.")
    items = [as_item(record, f"{file}, line {line}") for line, record in records]
    ids = iter(line if record.get("id") in (None, "") else record["id"] for line, record in records)
    account, counts, claims = Account(), Counter[str](), iter(items)

    async def show() -> None:
        async for verdict in check_items(items, options | {"address": address}, account):
            id, claim, figures = next(ids), next(claims).claim, verdict.unsupported_figures
            counts[verdict.support] += 1
            support, score = verdict.support, verdict.score
            if as_json:
                out_json({"id": id, "support": support, "score": score, "unsupported_figures": figures})
            else:
                line = f"{support:<12} {score:.2f}  {one_line(str(id), 40)}: {one_line(claim.text, 120)}"
                out(line + f"\n{'':19}⚠ {verdict.flag}" * bool(verdict.flag))

    try:
        run_async(show())
    finally:
        if counts:
            shares = ", ".join(f"{count:,} {support}" for support, count in counts.most_common())
            cost = f"; {dollars(account.spent)}" * bool(account.spent)
            say(f"Checked {counts.total():,} of {counted(len(items), 'claim')}: {shares}{cost}")
