"""The routes of the Agent API."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from ray_agents.server.callers import Calling

router = APIRouter()


class Creation(BaseModel):
    input: str
    effort: str | None = None
    background: bool = False


@router.post("/v1/responses")
async def create(body: Creation, caller: Calling) -> dict[str, Any]:
    run = await caller.start(body.input, effort=body.effort)
    status = "queued" if body.background else (await run.result()).status
    return {"id": f"resp_{run.id}", "object": "response", "status": status}
