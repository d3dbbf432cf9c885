"""`load_skill`: the skill tree, revealed to a model one level at a time."""

import re
from collections.abc import Collection, Mapping

from ray_agents.catalog.files import unknown
from ray_agents.core.agent import ToolContext
from ray_agents.core.errors import ToolError
from ray_agents.core.events import SkillLoaded
from ray_agents.core.specs import AgentSpec, RunSpec, Skill
from ray_agents.core.tool import tool
from ray_agents.core.tool_output import ToolOutput


def skill_text(skills: Mapping[str, Skill], name: str, tools: Collection[str] | None = None) -> str:
    """A skill as a model reads it. Given an agent's `tools`, it points only at what that agent can load."""
    skill = skills[name]
    # A line that begins `[1] ` would be taken for a passage that the agent has been shown.
    parts = [re.sub(r"^(?=\[\d+\] )", " ", skill.instructions, flags=re.MULTILINE)]
    if tools is None or "load_skill" in tools:
        if children := [s for s in skills.values() if s.parent == name and _usable(s, tools)]:
            parts.append(f"Narrower skills, for `load_skill`:\n{_listing(children)}")
        if skill.files:
            parts.append(f'Bundled files, for `load_skill("{name}", file=...)`: {", ".join(skill.files)}')
    return "\n".join([_opening(name), "\n\n".join(parts), "</skill>"])


def _guide(run: RunSpec, spec: AgentSpec) -> str:
    top = [s for s in run.skills.values() if s.parent is None and s.name not in spec.skills]
    offered = [skill for skill in top if _usable(skill, spec.tools)]
    return run.prompt("skills", skills=_listing(offered)) if offered else ""


@tool(guide=_guide)
async def load_skill(context: ToolContext, name: str, file: str | None = None) -> ToolOutput:
    """Read a skill's instructions, or one of the files bundled with it.

    Args:
        name: The skill's name.
        file: The path of a bundled file, as the skill lists it. Leave it out for the instructions.
    """
    agent = context.agent
    skills, tools = agent.run.skills, agent.spec.tools
    if not (skill := skills.get(name)):
        revealed = {None, *agent.spec.skills, *agent.state.skills}
        offered = (s.name for s in skills.values() if s.parent in revealed and _usable(s, tools))
        raise ToolError(unknown("skill", name, offered))
    if lacking := [needed for needed in skill.tools if needed not in tools]:
        raise ToolError(f"Skill {name} needs {', '.join(lacking)}, which you lack. Work without it.")
    if file and file != "SKILL.md":
        if (text := skill.files.get(file.removeprefix("./"))) is None:
            raise ToolError(unknown("bundled file", file, skill.files))
        return ToolOutput(text or "The file is empty.")
    if name in agent.spec.skills or not await _delivers(context, name):
        return ToolOutput(f"Skill {name} is already loaded. Follow it.")
    if name not in agent.state.skills:
        agent.emit(SkillLoaded(name))
    return ToolOutput(skill_text(skills, name, tools), pinned=True)


async def _delivers(context: ToolContext, name: str) -> bool:
    """Whether this call is the one to put the skill's text into the history.

    The history decides, and not `SkillLoaded`: a crash can come between that event and the call's result.
    """
    agent = context.agent
    if any(message.pinned and _opening(name) in message.text for message in agent.state.history):
        return False

    async def this_call() -> str:
        return context.key

    # The calls of one step run at once, so none of them can see another's result.
    return context.key == str(await agent.once(f"skill/{agent.id}/{agent.state.replies}/{name}", this_call))


def _usable(skill: Skill, tools: Collection[str] | None) -> bool:
    return tools is None or all(needed in tools for needed in skill.tools)


def _listing(skills: list[Skill]) -> str:
    return "\n".join(f"- {skill.name}: {skill.description}" for skill in skills)


def _opening(name: str) -> str:
    return f'<skill name="{name}">'
