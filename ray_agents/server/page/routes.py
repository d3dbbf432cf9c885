"""The page, and the routes that only it uses. They are no part of the API, and may change with it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Body
from fastapi.responses import HTMLResponse, Response

from ray_agents.core.errors import RayAgentsError
from ray_agents.driver.run import Run
from ray_agents.journal import Journal
from ray_agents.server.callers import Calling
from ray_agents.server.connection import EventStream
from ray_agents.server.page import page
from ray_agents.server.page.view import Json, View
from ray_agents.server.responses import Stored

router = APIRouter(include_in_schema=False)

LISTED_RUNS = 200
INTERVAL = 0.3  # seconds between updates


@router.get("/")
async def index() -> Response:
    return HTMLResponse(page(), headers={"Content-Security-Policy": "frame-ancestors 'none'"})


@router.get("/page/runs")
async def list_runs(caller: Calling) -> list[Json]:
    return [
        {"id": r.run_id, "question": r.question[:300], "status": r.status, "started": r.started}
        for r in await caller.runs(LISTED_RUNS)
        if r.labels.get("store") != "false"
    ]


@router.get("/page/runs/{id}")
async def watch(run: Stored, caller: Calling) -> Response:
    return EventStream(_updates(run, caller.service.journal))


@router.post("/page/runs/{id}/messages")
async def steer(run: Stored, text: Annotated[str, Body()], to: Annotated[str | None, Body()] = None) -> Json:
    return {"reply": await run.send(text, to)}


async def _updates(run: Run, journal: Journal) -> AsyncIterator[list[Json]]:
    view = View(run.spec)

    async def read() -> None:
        async for event in run.events():
            view.apply(event)
        with suppress(RayAgentsError):
            await run.result()

    reading = asyncio.create_task(read())
    try:
        while not (await asyncio.wait([reading], timeout=INTERVAL))[0]:
            yield [view.update()]
        reading.result()
        yield [await asyncio.to_thread(view.last_update, journal)]
    finally:
        reading.cancel()
