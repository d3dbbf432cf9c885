"""A response's `usage`: tokens, and dollars split as the Agent API splits them."""

from collections import Counter
from typing import Any

from ray_agents.core import events as ev
from ray_agents.core.budget import FREE, Usage
from ray_agents.core.specs import RunSpec

_BILLING_NAMES = {"search": "search_web", "run_code": "sandbox"}


class Bill:
    def __init__(self, spec: RunSpec) -> None:
        self._prices = {model.name: model.price or FREE for model in spec.models.values()}
        self._models: dict[tuple[str, str], str] = {}  # by reservation; empty for a paid tool
        self._calls: Counter[str] = Counter()
        self._input_cost = self._output_cost = self._tools_cost = 0.0
        self._cache_written = 0

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.ToolStarted(call=call):
                self._calls[_BILLING_NAMES.get(call.name, call.name)] += 1
            case ev.Reserved():
                self._models[event.agent, event.id] = event.model
            case ev.Settled(tokens=tokens, cost=cost):
                if not (price := self._prices.get(self._models.pop((event.agent, event.id), ""))):
                    self._tools_cost += cost
                    return
                # A lost reply has no counts, and all of its worst case is put down to input.
                output = min(cost, tokens.output * price.at(tokens.input).output / 1e6) if tokens else 0.0
                self._output_cost += output
                self._input_cost += cost - output
                self._cache_written += tokens.cache_written if tokens else 0

    def usage(self, used: Usage) -> dict[str, Any]:
        return {
            "input_tokens": used.input_tokens,
            "output_tokens": used.output_tokens,
            "total_tokens": used.input_tokens + used.output_tokens,
            "input_tokens_details": {  # under both APIs' names
                **dict.fromkeys(("cached_tokens", "cache_read_input_tokens"), used.cached_tokens),
                **dict.fromkeys(("cache_write_tokens", "cache_creation_input_tokens"), self._cache_written),
            },
            "output_tokens_details": {"reasoning_tokens": 0},  # they are in output_tokens, but not told apart
            "tool_calls_details": {name: {"invocation": count} for name, count in self._calls.items()},
            "cost": {
                "currency": "USD",
                "input_cost": self._input_cost,
                "output_cost": self._output_cost,
                "tool_calls_cost": self._tools_cost,
                "total_cost": used.cost_usd,
                "unconfirmed_cost": used.unconfirmed_cost_usd,  # the part of that which is an upper bound
            },
        }
