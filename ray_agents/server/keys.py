"""The server's API keys: their names, and their spending limits."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ray_agents.catalog.files import parse_toml, read_text
from ray_agents.config.options import as_options
from ray_agents.core.errors import UsageError
from ray_agents.journal.spending import KeyLimits

MAX_FILE_BYTES = 1024 * 1024
_FIELDS = ("key", "key_env", "per_day", "per_month")

NamedKeys = Mapping[str, Mapping[str, Any]] | str | Path


@dataclass(frozen=True)
class ApiKey:
    name: str  # what its spending is booked to
    owner: str  # the label on its runs
    digest: bytes = field(repr=False)
    limits: KeyLimits = field(default_factory=KeyLimits)


def load_keys(plain: Sequence[str], named: NamedKeys | None) -> list[ApiKey]:
    """No error quotes a value, since any may be a key."""
    if isinstance(plain, str) or not all(plain):
        raise UsageError("`api_keys` must be a list, with no empty entry.")
    if isinstance(named, str | Path):
        path = Path(named).expanduser()
        if not (named := parse_toml(path, read_text(path, MAX_FILE_BYTES))):
            raise UsageError(f'{path} holds no keys. Write [NAME], and under it key = "…".')
    keys: dict[bytes, ApiKey] = {}
    for key in (_named(name, fields) for name, fields in (named or {}).items()):
        if (other := keys.setdefault(key.digest, key)) is not key:
            raise UsageError(f"{other.name} and {key.name} have the same key. Give each its own.")
    for key in map(_key, plain):
        keys.setdefault(key.digest, key)
    return list(keys.values())


def digest(key: bytes) -> bytes:
    """Of one length, so that a comparison's time does not tell a key's."""
    return hashlib.sha256(key).digest()


def _named(name: str, given: object) -> ApiKey:
    if not re.fullmatch(r"\w[\w .@+-]{0,63}", name) or not isinstance(given, Mapping):
        raise UsageError('Give each key a short name, as [NAME], and under it key = "…" and its limits.')
    fields = as_options(given)
    if not set(fields) <= set(_FIELDS):
        raise UsageError(f"The key {name} has a field that is none of {', '.join(_FIELDS)}.")
    secret = fields.get("key") or os.environ.get(str(fields.get("key_env", "")))
    if not isinstance(secret, str) or not secret.strip():
        raise UsageError(f"The key {name} needs `key` as text, or `key_env` with a variable that is set.")
    limits = (_dollars(name, period, fields.get(period)) for period in ("per_day", "per_month"))
    return _key(secret.strip(), name, KeyLimits(*limits))


def _dollars(name: str, period: str, value: object) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not re.fullmatch(
        r"\$?\d{1,12}(\.\d*)?(e-\d+)?", text := str(value).strip()
    ):
        raise UsageError(f"`{period}` of the key {name} should be dollars, such as 5 or 0.50.")
    return float(text.removeprefix("$"))


def _key(secret: str, name: str = "", limits: KeyLimits | None = None) -> ApiKey:
    if not (secret.isascii() and secret.isprintable()) or " " in secret:
        raise UsageError("An API key must be ASCII with no spaces, so that it fits in a header.")
    # The owner is journalled, so guessing the key from it must be slow.
    owner = hashlib.scrypt(secret.encode(), salt=b"ray-agents owner 1", n=2**14, r=8, p=1, dklen=12).hex()
    return ApiKey(name or f"key-{owner[:8]}", owner, digest(secret.encode()), limits or KeyLimits())
