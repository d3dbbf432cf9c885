"""The skill tree as a model meets it."""

import anyio
import pytest

from ray_agents import Researcher, Role
from ray_agents.core.agent import Middleware
from ray_agents.core.events import ContextRewritten, SkillLoaded
from ray_agents.core.host import Commit
from ray_agents.testing import ScriptedModel, call


@pytest.fixture(autouse=True)
def tree(write):
    write("s/tax/SKILL.md", "---\ndescription: About taxes.\n---\nFind the {year} first.")
    write("s/tax/references/rates.md", "The rate is 19%.")
    write("s/tax/vat/SKILL.md", "---\ndescription: About value added.\n---\nAsk where the buyer is.")
    for folder in ("s/script", "s/tax/ledger"):
        write(f"{folder}/SKILL.md", "---\ndescription: Needs code.\nallowed-tools: run_code\n---\nLoop.")
    write("docs/a.md", "Nothing of note.")


async def research(*steps, **options):
    """The system prompt, the tool results in order, and the skills that the journal says were loaded."""
    model = ScriptedModel([*steps, "Done."])
    async with Researcher(model=model, docs="docs", inline=True, **{"skills": ["s"]} | options) as researcher:
        run = await researcher.start("What is due?")
        await run.result()
        loads = [event.name async for event in run.events() if isinstance(event, SkillLoaded)]
    last = model.requests[-1]
    return last.system, [message for message in last.messages if message.role == "tool"], loads


async def test_the_tree_is_revealed_one_level_at_a_time():
    system, (tax, vat, rates), loads = await research(
        call("load_skill", name="tax"),
        call("load_skill", name="vat"),
        call("load_skill", name="tax", file="references/rates.md"),
    )
    assert "- tax: About taxes." in system
    assert not any(hidden in system for hidden in ("{year}", "value added", "rates.md"))
    assert all(shown in tax.text for shown in ("{year}", "- vat: About value added.", "references/rates.md"))
    assert "buyer" in vat.text
    assert "buyer" not in tax.text
    assert rates.text == "The rate is 19%."
    assert (tax.pinned, vat.pinned, rates.pinned) == (True, True, False)
    assert loads == ["tax", "vat"]


async def test_with_200_skills_the_prompt_grows_by_the_top_level_only(write):
    for top in range(5):
        for folder in (f"tops/top{top}", f"tree/top{top}", *(f"tree/top{top}/c{top}-{n}" for n in range(39))):
            write(f"{folder}/SKILL.md", "---\ndescription: One of many.\n---\nSteps.")
    system, (loaded,), _ = await research(call("load_skill", name="top0"), skills=["tree"])
    assert system.count("One of many.") == 5
    assert system == (await research(skills=["tops"]))[0]
    assert loaded.text.count("One of many.") == 39


async def test_the_text_enters_the_history_once():
    load = call("load_skill", name="tax")
    _, results, loads = await research([load, load], load)
    assert sum("{year}" in result.text for result in results) == 1
    assert sum("already loaded" in result.text for result in results) == 2
    assert loads == ["tax"]


async def test_a_preloaded_skill_is_neither_offered_nor_repeated():
    role = Role("clerk", skills=["tax"])
    system, (again,), _ = await research(call("load_skill", name="tax"), roles=[role], role="clerk")
    assert "Find the {year} first." in system
    assert "About taxes." not in system
    assert "already loaded" in again.text


async def test_a_skill_is_offered_only_with_the_tools_that_it_needs():
    steps = call("load_skill", name="tax"), call("load_skill", name="script")
    system, (tax, script), _ = await research(*steps, effort="medium")
    assert "Needs code." not in system + tax.text
    assert script.failed
    assert "needs run_code" in script.text

    system, (tax, script), _ = await research(*steps, effort="xhigh")
    assert "- script: Needs code." in system
    assert "- ledger: Needs code." in tax.text
    assert "Loop." in script.text


async def test_a_wrong_name_or_path_lists_the_real_ones():
    _, (name, path), loads = await research(
        call("load_skill", name="taxes"), call("load_skill", name="tax", file="../../docs/a.md")
    )
    assert (name.failed, path.failed, loads) == (True, True, [])
    assert "Did you mean 'tax'?" in name.text
    assert "The bundled files are: references/rates.md" in path.text


async def test_a_skills_own_footnote_does_not_hide_a_passage(write):
    write("s/notes/SKILL.md", "---\ndescription: Has footnotes.\n---\n[1] A handbook.")
    _, (_, found), _ = await research(call("load_skill", name="notes"), call("search", query="note"))
    assert "Nothing of note." in found.text


async def test_a_load_that_was_interrupted_before_its_result_is_delivered_on_resume():
    loaded = anyio.Event()

    class StallOnce(Middleware):
        async def call_tool(self, agent, call, proceed):
            output = await proceed(call)
            if not loaded.is_set():
                await agent.host.ask(Commit())
                loaded.set()
                await anyio.sleep_forever()
            return output

    model = ScriptedModel([call("load_skill", name="tax"), "Done."])
    options = {"model": model, "docs": "docs", "skills": ["s"], "middleware": [StallOnce()], "inline": True}
    async with Researcher(**options) as researcher:
        run = await researcher.start("What is due?")
        await loaded.wait()
    async with Researcher(**options) as researcher:
        run = await researcher.resume(run.id)
        assert (await run.result()).answer == "Done."
        assert [event.name async for event in run.events() if isinstance(event, SkillLoaded)] == ["tax"]
    assert sum("Find the {year} first." in message.text for message in model.requests[-1].messages) == 1


async def test_a_loaded_skill_survives_compaction(write):
    write("s/tax/references/rates.md", "The rate is 19%. " * 2000)
    load, read = call("load_skill", name="tax"), call("load_skill", name="tax", file="references/rates.md")
    steps = iter([load, read, read, read, load, "Done."])
    model = ScriptedModel(lambda request: next(steps) if request.tools else "Notes.", context_window=24_000)
    async with Researcher(model=model, docs="docs", skills=["s"], inline=True) as researcher:
        run = await researcher.start("What is due?")
        assert (await run.result()).answer == "Done."
        assert any([isinstance(event, ContextRewritten) async for event in run.events()])
    history = model.requests[-1].messages
    assert sum("Find the {year} first." in message.text for message in history) == 1
    assert "already loaded" in history[-1].text
