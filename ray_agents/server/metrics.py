"""What one server reports to Prometheus. Each replica counts its own runs, so their figures add up."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ray_agents.core.result import Result

_SECONDS = (1, 5, 15, 60, 300, 900, 3600, 10800)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(name, about, labels, "ray_agents", registry=registry)

        def gauge(name: str, about: str) -> Gauge:
            return Gauge(name, about, (), "ray_agents", registry=registry)

        self.started = counter("runs_started", "Runs that callers started.")
        self.taken_over = counter("runs_taken_over", "Background runs that were resumed here.")
        self.active = gauge("runs_active", "Runs that this server drives, with those that wait.")
        self.waiting = gauge("runs_waiting", "Runs that wait for a person.")
        self.journal_up = gauge("journal_up", "1 if the journal answered when it was last asked.")
        self.errors = counter("errors", "Failures that are no HTTP error.", "kind")
        self.http_errors = counter("http_errors", "Replies with a status of 400 or more.", "status")
        self._finished = counter("runs_finished", "Runs that ended here.", "status", "stop_reason")
        self._spend = counter("spend_dollars", "The cost of runs that ended here.")
        self._unconfirmed = counter("unconfirmed_spend_dollars", "The part of that which is an upper bound.")
        self._seconds = Histogram(
            "run_seconds", "How long runs worked.", (), "ray_agents", registry=registry, buckets=_SECONDS
        )
        for kind in ("run_failed", "agent_failed", "run_interrupted", "takeover_failed"):
            self.errors.labels(kind)

    def finished(self, result: Result) -> None:
        self._finished.labels(result.status, result.stop_reason).inc()
        self._spend.inc(result.usage.cost_usd)
        self._unconfirmed.inc(result.usage.unconfirmed_cost_usd)
        self._seconds.observe(result.seconds)
        self.errors.labels("run_failed").inc(result.status == "failed")
        self.errors.labels("agent_failed").inc(sum(agent.status == "failed" for agent in result.agents))

    def text(self) -> bytes:
        return generate_latest(self._registry)


class CountErrors:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app = app
        self.errors = metrics.http_errors

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] >= 400:
                self.errors.labels(message["status"]).inc()
            await send(message)

        try:
            await self.app(scope, receive, counted)
        except Exception:
            self.errors.labels(500).inc()
            raise
