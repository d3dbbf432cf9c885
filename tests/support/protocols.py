"""The server's side of the three model protocols, for `model_server`. It shares no code with the client."""

import json
import re


class Rejected(Exception):
    def __init__(self, message, code=None):
        super().__init__(message)
        self.code = code


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())


def _pieces(text):
    """Up to eight fragments."""
    size = max(8, len(text) // 8 + 1)
    return [text[start : start + size] for start in range(0, len(text), size)]


class Chat:
    name = "chat"

    def error(self, status, message, code):
        kind = "server_error" if status >= 500 else "requests" if status == 429 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def overflow(self, size, window):
        message = f"This model's maximum context length is {window} tokens. However, you sent {size} tokens."
        return Rejected(message, "context_length_exceeded")

    def read(self, body):
        system = "\n".join(_text(m["content"]) for m in body["messages"] if m["role"] == "system")
        messages = [
            {
                "role": m["role"],
                "text": _text(m.get("content")),
                "calls": [
                    (c["id"], c["function"]["name"], c["function"]["arguments"])
                    for c in m.get("tool_calls", ())
                ],
                "call_id": m.get("tool_call_id"),
                "reasoning": m.get("reasoning_content", ""),
            }
            for m in body["messages"]
            if m["role"] != "system"
        ]
        tools = [tool["function"]["name"] for tool in body.get("tools", ())]
        return system, messages, tools, body.get("tool_choice") != "none"

    def write(self, answer, model, signature):
        message = {"role": "assistant", "content": answer.text or None}
        if answer.reasoning:
            message["reasoning_content"] = answer.reasoning
        if answer.calls:
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.text}}
                for call in answer.calls
            ]
        finish = "length" if answer.truncated else "tool_calls" if answer.calls else "stop"
        choice = {
            "index": 0,
            "message": message,
            "finish_reason": "content_filter" if answer.refused else finish,
        }
        reply = {
            "id": "chat_1",
            "object": "chat.completion",
            "created": 0,
            "model": model,
            "choices": [choice],
        }
        if answer.usage:
            reply["usage"] = {
                "prompt_tokens": answer.input,
                "completion_tokens": answer.output,
                "total_tokens": answer.input + answer.output,
                "prompt_tokens_details": {"cached_tokens": answer.cached},
            }
        return reply

    def events(self, reply, body):
        head = {"id": "chat_1", "object": "chat.completion.chunk", "created": 0, "model": reply["model"]}
        choice = reply["choices"][0]
        deltas = [{"role": "assistant"}]
        for key in ("reasoning_content", "content"):
            deltas += [{key: piece} for piece in _pieces(choice["message"].get(key) or "")]
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            start = call | {"index": index, "function": call["function"] | {"arguments": ""}}
            rest = [
                {"index": index, "function": {"arguments": p}} for p in _pieces(call["function"]["arguments"])
            ]
            deltas += [{"tool_calls": [fragment]} for fragment in (start, *rest)]
        for delta in deltas:
            yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        if "usage" in reply and body.get("stream_options", {}).get("include_usage"):
            yield head | {"choices": [], "usage": reply["usage"]}
        yield "[DONE]"


