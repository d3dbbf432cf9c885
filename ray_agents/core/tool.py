"""`@tool`: from a typed function to a tool."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, overload

import anyio
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model

from ray_agents.core.agent import Guide, Tool, ToolContext
from ray_agents.core.errors import ToolError, UsageError
from ray_agents.core.messages import ToolSchema


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(
    *,
    name: str | None = None,
    price: float = 0.0,
    repeatable: bool = True,
    timeout: float | None = None,
    guide: Guide | None = None,
    approve: bool = False,
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(function: Callable[..., Any] | None = None, /, *, name: str | None = None, **options: Any) -> Any:
    """Turn a typed function, sync or async, into a tool. Its docstring describes it to the model.

    It may return text, JSON data, or `Passage`s, which the model can then cite.

    Args:
        function: Its parameters need JSON types, apart from one of the type `ToolContext`.
        name: What the model calls it. The default is the function's name.
        price: Dollars per call, booked against the cap before the call is made.
        repeatable: False if the call must not run again after a crash.
        timeout: Seconds that one call may take, in place of the level's `tool_timeout`.
        guide: Writes a section for the system prompt of each agent that has the tool.
        approve: True if each call must wait for a person to approve, edit or deny it.

    Returns:
        A `Tool`, which can still be called as the function was.

    Raises:
        UsageError: A parameter has no JSON type or cannot be passed by name, or the price is negative.
    """
    if function is None:
        return partial(tool, name=name, **options)
    if not options.get("price", 0) >= 0:
        raise UsageError(f"The price of tool {name or function.__name__} must be 0 or more.")
    return replace(_from_function(function, name or function.__name__), **options)


def _from_function(function: Callable[..., Any], name: str) -> Tool:
    from docstring_parser import parse as parse_docstring

    doc = parse_docstring(inspect.getdoc(function) or "")
    notes = {param.arg_name: param.description for param in doc.params}
    try:
        parameters = inspect.signature(function, eval_str=True).parameters.values()
        contexts = [p.name for p in parameters if p.annotation is ToolContext]
        shown = [p for p in parameters if p.name not in contexts]
        arguments = _arguments_model(name, shown, notes)
        schema = arguments.model_json_schema()
    except (NameError, PydanticUserError) as error:
        raise UsageError(
            f"Tool {name} needs parameters of JSON types: {str(error).splitlines()[0]}"
        ) from None
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)  # titles only repeat names, and every call would pay for them
    names = [parameter.name for parameter in shown]

    def parse(raw: dict[str, Any]) -> dict[str, Any]:
        try:
            return dict(zip(names, vars(arguments.model_validate(raw)).values(), strict=True))
        except ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolError(f"Bad arguments for {name}: {faults}") from None

    async def invoke(context: ToolContext, values: dict[str, Any]) -> object:
        call = partial(function, **values, **dict.fromkeys(contexts, context))
        if inspect.iscoroutinefunction(function):
            return await call()
        # A limiter of its own: agents that share an actor must not queue for the default 40 threads.
        result = await anyio.to_thread.run_sync(
            call, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
        )
        return await result if inspect.isawaitable(result) else result

    return Tool(ToolSchema(name, (doc.description or name).strip(), schema), invoke, parse, function=function)


def _arguments_model(
    name: str, parameters: list[inspect.Parameter], notes: dict[str, Any]
) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for index, p in enumerate(parameters):
        if p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY):
            raise UsageError(f"Tool {name} cannot take `{p}`: a model passes each argument by name.")
        note = {"description": notes[p.name]} if p.name in notes else {}
        # Aliased, so that a parameter may be called `json` or `schema` without clashing with Pydantic.
        field = Field(... if p.default is p.empty else p.default, alias=p.name, **note)
        fields[f"argument_{index}"] = (Any if p.annotation is p.empty else p.annotation, field)
    return create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
