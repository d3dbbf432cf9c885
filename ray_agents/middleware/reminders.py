"""Telling the model when a limit is near, so that it plans its own ending."""

from dataclasses import dataclass

from ray_agents.core.agent import Agent, Middleware
from ray_agents.core.budget import closing_seconds
from ray_agents.core.messages import Message


@dataclass(frozen=True)
class Reminders(Middleware):
    """Reminds once when a limit is down to `share` of itself, and again at the last step or tool call."""

    share: float = 0.25

    async def rewrite(self, agent: Agent, history: tuple[Message, ...]) -> tuple[Message, ...]:
        if not agent.state.steps or not agent.model.plans:
            return history
        limits = agent.spec.limits
        dollars = agent.run.level.limits.max_cost if limits.max_cost is None else limits.max_cost
        near = {}
        for unit, limit, left in (
            ("step", limits.max_steps, agent.steps_left),
            ("tool call", limits.max_tool_calls, agent.tool_calls_left),
        ):
            if limit and left <= max(2, self.share * limit):
                near[f"last {unit}" if left == 1 else unit] = f"{left:.0f} {unit}{'s' * (left != 1)}"
        # Dollars go faster as the context grows, and the last of them are held back, so warn sooner.
        if dollars and agent.dollars_left <= 2 * self.share * dollars:
            near["dollars"] = f"about ${agent.dollars_left:.3g}"
        seconds = agent.seconds_left - closing_seconds(limits.timeout)
        if limits.timeout and seconds <= self.share * limits.timeout:
            near["seconds"] = f"{max(0, seconds):.0f} seconds"
        if not near or not set(near).difference(*(m.tag.split(",") for m in history if m.tag)):
            return history
        text = agent.run.prompt("reminder", left=" and ".join(near.values()))
        return (*history, Message("user", text, tag=",".join(["reminder", *near])))
