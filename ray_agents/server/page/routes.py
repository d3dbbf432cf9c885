"""The page, and the routes that only it uses. They are no part of the API, and may change with it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from typing import Annotated

from fastapi import APIRouter, Body
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, Response

from ray_agents.catalog.roles import load_roles
from ray_agents.config.plans import plan_names
from ray_agents.core.errors import RayAgentsError
from ray_agents.driver.run import Run
from ray_agents.export import to_bytes
from ray_agents.server.callers import Caller, Calling
from ray_agents.server.connection import EventStream
from ray_agents.server.errors import Refusal
from ray_agents.server.page import Json, page
from ray_agents.server.page.history import history
from ray_agents.server.page.paths import result_without_paths
from ray_agents.server.page.saved import saved_page
from ray_agents.server.page.sources import FAR, NEAR, Quote, Sources
from ray_agents.server.page.view import View
from ray_agents.server.responses import Stored
from ray_agents.server.service import Service

router = APIRouter(include_in_schema=False)

LISTED_RUNS = 200
INTERVAL = 0.3  # seconds between updates
# Others wrote what is in a download, so no browser may show it as a page of ours.
_BINARY, _ATTACHMENT = "application/octet-stream", {"Content-Disposition": "attachment"}


@router.get("/")
async def index() -> Response:
    return HTMLResponse(page(), headers={"Content-Security-Policy": "frame-ancestors 'none'"})


@router.get("/page/choices")
def choices(caller: Calling) -> Json:
    """What a question can be asked with."""
    policy = caller.service.policy
    roles, _ = load_roles(policy.settings.roles)
    return {
        "levels": [
            {"name": level.name, "description": level.description, "fanout": level.fanout}
            | {"max_cost": level.limits.max_cost}
            for level in caller.levels()
        ],
        "roles": [name for name, role in roles.items() if role.evidence and name != "merger"],
        "plans": plan_names(),
        "max_cost": policy.settings.limits.max_cost,
        "max_fanout": policy.max_fanout,
    }


@router.get("/page/runs")
async def list_runs(caller: Calling) -> list[Json]:
    return [
        {"id": r.run_id, "question": r.question[:300], "status": r.status}
        | {"started": r.started, "waiting": r.waiting}
        for r in await caller.runs(LISTED_RUNS)
        if r.labels.get("store") != "false"
    ]


@router.get("/page/runs/{id}")
async def watch(run: Stored, caller: Calling) -> Response:
    return EventStream(_updates(run, caller.service))


@router.post("/page/runs/{id}/messages")
async def steer(run: Stored, text: Annotated[str, Body()], to: Annotated[str | None, Body()] = None) -> Json:
    return {"reply": await run.send(text, to)}


@router.post("/page/runs/{id}/resume")
async def resume(run: Stored, caller: Calling) -> Json:
    if (await caller.service.record(run)).status in ("failed", "interrupted"):
        await caller.service.resume(run.id)
    return {}


@router.get("/page/runs/{id}/history")
def agent_history(run: Stored, caller: Calling, agent: str, after: int = 0) -> Response:
    return JSONResponse(history(caller.service.journal.events_of(run.id, agent))[after:])


@router.post("/page/runs/{id}/source")
def source(run: Stored, caller: Calling, quote: Quote, page: int | None = None, far: bool = False) -> Json:
    with _sources(run, caller) as sources:
        return sources.around(quote, FAR if far else NEAR) | {"page": sources.printed(quote, page)}


@router.post("/page/runs/{id}/document")
def document(run: Stored, caller: Calling, url: Annotated[str, Body(embed=True)]) -> Response:
    with _sources(run, caller) as sources:
        if not ((path := sources.file(url)) and path.is_file()):
            raise Refusal(404, "That is not among the documents that you can search.")
    return FileResponse(path, media_type=_BINARY, headers=_ATTACHMENT)


@router.get("/page/runs/{id}/export")
def export(run: Stored, caller: Calling, format: str) -> Response:
    """`page` is this page, and the rest are the formats of `to_bytes`."""
    journal = caller.service.journal
    if format == "page":
        data = saved_page(run.id, journal, _docs(caller)).encode()
    elif result := journal.result(run.id):
        data = to_bytes(result_without_paths(result, run.spec), format)
    else:
        raise Refusal(409, "That run has no result yet.")
    return Response(data, media_type=_BINARY, headers=_ATTACHMENT)


def _docs(caller: Caller) -> list[str]:
    return [*map(str, caller.service.policy.settings.docs)]


def _sources(run: Run, caller: Caller) -> closing[Sources]:
    return closing(Sources(run.spec, caller.service.journal, _docs(caller)))


async def _updates(run: Run, service: Service) -> AsyncIterator[list[Json]]:
    view, is_live = View(run.spec), await service.is_running(run)

    async def read() -> None:
        with suppress(RayAgentsError):  # it was interrupted, as the last update will say
            async for event in service.events(run):
                view.apply(event)

    reading = asyncio.create_task(read())
    try:
        while not (await asyncio.wait([reading], timeout=INTERVAL))[0]:
            if is_live:
                yield [view.update()]
        reading.result()
        yield [await asyncio.to_thread(view.last_update, (await service.record(run)).status)]
    finally:
        reading.cancel()
