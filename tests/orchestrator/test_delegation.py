from dataclasses import replace

import anyio
import pytest

from ray_agents import ModelError, Price, Researcher, Role, events
from ray_agents.catalog.levels import load_level
from ray_agents.testing import ScriptedModel, call
from tests.support.research import by_agent, journalled, research, seen_by, turn, until, who

WAIT = call("wait_agents")
BRIDGE, LIGHT = call("search", query="Ness Bridge opened"), call("search", query="Gull lighthouse")


def spawn(task="Look it up.", **options):
    return call("spawn_agent", task=task, **options)


async def forever(request):
    await anyio.sleep_forever()


async def team(docs, options=None, **scripts):
    model = ScriptedModel(by_agent(**scripts), price=Price(1, 1))
    return model, await research(model, docs=docs, **{"effort": "xhigh"} | (options or {}))


async def test_a_childs_evidence_is_renumbered_for_its_parent(docs):
    _, result = await team(
        docs,
        lead=[[LIGHT, spawn()], WAIT, "It opened in 1932 [2]. The light is 41 metres high [1]."],
        researcher=[BRIDGE, "The Ness Bridge opened in 1932 [1]."],
    )
    assert [c.url.rpartition("/")[2] for c in result.citations] == ["bridge.md", "light.md"]
    assert [(a.id, a.parent, a.status) for a in result.agents] == [
        ("lead", "user", "completed"),
        ("researcher-1", "lead", "completed"),
    ]
    assert result.warnings == []


async def test_usage_is_split_by_agent_and_adds_up(docs):
    _, result = await team(
        docs, lead=[spawn(), WAIT, "Done."], researcher_1=[spawn(), WAIT, "Done."], researcher_2=["Done."]
    )
    paid = journalled(result.run_id, events.Settled)
    assert [a.usage.steps for a in result.agents] == [3, 3, 1]
    assert result.usage.input_tokens == sum(a.usage.input_tokens for a in result.agents)
    assert result.usage.cost_usd == pytest.approx(sum(e.tokens.input + e.tokens.output for e in paid) / 1e6)


async def test_a_child_gets_exactly_its_grant_and_reports_the_limit(docs):
    def noting(request):
        return ["The Ness Bridge opened in 1932 [1].", call("search", query=f"Ness {len(request.messages)}")]

    model, result = await team(docs, lead=[spawn(max_steps=40), WAIT, "Done."], researcher=[BRIDGE, noting])
    assert (result.agents[1].usage.steps, result.agents[1].stop_reason) == (40, "max_steps")
    assert "max_steps" in seen_by(model, "lead") and "opened in 1932" in seen_by(model, "lead")


async def test_a_child_cannot_pass_its_own_cap(docs):
    _, result = await team(docs, lead=[spawn(max_cost=0.03), WAIT, "Done."], researcher=[BRIDGE])
    assert 0.01 < result.agents[1].usage.cost_usd <= 0.03
    assert (result.agents[1].stop_reason, result.stop_reason) == ("max_cost", "answered")


async def test_a_stuck_child_does_not_hold_up_the_first_report(docs):
    model, result = await team(
        docs,
        lead=[[spawn(), spawn(timeout=2)], call("wait_agents", until="first"), WAIT, "Done."],
        researcher_1=["Quick."],
        researcher_2=[forever],
    )
    first, second = (r.messages[-1].text for r in model.requests if who(r) == "lead" and turn(r) > 1)
    assert "Quick." in first and "Still running: researcher-2" in first
    assert "Report from researcher-2" in second and result.agents[2].stop_reason == "timeout"


async def test_a_failed_child_keeps_its_finding_and_spares_its_siblings(docs):
    model, result = await team(
        docs,
        lead=[[spawn(), spawn()], WAIT, "Done."],
        researcher_1=[BRIDGE, ["It opened in 1932 [1].", LIGHT], RuntimeError("boom")],
        researcher_2=["Fine."],
    )
    assert [a.status for a in result.agents] == ["completed", "failed", "completed"]
    assert "It opened in 1932." in [finding.text for finding in result.findings]
    assert "boom" in seen_by(model, "lead") and any("researcher-1 failed" in w for w in result.warnings)


async def test_a_correction_during_the_last_reply_is_read_once(docs):
    replying, sent = anyio.Event(), anyio.Event()

    async def correct(request):
        await replying.wait()
        return call("send_message", to="researcher-1", text="Use 1932.")

    async def wait(request):
        sent.set()
        return WAIT

    async def last_reply(request):
        replying.set()
        await sent.wait()
        return "1931."

    model, _ = await team(
        docs, lead=[spawn(), correct, wait, "Done."], researcher=[last_reply, "1932, then."]
    )
    assert seen_by(model, "researcher-1").count("Use 1932.") == 1
    assert "1932, then." in seen_by(model, "lead") and "1931" not in seen_by(model, "lead")


