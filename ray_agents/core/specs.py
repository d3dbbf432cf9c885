"""Everything that defines a run, as plain data. It is journalled, and it travels to every node."""

from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal

from ray_agents.core.budget import Limits, Price, RateLimit
from ray_agents.core.evidence import Cited
from ray_agents.core.messages import JsonSchema

USER = "user"  # the root of every agent tree: whoever asked, or the code that drives the team


@dataclass(frozen=True)
class ModelSpec:
    """How to reach a model. It never holds the API key.

    Attributes:
        name: `provider/name`.
        base_url: The address of its server.
        key_name: The environment variable that holds the key. Without one, a cloud's credentials are used.
        price: None if it is unknown, which rules out a dollar cap.
        context_window: In tokens.
        max_output_tokens: The most that one reply may be.
        reasoning: The reasoning effort to ask for.
        echo_reasoning: Send its reasoning back to it on later steps.
        stream: Ask for replies as streams.
        rate_limit: What its provider allows.
        plans: False for a model that can read but not use tools, so that code searches for it.
        extra_headers: The names of the option `extra_headers` that it is sent. Values are never kept here.
        extra_body: Merged into the body of each request.
    """

    name: str
    base_url: str = ""
    key_name: str = ""
    price: Price | None = None
    context_window: int = 128_000
    max_output_tokens: int = 8192
    reasoning: str | None = None
    echo_reasoning: bool = True
    stream: bool = True
    rate_limit: RateLimit | None = None
    plans: bool = True
    extra_headers: tuple[str, ...] = ()
    extra_body: dict[str, Any] = field(default_factory=dict, hash=False)

    @property
    def provider(self) -> str:
        """The first part of its name."""
        return self.name.partition("/")[0]


@dataclass(frozen=True)
class ModelChoice:
    """A level's models at one provider.

    Attributes:
        main: Takes the steps.
        small: Extracts from pages.
        fallback: Takes over when the main one keeps failing.
    """

    main: str
    small: str
    fallback: str | None = None


@dataclass(frozen=True)
class Level:
    """An effort level: a bundle of models, budget, tools and prompts.

    Attributes:
        name: Such as `medium`.
        version: `YYYY-MM-DD.N`, or a digest for a draft.
        description: One line for listings.
        limits: Its budget.
        models: By provider, in order of preference.
        reasoning: The reasoning effort to ask for.
        max_output_tokens: The most that one reply may be.
        tools: The names of what its agents can call.
        tool_timeout: Seconds for one tool call.
        sandbox: What runs `run_code`'s scripts: `monty`, or `cpython` under bubblewrap.
        opening_search: Code searches for the question before the first model call.
        max_repeats: Steps that only repeat earlier ones before an agent is told. At twice as many it must
            answer. 0 is no limit.
        search_tokens: The most that one search adds to the context.
        middleware: Outermost first: built-in names, or "module:Class".
        middleware_options: Their arguments, by name.
        preload_skills: Skills that every agent starts with.
        fanout: Researchers that each take the whole task, before a merger. 0 is one lead agent.
        max_depth: How deep agents may spawn agents.
        max_agents: How many agents models may spawn in one run.
        max_concurrent: Agents at work at once.
        prompts: Templates, by name.
        shipped_roles: The shipped role files that its runs have, so that a new one never changes it.
        plan: The name of the plan that leads its runs, if any.
        fanout_plan: The plan for a fan-out when `plan` names none.
        plan_roles: The shipped role files that a run with a plan has as well.
        wave: Start a fan-out this many at a time, and stop when a wave brings little. 0 is all at once.
        min_novelty: The share of a wave's sources and findings that must be new for another to start.
        whole_reports: The merger reads the reports themselves beside the findings.
        compare_findings: A model joins agents' paraphrases, and tells which conflicts the answer settles.
        document_tools: `search` and `fetch_url` take a document's name, its pages and its sections.
        overview_tokens: The most that the prompt says of what the documents are. It needs `document_tools`.
        mend_flags: An agent is shown the flagged statements of its answer once, and may mend them.
    """

    name: str
    version: str
    description: str = ""
    limits: Limits = field(default_factory=Limits)
    models: dict[str, ModelChoice] = field(default_factory=dict)
    reasoning: str | None = None
    max_output_tokens: int = 8192
    tools: tuple[str, ...] = ()
    tool_timeout: float = 120
    opening_search: bool = False
    search_tokens: int = 4000
    middleware: tuple[str, ...] = ()
    middleware_options: dict[str, dict[str, Any]] = field(default_factory=dict)
    preload_skills: tuple[str, ...] = ()
    fanout: int = 0
    max_depth: int = 3
    max_agents: int = 50
    max_concurrent: int = 1000
    prompts: dict[str, str] = field(default_factory=dict)
    shipped_roles: tuple[str, ...] = ("merger", "orchestrator", "researcher", "verifier")
    plan: str = ""
    fanout_plan: str = ""
    plan_roles: tuple[str, ...] = ("merger@2026-12-27", "planner", "writer")
    wave: int = 0
    min_novelty: float = 0.2
    whole_reports: bool = False
    compare_findings: bool = False
    document_tools: bool = False
    overview_tokens: int = 1500
    mend_flags: bool = False
    sandbox: Literal["monty", "cpython"] = "monty"
    max_repeats: int = 0

    @property
    def pin(self) -> str:
        """`name@version`, which always means the same level."""
        return f"{self.name}@{self.version}"


