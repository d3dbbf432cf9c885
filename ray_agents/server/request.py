"""The body of a request to create a response. What is not here gets a 400 that names it."""

import math
from contextlib import suppress
from datetime import date, datetime
from typing import Annotated, Any, Literal, Union, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from ray_agents.config.options import Recency

MAX_DEPTH = 64
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _null_is_not_given(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class Echoed(Part):
    """Output that a client sends back as input, with whatever its SDK has added."""

    model_config = ConfigDict(extra="ignore")


def _one_of(**kinds: Any) -> Any:
    """A union by the field `type`. The first kind is the default. errors.py drops the <tags> from paths."""
    default = next(iter(kinds))

    def kind(data: Any) -> str | None:
        data = vars(data) if isinstance(data, Part) else data
        return f"<{data.get('type') or default}>" if isinstance(data, dict) else None

    choose = Discriminator(
        kind, custom_error_type="unsupported_type", custom_error_message=f"Use one of: {', '.join(kinds)}"
    )
    branches = tuple(Annotated[model, Tag(f"<{name}>")] for name, model in kinds.items())
    return Annotated[Union[branches], choose]  # noqa: UP007


def _text_or_list(item: Any) -> Any:
    choose = Discriminator(lambda data: "<list>" if isinstance(data, list) else "<text>")
    return Annotated[Annotated[str, Tag("<text>")] | Annotated[list[item], Tag("<list>")], choose]


def _only(*harmless: Any) -> Any:
    """A field that we cannot honour, at the values that ask for nothing."""

    def check(value: Any) -> Any:
        if value not in harmless:
            raise ValueError(f"This is not supported, except as {' or '.join(map(repr, harmless))}")
        return value

    return Annotated[Any, AfterValidator(check), Field(json_schema_extra={"enum": list(harmless)})]


def _day(value: Any) -> Any:
    with suppress(ValueError, TypeError):
        return datetime.strptime(value, "%m/%d/%Y").date()
    return value


def _self_contained(schema: Any) -> Any:
    """A validator would fetch a reference to a URL or a file."""
    if isinstance(schema, dict):
        for key in ("$ref", "$dynamicRef"):
            if isinstance(target := schema.get(key), str) and not target.startswith("#"):
                raise ValueError(f"A {key} must point inside the schema, and so start with #")
    for child in _children(schema):
        _self_contained(child)
    return schema


def check_plain(value: Any, depth: int = 0) -> None:
    """Python reads more than JSON allows, and more than the journal could give back."""
    if depth > MAX_DEPTH:
        raise ValueError(f"The body is nested more than {MAX_DEPTH} deep")
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("The body holds a number that is not finite")
    if isinstance(value, str) and value != value.encode(errors="replace").decode():
        raise ValueError("The body holds text that is not valid Unicode")
    for child in _children(value):
        check_plain(child, depth + 1)


def _children(value: Any) -> list[Any]:
    return [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else []


Day = Annotated[date, BeforeValidator(_day)]
Schema = Annotated[dict[str, Any], AfterValidator(_self_contained)]


class Text(Echoed):
    type: Literal["input_text", "output_text"] = "input_text"
    text: str


Content: Any = _text_or_list(_one_of(input_text=Text, output_text=Text))


class Said(Part):
    type: Literal["message"] = "message"
    role: Literal["user", "assistant", "system", "developer"]
    content: Content
    id: str = ""
    status: str = ""
    phase: str = ""


class FunctionCall(Echoed):
    type: Literal["function_call"]
    call_id: str
    name: Name
    arguments: str


class FunctionOutput(Echoed):
    type: Literal["function_call_output"]
    call_id: str
    output: Content


class Aside(Echoed):
    type: Literal["reasoning", "search_results", "skill_loaded"]


class SearchFilters(Part):
    search_domain_filter: list[str] = Field(default=[], max_length=20)
    allowed_domains: list[str] = Field(default=[], max_length=100)
    search_recency_filter: Recency | None = None
    search_after_date_filter: Day | None = None
    search_before_date_filter: Day | None = None


class WebSearch(Part):
    type: Literal[
        "web_search", "web_search_2025_08_26", "web_search_preview", "web_search_preview_2025_03_11"
    ]
    filters: SearchFilters = SearchFilters()
    search_context_size: Literal["low", "medium", "high"] | None = None
    max_tokens: int | None = Field(None, ge=100, le=100_000)
    search_type: Literal["web", "fast"] | None = None  # the operator chooses the back end
    external_web_access: bool = True  # without it, no page is fetched
    user_location: dict[str, Any] = {}
    search_content_types: list[Literal["text"]] = []


class BuiltIn(Part):
    type: Literal["fetch_url", "sandbox"]
    max_urls: int = Field(1, ge=1)  # ours reads one page a call, which is within any limit


class Function(Part):
    type: Literal["function"] = "function"
    name: Name
    description: str = ""
    parameters: Schema = Field({"type": "object", "properties": {}})
    strict: bool = False
    defer_loading: bool = False
    output_schema: dict[str, Any] = {}


class InlineSkill(Part):
    type: Literal["inline"] = "inline"
    name: Name
    description: str = Field(max_length=1024)
    instructions: str = Field(max_length=65_536)


class NamedSchema(Part):
    type: Literal["json_schema"] = "json_schema"
    value: Schema = Field(alias="schema")
    name: str = ""
    description: str = ""
    strict: bool = False


class SchemaFormat(Part):
    type: Literal["json_schema"] = "json_schema"
    json_schema: NamedSchema


class PlainFormat(Part):
    type: Literal["text"] = "text"


class ObjectFormat(Part):
    type: Literal["json_object"]


Item: Any = _one_of(
    message=Said,
    function_call=FunctionCall,
    function_call_output=FunctionOutput,
    **dict.fromkeys(("reasoning", "search_results", "skill_loaded"), Aside),
)
Input: Any = _text_or_list(Item)
WEB_SEARCH = get_args(WebSearch.model_fields["type"].annotation)
AnyTool: Any = _one_of(
    function=Function, **dict.fromkeys(WEB_SEARCH, WebSearch), fetch_url=BuiltIn, sandbox=BuiltIn
)
AnySkill: Any = _one_of(inline=InlineSkill)
ResponseFormat: Any = _one_of(json_schema=SchemaFormat, json_object=ObjectFormat, text=PlainFormat)
TextFormat: Any = _one_of(text=PlainFormat, json_schema=NamedSchema, json_object=ObjectFormat)
No: Any = _only(False)
Zero: Any = _only(0)
ToolChoice: Any = _only("auto", "none")


class TextOptions(Part):
    format: TextFormat = PlainFormat()
    verbosity: Literal["low", "medium", "high"] = "medium"


class Reasoning(Part):
    effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    summary: Literal["auto", "concise", "detailed"] | None = None
    generate_summary: Literal["auto", "concise", "detailed"] | None = None
    context: str = ""


class CacheOptions(Echoed):
    prewarm: No = False  # it asks for no answer, and we would research one


class StreamOptions(Part):
    include_drafts: bool = False
    include_usage: bool = True
    include_obfuscation: bool = False


class Creation(Part):
    input: Input
    effort: str | None = None
    preset: str | None = None
    model: str | None = None
    models: list[str] = Field([], max_length=2)
    instructions: str = ""
    language_preference: str | None = Field(None, pattern=r"^[A-Za-z]{2}$")
    role: Name | None = None
    fanout: int | None = Field(None, ge=1)
    wave: int | None = Field(None, ge=1)
    plan: Name | None = None
    max_steps: int | None = Field(None, ge=1, le=500)
    max_tool_calls: int | None = Field(None, ge=0, le=1_000_000)
    max_cost: float | None = Field(None, gt=0)
    max_output_tokens: int | None = Field(None, ge=1, le=1_000_000)
    step_budget_reminder: bool | None = None
    reasoning: Reasoning = Reasoning()
    tools: list[AnyTool] = Field([], max_length=128)
    tool_choice: ToolChoice = "auto"
    skills: list[AnySkill] = Field([], max_length=32)
    response_format: ResponseFormat = PlainFormat()
    text: TextOptions = TextOptions()
    previous_response_id: str | None = None
    background: bool = False
    store: bool = True
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    metadata: dict[Annotated[str, Field(max_length=64)], Annotated[str, Field(max_length=512)]] = Field(
        {}, max_length=16
    )
    parallel_tool_calls: bool = True

    # Hints, which promise the caller nothing
    temperature: float = Field(1, ge=0, le=2)
    top_p: float = Field(1, ge=0, le=1)
    top_logprobs: Zero = 0
    include: list[str] = []
    context_management: list[dict[str, Any]] = []
    prompt_cache_options: CacheOptions = CacheOptions()
    truncation: Literal["auto", "disabled"] = "auto"
    service_tier: str = ""
    prompt_cache_key: str = ""
    prompt_cache_retention: str = ""
    safety_identifier: str = ""
    user: str = ""

    @model_validator(mode="before")
    @classmethod
    def _plain_json(cls, data: Any) -> Any:
        check_plain(data)
        return data
