"""A team that stops in mid-run, so that a test can kill a part of it."""

import threading
from collections import Counter

from tests.support.model_server import Call
from tests.support.research import who


class TeamScript:
    """A lead spawns two children and messages one. All three stop at a gate in mid-call."""

    def __init__(self):
        self.calls, self.waiting, self.gate = Counter(), set(), threading.Event()

    def __call__(self, turn):
        self.calls[agent := who(turn), turn.n] += 1
        if turn.n == 2:
            self.waiting.add(agent)
            self.gate.wait(90)
        if agent != "lead":
            return Call("search", query="Ness Bridge") if turn.n < 3 else "It opened in 1932 [1]."
        opening = [
            [Call("spawn_agent", task="Go.")] * 2,
            Call("send_message", to="researcher-1", text="Hurry."),
        ]
        return [*opening, Call("wait_agents"), "In 1932 [1]."][turn.n]

    def check(self, result, server):
        assert (result.status, result.answer, len(result.agents)) == ("completed", "In 1932 [1].", 3)
        repeats = Counter(agent for (agent, _), count in self.calls.items() for _ in range(count - 1))
        assert repeats and max(repeats.values()) == 1
        assert [t for t in server.turns if who(t) == "researcher-1"][-1].text.count("Hurry.") == 1
        assert result.usage.cost_usd >= (server.tokens.input + server.tokens.output) / 1e6
