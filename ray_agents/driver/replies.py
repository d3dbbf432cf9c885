"""A person's reply to a run's request: checking it, and storing it when no process drives the run."""

import json
from contextlib import suppress

from ray_agents.core import events as ev
from ray_agents.core.errors import UsageError
from ray_agents.core.input import InputReply, InputRequest
from ray_agents.journal import Busy, Journal


def check_reply(run: str, requests: list[InputRequest], reply: InputReply) -> InputRequest:
    if not (request := next((r for r in requests if r.id == reply.request), None)):
        waiting = ", ".join(str(r.id) for r in requests[:30]) or "none"
        raise UsageError(
            f"Run {run} has no open request {reply.request!r:.20}. The open ones are: {waiting}."
        )
    if request.kind == "question" and reply.decision == "approve":
        raise UsageError(f"Request {request.id} is a question. Answer it, or deny it.")
    if request.kind == "approval" and reply.decision == "answer":
        raise UsageError(f"Request {request.id} is a call of {request.tool}. Approve it, or deny it.")
    if reply.arguments is not None:
        _check_arguments(request, reply.arguments)
    return request


def store_reply(journal: Journal, run: str, reply: InputReply) -> bool:
    """Add the reply to a run that is interrupted, for its resume to find. False if the run is live."""
    if any(isinstance(e, ev.InputGiven) and e.reply == reply for e in journal.input_events(run)):
        return True
    try:
        lock = journal.lock(run)
    except Busy:
        return False
    try:
        request, last = check_reply(run, journal.input_requests(run), reply), journal.last_event(run)
        assert last
        # At the time of the last event, since the run's clock stands still until it is resumed.
        return not journal.append(
            [(run, ev.InputGiven(reply, agent=request.agent, seq=last.seq + 1, at=last.at))]
        )
    finally:
        lock.release()


def _check_arguments(request: InputRequest, arguments: object) -> None:
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        plain = (
            isinstance(arguments, dict) and json.loads(json.dumps(arguments, allow_nan=False)) == arguments
        )
    except (TypeError, ValueError, RecursionError):
        plain = False
    if not plain:
        raise UsageError(f"The arguments for {request.tool} must be a JSON object.")
    # With an empty registry, a `$ref` in an MCP server's schema is never fetched.
    validator = jsonschema.Draft202012Validator(request.parameters, registry=Registry())
    with suppress(Unresolvable):
        if fault := jsonschema.exceptions.best_match(validator.iter_errors(arguments)):
            raise UsageError(f"Those arguments do not fit {request.tool}: {fault.message:.200}.")
