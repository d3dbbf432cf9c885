"""The runs of one server."""

from typing import Any

from ray_agents.front.run import Run
from ray_agents.researcher import Researcher


class Service:
    def __init__(self, researcher: Researcher) -> None:
        self.researcher = researcher

    async def start(self, question: str, **options: Any) -> Run:
        return await self.researcher.start(question, **options)
