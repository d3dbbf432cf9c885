"""Prices and context windows, from the table that ships inside genai-prices. Nothing is fetched."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from ray_agents.core.budget import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_TABLES = {"bedrock": "aws", "vertex": "google"}  # where the table has another name than we do
_RATES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")  # in Price's order


def listed(provider: str, model: str) -> tuple[Price | None, int | None]:
    """A model's price and context window, as far as the table knows them."""
    from genai_prices.data_snapshot import get_snapshot

    if provider == "vertex":
        model = model.removeprefix("google/")
    try:
        _, info = get_snapshot().find_provider_model(model, None, _TABLES.get(provider, provider), None)
    except LookupError:
        return None, None
    return _price(info), info.context_window


def _price(info: "ModelInfo") -> Price | None:
    # A cap must hold whenever the run happens, so each rate is the dearest of the day.
    today = datetime.now(UTC)
    day = [
        info.get_prices(today.replace(hour=hour, minute=minute)) for hour in range(24) for minute in (0, 30)
    ]
    rates = [[rate for prices in day if (rate := vars(prices).get(key)) is not None] for key in _RATES]
    if not (rates[0] and rates[1]):
        return None
    starts = sorted(
        {tier.start for column in rates for rate in column for tier in getattr(rate, "tiers", ())}
    )

    def above(start: int, tiers: tuple[tuple[int, Price], ...] = ()) -> Price:
        input, output, cached, written = (max((_at(r, start) for r in c), default=None) for c in rates)
        return Price(input or 0, output or 0, cached, written, tiers)

    return above(-1, tuple((start, above(start)) for start in starts))


def _at(rate: Any, start: int) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(rate, "base", rate))
