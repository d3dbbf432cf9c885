"""A loopback model server that speaks Chat Completions, Responses and Messages, streamed or not.

    def script(turn):
        return Call("search", query="tides") if turn.n == 0 else "The moon [1]."

    with ModelServer(script) as server:  # or a list: the nth entry answers the nth turn
        ...  # model="chat/any", base_url=server.url
        server.requests, server.turns, server.tokens.input, server.tokens.output, server.rejected

A script returns text, a `Call`, a list of calls, an `Answer`, or a fault: `Fail`, `Cut`, `Silence`, `Raw`.
It runs in the request's own thread, so it may sleep. If it raises, so does the end of the `with` block.
"""

import hashlib
import itertools
import json
import re
import threading
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.protocols import PROTOCOLS, Rejected


class Call:
    def __init__(self, name, /, **arguments):
        self.name, self.arguments, self.id, self.text = name, arguments, None, json.dumps(arguments)

    @classmethod
    def raw(cls, name, text="{}", id=None):
        """A call with exactly this text for arguments, and this id."""
        call = cls(name)
        call.text, call.id = text, id
        return call

    def __repr__(self):
        return f"Call({self.name!r}, {self.text})"


@dataclass
class Answer:
    text: str = ""
    calls: list = field(default_factory=list)
    reasoning: str = ""
    truncated: bool = False
    refused: bool = False
    usage: bool | str = True  # False leaves the counts out of the reply, and "input" those of the output
    input: int | None = None  # tokens; counted from the bytes unless given
    output: int | None = None
    cached: int | None = None
    written: int = 0  # to the cache


@dataclass
class Fail:
    """An HTTP error. `body` is an error's message, or the whole body as JSON data or bytes."""

    status: int = 500
    body: object = "The server had an error."
    headers: dict = field(default_factory=dict)


@dataclass
class Cut:
    """Half of a reply, then a closed connection. Its tokens are counted."""

    answer: object = "This reply will never be finished."


@dataclass
class Silence:
    """No reply until the server stops, or `seconds` have passed. Its input is counted."""

    seconds: float | None = None


@dataclass
class Raw:
    """A 200 with these very bytes, sent piece by piece."""

    pieces: list
    content_type: str = "text/event-stream"


@dataclass
class Said:
    role: str  # user, assistant or tool
    text: str = ""
    calls: list = field(default_factory=list)
    call_id: str | None = None
    reasoning: str = ""


@dataclass
class Turn:
    protocol: str  # chat, responses or messages
    body: dict
    headers: dict
    system: str
    messages: list
    tools: list
    can_call: bool
    path: str = ""
    raw: bytes = b""

    @property
    def model(self):
        return self.body.get("model") or self.path.rpartition("/")[2].rpartition(":")[0]

    @property
    def text(self):
        return "\n".join([self.system, *(message.text for message in self.messages)])

    @property
    def last(self):
        """The text of the last message."""
        return self.messages[-1].text

    @property
    def n(self):
        return sum(message.role == "assistant" for message in self.messages)


@dataclass
class Counted:
    input: int = 0
    output: int = 0


class ModelServer:
    def __init__(self, script, *, window=None, signed_thinking=False, streams=True, record=True, tls=None):
        """`streams=False` answers even a streamed request with plain JSON. `record=False` saves memory."""
        self.script = script if callable(script) else lambda turn: script[min(turn.n, len(script) - 1)]
        self.window, self.signed_thinking, self.streams, self.record = (
            window,
            signed_thinking,
            streams,
            record,
        )
        self.tls = tls
        self.turns = []  # every request that the script saw
        self.requests = []  # the body of every request
        self.rejected = []  # why requests were refused before the script saw them
        self.tokens = Counted()
        self.models = ()  # what it lists
        self.listed = {}  # more fields for each of those
        self._errors, self._ids = [], itertools.count(1)
        self._lock, self._stopped = threading.Lock(), threading.Event()

    def __enter__(self):
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if self.tls:
            self._http.socket = self.tls.wrap_socket(self._http.socket, server_side=True)
        self.root = f"http{'s' if self.tls else ''}://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.root}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._stopped.set()
        self._http.shutdown()
        self._http.server_close()
        if self._errors:
            raise self._errors[0]

    def _count(self, input, output):
        with self._lock:
            self.tokens.input += input
            self.tokens.output += output

    def _read(self, protocol, body, headers):
        """The request as a turn, and its size in tokens."""
        if self.record:
            self.requests.append(body)
        system, messages, tools, can_call = protocol.read(body)
        said = [
            Said(**message | {"calls": [_heard(*c) for c in message.get("calls", ())]})
            for message in messages
        ]
        turn = Turn(protocol.name, body, headers, system, said, tools, bool(tools) and can_call)
        _check_pairs(said)
        if self.signed_thinking and protocol.name == "messages":
            for index, message in enumerate(body["messages"]):
                for block in () if isinstance(message["content"], str) else message["content"]:
                    if block["type"] == "thinking" and block["signature"] != _sign(body, index):
                        raise Rejected(f"messages.{index}: Invalid `signature` in `thinking` block")
        calls = "".join(call.name + call.text for message in said for call in message.calls)
        size = _tokens(turn.text + calls + (json.dumps(body["tools"]) if tools else ""))
        if self.window and size > self.window:
            raise protocol.overflow(size, self.window)
        if self.record:
            self.turns.append(turn)
        return turn, size

    def _fit(self, entry, size, cap):
        """A script's entry as a whole Answer, cut to the request's output limit."""
        if not isinstance(entry, Answer):
            calls = [entry] if isinstance(entry, Call) else entry
            entry = Answer(entry) if isinstance(entry, str) else Answer(calls=list(calls))
        parts = [entry.reasoning, entry.text, *(call.text for call in entry.calls)]
        output = _tokens("".join(parts)) if entry.output is None else entry.output
        truncated, room = entry.truncated or _tokens("".join(parts)) > cap, cap * 4
        for index, part in enumerate(parts):
            parts[index] = part.encode()[:room].decode(errors="ignore") if room > 0 else None
            room -= len(part.encode())
        calls = [
            Call.raw(call.name, text, f"call_{next(self._ids)}" if call.id is None else call.id)
            for call, text in zip(entry.calls, parts[2:], strict=True)
            if text is not None
        ]
        input = size if entry.input is None else entry.input
        answer = replace(
            entry, reasoning=parts[0] or "", text=parts[1] or "", calls=calls, truncated=truncated
        )
        answer.input, answer.output = input, min(output, cap)
        self._count(answer.input, answer.output)
        return answer


