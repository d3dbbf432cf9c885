"""Printing a result."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import typer

from ray_agents.cli.terminal import cost, counted, dollars, one_line, out, out_json, say

if TYPE_CHECKING:
    from ray_agents.core.result import Result

LISTED_CONFLICTS = 10

_UNREAD = {"listed": " (a snippet: the page was not read)", "failed": " (a snippet: the page failed to open)"}


def print_result(result: Result, as_json: bool) -> None:
    if as_json:
        out_json(result.to_dict(), indent=2)
    elif result.status != "failed" or result.citations:
        out(as_text(result))
    for warning in result.warnings:
        say(f"Warning: {warning}")
    if result.table or result.files:
        made = f"{counted(len(result.table), 'row')} and {counted(len(result.files), 'file')}"
        say(f"The run made {made}: see `ray-agents show {result.run_id} --table csv`, or `--files DIR`.")
    for n, wave in enumerate(result.waves if result.waves[1:] else (), 1):
        spent = f"{counted(len(wave.agents), 'researcher')}, {dollars(wave.cost_usd)}"
        sources = f"{wave.new_sources} of {wave.sources} sources"
        say(f"Wave {n} ({spent}): {sources} and {wave.new_findings} of {wave.findings} findings were new.")
    if supports := Counter(statement.support for statement in result.statements):
        shares = ", ".join(f"{count:,} {support}" for support, count in supports.most_common())
        say(f"{counted(supports.total(), 'statement')}: {shares}")
    used, tokens = result.usage, result.usage.input_tokens + result.usage.output_tokens
    work = f"{counted(used.steps, 'step')}, {counted(used.tool_calls, 'tool call')}"
    spent = f"{work}, {tokens:,} tokens, {cost(used)}"
    say(f"{result.status.capitalize()} ({result.stop_reason}) in {result.seconds:.1f} s: {spent}")
    if result.error:
        say(f"Error: {result.error}")


def finish_with(result: Result, as_json: bool) -> None:
    print_result(result, as_json)
    if result.status != "completed":
        raise typer.Exit(1)


def as_text(result: Result) -> str:
    from ray_agents.core.citations import flagged_answer

    parts = [flagged_answer(result.answer, result.statements)]
    parts += [
        f"[{c.n}] {one_line(c.label or c.title, 200)} <{c.url}>"
        f"{' (matched by code)' * c.matched}{_UNREAD.get(c.source_status, '')}\n"
        + "\n".join(f"    > {line}" for line in (c.span or c.quote).splitlines() if line.strip())
        for c in result.citations
    ]
    parts += [
        f"Settled, a conflict over a {conflict.about}: {one_line(conflict.reason, 400)}"
        if conflict.settled
        else f"Findings conflict over a {conflict.about}:\n"
        + "\n".join(f"  - {one_line(result.findings[i].text, 200)}" for i in conflict.findings[:5])
        for conflict in sorted(result.conflicts, key=lambda conflict: conflict.settled)[:LISTED_CONFLICTS]
    ]
    return "\n\n".join(parts)
