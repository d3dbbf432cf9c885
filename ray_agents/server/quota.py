"""Whether a key can afford one more run. The orchestrator then holds each of its calls to the limit."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from ray_agents.config.extensions import require_prices
from ray_agents.config.models import resolve_models
from ray_agents.config.options import Settings
from ray_agents.core.budget import FREE, dollars
from ray_agents.core.specs import Level
from ray_agents.core.text import byte_size
from ray_agents.journal import spending
from ray_agents.server.errors import Refusal
from ray_agents.server.keys import ApiKey

TOOL_BYTES = 1000  # about what a tool's schema and guide add to a request
LEAST_OUTPUT = 256  # tokens


def within_limit(
    key: ApiKey, books: spending.Spending, settings: Settings, question: str, options: dict[str, Any]
) -> dict[str, Any]:
    """A run's options, with a cap that the key can pay. Raises a 429 if that buys no two short calls."""
    period, left = min(books.left(key.name).items(), key=lambda pair: pair[1])
    if left == float("inf"):
        return options
    level: Level = options["effort"]
    chosen = settings.model_copy(update={name: v for name, v in options.items() if name.endswith("model")})
    models = resolve_models(chosen, level, ()).specs
    require_prices(models.values())
    size = byte_size(level.prompts["system"] + options["instructions"] + question) + TOOL_BYTES * len(
        level.tools
    )
    if left <= 2 * (models["main"].price or FREE).worst(size, LEAST_OUTPUT):
        raise _refusal(key, period, left)
    if left >= (options.get("max_cost") or level.limits.max_cost or float("inf")):
        return options
    return options | {"max_cost": left, "labels": options["labels"] | {spending.CAPPED: "true"}}


def _refusal(key: ApiKey, period: str, left: float) -> Refusal:
    today = date.fromisoformat(spending.today())
    renewal = (
        today + timedelta(1) if period == "day" else (today.replace(day=1) + timedelta(32)).replace(day=1)
    )
    seconds = (datetime.combine(renewal, time(), UTC) - datetime.now(UTC)).total_seconds()
    limit = key.limits.per_day if period == "day" else key.limits.per_month
    message = (
        f"The key {key.name!r} has reached its spending limit of {dollars(limit)} a {period}: "
        f"{dollars(max(0.0, left))} is left, too little for a run. It renews on {renewal} at 00:00 UTC."
    )
    headers = {"Retry-After": str(max(1, round(seconds))), "x-should-retry": "false"}
    return Refusal(429, message, kind="insufficient_quota", headers=headers)
