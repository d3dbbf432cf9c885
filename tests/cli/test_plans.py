"""Plans from the command line and through the server, with a model server that counts every call."""

import random
import re
import threading
from collections import Counter
from pathlib import Path

import anyio
import docx
import pytest

from ray_agents import Researcher
from ray_agents.core import meter
from tests.server.api import api_of
from tests.support.cli import cli, cli_json, launch, model_flags, wait_for
from tests.support.model_server import Answer, Call, Cut, Fail, ModelServer
from tests.support.research import journalled, who
from tests.support.sections import BRIDGES, KEPT, register, reply, write_report

TOOL = "tests.support.sections:register"


def follow(turn):
    said = reply(who(turn), turn.messages[0].text, turn.n > 0 or not turn.can_call)
    return said if isinstance(said, str) else Call("register", **said)


@pytest.mark.slow
def test_a_report_killed_halfway_pays_nothing_twice_and_its_docx_cites_rightly(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    answered, held, killed = Counter(), set(), threading.Event()
    late = {f"researcher-{n}" for n in range(5, 9)}

    def script(turn):
        if who(turn) in late and not isinstance(follow(turn), Call) and not killed.is_set():
            held.add(who(turn))
            killed.wait(90)
            return Cut()
        answered[who(turn), turn.n] += 1
        return follow(turn)

    with ModelServer(script) as server:
        flags = ["--plan", "report", "--tool", TOOL, "--search", "none", "--inline", *model_flags(server)]
        caller = launch("ask", "Report on the bridges.", *flags)
        wait_for(lambda: held == late)
        id = cli_json("runs")[0]["run_id"]
        ended = {f"researcher-{n}" for n in range(1, 5)}
        wait_for(lambda: ended <= {e.agent for e in journalled(id) if hasattr(e, "report")})
        caller.kill()
        caller.communicate()
        killed.set()
        cli("resume", id, "--inline", "--save", "report.docx")
    # One outline, two steps for each researcher, a call for each section, and the summary.
    assert sum(count for (agent, _), count in answered.items() if agent != "pairs") == 1 + 16 + 8 + 1
    assert set(answered.values()) == {1}

    paragraphs = [p for p in docx.Document("report.docx").paragraphs if p.text]
    headings = [p.text for p in paragraphs if p.style.name.startswith("Heading")]
    assert headings[headings.index("Summary") :][1:9] == [*BRIDGES]
    texts = [p.text for p in paragraphs]
    quotes = {
        found[1]: texts[i + 1] for i, text in enumerate(texts) if (found := re.match(r"\[(\d+)\] ", text))
    }
    claims = re.findall(r"(The [\w ]+) \[(\d+)\]", "\n".join(texts))
    assert (len(claims), len(quotes), [claim for claim, _ in claims].count(KEPT)) == (10, 9, 1)
    assert all(quotes[n] == f"{claim}." for claim, n in claims)


async def endless(team):
    while True:
        await team.gather(["Go on."] * 5, keep=0)


@pytest.mark.slow
@pytest.mark.parametrize("plan", ["ensemble", "split", "report", endless])
@pytest.mark.parametrize("seed", range(4))
async def test_the_cap_holds_under_every_plan(plan, seed, monkeypatch):
    """By the server's own count, with replies that are lost, disagree, or fill their output limit."""
    monkeypatch.setattr(meter, "FIRST_BACKOFF", 0.001)
    dice, lock = random.Random(seed), threading.Lock()
    price = (dice.uniform(0.1, 10), dice.uniform(0.1, 50))
    cap = [2, 15, 60, 200][seed] * (2500 * price[0] + 200 * price[1]) / 1e6

    def script(turn):
        with lock:
            if dice.random() < 0.1:
                return dice.choice([Fail(500), Cut()])
            limit = turn.body.get("max_tokens") or turn.body["max_completion_tokens"]
            output, said = min(limit, dice.choice([50, 500, 500, 10**6])), follow(turn)
            if who(turn) == "merger-1" and turn.can_call and turn.n < 2:
                said = [Call("spawn_agent", task="Check."), Call("wait_agents")][turn.n]
            if isinstance(said, Call):
                return Answer("", [said], output=output)
            return Answer(said.replace("1900", dice.choice(["1900", "1901"])), output=output)

    with ModelServer(script, record=False) as server:
        options = {"model": "chat/m", "base_url": server.url, "price": price, "tools": [register]}
        async with Researcher(search=[], inline=True, effort="ultra", **options) as researcher:
            result = await researcher.ask("Go on.", plan=plan, fanout=12, max_cost=cap)
    spent = (price[0] * server.tokens.input + price[1] * server.tokens.output) / 1e6
    assert spent <= result.usage.cost_usd + 1e-9 <= cap + 2e-9
    assert result.status == "completed" and result.answer and all(a.stop_reason for a in result.agents)


def test_the_api_runs_plans_by_name_and_imports_nothing_that_a_caller_names():
    Path("mine.py").write_text("async def mine(team):\n    return 'Mine.'")
    Path(".agents/plans").mkdir(parents=True)
    Path(".agents/plans/offered.py").write_text("async def offered(team):\n    return 'Offered.'")
    with api_of(write_report, tools=[register]) as api:
        written = api.openai.responses.create(input="Report.", extra_body={"plan": "report"}).output_text
        assert written.startswith("# Bridges") and written.count("\n## ") == 9
        stream = api.openai.responses.create(input="Report.", stream=True, extra_body={"plan": "report"})
        assert "".join(e.delta for e in stream if e.type == "response.output_text.delta") == written
        assert (
            api.openai.responses.create(input="Go.", extra_body={"plan": "offered"}).output_text == "Offered."
        )
        for plan in ("mine", "mine.py", "mine:mine"):
            assert api.refusal(plan=plan)["param"] == "plan"


def test_a_restarted_server_carries_a_background_plan_on():
    asked, stop = Counter(), True

    def script(request):
        asked[who(request)] += 1
        return anyio.sleep_forever() if stop and who(request) == "writer-9" else write_report(request)

    with api_of(script, tools=[register]) as api:
        id = api.create(plan="report", background=True)["id"]
        wait_for(lambda: asked["writer-9"])
    stop = False
    with api_of(script, tools=[register]) as api:
        assert api.ended(id)["status"] == "completed"
    assert (asked["planner-1"], asked["writer-8"], asked["writer-9"]) == (1, 1, 2)
