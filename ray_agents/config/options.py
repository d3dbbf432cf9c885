"""Options. An argument or flag wins over a RAY_AGENTS_* variable, and that over ray-agents.toml."""

import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import date
from pathlib import Path
from types import EllipsisType
from typing import Annotated, Any, Literal, TypedDict

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from ray_agents.catalog.files import (
    Amount,
    Count,
    Positive,
    broken,
    first_fault,
    parse_toml,
    read_text,
    unknown,
)
from ray_agents.core.agent import Middleware, Tool
from ray_agents.core.budget import Limits, Price, RateLimit
from ray_agents.core.checker import Checker
from ray_agents.core.errors import UsageError
from ray_agents.core.messages import JsonSchema, Model
from ray_agents.core.specs import Level, ModelSpec, Role, Skill
from ray_agents.documents.retriever import Retriever
from ray_agents.web.backends import SearchBackend

FILE = Path("ray-agents.toml")
MAX_FILE_BYTES = 256 * 1024
MAX_TEXT = 1_000_000  # characters in a question, a task or a message
MAX_FANOUT = 100_000

Recency = Literal["hour", "day", "week", "month", "year"]


class Options(TypedDict, total=False):
    """What a `Researcher`, or one of its calls, can be given. `Researcher` describes each."""

    effort: str | Level
    max_steps: int | None
    max_tool_calls: int | None
    max_cost: float | None
    timeout: float | None

    model: str | ModelSpec | Model
    small_model: str | ModelSpec | Model
    fallback_model: str | ModelSpec | Model
    check_model: str | ModelSpec | Model | Checker
    base_url: str
    price: str | tuple[float, ...] | Price
    small_price: str | tuple[float, ...] | Price
    context_window: int
    extra_headers: Mapping[str, str] | Sequence[str]
    extra_body: Mapping[str, Any] | str
    stream: bool
    echo_reasoning: bool
    requests_per_minute: float
    tokens_per_minute: float
    max_concurrency: int

    docs: str | Path | Sequence[str | Path]
    retrievers: Retriever | str | Sequence[Retriever | str]
    embed_model: str | Path
    embed_base_url: str
    embed_price: float
    rerank_model: str | Path
    rerank_base_url: str
    rerank_price: float
    search_actors: int
    search: str | Sequence[str | SearchBackend]
    search_urls: Mapping[str, str]
    domains: Sequence[str]
    recency: Recency
    after: date | str
    before: date | str
    allow_hosts: Sequence[str]
    fetch_proxy: bool

    instructions: str
    output: type[BaseModel] | JsonSchema
    tools: Sequence[Tool | Callable[..., Any] | str]
    mcp: Mapping[str, str | Mapping[str, Any]] | str | Path | Sequence[str | Path | Mapping[str, Any]]
    sandbox: Literal["monty", "cpython"]
    middleware: Sequence[Middleware | str | EllipsisType]
    middleware_options: Mapping[str, Mapping[str, Any]]
    skills: str | Path | Sequence[str | Path | Skill]
    roles: str | Path | Sequence[str | Path | Role]
    role: str | Role
    fanout: int
    researchers: Sequence[str]
    wave: int
    plan: str | Path | Callable[..., Awaitable[Any]]
    labels: Mapping[str, str]
    approve: str | Sequence[str]
    input_timeout: float

    # For the Researcher as a whole
    address: str
    inline: bool
    max_actors: int
    placement_timeout: float
    journal: str


RESEARCHER_OPTIONS = ("address", "inline", "max_actors", "placement_timeout", "journal")
_LISTS = (
    *("docs", "retrievers", "search", "domains", "allow_hosts", "tools"),
    *("middleware", "skills", "roles", "researchers", "approve"),
)


def _price(value: object) -> object:
    if value is None or isinstance(value, Price):
        return value
    parts = re.split(r"[\s,;/]+", value.replace("$", "").strip()) if isinstance(value, str) else value
    try:
        numbers = [float(part) for part in parts]  # type: ignore[attr-defined]
    except (TypeError, ValueError):
        numbers = []
    if not 2 <= len(numbers) <= 3 or not all(0 <= number < float("inf") for number in numbers):
        raise ValueError("It should be IN,OUT or IN,OUT,CACHED in dollars per million tokens, such as 0.5,2")
    return Price(numbers[0], numbers[1], numbers[2] if numbers[2:] else None)


