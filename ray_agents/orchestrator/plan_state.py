"""What the code that leads a run has done so far, as a fold over the run's events."""

import asyncio
from collections import defaultdict
from typing import Any

import anyio

from ray_agents.core import events as ev
from ray_agents.core.result import Report
from ray_agents.core.team_requests import REMEMBERED


class PlanState:
    def __init__(self) -> None:
        self.waves: dict[str, ev.WaveStarted] = {}  # by key, in order
        self.wave_began = 0.0  # the latest one, on the run's clock
        self.reports: defaultdict[str, list[Report]] = defaultdict(list)  # an agent reports on each follow-up
        self.holdbacks: dict[str, float] = {}  # the most that each agent had to keep for its last call
        self.remembered: dict[str, Any] = {}
        self.ended = asyncio.Event()
        self.ending: ev.PlanEnded | None = None
        self.open_requests: set[anyio.CancelScope] = set()
        self.closed = False  # to more requests

    @property
    def last_wave(self) -> ev.WaveStarted | None:
        return next(reversed(self.waves.values()), None)

    def apply(self, event: ev.Event, clock: float) -> None:
        match event:
            case ev.Reserved(holdback=holdback) if holdback > self.holdbacks.get(event.agent, 0):
                self.holdbacks[event.agent] = holdback
            case ev.AgentFinished(report=report):
                self.reports[event.agent].append(report)
            case ev.Stored(key=key) if key.startswith(REMEMBERED):
                self.remembered[key.removeprefix(REMEMBERED)] = event.value
            case ev.WaveStarted():
                self.waves[event.key], self.wave_began = event, clock
            case ev.MergeRequested():
                self.ended.set()
            case ev.PlanEnded():
                self.ending = event
                self.ended.set()
            case ev.RunFinished() if self.ending:  # if the run failed, a resume gives its plan another try
                self.ending = None
                self.ended.clear()
