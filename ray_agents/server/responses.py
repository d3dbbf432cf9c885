"""The routes of the Agent API. They are served under both /v1/responses and /v1/agent."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import JSONResponse, Response

from ray_agents.core.errors import RayAgentsError, UsageError
from ray_agents.driver.run import Run
from ray_agents.server.callers import Calling, missing
from ray_agents.server.connection import EventStream, while_connected
from ray_agents.server.errors import Refusal
from ray_agents.server.output import Json, final_response, input_request, snapshot, stream_of
from ray_agents.server.request import Creation
from ray_agents.server.translate import start_run

router = APIRouter()

_MAY_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}


async def _stored(id: str, caller: Calling) -> Run:
    if (run := await caller.run(id)).spec.labels.get("store") == "false":
        raise missing(id)
    return run


Stored = Annotated[Run, Depends(_stored)]


@router.post("", responses=_MAY_STREAM)
async def create(body: Creation, caller: Calling, request: Request) -> Response:
    """Research a question. Unless it is in the background, the run is cancelled if the client goes."""
    run = await start_run(body, caller)
    if body.stream:
        events = stream_of(run, caller.service, body.stream_options.include_drafts)
        return EventStream(events, on_close=None if body.background else run.cancel)
    if body.background:
        return JSONResponse(snapshot(run.spec, (await caller.service.record(run)).started, "queued"))
    if not (response := await while_connected(request.receive, final_response(run, caller.service))):
        await run.cancel()
    return JSONResponse(response)


@router.get("/{id}", responses=_MAY_STREAM)
async def retrieve(
    run: Stored,
    caller: Calling,
    stream: bool = False,
    starting_after: Annotated[int, Query(ge=-1)] = -1,
    format: Literal["default", "short"] = "default",
) -> Response:
    """The response as it stands or, with `stream`, its events after a sequence number."""

    async def unseen() -> AsyncIterator[list[Json]]:
        async for group in stream_of(run, caller.service):
            if events := [event for event in group if event["sequence_number"] > starting_after]:
                yield events

    if stream:
        return EventStream(unseen())
    if (record := await caller.service.record(run)).status == "running":
        waiting = [input_request(each) for each in await run.input_requests()] if record.waiting else []
        return JSONResponse(snapshot(run.spec, record.started, "in_progress") | {"input_requests": waiting})
    return JSONResponse(await final_response(run, caller.service))


@router.post("/{id}/cancel")
async def cancel(id: str, caller: Calling) -> Json:
    """Stop the run for good. One that has ended stays as it is."""
    run = await caller.run(id)
    record = await caller.service.record(run)
    status = "failed" if record.status == "interrupted" else record.status
    if status == "running":
        await run.cancel()
        status = "cancelling"
    return snapshot(run.spec, record.started, status) | {"response_id": f"resp_{run.id}"}


@router.delete("/{id}")
async def delete(id: str, caller: Calling) -> Json:
    """Remove a run that has ended from the journal."""
    run = await caller.run(id)
    if await caller.service.is_running(run):
        raise Refusal(409, "That response is still in progress. Cancel it first.")
    with suppress(RayAgentsError):
        await run.result()  # its last event is on disk a moment before its lock is free
    await caller.researcher.delete(run.id)
    return {"id": f"resp_{run.id}", "object": "response", "deleted": True}


@router.delete("")
async def delete_old(caller: Calling, before: Annotated[float, Query(description="Epoch seconds")]) -> Json:
    """Remove all of your runs that started before a time, except those still in progress."""
    deleted = 0
    for record in await caller.runs():
        if record.started < before and record.status != "running":
            with suppress(UsageError):  # another request was faster
                await caller.researcher.delete(record.run_id)
                deleted += 1
    return {"deleted": deleted}


@router.get("/{id}/files")
async def list_files(run: Stored, caller: Calling) -> Json:
    """What the run's sandboxed code wrote."""
    created = int((await caller.service.record(run)).started)
    files = [
        {"id": _file_id(name), "object": "file", "filename": name, "bytes": len(data), "created_at": created}
        for name, data in (await run.files()).items()
    ]
    return {"object": "list", "data": files}


@router.get("/{id}/files/{file_id}/content", response_class=Response)
async def read_file(run: Stored, file_id: str) -> Response:
    for name, data in (await run.files()).items():
        if _file_id(name) == file_id:
            # A model wrote it, so no browser may show it as a page of ours.
            headers = {
                "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
                "X-Content-Type-Options": "nosniff",
            }
            return Response(data, headers=headers, media_type="application/octet-stream")
    raise Refusal(404, f"That response has no file {file_id[:60]!r}.")


def _file_id(name: str) -> str:
    return f"file_{hashlib.sha256(name.encode()).hexdigest()[:24]}"
