"""The official SDKs as a second opinion: what each makes of a server's reply to our request."""

import json

from ray_agents.core.budget import Tokens


def read_by_sdk(name, url, body, strict=True):
    """The text, calls and tokens. With `strict`, a reply that does not fit the SDK's types is an error."""
    import anthropic
    import openai

    body = dict(body)
    stream = body.pop("stream", False)
    settings = {"api_key": "k", "max_retries": 0, "_strict_response_validation": strict}
    if name.startswith("anthropic"):
        with anthropic.Anthropic(base_url=url.removesuffix("/v1"), **settings) as client:
            return _messages(_ask(client.messages, body, stream, "get_final_message"))
    with openai.OpenAI(base_url=url, **settings) as client:
        if name.startswith("openai"):
            return _responses(_ask(client.responses, body, stream, "get_final_response"))
        return _chat(client.chat.completions, body, stream)


def _ask(api, body, stream, final):
    if not stream:
        return api.create(**body)
    with api.stream(**body) as events:
        return getattr(events, final)()


def _messages(reply):
    usage = reply.usage
    cached = usage.cache_read_input_tokens or 0
    return (
        "".join(block.text for block in reply.content if block.type == "text"),
        [(block.name, block.input) for block in reply.content if block.type == "tool_use"],
        Tokens(usage.input_tokens + cached, usage.output_tokens, cached),
    )


def _responses(reply):
    usage = reply.usage
    return (
        reply.output_text,
        [(item.name, json.loads(item.arguments)) for item in reply.output if item.type == "function_call"],
        Tokens(usage.input_tokens, usage.output_tokens, usage.input_tokens_details.cached_tokens),
    )


def _chat(api, body, stream):
    from openai.lib.streaming.chat import ChatCompletionStreamState

    if stream:  # by hand, as the SDK's own helper refuses tools that are not strict
        state = ChatCompletionStreamState()
        for chunk in api.create(**body, stream=True):
            state.handle_chunk(chunk)
    reply = state.current_completion_snapshot if stream else api.create(**body)
    message, usage = reply.choices[0].message, reply.usage
    return (
        message.content,
        [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or ()],
        Tokens(usage.prompt_tokens, usage.completion_tokens, usage.prompt_tokens_details.cached_tokens),
    )


def read_by_us(reply):
    return reply.message.text, [(call.name, call.arguments) for call in reply.message.calls], reply.tokens
