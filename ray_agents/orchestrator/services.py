"""What only the caller's node has: the user's documents and the local models."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from ray_agents.core.host import LookUp, Relay
from ray_agents.core.messages import Reply
from ray_agents.core.resources import Resources
from ray_agents.core.specs import Sources
from ray_agents.models.client import connect
from ray_agents.models.http import http_client

if TYPE_CHECKING:
    from ray_agents.retrieval.service import LookUpService


class Searchers(Protocol):
    """Other processes that can take searches off this one."""

    async def answer(
        self, folder: Path, request: LookUp, sources: Sources, here: Callable[[], Awaitable[Any]]
    ) -> Any:
        """The reply to `request`, from one of them or else from `here`."""

    async def aclose(self) -> None: ...


class Services(Resources):
    def __init__(self, home: Path, searchers: Searchers | None = None) -> None:
        super().__init__()
        self._home, self._searchers = home, searchers
        self._service: LookUpService | None = None
        self._folder = lru_cache(64)(self._index_folder)
        if searchers:
            self.push_async_callback(searchers.aclose)

    async def look_up(self, sources: Sources, request: LookUp) -> Any:
        from ray_agents.retrieval.service import OF_A_MODEL, OF_AN_INDEX, LookUpService

        if self._service is None:
            self._service = self.enter_context(closing(LookUpService(self._home)))
            self._threads = ThreadPoolExecutor(4, "documents")
            self.callback(self._threads.shutdown, cancel_futures=True)
        folder, loop = self._folder(sources.docs), asyncio.get_running_loop()
        here = partial(loop.run_in_executor, self._threads, self._service.answer, folder, request)
        if self._searchers and request.method in (*OF_AN_INDEX, *OF_A_MODEL):
            return await self._searchers.answer(folder, request, sources, here)
        return await here()

    async def relay(self, request: Relay) -> Reply:
        return await connect(request.model, None, await self.get(http_client)).complete(request.request)

    def _index_folder(self, paths: tuple[str, ...]) -> Path:
        from ray_agents.documents.store import index_folder

        return index_folder(paths, self._home)
