"""The run page: one HTML file that loads nothing. It needs no extra, so `show --html` always works."""

import base64
import hashlib
import json
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

Json = dict[str, Any]

ASSETS = Path(__file__).with_name("assets")
# They become one module, in this order.
SCRIPTS = (
    *("dom", "backend", "source", "prose", "table", "answer", "history", "team"),
    *("messages", "requests", "run", "controls", "ask", "list", "app"),
)


def page(saved: Json | None = None) -> str:
    """With a `saved` run, it shows that run and calls no server."""
    style, script = _read("style.css"), "\n".join(_read(f"{name}.js") for name in SCRIPTS)
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:"
    return Template(_read("index.html")).substitute(
        policy=f"{policy}; base-uri 'none'; form-action 'none'" + "; connect-src 'self'" * (saved is None),
        style=style,
        script=script,
        saved=json.dumps(saved).replace("<", "\\u003c"),  # so that no text can end its element
    )


@cache
def _read(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
