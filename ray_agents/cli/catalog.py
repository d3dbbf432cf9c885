"""The commands that list what is installed: levels, roles and skills."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ray_agents.cli.flags import Json, with_options
from ray_agents.cli.terminal import one_line, out, out_json, out_table, say

if TYPE_CHECKING:
    from ray_agents.core.specs import Level

commands = typer.Typer()


@commands.command()
def levels(
    roll_back: Annotated[str | None, typer.Option(metavar="NAME", help="Undo its last promotion.")] = None,
    as_json: Json = False,
) -> None:
    """List the effort levels, with their limits, models and prices."""
    from pydantic_core import to_jsonable_python

    from ray_agents.catalog import levels as catalog

    if roll_back:
        return out(f"{roll_back} now follows {catalog.roll_back(roll_back).pin}.")
    found = catalog.list_levels()
    if as_json:
        data = [
            {"pin": level.pin, **vars(level), "prices": {m: _price(m) for m in _models(level)}}
            for level in found
        ]
        return out_json([to_jsonable_python(level, exclude={"prompts"}) for level in data], indent=2)
    for level in found:
        limits = level.limits
        stated = [
            f"{limits.max_steps or 'any number of'} step{'s' * (limits.max_steps != 1)}",
            f"{'any number of' if limits.max_tool_calls is None else limits.max_tool_calls} tool calls",
            f"up to ${limits.max_cost:g}" if limits.max_cost else "no dollar cap",
            *[f"{limits.timeout or 0:g} s"] * bool(limits.timeout),
            *[f"{level.fanout} researchers"] * bool(level.fanout),
        ]
        out(f"{level.pin}: {level.description}\n  {', '.join(stated)}\n  tools: {', '.join(level.tools)}")
        for choice in level.models.values():
            small = f", small: {_priced(choice.small)}" if choice.small != choice.main else ""
            out(f"  {_priced(choice.main)}{small}")
        out("")
    return out(
        "Prices are dollars per million tokens, in and out. A level uses its first model that has a key."
    )


@commands.command()
@with_options("roles", "skills", "tools")
def roles(options: dict[str, Any], as_json: Json = False) -> None:
    """List the roles, and check them."""
    from ray_agents.catalog.roles import load_roles
    from ray_agents.catalog.skills import load_skills
    from ray_agents.config.extensions import caller_tools
    from ray_agents.config.options import check, configured_options
    from ray_agents.config.roles import faults_of
    from ray_agents.core.caller_objects import CallerObjects

    settings = check(configured_options() | options)
    found, problems = load_roles(settings.roles)
    objects, skills = CallerObjects(tools=caller_tools(settings.tools)), load_skills(settings.skills)[0]
    problems += [fault for role in found.values() for fault in faults_of(role, objects, skills, found)]
    if as_json:
        out_json([vars(role) for role in found.values()], indent=2)
    else:
        rows = (
            [
                r.name,
                r.model or "-",
                "the level's" if r.tools is None else one_line(", ".join(r.tools) or "none", 30),
                one_line(r.description, 70),
            ]
            for r in found.values()
        )
        out_table(["ROLE", "MODEL", "TOOLS", "DESCRIPTION"], rows)
    _report(problems)


@commands.command()
@with_options("skills")
def skills(options: dict[str, Any], as_json: Json = False) -> None:
    """Print the tree of skills, with the tokens that each costs when listed and when loaded."""
    from ray_agents.catalog.skills import load_skills
    from ray_agents.config.options import check, configured_options
    from ray_agents.core.text import estimate_tokens
    from ray_agents.tools.skills import skill_text

    found, problems = load_skills(check(configured_options() | options).skills)

    def below(parent: str | None, depth: int) -> Iterator[dict[str, Any]]:
        for skill in (skill for skill in found.values() if skill.parent == parent):
            yield {
                "name": skill.name,
                "parent": parent,
                "depth": depth,
                "description": skill.description,
                "listed_tokens": estimate_tokens(f"- {skill.name}: {skill.description}"),
                "loaded_tokens": estimate_tokens(skill_text(found, skill.name)),
            }
            yield from below(skill.name, depth + 1)

    if as_json:
        out_json(list(below(None, 0)), indent=2)
    else:
        rows = (
            [
                "  " * s["depth"] + s["name"],
                s["listed_tokens"],
                s["loaded_tokens"],
                one_line(s["description"], 70),
            ]
            for s in below(None, 0)
        )
        out_table(["SKILL", "TOKENS LISTED", "LOADED", "DESCRIPTION"], rows)
    _report(problems)


def _report(problems: list[str]) -> None:
    for problem in problems:
        say(f"Problem: {problem}")
    if problems:
        raise typer.Exit(1)


def _models(level: Level) -> list[str]:
    return list(
        dict.fromkeys(name for choice in level.models.values() for name in (choice.main, choice.small))
    )


def _price(model: str) -> list[float] | None:
    from ray_agents.models.providers import lookup_price

    return [price.input, price.output] if (price := lookup_price(model)) else None


def _priced(model: str) -> str:
    return f"{model} (${price[0]:g}, ${price[1]:g})" if (price := _price(model)) else f"{model} (unpriced)"
