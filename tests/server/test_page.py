"""The run page, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from ray_agents import Passage, ask
from ray_agents.testing import ScriptedModel, call
from tests.server.api import QUESTION, Gate, api_of
from tests.support.browser import browser_page
from tests.support.cli import cli
from tests.support.model_server import Call, ModelServer
from tests.support.research import who
from tests.support.site import Site, article

pytestmark = pytest.mark.slow

TRAP = "</script><script>alert(1)</script><img src=x onerror=alert(2)>"
PHONE = {"viewport": {"width": 375, "height": 700}}


def ask_on(page, effort):
    page.get_by_label("What should be researched?").fill(QUESTION)
    page.get_by_label("Effort").select_option(effort)
    page.get_by_role("button", name="Ask").click()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def saved(run_id, folder):
    (path := folder / "run.html").write_text(cli("show", run_id, "--html").stdout)
    return path.as_uri()


def test_an_ultra_run_on_ray_from_the_question_to_a_quote_in_its_context(tmp_path):
    quote = f"The Ness Bridge opened in 1932. {TRAP}"
    filler = "Ferries crossed the sound for a hundred years. " * 33
    (source := tmp_path / "bridge.md").write_text(f"{filler}Then came steel.\n\n# Opening\n\n{quote}")

    def script(turn):
        if who(turn) in ("pairs", "settle"):
            return '{"conflicts": []}'
        if who(turn).startswith("merger"):
            return f"**Opened** in 1932 [1]. {TRAP} `rows[1]`"
        year = 1933 if who(turn) == "researcher-3" else 1932
        number = re.search(r"^\[(\d+)\] .*opened in", turn.text, re.MULTILINE)
        return f"The Ness Bridge opened in {year} [{number[1]}]." if turn.n else Call("search", query="1932")

    with ModelServer(script) as server, browser_page() as page:
        with api_of("chat/m", base_url=server.url, price="1,1", docs=source, inline=False) as api:
            page.goto(api.url)
            ask_on(page, "ultra")
            expect(page.locator("#status")).to_have_text("completed")
            expect(page.get_by_role("navigation")).to_contain_text("completed")
            run_id = page.url.partition("#")[2]
            check_the_ultra_run(page, quote)
        page.goto(saved(run_id, tmp_path))
        check_the_ultra_run(page, quote)
        expect(page.get_by_role("navigation")).to_be_hidden()


def check_the_ultra_run(page, quote):
    expect(page.locator(".agent")).to_have_count(6)  # with two jobs that compare the findings
    expect(page.locator("#answer strong")).to_have_text("Opened")
    expect(page.locator("#answer")).to_contain_text(TRAP)
    expect(page.locator("#answer code")).to_have_text("rows[1]")
    expect(page.locator("#findings")).to_contain_text("2 agents agree")
    expect(page.locator("#conflicts")).to_contain_text("not in the quotes: 1933")
    page.locator("#answer").get_by_role("button", name="Source 1").focus()
    page.keyboard.press("Enter")
    expect(page.locator("dialog mark")).to_contain_text(quote)
    expect(page.locator("dialog blockquote")).to_contain_text("Then came steel.")
    assert page.locator("img, main script, dialog script").count() == 0
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_a_live_run_is_steered_and_cancelled_behind_a_key(docs):
    with api_of(Gate(), docs=docs, api_keys=["right-key", "other-key"]) as api, browser_page() as page:
        page.goto(api.url)
        for key in ("wrong-key", "right-key"):
            page.get_by_label("This server needs an API key").fill(key)
            page.keyboard.press("Enter")
        ask_on(page, "medium")
        page.locator(".agent summary").click()
        expect(page.locator(".agent")).to_contain_text("1 of 15")
        page.get_by_label("Message").fill(TRAP)
        page.keyboard.press("Enter")
        expect(page.locator("#delivery")).to_contain_text("Sent to")
        expect(page.locator("#messages")).to_contain_text(TRAP)

        run, other = f"/page/runs/{page.url.partition('#')[2]}", {"Authorization": "Bearer other-key"}
        assert api.http.get("/page/runs", headers={"Authorization": ""}).status_code == 401
        assert api.http.get("/page/runs", headers=other).json() == []
        assert api.http.get(run, headers=other).status_code == 404
        assert api.http.post(f"{run}/messages", json={"text": "Stop."}, headers=other).status_code == 404

        page.get_by_role("button", name="Cancel run").click()
        expect(page.locator("#status")).to_have_text("cancelled")
        page.get_by_role("link", name="New question").click()
        page.get_by_role("link", name=QUESTION).click()
        expect(page.locator("#messages")).to_contain_text(TRAP)
        expect(page.get_by_role("button", name="Cancel run")).to_be_hidden()


def test_a_thousand_agents_on_a_phone(docs, tmp_path):
    model = ScriptedModel(["It opened in 1932."])
    result = ask(QUESTION, model=model, docs=docs, effort="ultra", fanout=1000, inline=True)
    with browser_page(**PHONE) as page:
        page.goto(saved(result.run_id, tmp_path))
        expect(page.locator("#census")).to_have_text("1,001 completed")
        expect(page.locator(".agent")).to_have_count(40)
        page.locator("#more-agents").click()
        expect(page.locator(".agent")).to_have_count(160)
        page.get_by_label("Filter agents").fill("researcher-999")
        expect(page.locator(".agent")).to_have_count(1)
        assert fits(page)


def test_a_table_and_a_compaction_are_shown(docs, tmp_path):
    code = f"""
