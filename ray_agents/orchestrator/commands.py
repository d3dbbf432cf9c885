"""Other processes reach a live run by leaving a command in the journal, for its orchestrator."""

import asyncio
from collections.abc import Awaitable, Callable, Set
from contextlib import suppress
from itertools import count
from typing import Any

from ray_agents.core import host
from ray_agents.core.errors import RayAgentsError, ToolError
from ray_agents.core.evidence import Cited
from ray_agents.core.input import InputReply
from ray_agents.core.specs import USER
from ray_agents.journal import Journal

POLL = 0.2  # seconds
CHECK_ALL = 25  # every so many polls, it looks whether idle runs are still its own

Ask = Callable[[str, host.Ask[Any]], Awaitable[Any]]


async def serve_commands(
    journal: Journal, runs: Set[str], ask: Ask, on_lost: Callable[[set[str]], None]
) -> None:
    """`runs` is a live view of the orchestrator's runs."""
    for poll in count(1):
        await asyncio.sleep(POLL)
        with suppress(RayAgentsError):
            commands = await asyncio.to_thread(journal.commands) if runs else []
            if doubted := {run for _, run, _ in commands if run in runs} if poll % CHECK_ALL else set(runs):
                on_lost(await asyncio.to_thread(journal.lost, doubted))
            for id, run, command in commands:
                if run in runs:
                    await asyncio.to_thread(journal.reply, id, await _carry_out(id, run, command, ask))


async def _carry_out(id: int, run: str, command: dict[str, Any], ask: Ask) -> str:
    try:
        if "text" in command:
            return str(await ask(run, host.Send(f"command/{id}", command["to"], Cited(command["text"]))))
        await ask(run, host.GiveInput(InputReply(**command["reply"])) if command else host.Cancel(USER))
    except ToolError as error:
        return f"Undelivered: {error}"
    return "Done."
