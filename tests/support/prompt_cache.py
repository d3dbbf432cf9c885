"""Makes a `ModelServer`'s script report cache reads and writes by the providers' rules.

    with ModelServer(cache := PromptCache(script)) as server: ...
    cache.bills  # a Bill for each request

Claude: the prefix is tools, system, messages. A changed tool_choice, thinking or output_config voids the
messages. Only marked prefixes are written, and a mark looks back 20 blocks for one to read.
OpenAI, from GPT-5.6: the last block is marked unless the mode is explicit, and any prefix that was marked
can be read, under the same key, tools and output format.
Chat Completions, as at Google and DeepSeek: any common prefix is read, and nothing is charged for a write.

A prefix has 1,024 tokens at least, and can be read once its request has been answered. Nothing expires.
A token is four bytes.
"""

import hashlib
import json
from dataclasses import dataclass, replace

from tests.support.model_server import Answer, Call, Turn

SHORTEST = 1024
_MARKS = ("cache_control", "prompt_cache_breakpoint")


@dataclass
class Bill:
    turn: Turn
    input: int
    cached: int
    written: int


class PromptCache:
    def __init__(self, script):
        self.script, self.bills, self._stored = script, [], set()

    def __call__(self, turn):
        digest, size, prefixes, marks = hashlib.sha256(turn.model.encode()), 0, [], []
        for setting, block in _BLOCKS[turn.protocol](turn.body):
            if any(mark in block for mark in _MARKS):
                marks.append(len(prefixes))
            plain = {key: value for key, value in block.items() if key not in _MARKS}
            digest.update(json.dumps([setting, plain]).encode())
            size += _bytes(plain)
            prefixes.append((size // 4, digest.hexdigest()))
        readable = everything = range(len(prefixes))
        if turn.protocol == "messages":
            marks += everything[-1:] if "cache_control" in turn.body else []
            assert len(marks) <= 4
            readable = [n for mark in marks for n in range(max(0, mark - 20), mark + 1)]
        elif turn.protocol == "responses":
            explicit = turn.body.get("prompt_cache_options", {}).get("mode") == "explicit"
            marks += [] if explicit else everything[-1:]
            readable = range(max(marks, default=-1) + 1)
        else:
            marks = everything
        cached = max((prefixes[n][0] for n in readable if prefixes[n][1] in self._stored), default=0)
        kept = [prefixes[n] for n in marks if prefixes[n][0] >= SHORTEST]
        written = 0 if turn.protocol == "chat" else max([cached, *(tokens for tokens, _ in kept)]) - cached
        entry = self.script(turn)
        if isinstance(entry, str | Call | list):
            calls = [entry] if isinstance(entry, Call) else entry
            entry = Answer(entry) if isinstance(entry, str) else Answer(calls=calls)
        if not isinstance(entry, Answer):  # a fault
            return entry
        self._stored.update(key for _, key in kept)
        self.bills.append(Bill(turn, size // 4, cached, written))
        return replace(entry, input=size // 4, cached=cached, written=written)


def _bytes(data):
    if isinstance(data, dict | list):
        return sum(map(_bytes, data.values() if isinstance(data, dict) else data))
    return len(str(data).encode())


def _parts(content):
    return [{"text": content}] if isinstance(content, str) else content or []


def _messages(body):
    yield from ((None, block) for block in [*body.get("tools", ()), *_parts(body.get("system"))])
    settings = [body.get(key) for key in ("tool_choice", "thinking", "output_config")]
    for message in body["messages"]:
        yield from (([settings, message["role"]], block) for block in _parts(message["content"]))


def _responses(body):
    settings = [body.get(key) for key in ("prompt_cache_key", "text", "reasoning")]
    yield from ((settings, block) for block in [*body.get("tools", ()), *_parts(body.get("instructions"))])
    for item in body["input"]:
        yield from (([settings, item.get("role")], block) for block in _parts(item.get("content")) or [item])


def _chat(body):
    settings = body.get("response_format")
    yield from ((settings, block) for block in [*body.get("tools", ()), *body["messages"]])


_BLOCKS = {"messages": _messages, "responses": _responses, "chat": _chat}
