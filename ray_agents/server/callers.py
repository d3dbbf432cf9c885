"""The server as one caller sees it. A route takes a parameter of the type `Calling` to get a `Caller`."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request

from ray_agents.core.errors import UsageError
from ray_agents.core.evidence import Cited
from ray_agents.core.specs import Level
from ray_agents.driver.run import Run
from ray_agents.journal import RunRecord
from ray_agents.journal.spending import LABEL
from ray_agents.researcher import Researcher
from ray_agents.server.errors import Refusal
from ray_agents.server.keys import ApiKey
from ray_agents.server.service import Service

_RUN_ID = re.compile(r"(?:resp_)?([0-9a-f]{12})")


@dataclass(frozen=True)
class Caller:
    service: Service
    key: ApiKey | None  # None on a server without keys, whose one user sees every run in the journal

    @property
    def researcher(self) -> Researcher:
        return self.service.researcher

    @property
    def labels(self) -> dict[str, str]:
        return {"owner": self.key.owner} if self.key else {}

    def levels(self) -> list[Level]:
        """Those that may be picked, the default first."""
        return self.service.policy.levels()

    async def start(self, question: str, *, follows: str | Cited | None = None, **options: Any) -> Run:
        """Begin a run of this caller's, within the operator's caps."""
        earlier = (await self.run(follows)).id if isinstance(follows, str) else follows
        options["labels"] = {"background": "true"} | options.get("labels", {}) | self.labels
        options["labels"] |= {LABEL: self.key.name} if self.key else {}
        return await self.service.start(question, follows=earlier, key=self.key, **options)

    async def run(self, id: str) -> Run:
        """The caller's own run. Another's is as missing as one that never was."""
        try:
            if match := _RUN_ID.fullmatch(id):
                run = await self.researcher.get(match[1])
                if self.labels.items() <= run.spec.labels.items():
                    return await self.service.current(run)
        except UsageError:
            pass
        raise missing(id)

    async def runs(self, limit: int = -1) -> list[RunRecord]:
        return await self.researcher.runs(limit, **self.labels)


def missing(id: str) -> Refusal:
    return Refusal(404, f"There is no run {id[:60]!r}.")


async def _caller(request: Request) -> Caller:
    return Caller(request.app.state.service, request.state.key)


Calling = Annotated[Caller, Depends(_caller)]