def _tokens(text):
    return max(1, len(text.encode()) // 4)


def _heard(id, name, text):
    call = Call.raw(name, text, id)
    try:
        call.arguments = json.loads(text)
    except ValueError:
        call.arguments = None
    if not isinstance(call.arguments, dict):
        raise Rejected(f"The arguments of {id} are not a JSON object.")
    return call


def _check_pairs(messages):
    seen, waiting = set(), set()
    for message in messages:
        if message.role == "tool":
            if message.call_id not in waiting:
                raise Rejected(f"The result for {message.call_id!r} follows no such call.")
            waiting.remove(message.call_id)
        elif waiting:
            break
        for call in message.calls:
            if not call.id or call.id in seen:
                raise Rejected(f"The call id {call.id!r} is empty or repeated.")
            seen.add(call.id)
            waiting.add(call.id)
    if waiting:
        raise Rejected(f"These calls have no result: {sorted(waiting)}.")


def _sign(body, index):
    prefix = json.dumps([body.get("system"), body.get("tools"), body["messages"][:index]], sort_keys=True)
    return hashlib.sha256(re.sub(r'"cache_control": \{.*?\}, ', "", prefix).encode()).hexdigest()


class _Server(ThreadingHTTPServer):
    request_queue_size = 4096
    block_on_close = False

    def handle_error(self, request, client_address):
        """Clients hang up all the time, when a run is cancelled or killed."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_GET(self):
        server = self.server.owner
        self._send(200, json.dumps({"data": [{"id": n, **server.listed} for n in server.models]}).encode())

    def do_POST(self):
        server = self.server.owner
        body = json.loads(raw := self.rfile.read(int(self.headers["content-length"])))
        if server._stopped.is_set():
            self.close_connection = True
            return
        route = re.sub(r"/publishers/anthropic/models/.*awPredict$", "/v1/messages", self.path)  # Vertex's
        route = route.replace("/endpoints/openapi/", "/v1/").partition("?")[0]
        protocol = next((p for path, p in PROTOCOLS.items() if route.endswith(f"/v1/{path}")), None)
        if protocol is None:
            self._send(404, b"Not Found")
            return
        try:
            turn, size = server._read(protocol, body, {k.lower(): v for k, v in self.headers.items()})
            turn.path, turn.raw = self.path.partition("?")[0], raw
            entry = server.script(turn)
            inner = entry.answer if isinstance(entry, Cut) else entry
            cap = body.get("max_tokens") or body.get("max_output_tokens") or body.get("max_completion_tokens")
            answer = (
                None if isinstance(entry, Fail | Silence | Raw) else server._fit(inner, size, cap or 10**6)
            )
        except Rejected as rejection:
            server.rejected.append(str(rejection))
            entry = Fail(400, protocol.error(400, str(rejection), rejection.code))
        except BaseException as error:  # pytest's own failures too
            server._errors.append(error)
            entry = Fail(400, f"The test's script failed: {error!r}")
        match entry:
            case Fail(status, data, headers):
                data = protocol.error(status, data, None) if isinstance(data, str) else data
                self._send(status, data if isinstance(data, bytes) else json.dumps(data).encode(), headers)
            case Silence(seconds):
                server._count(size, 0)
                server._stopped.wait(seconds)
                self.close_connection = True
            case Raw(pieces, content_type):
                self._stream(pieces, content_type)
            case _:
                signature = _sign(body, len(body["messages"])) if protocol.name == "messages" else ""
                reply = protocol.write(answer, turn.model, signature)
                if answer.usage == "input":
                    reply["usage"] = {k: n for k, n in reply["usage"].items() if k.startswith(("in", "pr"))}
                if body.get("stream") and server.streams:
                    events = [_event(event) for event in protocol.events(reply, body)]
                    self._stream(events, "text/event-stream", cut=isinstance(entry, Cut))
                else:
                    self._send(200, json.dumps(reply).encode(), cut=isinstance(entry, Cut))

    def _send(self, status, content, headers=None, cut=False):
        self.send_response(status)
        fields = {"content-type": "application/json", "content-length": len(content), **(headers or {})}
        for name, value in fields.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if cut else content)
        self.close_connection |= cut

    def _stream(self, pieces, content_type, cut=False):
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for piece in pieces[: len(pieces) // 2] if cut else [*pieces, b""]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.close_connection |= cut


def _event(event):
    if event == "[DONE]":
        return b"data: [DONE]\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()
