"""The model that every contender calls: Chat Completions on loopback, with a fixed delay.

It asks for the `lookup` tool until the request holds STEPS - 1 results, and then answers. It never parses
a request, so that it takes little of the CPU that it shares with the contenders.
"""

import asyncio
import json
import re
import resource
import socket
import sys

from aiohttp import web

TOOL_RESULT = re.compile(rb'"role": ?"tool"')
STREAMED = re.compile(rb'"stream": ?true')


def serve(steps: int, delay: float) -> None:
    calls = 0

    async def complete(request: web.Request) -> web.Response:
        nonlocal calls
        body = await request.read()
        calls += 1
        step = len(TOOL_RESULT.findall(body))
        message: dict = {"role": "assistant", "content": "The answer is forty-two, by all nine records."}
        if calling := step < steps - 1 and b'"lookup"' in body and b"Your id is merger" not in body:
            function = {"name": "lookup", "arguments": json.dumps({"query": f"record {step}"})}
            call = {"index": 0, "id": f"call_{calls}", "type": "function", "function": function}
            message = {"role": "assistant", "content": None, "tool_calls": [call]}
        size = len(body) // 5
        usage = {"prompt_tokens": size, "completion_tokens": 20, "total_tokens": size + 20}
        head = {"id": f"chat_{calls}", "object": "chat.completion", "created": 1, "model": "mock"}
        end = {"index": 0, "finish_reason": "tool_calls" if calling else "stop"}
        await asyncio.sleep(delay)
        if not STREAMED.search(body):
            return web.json_response(head | {"choices": [end | {"message": message}], "usage": usage})
        deltas = (
            [message] if calling else [{"content": word} for word in re.findall(r"\S+ ?", message["content"])]
        )
        chunks = [head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        chunks += [head | {"choices": [end | {"delta": {}}]}, head | {"choices": [], "usage": usage}]
        text = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
        return web.Response(text=text, content_type="text/event-stream")

    async def count(request: web.Request) -> web.Response:
        return web.json_response(calls)

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    app = web.Application(client_max_size=2**26)
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/calls", count)])
    listener = socket.create_server(("127.0.0.1", 0), backlog=16384)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    web.run_app(app, sock=listener, backlog=16384, print=None, access_log=None)


if __name__ == "__main__":
    serve(int(sys.argv[1]), float(sys.argv[2]))
