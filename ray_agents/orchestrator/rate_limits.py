"""Rate limits that hold across every actor and run of a Researcher."""

import asyncio
import math
import time
from collections import deque

from ray_agents.core.budget import RateLimit

LONGEST_PAUSE = 60.0
SHORTEST_PAUSE = 0.25
RECOVERY = 0.25  # calls at once that each success wins back


class Throttle:
    """Admits calls to one model. Runs take turns, so a wide run cannot starve a small one.

    Stated limits space the calls evenly. A 429 pauses everyone and halves the calls at once.
    """

    def __init__(self, limit: RateLimit) -> None:
        self._limit = limit
        self._queues: dict[str, deque[tuple[int, asyncio.Future[None]]]] = {}
        self._in_flight = 0
        self._window = math.inf
        self._paused_until = self._request_due = self._tokens_due = 0.0
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_open(self) -> bool:
        """Whether a call would be admitted at once."""
        due = max(self._paused_until, self._request_due, self._tokens_due)
        return not self._queues and self._has_room() and due <= time.monotonic()

    def take(self, tokens: int) -> None:
        """Count a call in."""
        now = time.monotonic()
        self._in_flight += 1
        self._request_due = now + 60 / (self._limit.requests_per_minute or math.inf)
        self._tokens_due = now + tokens * 60 / (self._limit.tokens_per_minute or math.inf)

    async def enter(self, run: str, tokens: int) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._queues.setdefault(run, deque()).append((tokens, turn))
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave(-tokens)
            raise

    def leave(self, extra_tokens: int, throttled_for: float | None = None) -> None:
        """End a call that used `extra_tokens` more than it entered with, or fewer if negative."""
        now = time.monotonic()
        if throttled_for is None:
            self._window += RECOVERY
        else:
            if now >= self._paused_until:  # the 429s of one burst are one signal
                self._window = max(1.0, min(self._window, self._in_flight) / 2)
            pause = min(max(throttled_for, SHORTEST_PAUSE), LONGEST_PAUSE)
            self._paused_until = max(self._paused_until, now + pause)
        self._in_flight -= 1
        self._tokens_due += extra_tokens * 60 / (self._limit.tokens_per_minute or math.inf)
        self._admit()

    def _has_room(self) -> bool:
        return self._in_flight + 1 <= min(self._window, self._limit.concurrency or math.inf)

    def _admit(self) -> None:
        if self._timer:
            self._timer.cancel()
        while self._queues and self._has_room():
            now = time.monotonic()
            if (wait := max(self._paused_until, self._request_due, self._tokens_due) - now) > 0:
                self._timer = asyncio.get_running_loop().call_later(wait, self._admit)
                return
            run = next(iter(self._queues))
            tokens, turn = (queue := self._queues.pop(run)).popleft()
            if queue:
                self._queues[run] = queue  # to the back
            if not turn.cancelled():
                self.take(tokens)
                turn.set_result(None)


class Pacer:
    """Spaces out the uses of each key, such as a host or a search back end."""

    def __init__(self) -> None:
        self._due: dict[str, float] = {}

    async def wait(self, key: str, interval: float) -> None:
        now = time.monotonic()
        if len(self._due) % 1024 == 1023:
            self._due = {key: due for key, due in self._due.items() if due > now}
        turn = max(now, self._due.get(key, now))
        self._due[key] = turn + interval
        await asyncio.sleep(turn - now)