hit = search.web_many(["Gull Light"])[0].result[0]
quotes = [{{"url": hit["url"], "text": "stands 41 metres high"}}]
record_rows([{{"key": "Gull Light", "fields": {{"metres": 41, "note": {TRAP!r}}}, "quotes": quotes}}])
print("padding " * 900)
"""
    turns = iter([call("run_code", code=code)] * 2)
    model = ScriptedModel(lambda request: next(turns, "It is 41 m [1].") if request.tools else "Notes.")
    options = {"effort": "xhigh", "middleware_options": {"compaction": {"threshold": 1}}}
    result = ask(QUESTION, model=model, docs=docs, inline=True, **options)
    with browser_page(**PHONE) as page:
        page.goto(saved(result.run_id, tmp_path))
        expect(page.locator("#table td")).to_have_text(["Gull Light", "41", TRAP, "1", "1"])
        page.locator(".agent summary").click()
        expect(page.locator(".agent")).to_contain_text(re.compile("[1-9] compaction"))
        assert fits(page)


def test_a_web_quote_has_its_page_around_it_and_only_a_web_address_is_a_link(tmp_path):
    def lookup():
        return Passage("javascript:alert(3)", "Record", "A record.")

    paragraphs = [f"Part {n} of the story. " + "The harbour grew and grew. " * 40 for n in range(3)]
    with Site({"/page": article("Harbour", *paragraphs)}) as site:
        model = ScriptedModel(
            [call("fetch_url", url=site.url("/page"), part=1), call("lookup"), "So [1][4]."]
        )
        result = ask("?", model=model, search=[], tools=[lookup], allow_hosts="127.0.0.1", inline=True)
    with browser_page() as page:
        page.goto(saved(result.run_id, tmp_path))
        page.locator("#sources").get_by_role("button", name="Source 1").click()
        expect(page.locator("dialog blockquote")).to_contain_text("Part 1 of the story.")
        expect(page.locator("dialog a")).to_have_attribute("href", site.url("/page"))
        page.keyboard.press("Escape")
        page.locator("#sources").get_by_role("button", name="Source 2").click()
        expect(page.locator("dialog")).to_contain_text("javascript:alert(3)")
        expect(page.locator("dialog a")).to_have_count(0)
