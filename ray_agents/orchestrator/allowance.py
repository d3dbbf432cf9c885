"""How a team's money is divided: what is kept for later stages, and how many researchers the rest carries."""

import math
from collections import defaultdict

from ray_agents.core.budget import FREE, Price
from ray_agents.core.meter import ENOUGH_OUTPUT
from ray_agents.core.progress import Progress
from ray_agents.core.specs import USER, RunSpec
from ray_agents.core.text import byte_size
from ray_agents.orchestrator.spawn import latest_end
from ray_agents.orchestrator.state import RunState

MERGE_SHARE = 0.10  # of the cap, held back for the merge when a plan says nothing else
TOOL_BYTES = 500  # about what one tool's schema adds to a request
STEP_OUTPUT = 300  # tokens, of a step that only calls tools
REPORT_OUTPUT = 1024


def kept_money(run: RunSpec, share: float) -> float:
    """That share of the cap, raised under a tiny cap to what a merger's one call needs."""
    if (cap := run.level.limits.max_cost) is None:
        return 0.0
    if share < MERGE_SHARE:
        return share * cap
    least = (run.models["main"].price or FREE).worst(_prompt_bytes(run, "merger") + 1000, 256)
    return max(share * cap, min(least, cap / 2))


def least_useful(run: RunSpec) -> float:
    """What a researcher needs to take a step or two and still report."""
    return 2 * (run.models["main"].price or FREE).worst(_request_bytes(run), 256)


def affordable(state: RunState, count: int, keep: float, steps: int) -> int:
    """How many more researchers can reach an answer. Those that did tell what that takes."""
    run, progress = state.run, state.progress
    started = [a for a in progress.agents.values() if a.spec.parent == USER and run.gives_evidence(a.spec)]
    done = [agent for agent in started if agent.status == "completed" and agent.usage.steps]
    if _ran_the_cap_out(state, keep) or (done and not _time_for_another_wave(state, keep)):
        return 0
    if math.isinf(room := state.ledger.room(USER) - kept_money(run, keep)):
        return count
    price = _dearest_price(run)
    if done:
        costs = costs_with_descendants(progress)
        cost = max(costs[agent.spec.id] for agent in done)
        holdback = max(state.plan.holdbacks.get(agent.spec.id, 0.0) for agent in done)
    else:
        cost, holdback = _estimate(run, price, steps)
    # Each keeps the worst case of its last call back. Their steps can take turns with one reservation.
    room -= holdback + price.worst(0, ENOUGH_OUTPUT)
    each = min(cost + holdback, run.roles[run.role or "researcher"].max_cost or math.inf)
    carried = int(room / each) if each else count
    return min(count, max(carried, 0 if started else 1))


def costs_with_descendants(progress: Progress) -> dict[str, float]:
    costs: defaultdict[str, float] = defaultdict(float)
    for id, agent in reversed(progress.agents.items()):  # children come after their parents
        costs[id] += agent.usage.cost_usd
        costs[agent.spec.parent] += costs[id]
    return costs


def _ran_the_cap_out(state: RunState, keep: float) -> bool:
    """What such a wave leaves is only the slack of its worst cases, and its costs tell nothing."""
    if not (wave := state.plan.last_wave) or wave.keep > keep:
        return False
    agents = (state.progress.agents[id] for id in wave.agents)
    return any(a.report and a.report.stop_reason == "max_cost" and not a.spec.limits.max_cost for a in agents)


def _time_for_another_wave(state: RunState, keep: float) -> bool:
    now = state.progress.clock()
    return latest_end(state.run, keep) - now > now - state.plan.wave_began


def _estimate(run: RunSpec, price: Price, steps: int) -> tuple[float, float]:
    """What a researcher spends if each step adds a full search, and what it then keeps for its last call."""
    level, first = run.level, _request_bytes(run) // 4
    steps = min(steps, level.limits.max_steps or steps)
    contexts = [first + step * level.search_tokens for step in range(steps + 1)]
    cost = sum(price.worst(size, STEP_OUTPUT) for size in contexts) + price.worst(0, REPORT_OUTPUT)
    # Text that the model has not counted yet is reserved at a token a byte, for this step and the next.
    return cost, price.worst(contexts[-1] + 6 * level.search_tokens, REPORT_OUTPUT)


def _dearest_price(run: RunSpec) -> Price:
    prices = [
        model.price or FREE for key, model in run.models.items() if key not in ("small", "fallback", "check")
    ]
    return max(prices, key=lambda price: price.worst(10, 1))


def _request_bytes(run: RunSpec) -> int:
    return _prompt_bytes(run, run.role or "researcher") + TOOL_BYTES * len(run.level.tools)


def _prompt_bytes(run: RunSpec, role: str) -> int:
    return byte_size(run.level.prompts["system"] + run.roles[role].instructions + run.question)
