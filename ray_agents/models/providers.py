"""From a model's name to its `ModelSpec`. This runs in the caller's process, before anything is spent."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from ray_agents.core.budget import FREE, Price
from ray_agents.core.errors import UsageError
from ray_agents.core.specs import ModelSpec
from ray_agents.models import clouds
from ray_agents.models.credentials import CLOUDS
from ray_agents.models.local import uses_tools
from ray_agents.models.prices import listed

ASSUMED_WINDOW = 128_000


@dataclass(frozen=True)
class Provider:
    public_url: str = ""
    keys: tuple[str, ...] = ()  # variables, of which the first that is set is used
    url_variables: tuple[str, ...] = ()  # likewise
    hosted: bool = True  # it needs credentials, and the price table knows it
    free: bool = False
    context_window: int = ASSUMED_WINDOW  # of a model that the price table lacks
    max_output_tokens: int = 32_000
    locate: Callable[[str, str | None], str] | None = None  # a cloud's address for a model

    @property
    def key_name(self) -> str:
        """The variable that holds its key, or else the one to set."""
        return _first_set(self.keys) or (self.keys[-1] if self.keys else "")

    @property
    def base_url(self) -> str:
        if not (variable := _first_set(self.url_variables)):
            return self.public_url
        try:
            url = _checked(os.environ[variable])
        except UsageError as error:
            raise UsageError(f"{variable}: {error}") from None
        if variable == "ANTHROPIC_BASE_URL":  # its SDK adds this to any path
            return url.removesuffix("/v1") + "/v1"
        return url if self.locate else _with_path(url)


PROVIDERS = {
    "openai": Provider(
        "https://api.openai.com/v1", ("OPENAI_API_KEY",), ("OPENAI_BASE_URL",), max_output_tokens=100_000
    ),
    "anthropic": Provider(
        "https://api.anthropic.com/v1",
        ("ANTHROPIC_API_KEY",),
        ("ANTHROPIC_BASE_URL",),
        max_output_tokens=64_000,
    ),
    "google": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        max_output_tokens=64_000,
    ),
    "openrouter": Provider("https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
    "deepseek": Provider("https://api.deepseek.com/v1", ("DEEPSEEK_API_KEY",)),
    "azure": Provider(
        keys=("AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY"),
        url_variables=("AZURE_OPENAI_ENDPOINT",),
        locate=clouds.azure_url,
    ),
    "bedrock": Provider(
        keys=("AWS_BEARER_TOKEN_BEDROCK",),
        url_variables=(
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
            "AWS_BEDROCK_BASE_URL",
            "ANTHROPIC_BEDROCK_BASE_URL",
        ),
        locate=clouds.bedrock_url,
    ),
    "vertex": Provider(
        keys=("VERTEX_API_KEY", "GOOGLE_OAUTH_ACCESS_TOKEN"),
        url_variables=("ANTHROPIC_VERTEX_BASE_URL",),
        locate=clouds.vertex_url,
    ),
    # Ollama silently cuts a prompt that is over its own setting, so we assume its smallest default.
    "ollama": Provider("http://localhost:11434/v1", hosted=False, free=True, context_window=4096),
    "chat": Provider(keys=("CHAT_API_KEY",), hosted=False),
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
    url = provider.locate(model, url) if provider.locate else url and _with_path(url)
    key_name = _key_name(name, prefix)
    if provider.hosted and not (price and context_window):
        listed_price, listed_window = listed(prefix, model)
        price, context_window = price or listed_price, context_window or listed_window
    if (plans := prefix != "local" or uses_tools(name)) and prefix == "local":
        provider = replace(provider, context_window=8192, max_output_tokens=1024)  # room for several steps
    window = context_window or provider.context_window
    limits = (limit for pattern, limit in _OUTPUT_LIMITS.items() if re.search(pattern, clouds.family(model)))
    return ModelSpec(
        name,
        url,
        key_name,
        price or (FREE if provider.free else None),
        window,
        # Many servers count the output limit against the window.
        min(next(limits, provider.max_output_tokens), max(window // 4, 128)),
        plans=plans,
    )


def has_key(provider: str) -> bool:
    """Whether this provider's key is set in the environment."""
    return provider in PROVIDERS and bool(_first_set(PROVIDERS[provider].keys))


def lookup_price(name: str) -> Price | None:
    """A model's listed price. It needs no key."""
    prefix, model = _split(name)
    if PROVIDERS[prefix].hosted:
        return listed(prefix, model)[0]
    return FREE if PROVIDERS[prefix].free else None


def _key_name(name: str, prefix: str) -> str:
    """Empty for a cloud that is reached with its own credentials."""
    provider, cloud = PROVIDERS[prefix], CLOUDS.get(prefix)
    if has_key(prefix) or not provider.hosted:
        return provider.key_name
    if not cloud:
        raise UsageError(f"{name} needs a key: set {provider.key_name}, or use --model local.")
    if not cloud.installed:
        raise UsageError(
            f"{name} needs credentials: set {provider.key_name}, "
            f"or run pip install 'ray-agents[{cloud.extra}]' to use the cloud's own."
        )
    return ""


def _first_set(variables: tuple[str, ...]) -> str | None:
    return next((variable for variable in variables if os.environ.get(variable, "").strip()), None)


def _with_path(url: str) -> str:
    return url if urlsplit(url).path else f"{url}/v1"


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
        url = urlsplit(re.sub(r"\?api-version=[\w-]+$", "", base_url.strip()))  # as Azure's portal shows it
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
    return f"{url.scheme}://{url.netloc}{path}"
