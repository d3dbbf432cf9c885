"""Long replies: a stream that keeps its connection alive, and noticing that the client has gone."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

T = TypeVar("T")

HEARTBEAT = 15.0  # seconds of silence, well below what proxies put up with


class EventStream(StreamingResponse):
    """Events are made only as the client reads them, so a slow one costs no memory and holds nobody up."""

    def __init__(
        self,
        groups: AsyncIterator[list[dict[str, Any]]],
        on_close: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        super().__init__(_frames(groups), headers=headers, media_type="text/event-stream")
        self._on_close = on_close

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await while_connected(receive, self.stream_response(send))
        finally:
            if self._on_close:
                await self._on_close()


async def while_connected(receive: Receive, work: Coroutine[Any, Any, T]) -> T | None:
    """What `work` returns, or None if the client went first. The request's body must have been read."""

    async def gone() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    working, leaving = asyncio.create_task(work), asyncio.create_task(gone())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        return working.result() if working.done() else None
    finally:
        working.cancel()
        leaving.cancel()


async def _frames(groups: AsyncIterator[list[dict[str, Any]]]) -> AsyncIterator[str]:
    while True:
        coming = asyncio.ensure_future(anext(groups, None))
        try:
            while not (await asyncio.wait([coming], timeout=HEARTBEAT))[0]:
                yield ": still working\n\n"
        finally:
            coming.cancel()
        if (events := coming.result()) is None:
            return
        yield "".join(f"data: {json.dumps(event)}\n\n" for event in events)
