"""Everything that defines a run, as plain data. It is journalled, and it travels to every node."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

from ray_agents.core.budget import Limits, Price, RateLimit
from ray_agents.core.evidence import Cited
from ray_agents.core.messages import JsonSchema

USER = "user"  # the root of every agent tree: whoever asked, or the code that drives the team


@dataclass(frozen=True)
class ModelSpec:
    """How to reach a model. Its key travels apart, in the `CallerObjects`."""

    name: str  # provider/name
    base_url: str = ""
    key_name: str = ""  # the environment variable that holds the key
    price: Price | None = None
    context_window: int = 128_000
    max_output_tokens: int = 8192
    reasoning: str | None = None
    echo_reasoning: bool = True
    stream: bool = True
    rate_limit: RateLimit | None = None
    plans: bool = True  # False for a model that can read but not drive tools: code searches for it

    @property
    def provider(self) -> str:
        return self.name.partition("/")[0]


@dataclass(frozen=True)
class ModelChoice:
    main: str
    small: str
    fallback: str | None = None


@dataclass(frozen=True)
class Level:
    """An effort level: a bundle of models, budget, tools and prompts."""

    name: str
    version: str
    description: str = ""
    limits: Limits = field(default_factory=Limits)
    models: dict[str, ModelChoice] = field(default_factory=dict)  # by provider, in order of preference
    reasoning: str | None = None
    max_output_tokens: int = 8192
    tools: tuple[str, ...] = ()
    tool_timeout: float = 120
    opening_search: bool = False  # code searches for the question before the first model call
    search_tokens: int = 4000
    middleware: tuple[str, ...] = ()  # outermost first: built-in names, or "module:Class"
    middleware_options: dict[str, dict[str, Any]] = field(default_factory=dict)
    preload_skills: tuple[str, ...] = ()
    fanout: int = 0  # researchers that each take the whole task, before a merger; 0 for one lead agent
    max_depth: int = 3
    max_agents: int = 50  # that models may spawn in one run
    max_concurrent: int = 1000
    prompts: dict[str, str] = field(default_factory=dict)

    @property
    def pin(self) -> str:
        return f"{self.name}@{self.version}"


@dataclass(frozen=True)
class Role:
    """A kind of agent. What is left as None comes from the level, or from the parent agent."""

    name: str
    description: str = ""
    instructions: str = ""
    model: str | None = None  # provider/name, or "small"
    tools: tuple[str, ...] | None = None
    disallowed_tools: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()  # loaded in full at the start
    max_steps: int | None = None
    max_tool_calls: int | None = None
    max_cost: float | None = None
    timeout: float | None = None
    middleware: tuple[str, ...] | None = None
    output: JsonSchema | None = None
    spawns: tuple[str, ...] | None = None  # the roles it may spawn; None for all
    resources: dict[str, float] = field(default_factory=dict)  # Ray resources for its actor

    @property
    def limits(self) -> Limits:
        return Limits(self.max_steps, self.max_tool_calls, self.max_cost, self.timeout)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    instructions: str
    parent: str | None = None
    files: dict[str, str] = field(default_factory=dict)  # bundled text, by path inside its folder
    tools: tuple[str, ...] = ()  # it is offered only to agents that have all of these


@dataclass(frozen=True)
class Filters:
    """Limits on web results. A domain covers its subdomains, and a leading `-` excludes it."""

    domains: tuple[str, ...] = ()
    recency: Literal["hour", "day", "week", "month", "year"] | None = None
    after: date | None = None
    before: date | None = None


@dataclass(frozen=True)
class Sources:
    """Where a run may look."""

    docs: tuple[str, ...] = ()  # absolute paths on the caller's node
    search: tuple[str, ...] = ()  # web back ends: the first, then its fallbacks
    search_urls: dict[str, str] = field(default_factory=dict)  # base URLs, by back end
    filters: Filters = field(default_factory=Filters)
    allow_hosts: tuple[str, ...] = ()  # private hosts or networks that may be fetched


@dataclass(frozen=True)
class RunSpec:
    id: str
    question: str
    level: Level  # with the caller's overrides applied
    models: dict[str, ModelSpec]  # "main", "small", maybe "fallback", and any that roles name
    today: date
    sources: Sources = field(default_factory=Sources)
    roles: dict[str, Role] = field(default_factory=dict)
    skills: dict[str, Skill] = field(default_factory=dict)
    role: str | None = None  # of the lead agent, or of every researcher
    researchers: tuple[str, ...] = ()  # roles or models that a fan-out takes in turn
    output: JsonSchema | None = None
    instructions: str = ""  # the caller's, for every agent at the top of the tree
    background: Cited | None = None  # the earlier exchange that the question follows up
    driven: bool = False  # the caller's code spawns the agents
    needs: tuple[str, ...] = ()  # the caller's Python objects, which a resume must supply again
    imports: tuple[str, ...] = ()  # "module:function" of the caller's tools, which a resume imports again
    labels: dict[str, str] = field(default_factory=dict)

    def prompt(self, name: str, /, **values: object) -> str:
        return self.level.prompts[name].format(**values).strip()


@dataclass(frozen=True)
class AgentSpec:
    id: str
    parent: str
    role: str
    task: Cited
    limits: Limits
    instructions: str = ""
    model: str = "main"  # a key of RunSpec.models
    tools: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    middleware: tuple[str, ...] = ()
    output: JsonSchema | None = None
    spawns: tuple[str, ...] = ()
    resources: dict[str, float] = field(default_factory=dict)
    deadline: float | None = None  # on the run's clock, which stands still while the run is interrupted
    closing_tokens: int = 1024  # the output that is kept affordable for its last call
    answers: bool = False  # its report is the run's answer
