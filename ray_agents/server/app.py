"""The server as an ASGI app."""

import asyncio
import math
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Unpack

import anyio
from fastapi import APIRouter, FastAPI, Request, Response

from ray_agents.config.extensions import require_prices
from ray_agents.config.models import resolve_models
from ray_agents.config.options import Options, check, configured_options
from ray_agents.core.errors import RayAgentsError, UsageError
from ray_agents.journal.spending import KeyLimits
from ray_agents.server import input_requests, responses
from ray_agents.server.callers import Calling
from ray_agents.server.errors import Refusal, handle_errors
from ray_agents.server.guard import Guard
from ray_agents.server.keys import load_keys
from ray_agents.server.metrics import CountErrors, Metrics
from ray_agents.server.page import routes as page
from ray_agents.server.policy import Policy
from ray_agents.server.service import Operation, open_service

router = APIRouter()

READY_WITHIN = 3.0  # seconds for the journal to answer


@router.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/ready")
async def ready(request: Request) -> dict[str, str]:
    """Whether to send this server requests: 503 while it stops, or cannot reach the journal."""
    service = request.app.state.service
    with suppress(RayAgentsError), anyio.move_on_after(READY_WITHIN):
        await asyncio.to_thread(service.journal.ping)
        if not service.stopping:
            return {"status": "ready"}
    raise Refusal(503, "This server is stopping." if service.stopping else "The journal does not answer.")


@router.get("/metrics", response_class=Response)
async def metrics(caller: Calling) -> Response:
    """This server's figures, for Prometheus."""
    return Response(caller.service.metrics.text(), media_type="text/plain; version=0.0.4")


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
    keys: Mapping[str, Mapping[str, Any]] | str | Path | None = None,
    expire_after: float | None = None,
    shutdown_grace: float = 10.0,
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
        keys: More API keys, by name, or a TOML file of them. Each has `key` or `key_env`, and may have
            limits in dollars: `per_day` and `per_month`.
        expire_after: Days, after which a run that is not running is deleted from the journal.
        shutdown_grace: Seconds for which stopping waits for paid calls in flight.
        **options: Any of `Researcher`'s options.

    Raises:
        UsageError: An argument or an option is wrong.
    """
    if isinstance(server_names, str) or not all(server_names):
        raise UsageError("`server_names` must be a list, with no empty entry.")
    if not (expire_after is None or 0 < expire_after < math.inf) or not 0 <= shutdown_grace < math.inf:
        raise UsageError("`expire_after` must be above 0, and `shutdown_grace` 0 or more.")
    operation = Operation(load_keys(api_keys, keys), max_runs, expire_after, shutdown_grace)
    settings = check(
        configured_options() | {name: value for name, value in options.items() if value is not None}
    )
    policy = Policy(settings, allow_efforts, allow_models, max_fanout or settings.fanout or 16)
    offered = resolve_models(settings, policy.levels()[0], allow_models)  # the operator hears of a typo now
    if any(key.limits != KeyLimits() for key in operation.keys):
        require_prices(offered.specs.values())
    figures = Metrics()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with open_service(dict(options), policy, operation, figures) as app.state.service:
            yield

    app = FastAPI(
        title="ray-agents",
        version=version("ray-agents"),
        lifespan=lifespan,
        responses={"4XX": {"description": 'Refused: {"error": {"message", "type", "code", "param"}}'}},
        docs_url=None,  # FastAPI's pages of docs would load scripts from other sites
        redoc_url=None,
    )
    app.add_middleware(Guard, keys=operation.keys, hosts=server_names, max_body=max_body)
    app.add_middleware(CountErrors, metrics=figures)
    handle_errors(app)
    app.include_router(router)
    app.include_router(page.router)
    for routes in (responses.router, input_requests.router):
        app.include_router(routes, prefix="/v1/responses")
        app.include_router(routes, prefix="/v1/agent", include_in_schema=False)
    return app
