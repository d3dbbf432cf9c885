"""Roles: kinds of agent, from Markdown files or from Python."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    JsonValue,
    PydanticUserError,
    ValidationError,
    field_validator,
)

from ray_agents.catalog.files import Amount, Count, Positive, closest, first_fault, unknown, walk
from ray_agents.catalog.front_matter import Document, checked_name, read_document
from ray_agents.catalog.paths import builtin
from ray_agents.catalog.tool_names import BUILT_IN, our_tools, spawnable, split_names
from ray_agents.core.errors import UsageError
from ray_agents.core.messages import JsonSchema
from ray_agents.core.specs import Role

PROJECT_ROLES = Path(".agents/roles")

# Settings of Claude's own host, and labels that collections of its files carry.
_NOT_OURS = """permission_mode mcp_servers hooks memory background isolation color effort initial_prompt
author category license metadata tags version"""
_SYNONYMS = {"max_turns": "max_steps", "allowed_tools": "tools", "output_schema": "output"}
# Claude's aliases and bare ids name no provider, so the run's own models stand in.
_MODELS: dict[str, str | None] = {"small": "small", "haiku": "small", "local": "local"}
_MODELS |= dict.fromkeys(["main", "inherit", "default", "sonnet", "opus", "opusplan", "fable"])
_SECRET = re.compile(r"(?:^|_)(?:API)?(?:KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_PASSWORD_IN_URL = re.compile(r"://[^/\s:]+:[^/\s$][^/\s]*@")

_Names = Annotated[tuple[str, ...], BeforeValidator(split_names)]


class _Fields(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, defer_build=True)

    name: Annotated[str, AfterValidator(checked_name)]
    description: str = ""
    instructions: str = ""
    model: str | None = None
    tools: _Names | None = None
    disallowed_tools: _Names = ()
    skills: _Names = ()
    max_steps: Positive | None = None
    max_tool_calls: Count | None = None
    max_cost: Amount | None = None
    timeout: Amount | None = None
    middleware: _Names | None = None
    output: JsonSchema | None = None
    spawns: _Names | None = None
    resources: dict[str, Amount] = {}
    approve: Annotated[_Names, BeforeValidator(lambda v: ["*"] * v if isinstance(v, bool) else v)] = ()
    runtime_env: dict[str, JsonValue] = {}
    evidence: bool = True

    @field_validator("model")
    @classmethod
    def _our_model(cls, model: str | None) -> str | None:
        if model is None or "/" in model:
            return model
        if (name := model.lower().partition("[")[0]) in _MODELS or name.startswith("claude-"):
            return _MODELS.get(name)
        raise ValueError("It should be provider/name, local or small")

    @field_validator("output", mode="before")
    @classmethod
    def _schema(cls, output: Any) -> Any:
        if isinstance(output, type) and issubclass(output, BaseModel):
            try:
                return output.model_json_schema()
            except PydanticUserError:
                raise ValueError("Its fields should all have JSON types") from None
        if output is not None:
            import jsonschema  # slow to import, and few roles have a schema

            try:
                jsonschema.Draft202012Validator.check_schema(output)
            except jsonschema.SchemaError as error:
                raise ValueError(f"It should be a JSON schema, but {error.message:.120}") from None
        return output


def load_roles(
    sources: Sequence[Path | str | Role] = (), shipped: Sequence[str] | None = None
) -> tuple[dict[str, Role], list[str]]:
    """The shipped roles, the project's, then `sources`; a later role replaces one of the same name.

    `shipped` names files in our own folder, as NAME or NAME@DATE. The default is the newest of each role.
    Also returns a line for each broken file. A missing path or a bad `Role` object is a `UsageError`.
    """
    roles: dict[str, Role] = {}
    problems: list[str] = []
    stems = sorted(path.stem for path in builtin("roles").glob("*.md")) if shipped is None else shipped
    for source in (
        *(builtin("roles") / f"{stem}.md" for stem in stems),
        *filter(Path.is_dir, [PROJECT_ROLES]),
        *sources,
    ):
        if isinstance(source, Role):
            try:
                role = _role(vars(source))
            except ValidationError as error:
                raise UsageError(f"Role {source.name!r}: {first_fault(error)[1]}") from None
            roles[role.name] = role
        else:
            roles |= _read_all(Path(source).expanduser(), problems)
    return roles, problems


def check_role(
    role: Role,
    *,
    tools: Collection[str],
    skills: Collection[str],
    roles: Collection[str],
    middleware: Collection[str],
) -> list[str]:
    """A line for each name in `role` that is not among those that exist."""
    wanted = [
        ("tool", role.tools or (), tools),
        ("tool", [name for name in role.disallowed_tools if name not in BUILT_IN], tools),
        ("tool", [name for name in role.approve if name != "*"], tools),
        ("skill", role.skills, skills),
        ("role", role.spawns or (), roles),
        # "module:Class" is imported where the agent runs.
        ("middleware name", [name for name in role.middleware or () if ":" not in name], middleware),
    ]
    return [
        f"Role {role.name}: {unknown(kind, name, known)}"
        for kind, names, known in wanted
        for name in names
        if name not in known
    ]


def _read_all(source: Path, problems: list[str]) -> dict[str, Role]:
    if not source.exists():
        raise UsageError(f"There is no folder or file of roles at {source}. Check the path.")
    paths = [source]
    if source.is_dir():
        files = (path for _, paths in walk(source, problems) for path in paths)
        paths = [path for path in files if path.suffix.lower() == ".md" and path.stem.lower() != "readme"]
    roles: dict[str, Role] = {}
    origins: dict[str, Path] = {}
    for path in paths:
        try:
            document = read_document(path)
            role = _from_document(document, problems)
            if (origin := origins.setdefault(role.name, path)) != path:
                raise document.broken("name", f"{origin} has the name {role.name!r} too. Rename one.")
            roles[role.name] = role
        except UsageError as error:
            problems.append(str(error))
    return roles


def _from_document(document: Document, problems: list[str]) -> Role:
    written = {_SYNONYMS.get(key, key): key for key in document.fields if key not in _NOT_OURS.split()}
    for synonym, key in _SYNONYMS.items():
        if {synonym, key} <= document.fields.keys():
            raise document.broken(synonym, f"`{synonym}` is another name for `{key}`. Keep one.")
    ours = list(_Fields.model_fields)
    strange = [key for key in written if key not in ours]
    for key in strange:
        if near := closest(key, [*ours, *_SYNONYMS]):  # to run without a misspelt limit would cost money
            raise document.broken(key, f"There is no key {key!r}. Did you mean {near!r}?")
    fields = {key: document.fields[spelling] for key, spelling in written.items()}
    if document.body and fields.get("instructions"):
        raise document.broken(
            "instructions", "The text below the front matter is the instructions. Keep one."
        )
    try:
        role = _role({"name": document.path.stem, "instructions": document.body} | fields)
    except ValidationError as error:
        key, problem = first_fault(error)
        raise document.broken(written.get(key, key), problem) from None
    if strange:
        note = f"The role loads without {', '.join(map(repr, strange))}. The keys are: {', '.join(ours)}."
        problems.append(str(document.broken(strange[0], note)))
    return role


def _role(fields: dict[str, Any]) -> Role:
    _check_no_secrets(fields["name"], fields.get("runtime_env"))
    role = Role(**dict(_Fields.model_validate(fields)))
    return replace(
        role,
        description=" ".join(role.description.split()),
        tools=None if role.tools is None or "*" in role.tools else our_tools(role.tools),
        disallowed_tools=our_tools(role.disallowed_tools),
        approve=our_tools(role.approve),
        spawns=spawnable(role.tools or ()) if role.spawns is None else role.spawns,
    )


def _check_no_secrets(role: str, runtime_env: Any) -> None:
    """A role is journalled with its run. This comes before the other checks, whose messages quote values."""
    variables = runtime_env.get("env_vars") if isinstance(runtime_env, dict) else None
    secrets = [name for name in variables if _SECRET.search(str(name))] if isinstance(variables, dict) else []
    if secrets or _PASSWORD_IN_URL.search(str(runtime_env)):
        advice = f"set {secrets[0]} on the nodes instead" if secrets else "keep passwords out of its URLs"
        raise UsageError(f"Role {role}: its runtime_env is stored in the journal, so {advice}.")
