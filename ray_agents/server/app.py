"""The server as an ASGI app."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any, Unpack

from fastapi import APIRouter, FastAPI

from ray_agents.config.models import resolve_models
from ray_agents.config.options import Options, check, configured_options
from ray_agents.core.errors import UsageError
from ray_agents.server import responses
from ray_agents.server.callers import Calling
from ray_agents.server.errors import handle_errors
from ray_agents.server.guard import Guard
from ray_agents.server.page import routes as page
from ray_agents.server.policy import Policy
from ray_agents.server.service import open_service

router = APIRouter()


@router.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/v1/models")
def models(caller: Calling) -> dict[str, Any]:
    """What `model` may name: the levels, then the models that the operator offers."""
    offered: dict[str, dict[str, str]] = {
        **{level.name: {"effort": level.pin, "description": level.description} for level in caller.levels()},
        **{name: {} for name in caller.service.policy.models},
    }
    common = {"object": "model", "created": 0, "owned_by": "ray-agents"}
    return {"object": "list", "data": [{"id": name, **common, **more} for name, more in offered.items()]}


def create_app(
    *,
    api_keys: Sequence[str] = (),
    server_names: Sequence[str] = (),
    allow_efforts: Sequence[str] = (),
    allow_models: Sequence[str] = (),
    max_runs: int = 256,
    max_fanout: int | None = None,
    max_body: int = 4 * 1024 * 1024,
    **options: Unpack[Options],
) -> FastAPI:
    """Return the app. Its lifespan opens a `Researcher(**options)`, whose limits cap every caller.

    Args:
        api_keys: Each sees only its own runs. With none, the app answers only its own machine.
        server_names: The host names that it answers to, besides localhost and addresses.
        allow_efforts: The levels that callers may pick, besides the default. With none, all.
        allow_models: The models that callers may pick, besides the default.
        max_runs: Runs at once, of all callers together.
        max_fanout: The most that a caller may ask for. The default is `fanout`, or else 16.
        max_body: Bytes in one request.
        **options: Any of `Researcher`'s options.

    Raises:
        UsageError: An argument or an option is wrong.
    """
    for name, names in {"api_keys": api_keys, "server_names": server_names}.items():
        if isinstance(names, str) or not all(names):
            raise UsageError(f"`{name}` must be a list, with no empty entry.")
    if not all(key.isascii() and key.isprintable() and " " not in key for key in api_keys):
        raise UsageError("An API key must be ASCII with no spaces, so that it fits in a header.")
    settings = check(
        configured_options() | {name: value for name, value in options.items() if value is not None}
    )
    policy = Policy(settings, allow_efforts, allow_models, max_fanout or settings.fanout or 16)
    resolve_models(settings, policy.levels()[0], allow_models)  # a mistyped name is the operator's to hear of

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with open_service(dict(options), policy, max_runs) as app.state.service:
            yield

    app = FastAPI(
        title="ray-agents",
        version=version("ray-agents"),
        lifespan=lifespan,
        responses={"4XX": {"description": 'Refused: {"error": {"message", "type", "code", "param"}}'}},
        docs_url=None,  # FastAPI's pages of docs would load scripts from other sites
        redoc_url=None,
    )
    app.add_middleware(Guard, keys=api_keys, hosts=server_names, max_body=max_body)
    handle_errors(app)
    app.include_router(router)
    app.include_router(page.router)
    app.include_router(responses.router, prefix="/v1/responses")
    app.include_router(responses.router, prefix="/v1/agent", include_in_schema=False)
    return app
