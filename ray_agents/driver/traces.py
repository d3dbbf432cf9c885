"""Whether to trace, and where to. When tracing is off, OpenTelemetry is never imported."""

import asyncio
import os
import sys
from importlib.metadata import entry_points
from typing import Any

from ray_agents.core.errors import RayAgentsError, describe
from ray_agents.driver.run import Run

QUEUED_SPANS = 65_536  # the SDK's default of 2,048 would drop most of a large fan-out
_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}


class Traces:
    """Turns each run of a `Researcher` into one trace, by reading its events. Actors know nothing of it."""

    def __init__(self) -> None:
        self._own: Any = None  # the provider that the OTEL_* variables describe
        self._given_up = False
        self._tasks: set[asyncio.Task[None]] = set()

    def _configured(self) -> Any:
        if not (self._own or self._given_up) and (names := _exporter_names()):
            try:
                self._own = _provider(names)
            except Exception as error:  # the variables may be meant for other programs, so research goes on
                self._given_up = True
                install = "Run pip install 'ray-agents[otel]'." * isinstance(error, ImportError)
                print(f"Warning: traces are off. {describe(error)} {install}".strip(), file=sys.stderr)
        return self._own

    def follow(self, run: Run, since: float) -> None:
        """Trace what a run does from the time `since`, under the span that is current now."""
        if provider := _application_provider() or self._configured():
            from ray_agents.driver.spans import trace_run

            self._tasks.add(task := asyncio.create_task(trace_run(run, provider, since)))
            task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if own := self._own:
            self._own = None
            await asyncio.to_thread(own.shutdown)


def _setting(*names: str) -> str:
    return next(filter(None, (os.environ.get(f"OTEL_{name}", "").strip() for name in names)), "").lower()


def _application_provider() -> Any:
    if not (trace := sys.modules.get("opentelemetry.trace")) or not hasattr(trace, "get_tracer_provider"):
        return None  # or another thread is still importing it
    provider = trace.get_tracer_provider()
    return None if isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider) else provider


def _exporter_names() -> list[str]:
    has_endpoint = _setting("EXPORTER_OTLP_TRACES_ENDPOINT", "EXPORTER_OTLP_ENDPOINT")
    named = _setting("TRACES_EXPORTER") or ("otlp" if has_endpoint else "none")
    if _setting("SDK_DISABLED") == "true":
        return []
    return [name for name in map(str.strip, named.split(",")) if name not in ("", "none")]


def _provider(names: list[str]) -> Any:
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = Resource.create({"service.name": "ray-agents"})
    provider = TracerProvider(resource=resource)
    size = None if _setting("BSP_MAX_QUEUE_SIZE") else QUEUED_SPANS
    for exporter in [_exporter(name) for name in names]:
        provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=size))
    return provider


def _exporter(name: str) -> Any:
    if name == "otlp":
        protocol = _setting("EXPORTER_OTLP_TRACES_PROTOCOL", "EXPORTER_OTLP_PROTOCOL") or "http/protobuf"
        name = _EXPORTERS.get(protocol, protocol)
    for found in entry_points(group="opentelemetry_traces_exporter", name=name):
        return found.load()(out=sys.stderr) if name == "console" else found.load()()  # stdout is for results
    raise RayAgentsError(f"No exporter called {name} is installed. The `otel` extra has OTLP over HTTP.")
