"""Refusals, in the one shape that both SDKs read."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from ray_agents.core.errors import RayAgentsError, UsageError

_TYPES = {
    401: "invalid_api_key",
    403: "forbidden",
    404: "not_found",
    413: "payload_too_large",
    429: "request_rate_limit_exceeded",
    503: "internal_error",
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    409: {"x-should-retry": "false"},  # the SDKs would otherwise ask twice more
    429: {"Retry-After": "2"},
}


class Refusal(Exception):
    """Raise it in a route. `param` names the field at fault."""

    def __init__(
        self,
        status: int,
        message: str,
        param: str | None = None,
        kind: str = "",
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.param = param
        self.kind = kind or ("invalid_model" if param == "model" else _TYPES.get(status, "invalid_request"))
        self.headers = headers or _HEADERS.get(status)

    @staticmethod
    @contextmanager
    def of(param: str, kind: type[Exception] = UsageError) -> Iterator[None]:
        """Blame this field for any such error in the block."""
        try:
            yield
        except kind as error:
            raise Refusal(400, str(error), param) from None

    def response(self, headers: Mapping[str, str] | None = None) -> JSONResponse:
        error = {
            "message": _printable(str(self)),
            "type": self.kind,
            "code": self.status,
            "param": self.param and _printable(self.param),
        }
        return JSONResponse({"error": error}, self.status, headers or self.headers)


def handle_errors(app: FastAPI) -> None:
    for kind in (Refusal, RayAgentsError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _respond)


async def _respond(request: Request, error: Exception) -> JSONResponse:
    match error:
        case Refusal():
            return error.response()
        case HTTPException():
            return Refusal(error.status_code, error.detail).response(error.headers)
        case RequestValidationError():
            return _invalid(error).response()
    return Refusal(400 if isinstance(error, UsageError) else 503, str(error)).response()


def _invalid(error: RequestValidationError) -> Refusal:
    fault = error.errors()[0]
    if fault["type"] == "json_invalid" or (fault["loc"] == ("body",) and fault["type"] != "value_error"):
        return Refusal(400, "The body must be a JSON object, sent as Content-Type: application/json.")
    # Pydantic's path also names the branch of each union that it took. Ours are tagged in <brackets>.
    steps = [f"[{s}]" if isinstance(s, int) else f".{s}" for s in fault["loc"][1:] if str(s)[:1] != "<"]
    param = "".join(steps).removeprefix(".")
    if fault["type"] == "extra_forbidden":
        return Refusal(400, f"`{param}` is not supported.", param)
    if fault["type"] == "unsupported_type" and isinstance(fault["input"], dict):
        kind, param = fault["input"].get("type"), f"{param}.type"
        return Refusal(400, f"`{param}`: {kind!r:.60} is not supported. {fault['msg']}.", param)
    message = f"{fault['msg'].removeprefix('Value error, ')}."
    return Refusal(400, f"`{param}`: {message}", param) if param else Refusal(400, message)


def _printable(text: str) -> str:
    """An error may quote what the caller sent, which can be long or hold half a surrogate pair."""
    return text[:500].encode(errors="replace").decode()
