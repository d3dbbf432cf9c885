"""A role's `runtime_env`, and a plan that blocks, on a real Ray."""

import os

import pytest

from ray_agents import Researcher, Role, UsageError, events
from ray_agents.testing import ScriptedModel, call
from tests.support.cli import wait_for
from tests.support.research import journalled, research


def script(request):
    return request.messages[-1].text if request.messages[1:] else call("environment")


def environment() -> str:
    try:
        from only_here import NAME
    except ImportError:
        NAME = "no package"
    return f"{os.environ.get('REGION', 'no region')}, {NAME}"


async def test_a_role_has_its_own_variables_and_packages_and_others_do_not(ray_cluster, tmp_path):
    (packages := tmp_path / "packages").mkdir()
    (packages / "only_here.py").write_text("NAME = 'its package'")
    roles = [
        Role("own", runtime_env={"env_vars": {"REGION": "north", "PYTHONPATH": _with(packages)}}),
        Role("broken", runtime_env={"working_dir": (tmp_path / "absent.zip").as_uri()}),
        Role("wrong", runtime_env={"pip": 3}),
    ]
    options = {"model": ScriptedModel(script), "tools": [environment], "search": [], "max_actors": 2}
    async with Researcher(roles=roles, **options) as researcher:
        team = await researcher.team("Where?")
        ids = [await team.spawn("Look.", role=name) for name in ("own", "researcher", "broken", "wrong")]
        own, plain, broken, wrong = await team.wait(*ids)
        await team.cancel()
    assert (own.answer.text, plain.answer.text) == ("north, its package", "no region, no package")
    assert "could not set up the role's runtime_env" in broken.error and "Ray refuses" in wrong.error


def _with(folder):
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


async def test_agents_work_on_while_their_plan_blocks(ray_cluster):
    async def blocking(team):
        id = await team.spawn("Look.")
        wait_for(lambda: journalled(team.id, events.AgentFinished))  # without yielding to its event loop
        return (await team.wait(id))[0]

    options = {"model": ScriptedModel(script), "tools": [environment], "search": [], "max_actors": 2}
    async with Researcher(**options) as researcher:
        await researcher.warm()
        assert (await researcher.ask("Where?", plan=blocking)).answer == "no region, no package"


async def test_inline_it_runs_without_them_and_says_so():
    role = Role("own", resources={"GPU": 1}, runtime_env={"env_vars": {"REGION": "north"}})
    result = await research(script, tools=[environment], role=role)
    assert result.answer == "no region, no package" and "without its Ray resources" in result.warnings[0]


@pytest.mark.parametrize(
    "runtime_env", [{"env_vars": {"HF_TOKEN": "hunter2"}}, {"pip": ["https://me:hunter2@example.com/a.whl"]}]
)
async def test_a_secret_is_refused_since_the_journal_would_hold_it(runtime_env):
    with pytest.raises(UsageError, match="stored in the journal") as refusal:
        await research(script, role=Role("own", runtime_env=runtime_env))
    assert "hunter2" not in str(refusal.value)
