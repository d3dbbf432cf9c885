"""Asking the person at the terminal to approve a call, or to answer a question."""

import asyncio
import select
import sys
from contextlib import AbstractContextManager

from ray_agents.cli.replies import describe_request, how_to_reply, parse_arguments
from ray_agents.cli.terminal import say
from ray_agents.core.errors import UsageError
from ray_agents.core.input import InputRequest
from ray_agents.driver.run import Run

POLL = 0.2  # seconds


class _Closed(Exception):
    """The request had its reply from elsewhere, or its time ran out."""


async def attend(run: Run, request: InputRequest, undisturbed: AbstractContextManager[None]) -> None:
    """See to a request, unless it is closed already. Without a terminal, say how to reply from another."""
    if request not in await run.input_requests():
        return None
    with undisturbed:
        say(describe_request(request))
        try:
            if not sys.stdin.isatty() or sys.platform == "win32":
                raise EOFError
            while True:
                try:
                    return await _ask(run, request)
                except UsageError as error:
                    say(str(error))
        except EOFError:
            say(how_to_reply(run.id, request))
        except _Closed:
            say("\nThat request is closed.")


async def _ask(run: Run, request: InputRequest) -> None:
    if request.question is not None:
        text = await _read_line("Your answer (empty for none): ", run, request)
        return await (run.answer(request.id, text) if text else run.deny(request.id))
    match (await _read_line("Allow it? [y]es, [n]o or [e]dit: ", run, request)).lower():
        case "y" | "yes":
            await run.approve(request.id)
        case "n" | "no":
            await run.deny(request.id, await _read_line("A reason for the agent (optional): ", run, request))
        case "e" | "edit":
            changes = parse_arguments(await _read_line("The arguments to change, as JSON: ", run, request))
            await run.approve(request.id, request.arguments | changes)
        case _:
            raise UsageError("Type y, n or e.")
    return None


async def _read_line(prompt: str, run: Run, request: InputRequest) -> str:
    """It polls, since a thread that waits in `input` could not be stopped by Ctrl-C or another reply."""
    import termios

    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed earlier is no reply to this
    print(prompt, end="", file=sys.stderr, flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        if request not in await run.input_requests():
            raise _Closed
        await asyncio.sleep(POLL)
    if not (line := sys.stdin.readline()):
        raise EOFError
    return line.strip()