@dataclass(frozen=True)
class Role:
    """A kind of agent. What is left as None comes from the level, or from the parent agent.

    Attributes:
        name: What `spawn_agent` and `role=` call it.
        description: Tells a parent when to use it.
        instructions: Added to the system prompt.
        model: `provider/name`, or "small".
        tools: The names of what it can call, itself or from a script.
        disallowed_tools: Taken away from it and from all its descendants.
        skills: Loaded in full at the start.
        max_steps: Its most model turns.
        max_tool_calls: Its most tool calls.
        max_cost: The most dollars for it and its descendants.
        timeout: The most seconds for it and its descendants.
        middleware: Names, outermost first.
        output: A JSON schema for its report.
        spawns: The roles that it may spawn. None is all.
        resources: Ray resources for its actor.
        runtime_env: A Ray runtime environment for its actor, such as its own packages.
        evidence: False for a role that plans or restates, so that its reports are not counted as findings.
        approve: Tools whose calls, by it or its descendants, wait for a person's approval. "*" is all.
    """

    name: str
    description: str = ""
    instructions: str = ""
    model: str | None = None
    tools: tuple[str, ...] | None = None
    disallowed_tools: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    max_steps: int | None = None
    max_tool_calls: int | None = None
    max_cost: float | None = None
    timeout: float | None = None
    middleware: tuple[str, ...] | None = None
    output: JsonSchema | None = None
    spawns: tuple[str, ...] | None = None
    resources: dict[str, float] = field(default_factory=dict)
    runtime_env: dict[str, Any] = field(default_factory=dict)
    evidence: bool = True
    approve: tuple[str, ...] = ()

    @property
    def limits(self) -> Limits:
        """Its four limits together."""
        return Limits(self.max_steps, self.max_tool_calls, self.max_cost, self.timeout)


@dataclass(frozen=True)
class Skill:
    """Instructions that cost only a name and a description until an agent loads them.

    Attributes:
        name: What `load_skill` calls it.
        description: Tells an agent when to load it.
        instructions: What it then reads.
        parent: The skill that must be loaded before this one is listed.
        files: Bundled text, by path inside its folder.
        tools: It is offered only to agents that have all of these.
    """

    name: str
    description: str
    instructions: str
    parent: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    tools: tuple[str, ...] = ()


@dataclass(frozen=True)
class Filters:
    """Limits on search results.

    Attributes:
        domains: Each covers its subdomains, and a leading `-` excludes it.
        recency: Only from the last such span.
        after: Only from this day on.
        before: Only up to this day.
    """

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
    retrievers: tuple[str, ...] = ()  # the caller's own, by name or as "module:object"
    overview: str = ""  # what the documents are, for the prompt
    embed_model: ModelSpec | None = None
    rerank_model: ModelSpec | None = None  # its `price.input` is for one search
    search_actors: int | None = None  # None: as many as the load calls for
    fetch_proxy: bool = False  # pages go through the proxy that each node's variables name

    @property
    def has_documents(self) -> bool:
        """Whether there are files or retrievers."""
        return bool(self.docs or self.retrievers)


