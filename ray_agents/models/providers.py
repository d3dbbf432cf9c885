"""From a model's name to its `ModelSpec`. This runs in the caller's process, before anything is spent."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from ray_agents.core.budget import FREE, Price
from ray_agents.core.errors import UsageError
from ray_agents.core.specs import ModelSpec
from ray_agents.models.prices import listed


@dataclass(frozen=True)
class Provider:
    base_url: str = ""
    key_name: str = ""
    hosted: bool = True  # it needs its key, and the price table knows it
    free: bool = False
    context_window: int = 128_000  # of a model that the price table lacks
    max_output_tokens: int = 32_000


PROVIDERS = {
    "openai": Provider("https://api.openai.com/v1", "OPENAI_API_KEY", max_output_tokens=100_000),
    "anthropic": Provider("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", max_output_tokens=64_000),
    "google": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", max_output_tokens=64_000
    ),
    "openrouter": Provider("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "deepseek": Provider("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    # Ollama silently cuts a prompt that is over its own setting, so we assume its smallest default.
    "ollama": Provider("http://localhost:11434/v1", hosted=False, free=True, context_window=4096),
    "chat": Provider(key_name="CHAT_API_KEY", hosted=False),
    "local": Provider(hosted=False, free=True, context_window=4096, max_output_tokens=512),
}

# The price table has no output limits. These models allow less than their provider's others.
_OUTPUT_LIMITS = {
    r"gpt-3|gpt-4($|-)|claude-3-(haiku|sonnet|opus)": 4096,
    r"claude-3-5|gemini-(1|2\.0)|deepseek-chat": 8192,
    r"gpt-4o|gpt-[\d.]+-chat": 16_384,
    r"gpt-4\.1|claude-opus-4($|-[01]|-2025)": 32_000,
}


def resolve(
    name: str, *, base_url: str | None = None, price: Price | None = None, context_window: int | None = None
) -> ModelSpec:
    """Fill in what the caller left out. The price stays None if it is not known."""
    prefix, model = _split(name)
    provider = PROVIDERS[prefix]
    if prefix == "local" and model.lower().endswith(".gguf"):
        model = str(Path(model).expanduser().absolute())  # the run may be resumed from another folder
    name = f"{prefix}/{model}" if model else prefix
    if prefix == "chat" and not base_url:
        raise UsageError(f"{name} needs its server's address: add --base-url http://HOST:PORT/v1.")
    url = _checked(base_url) if base_url and prefix != "local" else provider.base_url
    if provider.hosted and not has_key(prefix):
        raise UsageError(f"{name} needs a key: set {provider.key_name}, or use --model local.")
    if provider.hosted and not (price and context_window):
        listed_price, listed_window = listed(prefix, model)
        price, context_window = price or listed_price, context_window or listed_window
    window = context_window or provider.context_window
    limits = (limit for pattern, limit in _OUTPUT_LIMITS.items() if re.search(pattern, model))
    return ModelSpec(
        name,
        url,
        provider.key_name,
        price or (FREE if provider.free else None),
        window,
        # Many servers count the output limit against the window.
        min(next(limits, provider.max_output_tokens), max(window // 4, 128)),
        plans=prefix != "local",
    )


def has_key(provider: str) -> bool:
    """Whether this provider's key is set in the environment."""
    return provider in PROVIDERS and bool(os.environ.get(PROVIDERS[provider].key_name, "").strip())


def lookup_price(name: str) -> Price | None:
    """A model's listed price. It needs no key."""
    prefix, model = _split(name)
    if PROVIDERS[prefix].hosted:
        return listed(prefix, model)[0]
    return FREE if PROVIDERS[prefix].free else None


def _split(name: str) -> tuple[str, str]:
    prefix, _, model = name.strip().partition("/")
    prefix = prefix.lower()
    if prefix not in PROVIDERS or not (model or prefix == "local"):
        raise UsageError(
            f"Unknown model {name!r}: write PROVIDER/NAME, where PROVIDER is one of {', '.join(PROVIDERS)}."
        )
    return prefix, model


def _checked(base_url: str) -> str:
    # The address is not repeated in these messages, since it may hold a key.
    malformed = UsageError("The base URL is not a web address: write it like http://localhost:8080/v1.")
    try:
        url = urlsplit(base_url.strip())
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or " " in url.netloc:
            raise malformed
    except ValueError:
        raise malformed from None
    if "@" in url.netloc or url.query or url.fragment:
        raise UsageError(
            "The base URL is saved with the run, so it may hold no credentials or query: "
            "put the key in the provider's variable (CHAT_API_KEY for chat/ models)."
        )
    path = re.sub(r"/(chat/completions|responses|messages)$", "", url.path.rstrip("/"))
    return f"{url.scheme}://{url.netloc}{path or '/v1'}"
