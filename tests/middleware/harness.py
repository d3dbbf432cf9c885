"""Real runs against a model server that refuses oversized, unpaired and badly signed requests."""

import itertools
import re

from ray_agents import Passage, Researcher, tool
from tests.support.model_server import ModelServer

TASK = "When was the lighthouse at Port Ness first lit?"
FACT = "The lighthouse at Port Ness was first lit in 1862."


def filler(n):
    sentence = f"Entry {n} of the harbour log records wind, tide and cargo, and little else of any interest."
    return " ".join([sentence] * 3)


@tool
async def read(book: str, tokens: int = 1000) -> list[Passage]:
    """Read a book."""
    return [Passage(f"https://a.test/{book}", "Log", filler(f"{book}.{n}")) for n in range(tokens // 72)]


def is_step(turn):
    """Not a call of middleware, which has no tools, or else asks for notes."""
    return bool(turn.tools) and "two headings" not in turn.last


def in_order(*steps, aside="Found: wind [1].\nRemaining: the year."):
    """The agent's turns in order, whatever its history holds. `aside` answers the calls of middleware."""
    turns = itertools.chain(steps, itertools.repeat(steps[-1]))

    def script(turn):
        entry = next(turns) if is_step(turn) else aside
        return entry(turn) if callable(entry) else entry

    return script


async def run(script, *, task=TASK, window=None, **options):
    """Returns the result and the server, whose `steps` and `asides` are the two kinds of turn."""
    with ModelServer(script, window=window, signed_thinking=True) as server:
        defaults = {
            "model": "chat/main",
            "search": [],
            "tools": [read],
            "max_steps": 50,
            "max_tool_calls": 200,
        }
        async with Researcher(base_url=server.url, inline=True, **defaults | options) as researcher:
            result = await researcher.ask(task)
    assert result.status == "completed", result.error
    server.steps = [turn for turn in server.turns if is_step(turn)]
    server.asides = [turn for turn in server.turns if not is_step(turn)]
    return result, server


def passage_lines(text):
    return {int(n): words for n, words in re.findall(r"^\[(\d+)\] (.*)", text, re.MULTILINE)}
