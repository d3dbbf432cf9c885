"""The shipped levels and roles: what they promise, and that a pin never changes."""

import json
import shutil
from pathlib import Path

import pytest
from genai_prices import Usage, calc_price

from ray_agents import ToolContext
from ray_agents.catalog import prompt_sets
from ray_agents.catalog.levels import ORDER, list_levels, load_level
from ray_agents.catalog.paths import builtin
from ray_agents.catalog.roles import check_role, load_roles
from ray_agents.catalog.skills import load_skills
from ray_agents.catalog.tool_names import BUILT_IN, TEAM
from ray_agents.testing import ScriptedModel, call
from tests.catalog.pins import meaning, missing
from tests.support.research import research

PINNED = Path(__file__).with_name("pinned")
SHIPPED = prompt_sets.FOLDER.with_name("levels.d")


@pytest.mark.parametrize(
    "pin", sorted({path.stem for path in (*PINNED.glob("*.json"), *SHIPPED.glob("*.toml"))})
)
async def test_a_shipped_version_never_changes(pin):
    """If this fails, put your change in a new version. A field that is added later is no change."""
    assert missing(await meaning(pin), json.loads((PINNED / f"{pin}.json").read_text())) == []


async def test_a_new_role_or_prompt_changes_no_pin_and_old_pins_can_use_the_prompt(tmp_path, monkeypatch):
    roles = shutil.copytree(builtin("roles"), tmp_path / "roles")
    (roles / "critic.md").write_text("---\ndescription: New.\n---\nDoubt.")
    (roles / "merger@2099-01-01.md").write_text("---\nname: merger\n---\nMerge better.")
    prompts = shutil.copytree(prompt_sets.FOLDER, tmp_path / "prompts")
    for year in ("2098", "2099"):
        (folder := prompts / f"{year}-01-01").mkdir()
        (folder / "system.md").write_text("A new system prompt.")
        (folder / "nudge.md").write_text(f"Nudged in {year}.")
    monkeypatch.setattr("ray_agents.catalog.roles.builtin", lambda _: roles)
    monkeypatch.setattr(prompt_sets, "FOLDER", prompts)
    monkeypatch.setattr(prompt_sets, "versions", prompt_sets.versions.__wrapped__)
    await test_a_shipped_version_never_changes("ultra@2026-12-25.0")
    assert load_roles()[0]["merger"].instructions == "Merge better."

    def nudge(context: ToolContext) -> str:
        return context.agent.run.prompt("nudge")

    await research(model := ScriptedModel([call("nudge"), "Done."]), effort="low@2026-12-25.0", tools=[nudge])
    assert model.requests[-1].messages[-1].text == "Nudged in 2098."


def test_each_level_adds_to_the_one_before():
    fast, low, medium, high, xhigh, ultra = levels = list_levels()
    assert [level.limits.max_steps for level in levels] == [1, 5, 15, 40, 300, 300]
    assert (fast.tools, fast.opening_search, fast.middleware) == (("search",), True, ("compaction",))
    assert low.tools == ("search", "fetch_url", "list_documents", "outline")
    assert medium.tools == high.tools == (*low.tools, "load_skill")
    assert xhigh.tools == ultra.tools == (*high.tools, "run_code", *TEAM)
    assert high.limits.max_tool_calls == 40
    assert [level.fanout for level in levels] == [0, 0, 0, 0, 0, 3]
    for level in levels:
        assert None not in vars(level.limits).values()
        assert level.middleware_options["compaction"]["threshold"] == 150_000


def cost(model, **tokens):
    provider, _, name = model.partition("/")
    return float(calc_price(Usage(**tokens), name, provider_id=provider).total_price)


@pytest.mark.parametrize("name", ORDER)
def test_the_default_cap_pays_for_a_long_run_on_every_provider(name):
    """Up to 40 steps that each add a full search, with no help from the provider's cache."""
    level = load_level(name)
    assert set(level.models) == {"openai", "anthropic", "google", "openrouter", "deepseek"}
    contexts = [2000 + step * level.search_tokens for step in range(min(level.limits.max_steps, 40) + 1)]
    for provider, choice in level.models.items():
        for model in filter(None, vars(choice).values()):
            assert model.startswith(f"{provider}/")
            assert cost(model, input_tokens=1000, output_tokens=1000) > 0
        one_agent = sum(cost(choice.main, input_tokens=size, output_tokens=500) for size in contexts)
        assert one_agent * max(level.fanout, 1) < level.limits.max_cost, provider


def test_the_shipped_roles_and_skills_load_and_name_only_what_exists():
    roles, role_problems = load_roles()
    skills, skill_problems = load_skills()
    assert role_problems + skill_problems == []
    assert set(roles) == {"orchestrator", "researcher", "verifier", "merger", "planner", "writer"}
    assert roles["researcher"].tools is None
    assert roles["writer"].tools == ()
    assert set(TEAM) <= set(roles["orchestrator"].tools)
    for role in roles.values():
        assert check_role(role, tools=BUILT_IN, skills=skills, roles=roles, middleware=()) == []
