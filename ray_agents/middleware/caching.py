"""Keeping an agent's requests on the provider's prompt cache."""

import asyncio
import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, replace

from ray_agents.core.agent import Agent, CallModel, Middleware
from ray_agents.core.answer import fault_in
from ray_agents.core.errors import OverBudget, UsageError
from ray_agents.core.events import Stored
from ray_agents.core.host import Claim
from ray_agents.core.messages import Reply, Request
from ray_agents.core.meter import request_bytes

SHORTEST_PREFIX = 1024  # tokens; providers cache nothing shorter
AGENTS_PER_KEY = 3  # OpenAI serves a key from one machine, up to about 15 requests a minute
# After the other limits there is money or time for one more call only, and that must be the answer.
_ROOM_FOR_TWO_CALLS = ("max_steps", "max_tool_calls", "stalled")


@dataclass(frozen=True)
class Caching(Middleware):
    """Has the closing call, compaction and agents of one role read the cache. List it last.

    It does nothing for a model that has no price for cached input.

    Args:
        head_start: Seconds for which agents with the same prompt wait for the first of them to cache it.
    """

    head_start: float = 3.0

    def __post_init__(self) -> None:
        if not isinstance(self.head_start, int | float) or not 0 <= self.head_start <= 60:
            raise UsageError(f"Caching's head_start must be 0 to 60 seconds, not {self.head_start!r}.")

    async def call_model(self, agent: Agent, request: Request, proceed: CallModel) -> Reply:
        if not uses_cache(agent):
            return await proceed(request)
        request = sharing_prefix(agent, request)
        if request.shared and not agent.state.replies:
            return await self._first_step(agent, request, proceed)
        if _closing_would_miss(agent, request):
            # To the meter this is one more step, so the money for the call below stays held back.
            with suppress(OverBudget):
                reply = await proceed(replace(request, use_tools=True, output_schema=None, final=True))
                if not (reply.truncated or fault_in(agent, reply.message)):
                    return reply
        return await proceed(request)

    async def _first_step(self, agent: Agent, request: Request, proceed: CallModel) -> Reply:
        """A prefix can be read only once a request has written it, so one agent goes ahead."""
        route = request.cache_key if agent.model.provider in ("openai", "azure") else ""
        prefix = repr((agent.model.name, route, request.tools, request.system[: request.shared]))
        key = f"cached:{hashlib.sha256(prefix.encode(errors='replace')).hexdigest()[:24]}"
        if await agent.host.ask(Claim(key)):
            return await proceed(request)
        timer = asyncio.get_running_loop().call_later(self.head_start, agent.emit, Stored(key, True))
        try:
            return await proceed(request)
        finally:
            timer.cancel()
            agent.emit(Stored(key, True))


def uses_cache(agent: Agent) -> bool:
    price = agent.model.price
    return bool(price and price.cached is not None) and any(isinstance(m, Caching) for m in agent.middleware)


def sharing_prefix(agent: Agent, request: Request) -> Request:
    """Agents of one role differ only in the last paragraph of their system prompt, which has their id."""
    numbered = re.fullmatch(r"(.+)-(\d+)", agent.id)
    size = request_bytes(replace(request, messages=())) // 4
    if not numbered or agent.spec.answers or size < SHORTEST_PREFIX:
        return request
    group = f"{numbered[1]}/{(int(numbered[2]) - 1) // AGENTS_PER_KEY}"
    return replace(request, shared=max(0, request.system.rfind("\n\n")), cache_key=f"{agent.run.id}/{group}")


def _closing_would_miss(agent: Agent, request: Request) -> bool:
    """Forbidding tools voids Claude's cached messages, and adding a schema voids anyone's."""
    state = agent.state
    return (
        state.closing in _ROOM_FOR_TWO_CALLS
        and bool(request.tools)
        and ("claude" in agent.model.name or request.output_schema is not None)
        and state.measured.model == agent.model.name
        and state.measured.tokens >= SHORTEST_PREFIX
        and len(request.messages) > len(state.history)  # it has not been shrunk
    )
