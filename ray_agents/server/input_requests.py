"""The routes by which a person approves a run's tool calls and answers its questions."""

from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter
from pydantic import AfterValidator, model_validator

from ray_agents.server.callers import Calling
from ray_agents.server.errors import Refusal
from ray_agents.server.output import Json, input_request
from ray_agents.server.request import Part, check_plain

router = APIRouter()


def _plain(arguments: dict[str, Any]) -> dict[str, Any]:
    check_plain(arguments)
    return arguments


class Decision(Part):
    decision: Literal["approve", "deny", "answer"]
    arguments: Annotated[dict[str, Any], AfterValidator(_plain)] | None = None
    text: str = ""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.text if self.decision == "approve" else self.arguments is not None:
            raise ValueError("`arguments` goes with approve, and `text` with answer or deny")
        return self


@router.get("/{id}/input_requests")
async def list_input_requests(id: str, caller: Calling) -> Json:
    """The tool calls and questions that wait for a person."""
    requests = await (await caller.run(id)).input_requests()
    return {"object": "list", "data": [input_request(request) for request in requests]}


@router.post("/{id}/input_requests/{request}")
async def reply_to_input_request(id: str, request: int, body: Decision, caller: Calling) -> Json:
    """Approve a call, perhaps with other `arguments`. Or answer a question, or deny either, with `text`."""
    run = await caller.run(id)
    if request not in [each.id for each in await run.input_requests()]:
        raise Refusal(404, "That response has no such open request. It may have had its reply.")
    if body.decision == "approve":
        await run.approve(request, body.arguments)
    else:
        await (run.answer if body.decision == "answer" else run.deny)(request, body.text)
    return {"id": request, "object": "input_request", "decision": body.decision}
