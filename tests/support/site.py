"""A web site on loopback, with a SearXNG-style search over its own pages.

    with Site({"/otters": article("Otters", "Otters hold hands while they sleep.")}) as site:
        async with Researcher(model=model, **site.options) as researcher: ...
        site.url("/otters"), site.requests, site.count("/otters")

A route is HTML (text or bytes), a `Reply`, or a function from a `Request` to any of those.
"""

import html
import json
import re
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from ray_agents.core.text import words


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    body: str | bytes | Iterable[bytes] = b""  # an iterable is sent piece by piece
    type: str | None = "text/html"
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


def as_json(value, status=200, headers=None):
    return Reply(json.dumps(value), "application/json", status, headers or {})


def redirect(location, status=302):
    return Reply(status=status, headers={"Location": location})


def article(title, *paragraphs, head=""):
    body = "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in paragraphs)
    return (
        f"<!doctype html><html><head>{head}<title>{html.escape(title)}</title></head><body>"
        f'<nav><a href="/">Home</a> <a href="/about">About</a></nav><article>{body}</article></body></html>'
    )


class Site:
    def __init__(self, routes=()):
        self.routes = {"/search": self._search, **dict(routes)}
        self.requests = []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.site = self
        self.port = self._server.server_port

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def url(self, path="", host="127.0.0.1"):
        return f"http://{host}:{self.port}{path}"

    @property
    def options(self):
        """For a `Researcher` that searches and fetches here."""
        return {"search": ["searxng"], "search_urls": {"searxng": self.url()}, "allow_hosts": ["127.0.0.1"]}

    def count(self, path):
        return sum(request.path == path for request in self.requests)

    def _search(self, request):
        """Ranks the HTML routes by words shared with the query. A snippet is the best paragraph's start."""
        wanted = set(words(request.query["q"]))

        def score(text):
            return sum(map(len, wanted & set(words(text))))

        results = []
        for path, page in self.routes.items():
            if isinstance(page, str | bytes):
                source = page if isinstance(page, str) else page.decode(errors="replace")
                title = "".join(_texts("title", source)[:1])
                best = max(_texts("p", source), key=score, default="")
                if points := score(f"{title} {best}"):
                    found = {"url": self.url(path), "title": title, "content": best[:300], "score": points}
                    results.append(found | {"engine": "site"})
        results.sort(key=lambda result: -result["score"])
        return as_json({"query": request.query["q"], "results": results[:20], "unresponsive_engines": []})


def _texts(tag, source):
    inner = re.findall(rf"<{tag}(?:\s[^>]*)?>(.*?)</{tag}>", source, re.DOTALL | re.IGNORECASE)
    return [" ".join(html.unescape(re.sub(r"<[^>]*>", "", text)).split()) for text in inner]


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, target = self.server.site, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, target.path, dict(parse_qsl(target.query)), self.headers, body)
        site.requests.append(request)
        reply = site.routes.get(request.path, Reply("Nothing here", status=404))
        with suppress(ConnectionError):  # a client may stop reading, and a route may raise it to hang up
            reply = reply(request) if callable(reply) else reply
            self._send(reply if isinstance(reply, Reply) else Reply(reply))

    do_POST = do_GET

    def _send(self, reply):
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        length = len(body) if isinstance(body, bytes) else None
        self.send_response(reply.status)
        for name, value in {"Content-Type": reply.type, "Content-Length": length, **reply.headers}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        for piece in [body] if isinstance(body, bytes) else body:
            self.wfile.write(piece)

    def log_message(self, *_):
        pass
