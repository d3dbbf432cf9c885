"""`urllib.parse`, for text in UTF-8."""

import re
from typing import Any

_URL = re.compile(r"(?s)(?:([A-Za-z][A-Za-z0-9+.-]*):)?(?://([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?")
_ESCAPES = re.compile("((?:%[0-9A-Fa-f]{2})+)")
_SPLIT = ("scheme", "netloc", "path", "query", "fragment")
_PARSED = ("scheme", "netloc", "path", "params", "query", "fragment")


class _Parts:
    """Stands for a named tuple, which cannot be given methods here."""

    def __init__(self, kind: str, fields: dict[str, str]) -> None:
        self._kind, self._values = kind, fields
        for name, value in fields.items():
            setattr(self, name, value)
        login, at, address = fields.get("netloc", "").rpartition("@")
        user, colon, password = login.partition(":")
        self.username, self.password = user if at else None, password if colon else None
        host, _, port = address[1:].partition("]") if address.startswith("[") else address.partition(":")
        self.hostname = host.lower() or None
        self.port = int(port.lstrip(":")) if port.lstrip(":").isdigit() else None

    def geturl(self) -> str:
        return urlunparse(self) if "params" in self._values else urlunsplit(self)

    def _replace(self, **changes: str) -> "_Parts":
        return _Parts(self._kind, {**self._values, **changes})

    def _asdict(self) -> dict[str, str]:
        return dict(self._values)

    def __iter__(self) -> Any:
        return iter(list(self._values.values()))

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, (_Parts, tuple)) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"{self._kind}({', '.join(f'{name}={value!r}' for name, value in self._values.items())})"


def urlsplit(url: str, scheme: str = "") -> _Parts:
    found: Any = _URL.match(re.sub(r"^[\x00- ]+|[\t\r\n]", "", url))
    parts = [part or "" for part in found.groups()]
    parts[0] = parts[0].lower() or scheme
    return _Parts("SplitResult", {name: parts[n] for n, name in enumerate(_SPLIT)})


def urlparse(url: str, scheme: str = "") -> _Parts:
    scheme, netloc, path, query, fragment = urlsplit(url, scheme)
    folder, slash, last = path.rpartition("/")
    last, _, params = last.partition(";")
    parts = [scheme, netloc, folder + slash + last, params, query, fragment]
    return _Parts("ParseResult", {name: parts[n] for n, name in enumerate(_PARSED)})


def urlunsplit(parts: Any) -> str:
    scheme, netloc, path, query, fragment = (part or "" for part in parts)
    if netloc or (scheme in ("file", "http", "https") and path[:1] in ("", "/")):
        path = f"//{netloc}{'/' if path[:1] not in ('', '/') else ''}{path}"
    return f"{scheme and scheme + ':'}{path}{query and '?' + query}{fragment and '#' + fragment}"


def urlunparse(parts: Any) -> str:
    scheme, netloc, path, params, query, fragment = parts
    return urlunsplit((scheme, netloc, f"{path};{params}" if params else path, query, fragment))


def urldefrag(url: str) -> _Parts:
    url, _, fragment = url.partition("#")
    return _Parts("DefragResult", {"url": url, "fragment": fragment})


def urljoin(base: str, url: str) -> str:
    """By RFC 3986, section 5.2."""
    if not (base and url):
        return base or url
    base_scheme, base_netloc, base_path, base_query, _ = urlsplit(base)
    scheme, netloc, path, query, fragment = urlsplit(url, base_scheme)
    if scheme != base_scheme:
        return url
    if netloc:
        return urlunsplit((scheme, netloc, path, query, fragment))
    if not path:
        return urlunsplit((scheme, base_netloc, base_path, query or base_query, fragment))
    segments = (path if path.startswith("/") else base_path[: base_path.rfind("/") + 1] + path).split("/")
    kept: list[str] = []
    for segment in segments:
        if segment not in (".", ".."):
            kept.append(segment)
        elif segment == ".." and kept not in ([], [""]):
            kept.pop()
    if segments[-1] in (".", ".."):
        kept.append("")
    return urlunsplit((scheme, base_netloc, "/".join(kept) or "/", query, fragment))


def quote(string: str | bytes, safe: str = "/") -> str:
    return "".join(
        chr(byte) if byte < 128 and (chr(byte).isalnum() or chr(byte) in "_.-~" + safe) else f"%{byte:02X}"
        for byte in (string.encode() if isinstance(string, str) else string)
    )


def quote_plus(string: str | bytes, safe: str = "") -> str:
    return quote(string, safe + " ").replace(" ", "+")


def unquote(string: str, encoding: str = "utf-8", errors: str = "replace") -> str:
    return "".join(
        bytes.fromhex(part.replace("%", "")).decode(encoding, errors) if n % 2 else part
        for n, part in enumerate(_ESCAPES.split(string))
    )


def unquote_plus(string: str, encoding: str = "utf-8", errors: str = "replace") -> str:
    return unquote(string.replace("+", " "), encoding, errors)


def parse_qsl(qs: str, keep_blank_values: bool = False) -> list[tuple[str, str]]:
    pairs = [pair.partition("=") for pair in qs.split("&") if pair]
    return [(unquote_plus(key), unquote_plus(value)) for key, _, value in pairs if value or keep_blank_values]


def parse_qs(qs: str, keep_blank_values: bool = False) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for key, value in parse_qsl(qs, keep_blank_values):
        found.setdefault(key, []).append(value)
    return found


def urlencode(query: Any, doseq: bool = False, safe: str = "", quote_via: Any = quote_plus) -> str:
    return "&".join(
        f"{quote_via(str(key), safe)}={quote_via(str(item), safe)}"
        for key, value in (query.items() if isinstance(query, dict) else query)
        for item in (value if doseq and isinstance(value, (list, tuple)) else [value])
    )
