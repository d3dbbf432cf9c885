"""One contender in one process: `python contenders.py NAME VARIANT URL N`.

It warms up with one agent, prints `ready`, waits for a line, runs N agents at once, and prints the count of
answers. Each contender is a context that yields a function, which runs one agent and returns its answer.
"""

import asyncio
import gc
import json
import resource
import sys
from contextlib import asynccontextmanager

QUESTION = "Look up nine records, then answer."
INSTRUCTIONS = "You are a research agent."
PATIENCE = 600  # seconds. Under load, the peers would miss the 5 s that their SDK allows for connecting


async def lookup(query: str) -> str:
    """Look up a record."""
    return f"{query}: ".ljust(2048, "x")


@asynccontextmanager
async def ours(url, variant):
    from ray_agents import Researcher

    options = {"model": "chat/mock", "base_url": url, "price": "0.1,0.5", "tools": [lookup], "search": []}
    async with Researcher(stream=variant == "streamed", **options) as researcher:
        await researcher.warm()

        async def agent():
            return (await researcher.ask(QUESTION)).answer

        async def fan_out(n):
            result = await researcher.ask(QUESTION, effort="ultra", fanout=n, max_cost=n + 1)
            done = [a for a in result.agents if a.role == "researcher" and a.stop_reason == "answered"]
            return [result.answer] * len(done)

        if variant == "ultra":
            agent.many = fan_out
        yield agent


@asynccontextmanager
async def floor(url, variant):
    import aiohttp

    parameters = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
    tools = [{"type": "function", "function": {"name": "lookup", "parameters": parameters}}]
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

        async def agent():
            messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": QUESTION}]
            while True:
                body = {"model": "mock", "messages": messages, "tools": tools}
                async with session.post(f"{url}/chat/completions", json=body) as response:
                    messages.append(reply := (await response.json())["choices"][0]["message"])
                if not reply.get("tool_calls"):
                    return reply["content"]
                for call in reply["tool_calls"]:
                    result = await lookup(**json.loads(call["function"]["arguments"]))
                    messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})

        yield agent


def openai_client(url, variant):
    """As installed, or on the SDK's own aiohttp transport."""
    import openai

    transport = {"http_client": openai.DefaultAioHttpClient()} if variant == "best" else {}
    return openai.AsyncOpenAI(base_url=url, api_key="none", timeout=PATIENCE, **transport)


@asynccontextmanager
async def openai_agents(url, variant):
    import agents

    agents.set_tracing_disabled(True)
    async with openai_client(url, variant) as client:
        model = agents.OpenAIChatCompletionsModel("mock", client)
        made = agents.Agent("a", instructions=INSTRUCTIONS, model=model, tools=[agents.function_tool(lookup)])

        async def agent():
            return (await agents.Runner.run(made, QUESTION, max_turns=15)).final_output

        yield agent


@asynccontextmanager
async def pydantic_ai(url, variant):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async with openai_client(url, variant) as client:
        model = OpenAIChatModel("mock", provider=OpenAIProvider(openai_client=client))
        made = Agent(model, instructions=INSTRUCTIONS, tools=[lookup])

        async def agent():
            return (await made.run(QUESTION)).output

        yield agent


@asynccontextmanager
async def langchain(url, variant):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    async with openai_client(url, variant) as client:
        own = (
            {"root_async_client": client, "async_client": client.chat.completions}
            if variant == "best"
            else {}
        )
        model = ChatOpenAI(model="mock", base_url=url, api_key="none", timeout=PATIENCE, **own)
        made = create_agent(model, [lookup], system_prompt=INSTRUCTIONS)

        async def agent():
            return (await made.ainvoke({"messages": [("user", QUESTION)]}))["messages"][-1].content

        yield agent


@asynccontextmanager
async def agno(url, variant):
    from agno.agent import Agent
    from agno.models.openai import OpenAIChat

    async with openai_client(url, variant) as client:
        own = {"async_client": client} if variant == "best" else {}
        model = OpenAIChat(id="mock", base_url=url, api_key="none", timeout=PATIENCE, **own)
        made = Agent(model=model, instructions=INSTRUCTIONS, tools=[lookup], telemetry=False)

        async def agent():
            return (await made.arun(QUESTION)).content

        yield agent


async def main(name, variant, url, n):
    async with globals()[name.replace("-", "_")](url, variant) as agent:
        many = getattr(agent, "many", lambda n: asyncio.gather(*(agent() for _ in range(n))))
        await many(4 if name == "ours" else 1)  # ours has four actors to warm
        if variant == "best":  # as our actors do
            gc.freeze()
            gc.set_threshold(50_000, 20, 20)
        print("ready", flush=True)
        await asyncio.to_thread(sys.stdin.readline)
        print(sum("forty-two" in answer for answer in await many(n)), flush=True)
        await asyncio.to_thread(sys.stdin.readline)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    asyncio.run(main(*sys.argv[1:4], int(sys.argv[4])))
