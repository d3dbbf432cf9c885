"""Reaching Ray: the caller's own connection if there is one, else their cluster, else a private instance."""

import asyncio
import logging
import os
import secrets
import shutil
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pkgutil import resolve_name
from typing import Any

from ray_agents.core.errors import UsageError, describe
from ray_agents.core.log import wanted_level

LONGEST_TEMP_DIR = 43  # bytes: Ray adds up to 64, and a socket's path may have 107

# Without these, a local Ray listens on the outward address, probes the network and reports its usage.
PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this makes the node's address loopback
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",  # not a URL, so not even "stats are off" can be sent
    "RAY_AUTH_MODE": "token",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
}
# Ray promises none of these, which is why pyproject.toml allows only the minor version that is tested.
_PRIVATE_NAMES = (
    "ray._private.node:Node.start_api_server",
    "ray._private.node:Node.start_monitor",
    "ray._private.node:Node.start_log_monitor",
    "ray._private.ray_constants:ENABLE_RAY_CLUSTER",
    "ray._private.ray_constants:RAY_ENABLE_UV_RUN_RUNTIME_ENV",
    "ray._private.worker:print_to_stdstream",
    "ray._raylet:Config.initialize",
    "ray._raylet:AuthenticationTokenLoader.reset_cache",
)


class _Connection:
    """Ray allows a process one connection, so all of its Researchers share this one."""

    def __init__(self) -> None:
        # Ray's processes die with the thread that started them, so that thread must stay.
        self.thread = ThreadPoolExecutor(1, "ray")
        self._users = 0
        self._ours = ExitStack()

    def enter(self, address: str | None) -> None:
        self._users += 1
        address = address or os.environ.get("RAY_ADDRESS")
        if "ray" in sys.modules and sys.modules["ray"].is_initialized():
            from ray.util.client import ray as client

            if client.is_connected():  # type: ignore[no-untyped-call]
                raise _not_a_node()
        elif address and address != "local":
            self._ours.enter_context(_joined(address))
        else:
            self._ours.enter_context(private_ray())

    def leave(self) -> None:
        self._users -= 1
        if not self._users:
            self._ours.close()


_connection = _Connection()


@asynccontextmanager
async def connected(address: str | None) -> AsyncIterator[None]:
    try:
        await asyncio.shield(asyncio.wrap_future(_connection.thread.submit(_connection.enter, address)))
        yield
    finally:
        await asyncio.shield(asyncio.wrap_future(_connection.thread.submit(_connection.leave)))


def check_ray() -> None:
    for name in _PRIVATE_NAMES:
        try:
            resolve_name(name)
        except (ImportError, AttributeError):
            raise UsageError(
                f"This version of Ray lacks {name.replace(':', '.')}, which ray-agents uses. "
                "Run pip install ray-agents to get a version that works, or use --inline, which needs none."
            ) from None


@contextmanager
def loopback_only() -> Iterator[None]:
    """Meanwhile, any Ray that this process starts keeps to the machine, behind a token of its own."""
    # Under `uv run`, Ray would otherwise copy the project, with its .env, and install it afresh.
    uv = os.environ.get("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    settings = PRIVATE | {"RAY_AUTH_TOKEN": secrets.token_hex(32), "RAY_ENABLE_UV_RUN_RUNTIME_ENV": uv}
    check_ray()
    from ray._private import node, ray_constants

    with ExitStack() as stack:
        stack.callback(_reload_settings)
        stack.enter_context(_environment(settings))
        _reload_settings()
        # Ray read these two when it was imported.
        stack.enter_context(_replaced(ray_constants, "ENABLE_RAY_CLUSTER", False))
        hook = uv.lower() in ("1", "true")
        stack.enter_context(_replaced(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", hook))
        # The API server asks three clouds' metadata addresses where it is, and no setting stops that.
        # The monitors, of the autoscaler and of actors' output, each take a second of CPU to start.
        unused = ["start_api_server", "start_monitor", *["start_log_monitor"] * (wanted_level() is None)]
        for name in unused:
            stack.enter_context(_replaced(node.Node, name, lambda *_, **__: None))
        yield


@contextmanager
def short_temp_dir() -> Iterator[str]:
    fits = len(os.fsencode(tempfile.gettempdir())) + len("/ray-12345678") <= LONGEST_TEMP_DIR
    try:
        folder = tempfile.mkdtemp(prefix="ray-", dir=None if fits else "/tmp")
    except OSError as error:
        raise UsageError(f"Ray needs a temporary folder ({error}). Set TMPDIR to a short path.") from None
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def private_ray() -> Iterator[None]:
    with loopback_only(), short_temp_dir() as folder:
        options = {
            "include_dashboard": False,
            "num_gpus": 0,
            "resources": {"TPU": 0},  # skips a metadata query
            "object_store_memory": 100 * 2**20,
            "_node_ip_address": "127.0.0.1",
            "_temp_dir": folder,
        }
        with _initialised("local", "Cannot start Ray ({}). Try --inline, which needs none.", options):
            yield


@contextmanager
def _joined(address: str) -> Iterator[None]:
    if address.startswith("ray://"):
        raise _not_a_node()
    if address != "auto":
        _probe(address)
    advice = "Cannot join Ray ({}). Run this on a node of a running cluster, with the cluster's token."
    with _initialised(address, advice, {}):
        yield


@contextmanager
def _initialised(address: str, advice: str, options: dict[str, Any]) -> Iterator[None]:
    check_ray()
    import ray
    from ray._private import worker

    with _replaced(worker, "print_to_stdstream", _log_rays_output):
        try:
            try:
                ray.init(
                    address, log_to_driver=wanted_level() is not None, logging_level=logging.ERROR, **options
                )
            except Exception as error:
                raise UsageError(advice.format(describe(error).splitlines()[0].rstrip("."))) from None
            yield
        finally:
            ray.shutdown()


def _log_rays_output(data: dict[str, Any], ignore_prefix: bool) -> None:
    """Ray would print its notices, such as that a worker died, on stdout, which belongs to the result."""
    source = "Ray" if data.get("pid") in ("raylet", "autoscaler") else f"Actor {data.get('pid')}"
    if source == "Ray" or wanted_level() is not None:
        print(*(f"({source}) {line}" for line in data["lines"]), sep="\n", file=sys.stderr)


def _probe(address: str) -> None:
    """Ray retries a dead address for many minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, ValueError, OverflowError):
        raise UsageError(
            f"No Ray cluster answers at {address}. Give its head's HOST:PORT, or auto."
        ) from None


def _not_a_node() -> UsageError:
    return UsageError(
        "A ray:// client is not a node of the cluster, and the journal must live on one. "
        "Use `ray job submit -- ray-agents ask …` instead."
    )


def _reload_settings() -> None:
    """Ray's native code keeps its settings and token from one connection to the next."""
    from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
