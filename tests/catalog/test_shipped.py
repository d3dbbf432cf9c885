"""The shipped levels and roles: what they promise, and that a pin never changes."""

import hashlib
import json
from dataclasses import asdict

import pytest
from genai_prices import Usage, calc_price

from ray_agents.catalog.levels import ORDER, SHIPPED, list_levels, load_level
from ray_agents.catalog.roles import check_role, load_roles
from ray_agents.catalog.skills import load_skills
from ray_agents.catalog.tool_names import BUILT_IN, TEAM

DIGESTS = {
    "fast@2026-12-25.0": "120df45763b7821d",
    "high@2026-12-25.0": "95f431669b704e53",
    "low@2026-12-25.0": "d1b27b35241b0356",
    "medium@2026-12-25.0": "3363d2108f49bf22",
    "ultra@2026-12-25.0": "7f3dbe9384f8e380",
    "xhigh@2026-12-25.0": "416339231a95a6a1",
}


def digest(pin):
    level = load_level(pin)
    content = [asdict(level), list(level.models), [asdict(role) for role in load_roles()[0].values()]]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def test_a_shipped_version_never_changes():
    found = {path.stem: digest(path.stem) for path in sorted(SHIPPED.glob("*.toml"))}
    if found != DIGESTS:
        lines = "".join(f'    "{pin}": "{value}",\n' for pin, value in found.items())
        pytest.fail(
            "A shipped level, one of its prompts or a shipped role has changed. Put the change in a new "
            f"version. For a version that is not released yet, paste:\n\nDIGESTS = {{\n{lines}}}"
        )


def test_each_level_adds_to_the_one_before():
    fast, low, medium, high, xhigh, ultra = levels = list_levels()
    assert [level.limits.max_steps for level in levels] == [1, 5, 15, 40, 300, 300]
    assert (fast.tools, fast.opening_search, fast.middleware) == (("search",), True, ("compaction",))
    assert low.tools == ("search", "fetch_url")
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
    assert set(roles) == {"orchestrator", "researcher", "verifier", "merger"}
    assert roles["researcher"].tools is None
    assert roles["merger"].tools == ()
    assert set(TEAM) <= set(roles["orchestrator"].tools)
    for role in roles.values():
        assert check_role(role, tools=BUILT_IN, skills=skills, roles=roles, middleware=()) == []