async def test_a_message_that_is_never_read_comes_back(docs):
    replying, sent = anyio.Event(), anyio.Event()

    async def send(request):
        await replying.wait()
        return call("send_message", to="researcher-1", text="Too late.")

    async def wait(request):
        sent.set()
        return WAIT

    async def fail(request):
        replying.set()
        await sent.wait()
        return ModelError("Down.")

    model, _ = await team(docs, lead=[spawn(), send, wait, "Done."], researcher=[fail])
    assert "Undelivered: researcher-1 ended before it read" in seen_by(model, "lead")


async def test_a_finished_child_takes_a_follow_up_in_its_kept_context(docs):
    model, _ = await team(
        docs,
        lead=[spawn(), WAIT, call("send_message", to="researcher-1", text="Who designed it?"), WAIT, "Done."],
        researcher=[BRIDGE, "In 1932 [1].", "Ada Holm [1]."],
    )
    assert "In 1932" in seen_by(model, "researcher-1") and "Ada Holm [1]" in seen_by(model, "lead")


async def test_siblings_and_parents_hear_messages_with_their_evidence(docs):
    tell = [call("send_message", to=to, text="It opened in 1932 [1].") for to in ("researcher-2", "parent")]
    model, _ = await team(
        docs,
        lead=[[spawn(), spawn()], WAIT, WAIT, "Done."],
        researcher_1=[BRIDGE, tell, "Told."],
        researcher_2=[call("wait_agents", timeout=60), "Heard."],
    )
    for listener in ("researcher-2", "lead"):
        assert "Message from researcher-1" in seen_by(model, listener)
        assert "Ada Holm designed it" in seen_by(model, listener)


async def test_unknown_names_get_the_real_ones(docs):
    wrong = [spawn(role="poet"), spawn(tools=["teleport"]), call("cancel_agent", id="nobody")]
    model, result = await team(docs, lead=[wrong, "Done."])
    role, tool, agent = (message.text for message in model.requests[-1].messages[-3:])
    assert "verifier" in role and "fetch_url" in tool and "The agents are: lead" in agent
    assert len(result.agents) == 1


async def test_cancel_agent_stops_a_subtree(docs):
    grandchild = anyio.Event()

    async def cancel(request):
        await grandchild.wait()
        return [call("cancel_agent", id="researcher-1"), call("list_agents")]

    async def hang(request):
        grandchild.set()
        await anyio.sleep_forever()

    model, result = await team(
        docs, lead=[spawn(), cancel, "Done."], researcher_1=[spawn(), WAIT], researcher_2=[hang]
    )
    assert [a.status for a in result.agents] == ["completed", "cancelled", "cancelled"]
    assert "researcher-2 (works for researcher-1): cancelled" in seen_by(model, "lead")


async def test_a_spawning_storm_is_capped_and_needs_few_slots(docs):
    level = replace(load_level("xhigh"), max_depth=2, max_agents=20, max_concurrent=2)
    storm = [[spawn()] * 5, WAIT, "Done."]
    _, result = await team(docs, {"effort": level}, lead=storm, researcher=storm)
    parents = {a.id: a.parent for a in result.agents}
    assert (len(result.agents), {a.status for a in result.agents}) == (21, {"completed"})
    assert all("lead" in (parent, parents[parent]) for parent in parents.values() if parent != "user")


async def test_the_user_can_steer_and_cancel_and_no_agent_outlives_the_run(docs):
    level = replace(load_level("xhigh"), max_concurrent=3)
    lead = [BRIDGE, ["It opened in 1932 [1].", *[spawn()] * 5], WAIT, forever]
    model = ScriptedModel(by_agent(lead=lead, researcher=[forever]))
    async with Researcher(model=model, docs=docs, effort=level, inline=True) as researcher:
        run = await researcher.start("When?")
        await until(lambda: len(model.requests) == 6)
        assert await run.send("Focus on 1932.") == "Sent to lead."
        await run.cancel()
        result = await run.result()
        assert (await run.send("More?")).startswith("Undelivered")
    assert (result.status, len(result.agents)) == ("cancelled", 6)
    assert {a.status for a in result.agents} == {"cancelled"}
    assert result.findings[0].text == "It opened in 1932."


async def test_a_role_sets_the_childs_prompt_tools_and_output(docs):
    dater = Role("dater", "Finds dates.", "Give only years.", tools=("search",), output={"type": "integer"})
    model, result = await team(
        docs,
        {"roles": [dater]},
        lead=[spawn(role="dater", instructions="Be brief."), WAIT, "Done."],
        dater=["1932"],
    )
    request = next(request for request in model.requests if who(request) == "dater-1")
    assert "Give only years.\n\nBe brief." in request.system
    assert [tool.name for tool in request.tools] == ["search", "send_message"]
    assert "dater: Finds dates." in model.requests[0].system and result.agents[1].role == "dater"
