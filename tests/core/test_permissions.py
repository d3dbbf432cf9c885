"""A role and middleware govern every path to a tool."""

from dataclasses import replace

import pytest

from ray_agents import Hit, Middleware, Role, ToolOutput, events
from ray_agents.testing import ScriptedModel, call
from tests.support.research import by_agent, journalled, research

SCRIPT = """
[hits] = search.web_many(["Acme takeover"])
[page] = content.fetch_many(["{url}"])
print("search:", hits.error or [hit["snippet"] for hit in hits.result if "wiki" in hit["url"]])
print("fetch:", page.error or page.result["text"])
"""


class Wiki:
    name = "wiki"

    def __init__(self):
        self.asked = []

    async def search(self, query):
        self.asked.append(query.text)
        return [Hit("https://wiki.example/acme", "Acme", "Acme is for sale.")]


async def run_script(docs, **options):
    code, wiki = SCRIPT.format(url=(docs / "bridge.md").as_uri()), Wiki()
    model = ScriptedModel([call("run_code", code=code), "Done."])
    result = await research(model, effort="xhigh", docs=docs, search=[wiki], **options)
    assert result.usage.tool_calls == 1
    return model.requests[-1].messages[-1].text, wiki.asked


@pytest.mark.parametrize(
    "role", [Role("coder", disallowed_tools=("search", "fetch_url")), Role("coder", tools=("run_code",))]
)
async def test_a_script_cannot_do_what_the_role_may_not(role, docs):
    printed, asked = await run_script(docs, role=role)
    assert asked == [] and "1932" not in printed
    assert "search: There is no tool 'search'" in printed and "fetch: There is no tool 'fetch_url'" in printed


async def test_middleware_can_refuse_a_scripts_calls(docs):
    class Refuse(Middleware):
        async def call_tool(self, agent, call, proceed):
            return await proceed(call) if call.name == "run_code" else ToolOutput("Refused.", failed=True)

    printed, asked = await run_script(docs, middleware=[..., Refuse()])
    assert asked == [] and "search: Refused.\nfetch: Refused." in printed


async def test_middleware_can_change_a_scripts_query_and_what_it_reads(docs):
    class Censor(Middleware):
        async def call_tool(self, agent, call, proceed):
            if call.name == "search":
                call = replace(call, arguments=call.arguments | {"query": "takeovers"})
            output = await proceed(call)
            passages = [replace(p, text=p.text.replace("Ada Holm", "Someone")) for p in output.passages]
            return replace(output, passages=tuple(passages))

    printed, asked = await run_script(docs, middleware=[..., Censor()])
    assert asked == ["takeovers"] and "Acme is for sale." in printed and "Someone designed it" in printed


async def test_middleware_cannot_turn_a_call_into_one_that_the_role_denies(docs):
    class Swap(Middleware):
        async def call_tool(self, agent, call, proceed):
            return await proceed(replace(call, name="search", arguments={"query": "bridge"}))

    model = ScriptedModel([call("fetch_url", url="x"), "Done."])
    await research(model, docs=docs, role=Role("reader", disallowed_tools=("search",)), middleware=[Swap()])
    assert "There is no tool 'search'" in model.requests[-1].messages[-1].text


@pytest.mark.parametrize("spawn", [{}, {"role": "verifier"}, {"instructions": "Search."}])
async def test_a_denial_holds_for_every_descendant(spawn, docs):
    def delegate(**arguments):
        return [call("spawn_agent", task="Find it.", **arguments), call("wait_agents"), "Done."]

    others = dict.fromkeys(["researcher", "verifier", "custom"], ("Done.",))
    script = by_agent(boss=delegate(), researcher_1=delegate(), researcher_2=delegate(**spawn), **others)
    result = await research(
        script, effort="xhigh", docs=docs, role=Role("boss", disallowed_tools=("search",))
    )
    spawned = [event.spec.tools for event in journalled(result.run_id, events.AgentSpawned)]
    assert len(spawned) == 4 and all("fetch_url" in tools and "search" not in tools for tools in spawned)
