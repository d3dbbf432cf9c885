"""What an agent may use, what things cost, and what it has used."""

from __future__ import annotations

from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Limits:
    """What an agent or a run may use. None is no limit.

    Attributes:
        max_steps: Model turns, for each agent alone.
        max_tool_calls: Tool calls, for each agent alone.
        max_cost: Dollars, with descendants.
        timeout: Seconds, with descendants.
    """

    max_steps: int | None = None
    max_tool_calls: int | None = None
    max_cost: float | None = None
    timeout: float | None = None

    def over(self, defaults: Limits) -> Limits:
        """These limits, with the unset ones taken from `defaults`."""
        return Limits(**vars(defaults) | {k: v for k, v in vars(self).items() if v is not None})


def closing_seconds(timeout: float | None) -> float:
    """The part of an agent's time that is kept for its last call."""
    return min(0.25 * (timeout or 0), 90)


@dataclass(frozen=True)
class RateLimit:
    """What a provider allows, for all the agents and runs of one `Researcher` together.

    Attributes:
        requests_per_minute: Calls are spaced evenly to keep to it.
        tokens_per_minute: Input and output together.
        concurrency: Calls at once.
    """

    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    concurrency: int | None = None


@dataclass(frozen=True)
class Tokens:
    """One call's token counts.

    Attributes:
        input: All of the request, the cached and cache-written tokens included.
        output: All of the reply, reasoning included.
        cached: Input that was read from the provider's cache.
        cache_written: Input that was written to it.
    """

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_written: int = 0


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens.

    Attributes:
        input: For the request.
        output: For the reply.
        cached: For cache reads. None costs as input.
        cache_written: For cache writes. None costs as input.
        tiers: In rising order: a number of input tokens, and the price of a call with more.
    """

    input: float
    output: float
    cached: float | None = None
    cache_written: float | None = None
    tiers: tuple[tuple[int, Price], ...] = ()

    def at(self, input_tokens: int) -> Price:
        """Return the tier for a call with `input_tokens`."""
        return next((price for start, price in reversed(self.tiers) if input_tokens > start), self)

    def of(self, tokens: Tokens) -> float:
        """Return the dollars that a call with these `tokens` costs."""
        price = self.at(tokens.input)
        cached = price.input if price.cached is None else price.cached
        written = price.input if price.cache_written is None else price.cache_written
        fresh = max(0, tokens.input - tokens.cached - tokens.cache_written)
        inputs = fresh * price.input + tokens.cached * cached + tokens.cache_written * written
        return (inputs + tokens.output * price.output) / 1e6

    def worst(self, input_tokens: int, output_tokens: int) -> float:
        """Return the most that `input_tokens` and `output_tokens` can cost, whatever the cache does."""
        price = self.at(input_tokens)
        dearest = max(price.input, price.cached or 0, price.cache_written or 0)
        return (input_tokens * dearest + output_tokens * price.output) / 1e6


FREE = Price(0, 0)


def dollars(amount: float | None, unconfirmed: float = 0.0) -> str:
    """For people. `unconfirmed` is the part of `amount` that is only a worst case."""
    if amount is None:
        return "-"
    if unconfirmed:
        return f"{dollars(abs(round(amount - unconfirmed, 9)))} + at most {dollars(unconfirmed)} unconfirmed"
    return f"${amount:.2f}" if amount >= 1 or not amount else f"${amount:.4f}"


@dataclass
class Usage:
    """What an agent or a run has used, counting extraction, compaction and paid tools.

    Attributes:
        steps: Model turns.
        tool_calls: Tool calls that were started.
        input_tokens: Sent to models, the cached ones included.
        cached_tokens: Read from providers' caches.
        output_tokens: Written by models.
        cost_usd: Dollars.
        unconfirmed_cost_usd: The part of `cost_usd` that is a worst case, for lost or uncounted replies.
        estimated_calls: Replies that came without token counts.
    """

    steps: int = 0
    tool_calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    unconfirmed_cost_usd: float = 0.0
    estimated_calls: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))