class Responses:
    name = "responses"
    error = Chat.error

    def overflow(self, size, window):
        return Rejected("Your input exceeds the context window of this model.", "context_length_exceeded")

    def read(self, body):
        system, messages, kind = body.get("instructions", ""), [], None
        for item in body["input"]:
            if item.get("role") == "developer":
                system += _text(item["content"])
                continue
            previous, kind = kind, item.get("type", "message")
            if kind == "function_call_output" or item.get("role") == "user":
                if previous == "reasoning":
                    raise Rejected("A reasoning item was provided without its required following item.")
                role, content = ("user", item["content"]) if "role" in item else ("tool", item["output"])
                messages.append({"role": role, "text": _text(content), "call_id": item.get("call_id")})
                continue
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "text": "", "calls": [], "reasoning": ""})
            if kind == "function_call":
                messages[-1]["calls"].append((item["call_id"], item["name"], item["arguments"]))
            elif kind == "reasoning":
                messages[-1]["reasoning"] += item["encrypted_content"]
            else:
                messages[-1]["text"] += _text(item["content"])
        tools = [tool["name"] for tool in body.get("tools", ())]
        return system, messages, tools, body.get("tool_choice") != "none"

    def write(self, answer, model, signature):
        output = []
        if answer.reasoning:
            output.append(
                {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": answer.reasoning}
            )
        if answer.text:
            content = [{"type": "output_text", "text": answer.text, "annotations": []}]
            output.append(
                {
                    "type": "message",
                    "id": "msg_1",
                    "role": "assistant",
                    "status": "completed",
                    "content": content,
                }
            )
        for n, call in enumerate(answer.calls):
            output.append(
                {
                    "type": "function_call",
                    "id": f"fc_{n}",
                    "call_id": call.id,
                    "name": call.name,
                    "arguments": call.text,
                }
            )
        reply = {"id": "resp_1", "object": "response", "model": model, "status": "completed", "error": None}
        reply |= {"created_at": 0, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        if answer.truncated or answer.refused:
            reason = "content_filter" if answer.refused else "max_output_tokens"
            reply |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        if answer.usage:
            reply["usage"] = {
                "input_tokens": answer.input,
                "output_tokens": answer.output,
                "total_tokens": answer.input + answer.output,
                "input_tokens_details": {
                    "cached_tokens": answer.cached,
                    "cache_write_tokens": answer.written,
                },
                "output_tokens_details": {"reasoning_tokens": 0},
            }
        return reply | {"output": output}

    def events(self, reply, body):
        for n, (kind, fields) in enumerate(self._events(reply)):
            yield {"type": f"response.{kind}", "sequence_number": n, **fields}

    def _events(self, reply):
        yield "created", {"response": reply | {"status": "in_progress", "output": [], "usage": None}}
        for index, item in enumerate(reply["output"]):
            blank = {"content": [], "arguments": "", "encrypted_content": ""}
            begun = {key: blank.get(key, value) for key, value in item.items()}
            yield "output_item.added", {"output_index": index, "item": begun}
            for part in item.get("content", ()):
                place = {"output_index": index, "item_id": item["id"], "content_index": 0}
                yield "content_part.added", place | {"part": part | {"text": ""}}
                for piece in _pieces(part["text"]):
                    yield "output_text.delta", place | {"delta": piece, "logprobs": []}
            yield "output_item.done", {"output_index": index, "item": item}
        yield reply["status"], {"response": reply}


class Messages:
    name = "messages"

    def error(self, status, message, code):
        kinds = {400: "invalid_request", 401: "authentication", 429: "rate_limit", 529: "overloaded"}
        return {"type": "error", "error": {"type": kinds.get(status, "api") + "_error", "message": message}}

    def overflow(self, size, window):
        return Rejected(f"prompt is too long: {size} tokens > {window} maximum")

    def read(self, body):
        messages = []
        for message in body["messages"]:
            blocks = message["content"]
            blocks = [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
            if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
                raise Rejected("text content blocks must be non-empty")
            if message["role"] == "assistant":
                calls = [
                    (b["id"], b["name"], json.dumps(b["input"])) for b in blocks if b["type"] == "tool_use"
                ]
                if not all(re.fullmatch(r"[A-Za-z0-9_-]+", id) for id, _, _ in calls):
                    raise Rejected("tool_use.id: String should match pattern")
                reasoning = "".join(block.get("thinking", "") for block in blocks)
                messages.append(
                    {"role": "assistant", "text": _text(blocks), "calls": calls, "reasoning": reasoning}
                )
                continue
            for block in blocks:
                if block["type"] == "tool_result":
                    messages.append(
                        {"role": "tool", "text": _text(block["content"]), "call_id": block["tool_use_id"]}
                    )
                else:
                    messages.append({"role": "user", "text": block["text"]})
        if messages[-1]["role"] == "assistant":
            raise Rejected("The conversation must end with a user message.")
        tools = [tool["name"] for tool in body.get("tools", ())]
        return _text(body.get("system")), messages, tools, body.get("tool_choice") != {"type": "none"}

    def write(self, answer, model, signature):
        content = []
        if answer.reasoning:
            content.append({"type": "thinking", "thinking": answer.reasoning, "signature": signature})
        if answer.text:
            content.append({"type": "text", "text": answer.text})
        for call in answer.calls:
            try:
                input = json.loads(call.text)
            except ValueError:
                input = call.text
            content.append({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
        stop = "max_tokens" if answer.truncated else "tool_use" if answer.calls else "end_turn"
        reply = {"id": "msg_1", "type": "message", "role": "assistant", "model": model, "content": content}
        if answer.usage:
            reply["usage"] = {
                "input_tokens": answer.input - (answer.cached or 0) - answer.written,
                "cache_creation_input_tokens": answer.written,
                "cache_read_input_tokens": answer.cached,
                "output_tokens": answer.output,
            }
        return reply | {"stop_reason": "refusal" if answer.refused else stop}

    def events(self, reply, body):
        usage = reply.get("usage")
        opening = {"content": [], "stop_reason": None, "usage": usage and usage | {"output_tokens": 1}}
        yield {"type": "message_start", "message": reply | opening}
        yield {"type": "ping"}
        for index, block in enumerate(reply["content"]):
            if block["type"] == "tool_use":
                text = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
                start = block | {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in _pieces(text)]
            else:
                keys = [key for key in block if key != "type"]
                start = block | dict.fromkeys(keys, "")
                deltas = [
                    {"type": f"{key}_delta", key: piece} for key in keys for piece in _pieces(block[key])
                ]
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        closing = usage and {"output_tokens": usage.get("output_tokens")}
        yield {"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}, "usage": closing}
        yield {"type": "message_stop"}


PROTOCOLS = {"chat/completions": Chat(), "responses": Responses(), "messages": Messages()}
