"""A middleware in twenty lines: it refuses a repeated search, and nudges an agent that never reads a page."""

from ray_agents import Hit, Message, Middleware, ToolOutput, ask
from ray_agents.testing import ScriptedModel, call


class Coach(Middleware):
    async def call_tool(self, agent, call, proceed):
        earlier = [other for other in agent.state.calls.values() if other.id != call.id]
        if call.name == "search" and any(other.arguments == call.arguments for other in earlier):
            return ToolOutput("You made that search already. Try other words.", failed=True)
        return await proceed(call)

    async def rewrite(self, agent, history):
        used = [call.name for call in agent.state.calls.values()]
        nudged = any(message.tag == "coach" for message in history)  # state lives in the history, not on self
        if used.count("search") >= 2 and "fetch_url" not in used and not nudged:
            return (*history, Message("user", "Snippets can mislead. Read the best page.", tag="coach"))
        return history


class Wiki:
    """Stands in for the web, so that this runs offline."""

    name = "wiki"

    async def search(self, query):
        return [Hit("https://wiki.example/ness", "Port Ness", "The light was first lit in 1862.")]


search = call("search", query="Port Ness light")
model = ScriptedModel([search, search, "In 1862 [1]."])
# `...` stands for the level's own middleware.
result = ask("When was it lit?", model=model, search=[Wiki()], middleware=[..., Coach()], inline=True)

for message in model.requests[-1].messages[-2:]:
    print(f"{message.role}: {message.text}")
print(result.answer)
