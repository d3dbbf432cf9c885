"""What every request must pass before a route sees it: its host name, its origin, its key and its size."""

import hmac
import ipaddress
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ray_agents.server.errors import Refusal
from ray_agents.server.keys import ApiKey, digest

PUBLIC = ("/", "/health", "/ready")  # they hold no data, and the page must load before it can ask for the key


class Guard:
    """Leaves the caller's key in `request.state.key`: None on a server without keys."""

    def __init__(self, app: ASGIApp, keys: Sequence[ApiKey], hosts: Sequence[str], max_body: int) -> None:
        self.app = app
        self.keys = keys
        self.hosts = {_host_name(host) for host in hosts}
        self.max_body = max_body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        headers, path = Headers(scope=scope), scope["path"].removeprefix(scope.get("root_path", "")) or "/"
        try:
            self._check_host(scope, headers)
            if not (scope["method"] in ("GET", "HEAD") and path in PUBLIC):
                _check_origin(headers)
                scope["state"] = scope.get("state", {}) | {"key": self._identify(headers)}
                receive = await self._read_body(headers, receive)
        except Refusal as refusal:
            await refusal.response()(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    def _check_host(self, scope: Scope, headers: Headers) -> None:
        # `serve` refuses such an address itself, but the app may be mounted in another server.
        peer = (scope.get("client") or ("",))[0]
        if not self.keys and _is_address(peer) and not is_loopback(peer):
            raise Refusal(403, "This server has no API key, so it answers only its own machine.")
        # A page can point its own name at this server. It cannot do that with localhost or an address.
        name = _host_name(headers.get("host", ""))
        if not (name == "localhost" or _is_address(name) or name in self.hosts):
            raise Refusal(403, f"This server does not answer to the name {name!r}. See --server-name.")

    def _identify(self, headers: Headers) -> ApiKey | None:
        if not self.keys:
            return None
        scheme, _, key = headers.get("authorization", "").partition(" ")
        given = digest(key.strip().encode("latin-1"))
        found = [known for known in self.keys if hmac.compare_digest(known.digest, given)]
        if not found or scheme.lower() != "bearer":
            raise Refusal(401, "Send one of this server's API keys, as Authorization: Bearer KEY.")
        return found[0]

    async def _read_body(self, headers: Headers, receive: Receive) -> Receive:
        """Take the body in, up to the limit, and return a `receive` that plays it again."""
        stated, body, more = headers.get("content-length", ""), bytearray(), True
        too_large = Refusal(413, f"The body is over this server's limit of {self.max_body:,} bytes.")
        if stated.isdecimal() and float(stated) > self.max_body:
            raise too_large
        while more:
            if (message := await receive())["type"] != "http.request":
                raise Refusal(400, "The body was cut off.")
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > self.max_body:
                raise too_large
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return replay


def is_loopback(host: str) -> bool:
    if not _is_address(host):
        return host.lower() == "localhost"
    address = ipaddress.ip_address(host)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _check_origin(headers: Headers) -> None:
    origin = headers.get("origin")
    foreign = origin is not None and origin.partition("://")[2].lower() != headers.get("host", "").lower()
    if foreign or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise Refusal(403, "A page from another origin may not use this server.")


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _host_name(authority: str) -> str:
    try:
        return (urlsplit(f"//{authority}").hostname or "").removesuffix(".")
    except ValueError:
        return ""
