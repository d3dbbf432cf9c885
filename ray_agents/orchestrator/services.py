"""What only the caller's node has: the user's documents and the local model."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path

from ray_agents.core.evidence import Passage
from ray_agents.core.host import ReadDoc, Relay, SearchDocs
from ray_agents.core.messages import Reply
from ray_agents.core.resources import Resources
from ray_agents.documents.collection import Documents
from ray_agents.models.client import connect, http_client


class Services(Resources):
    def __init__(self, home: Path) -> None:
        super().__init__()
        self._home = home
        self._threads = self.enter_context(ThreadPoolExecutor(4, "documents"))

    async def look_up(self, paths: tuple[str, ...], request: SearchDocs | ReadDoc) -> list[Passage]:
        documents, loop = await self.get(self._documents, paths), asyncio.get_running_loop()
        if isinstance(request, ReadDoc):
            return await loop.run_in_executor(self._threads, documents.read, request.url)
        return await loop.run_in_executor(self._threads, documents.search, request.query, request.limit)

    async def relay(self, request: Relay) -> Reply:
        return await connect(request.model, None, await self.get(http_client)).complete(request.request)

    @asynccontextmanager
    async def _documents(self, paths: tuple[str, ...]) -> AsyncIterator[Documents]:
        documents = Documents(paths, self._home)
        try:
            yield documents
        finally:
            documents.close()