class Settings(BaseModel):
    """`Options` once they are checked. Objects are checked where they are put to use."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    effort: Any = "medium"
    max_steps: Positive | None = None
    max_tool_calls: Count | None = None
    max_cost: Amount | None = None
    timeout: Amount | None = None

    model: Any = None
    small_model: Any = None
    fallback_model: Any = None
    check_model: Any = None
    base_url: str | None = None
    price: Annotated[Any, BeforeValidator(_price)] = None
    small_price: Annotated[Any, BeforeValidator(_price)] = None
    context_window: Annotated[Positive, Field(ge=512)] | None = None
    extra_headers: Any = Field(None, repr=False)  # may hold secrets
    extra_body: Any = None
    stream: bool = True
    echo_reasoning: bool = True
    requests_per_minute: Amount | None = None
    tokens_per_minute: Amount | None = None
    max_concurrency: Positive | None = None

    docs: tuple[Path, ...] = ()
    retrievers: tuple[Any, ...] = ()
    embed_model: str | Path | None = None
    embed_base_url: str | None = None
    embed_price: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    rerank_model: str | Path | None = None
    rerank_base_url: str | None = None
    rerank_price: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    search_actors: Annotated[Count, Field(le=1000)] | None = None
    search: tuple[Any, ...] | None = None
    search_urls: dict[str, str] = {}
    domains: tuple[str, ...] = ()
    recency: Recency | None = None
    after: date | None = None
    before: date | None = None
    allow_hosts: tuple[str, ...] = ()
    fetch_proxy: bool = False

    instructions: str = ""
    output: Any = None
    tools: tuple[Any, ...] = ()
    mcp: Any = Field(None, repr=False)  # may hold secrets
    sandbox: Literal["monty", "cpython"] | None = None
    middleware: tuple[Any, ...] | None = None
    middleware_options: dict[str, dict[str, Any]] = {}
    skills: tuple[Any, ...] = ()
    roles: tuple[Any, ...] = ()
    role: Any = None
    fanout: Annotated[Positive, Field(le=MAX_FANOUT)] | None = None
    researchers: tuple[str, ...] = ()
    wave: Positive | None = None
    plan: Any = None
    labels: dict[str, str] = {}
    approve: tuple[str, ...] = ()
    input_timeout: Annotated[float, Field(ge=0)] | None = None

    address: str | None = None
    inline: bool = False
    max_actors: Positive | None = None
    placement_timeout: Amount = 60.0
    journal: str | None = Field(None, repr=False)  # may hold a password

    @field_validator(*_LISTS, mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return value if isinstance(value, list | tuple) else (value,)

    @field_validator("recency", "sandbox", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @property
    def limits(self) -> Limits:
        return Limits(self.max_steps, self.max_tool_calls, self.max_cost, self.timeout)

    @property
    def rate_limit(self) -> RateLimit | None:
        limit = RateLimit(self.requests_per_minute, self.tokens_per_minute, self.max_concurrency)
        return None if limit == RateLimit() else limit


def check(options: Mapping[str, Any]) -> Settings:
    """None counts as not given."""
    if strange := [name for name in options if name not in Settings.model_fields]:
        raise UsageError(unknown("option", strange[0], Settings.model_fields))
    try:
        return Settings.model_validate({name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        raise UsageError(first_fault(error)[1]) from None


def configured_options() -> dict[str, Any]:
    """The options that ray-agents.toml and the environment set."""
    options = _from_file() if FILE.exists() else {}
    for name in Settings.model_fields:
        if text := os.environ.get(variable := f"RAY_AGENTS_{name.upper()}", "").strip():
            options[name] = [part.strip() for part in text.split(",")] if name in _LISTS else text
            try:
                check({name: options[name]})
            except UsageError as error:
                raise UsageError(f"{variable}: {error}") from None
    return options


def check_text(text: str, kind: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise UsageError(f"The {kind} is empty. Give it as text.")
    if len(text) > MAX_TEXT:
        raise UsageError(
            f"The {kind} is over {MAX_TEXT:,} characters. Put long material in a file, for --docs."
        )
    return text.strip().encode(errors="replace").decode()


def as_options(table: Mapping[str, Any]) -> dict[str, Any]:
    """A file's `Max-Cost` is the option `max_cost`."""
    return {re.sub(r"[- ]", "_", key.lower()): value for key, value in table.items()}


def _from_file() -> dict[str, Any]:
    options = as_options(parse_toml(FILE, read_text(FILE, MAX_FILE_BYTES)))
    try:
        check(options)
    except UsageError as error:
        raise broken(FILE, None, str(error)) from None
    return options