@dataclass(frozen=True)
class RunSpec:
    """Everything that defines a run. It is journalled, and every agent has it.

    Attributes:
        id: Names the run in the journal.
        question: What was asked.
        level: With the caller's overrides applied.
        models: "main", "small", maybe "fallback" and "check", and any that roles name.
        today: The date that agents are told.
        sources: The documents, search back ends and hosts that it may use.
        roles: Those that it can use, by name.
        skills: Those that it can load, by name.
        role: Of the lead agent, or of every researcher.
        researchers: Roles or models that a fan-out takes in turn.
        output: A JSON schema for the answer.
        instructions: The caller's, for every agent at the top of the tree.
        background: The earlier exchange that the question follows up.
        driven: The caller's code spawns the agents.
        needs: The caller's Python objects, which a resume must supply again.
        imports: The caller's tools as "module:function", which a resume imports again.
        labels: The caller's names and values.
        approve: Tools whose calls wait for a person's approval. "*" is all.
        input_timeout: Seconds that an agent waits for a person. None is no limit.
        check_model: `local`, `local:MODEL` or "module:checker". A chat model that checks is in `models`.
    """

    id: str
    question: str
    level: Level
    models: dict[str, ModelSpec]
    today: date
    sources: Sources = field(default_factory=Sources)
    roles: dict[str, Role] = field(default_factory=dict)
    skills: dict[str, Skill] = field(default_factory=dict)
    role: str | None = None
    researchers: tuple[str, ...] = ()
    output: JsonSchema | None = None
    instructions: str = ""
    background: Cited | None = None
    driven: bool = False
    needs: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    labels: dict[str, str] = field(default_factory=dict)
    check_model: str = ""
    approve: tuple[str, ...] = ()
    input_timeout: float | None = 0.0

    @property
    def code_searches(self) -> bool:
        """Code searches for an agent's task before its first step, so a task should read like a query."""
        return self.level.opening_search or not self.models["main"].plans

    def with_cap(self, max_cost: float) -> "RunSpec":
        """Return the same run under the dollar cap `max_cost`."""
        return replace(self, level=replace(self.level, limits=replace(self.level.limits, max_cost=max_cost)))

    def gives_evidence(self, agent: "AgentSpec") -> bool:
        """Return whether what `agent` reports counts as findings. A merger only restates those of others."""
        role = self.roles.get(agent.role)
        return agent.role != "merger" and not agent.job and (role is None or role.evidence)

    def prompt(self, name: str, /, **values: object) -> str:
        """Return the level's prompt `name`, with its placeholders filled from `values`."""
        return self.level.prompts[name].format(**values).strip()


@dataclass(frozen=True)
class AgentSpec:
    """Everything that defines one agent. It is fixed when the agent is spawned.

    Attributes:
        id: Its name within the run.
        parent: The id of the agent that spawned it, or "user".
        role: The name of its role.
        task: What it is asked to do.
        limits: Its budget.
        instructions: Its role's, its parent's and the caller's.
        model: A key of `RunSpec.models`.
        tools: The names of what it may call.
        skills: Those that it starts with.
        middleware: Names, outermost first.
        output: A JSON schema for its report.
        spawns: The roles that it may spawn.
        resources: Ray resources for its actor.
        deadline: On the run's clock, which stands still while the run is interrupted.
        closing_tokens: The output that is kept affordable for its last call.
        answers: Its report is the run's answer.
        runtime_env: A Ray runtime environment for its actor.
        job: Names the code that it runs in place of the loop, such as comparing findings.
        approve: The tools that its role and its ancestors' roles hold for approval.
    """

    id: str
    parent: str
    role: str
    task: Cited
    limits: Limits
    instructions: str = ""
    model: str = "main"
    tools: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    middleware: tuple[str, ...] = ()
    output: JsonSchema | None = None
    spawns: tuple[str, ...] = ()
    resources: dict[str, float] = field(default_factory=dict)
    deadline: float | None = None
    closing_tokens: int = 1024
    answers: bool = False
    runtime_env: dict[str, Any] = field(default_factory=dict)
    job: str = ""
    approve: tuple[str, ...] = ()
