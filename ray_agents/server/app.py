"""The server as an ASGI app."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Unpack

from fastapi import FastAPI

from ray_agents.front.options import Options
from ray_agents.researcher import Researcher
from ray_agents.server import responses
from ray_agents.server.errors import handle_errors
from ray_agents.server.guard import Guard
from ray_agents.server.service import Service


def create_app(
    *,
    api_keys: Sequence[str] = (),
    server_names: Sequence[str] = (),
    max_body: int = 4 * 1024 * 1024,
    **options: Unpack[Options],
) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with Researcher(**options) as researcher:
            app.state.service = Service(researcher)
            yield

    # FastAPI's own pages of docs would load scripts from other sites.
    app = FastAPI(title="ray-agents", lifespan=lifespan, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, keys=api_keys, hosts=server_names, max_body=max_body)
    handle_errors(app)
    app.include_router(responses.router)
    return app
