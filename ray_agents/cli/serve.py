"""The `serve` command."""

from __future__ import annotations

import asyncio
import os
import socket
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ray_agents.cli.flags import with_options
from ray_agents.cli.terminal import run_async, say
from ray_agents.core.errors import UsageError

if TYPE_CHECKING:
    from fastapi import FastAPI

commands = typer.Typer()

KEYS = "RAY_AGENTS_API_KEYS"


def _many(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


@commands.command()
@with_options(without=("max_cost",))
def serve(
    options: dict[str, Any],
    max_cost: Annotated[float | None, _many("USD", "The most that one run may spend.")] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8000,
    api_key: Annotated[list[str] | None, _many("KEY", f"A caller's key. Or set {KEYS}=KEY,KEY.")] = None,
    keys: Annotated[Path | None, _many("FILE", "A TOML file of keys with names and spending limits.")] = None,
    server_name: Annotated[list[str] | None, _many("NAME", "A host name that callers use.")] = None,
    allow_effort: Annotated[list[str] | None, _many("LEVEL", "A level to offer. Default: all.")] = None,
    allow_model: Annotated[list[str] | None, _many("M", "One more model that callers may pick.")] = None,
    max_runs: Annotated[int, typer.Option(metavar="N", min=1, help="Runs at once.")] = 256,
    max_fanout: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Default: --fanout, or 16.")
    ] = None,
    max_body: Annotated[int, typer.Option(metavar="BYTES", min=1, help="Of one request.")] = 4 * 1024 * 1024,
    expire_after: Annotated[float | None, _many("DAYS", "Delete stored runs once they are this old.")] = None,
    shutdown_grace: Annotated[
        float, typer.Option(metavar="S", min=0, help="How long stopping waits for calls in flight.")
    ] = 10,
) -> None:
    """Serve the Agent API and the run page. Each limit is a cap on one run, which no caller can pass."""
    if not (find_spec("fastapi") and find_spec("uvicorn") and find_spec("prometheus_client")):
        raise UsageError("The server needs an extra: pip install 'ray-agents[serve]'")
    from ray_agents.server.app import create_app
    from ray_agents.server.guard import is_loopback

    # Taken out of the environment, which actors and their tools would inherit.
    listed = os.environ.pop(KEYS, "").replace(",", " ").split()
    if not (plain := api_key or listed) and not keys and not is_loopback(host):
        raise UsageError(f"Others could reach {host!r} and spend your money. Set {KEYS}, or give --api-key.")
    options["max_cost"] = max_cost
    app = create_app(
        api_keys=plain,
        keys=keys,
        server_names=[*(server_name or ()), *filter(None, [host])],
        allow_efforts=allow_effort or (),
        allow_models=allow_model or (),
        max_runs=max_runs,
        max_fanout=max_fanout,
        max_body=max_body,
        expire_after=expire_after,
        shutdown_grace=shutdown_grace,
        **options,
    )
    with _listen(host, port) as listener:
        name = f"[{host}]" if ":" in host else host
        run_async(_serve(app, listener, f"http://{name}:{listener.getsockname()[1]}"))


def _listen(host: str, port: int) -> socket.socket:
    """Before Ray starts, so that a port in use is heard of at once."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host}:{port}: {error.strerror}. See --host and --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or small events wait 40 ms
    return listener


async def _serve(app: FastAPI, listener: socket.socket, url: str) -> None:
    import uvicorn

    config = uvicorn.Config(app, lifespan="off", ws="none", log_level="warning", timeout_graceful_shutdown=5)
    config.timeout_keep_alive = 75  # above a load balancer's or a client's, so that they close first
    server = uvicorn.Server(config)
    server.capture_signals = nullcontext  # type: ignore[assignment]  # run_async has them
    # We enter the lifespan, since uvicorn would turn a one-line error into a traceback.
    async with app.router.lifespan_context(app):
        serving = asyncio.create_task(server.serve([listener]))
        say(f"Serving on {url}")
        try:
            await asyncio.shield(serving)
        finally:
            say("Stopping. Background runs carry on at another replica, or at the next start.")
            app.state.service.stopping = True
            server.should_exit = True
            for connection in list(server.server_state.connections):  # a stream may last for hours
                connection.transport.abort()
            await serving
