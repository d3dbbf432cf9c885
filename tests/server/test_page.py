"""The run page, in a real browser, against the real server."""

import asyncio
import csv
import io
import re
import socket
import threading
from contextlib import closing
from pathlib import Path

import docx
import pytest
from playwright.sync_api import expect, sync_playwright

from ray_agents import Passage, Price, ask, tool
from ray_agents.core import meter
from ray_agents.server.page.saved import saved_page
from ray_agents.testing import ScriptedModel, call
from tests.documents.samples import at, drawn
from tests.server.api import ANSWER, QUESTION, RESEARCH, Gate, api_of
from tests.support.browser import check_accessibility, chromium, page_in
from tests.support.cli import cli
from tests.support.model_server import Call, Fail, ModelServer, Silence
from tests.support.research import by_agent, open_journal, who
from tests.support.site import Site, article

pytestmark = pytest.mark.slow

TRAP = "</script><script>alert(1)</script><img src=x onerror=alert(2)>"
PHONE = {"width": 375, "height": 700}
ROW_CORNER = (50, 230)  # of the repairs in `write_report`, in points from the top left


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright, chromium(playwright) as browser:
        yield browser


@pytest.fixture
def page(browser):
    with page_in(browser) as page:
        yield page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def ask_on(page, url=None, effort="medium", question=QUESTION):
    if url:
        page.goto(url)
    page.locator("#question").fill(question)
    page.get_by_label("Effort").select_option(effort)
    press(page, "Ask")


def reaches(page, status):
    expect(page.locator("#status")).to_have_text(status)
    return page.url.partition("#")[2]


def open_source(page, n, within="#answer"):
    page.keyboard.press("Escape")
    page.locator(within).get_by_role("button", name=f"Source {n}:").first.click()
    return page.locator("#source")


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    return Path(download.value.path()).read_bytes()


def fits(page):
    return page.evaluate("[document.documentElement, ...document.querySelectorAll('dialog[open] .body')]"
                         ".every((box) => box.scrollWidth <= box.clientWidth)")  # fmt: skip


def saved(run_id):
    (path := Path("run.html").resolve()).write_text(cli("show", run_id, "--html").stdout)
    return path.as_uri()


def number(request, words):
    """Of the passage that has these words."""
    text = "\n".join(message.text for message in request.messages)
    return re.search(rf"^\[(\d+)\] .*{words}", text, re.MULTILINE)[1]


def held(until, then):
    async def turn(request):
        while not until.is_set():
            await asyncio.sleep(0.05)
        return then

    return turn


def write_report(path):
    """Its second page has a table."""
    rows = [("Item", "2030", "2031"), ("Tolls", "120", "135"), ("Repairs", "40", "77"), ("Lamps", "8", "9")]
    table = "".join(
        at(50 + 150 * x, 600 - 20 * y, c) for y, row in enumerate(rows) for x, c in enumerate(row)
    )
    path.write_bytes(drawn(at(50, 700, "The harbour board met four times in 2031."), table))


def report_script(request):
    if len(request.messages) == 1:
        return [call("search", query="harbour board met"), call("search", query="Repairs")]
    met, repairs = number(request, "met four"), number(request, "Repairs")
    return f"Repairs were 77 in 2031 [{repairs}]. The board met 19 times in 2031 [{met}]."


def check_the_marked_row(page):
    source = page.locator("#source")
    expect(source.get_by_role("img", name="Page 2 of the PDF")).to_be_visible()
    expect(source.locator("tr.marked").last).to_contain_text(re.compile("Repairs.*40.*77"))
    expect(source.locator("tr:not(.marked)")).to_contain_text(["Tolls", "Lamps"])
    sheet, spot = source.locator(".printed").bounding_box(), source.locator(".spot").last.bounding_box()
    left, top = ((spot[xy] - sheet[xy]) / sheet["width"] * 600 for xy in "xy")
    assert (left, top) == pytest.approx(ROW_CORNER, abs=4)


def test_by_keyboard_alone_from_a_question_to_the_row_on_a_pdfs_page(page, docs):
    def tab_to(control):
        for _ in range(60):
            if control.evaluate("(control) => control === document.activeElement"):
                return page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        pytest.fail("The keyboard does not reach it.")

    write_report(docs / "report.pdf")
    with api_of(report_script, docs=docs) as api:
        page.goto(api.url)
        expect(page.get_by_label("What should be researched?")).to_be_focused()
        check_accessibility(page)
        page.keyboard.type(QUESTION)
        page.keyboard.press("Control+Enter")
        reaches(page, "completed")
        expect(page.locator("#sources b")).to_have_text(["report.pdf, page 2", "report.pdf, page 1"])
        expect(page.locator("#answer p .verdict")).to_have_text(["✓", re.compile("⚠.*19")])
        check_accessibility(page)

        tab_to(marker := page.locator("#answer").get_by_role("button", name="Source 1:"))
        check_the_marked_row(page)
        expect(page.locator("#source-claim")).to_contain_text("Repairs were 77 in 2031")
        check_accessibility(page)
        tab_to(page.get_by_role("button", name="Previous page"))
        expect(page.locator("#source-tools")).to_contain_text("Page 1 of 2")
        page.keyboard.press("Escape")
        expect(marker).to_be_focused()

        tab_to(page.locator("#agents button"))
        history = page.locator("#agent")
        expect(history).to_contain_text(re.compile("query: Repairs.*report.pdf, page 2.*Report: it gave"))
        page.emulate_media(color_scheme="dark")
        check_accessibility(page)
        tab_to(history.get_by_role("button", name="report.pdf, page 1").first)
        expect(page.get_by_role("img", name="Page 1 of the PDF")).to_be_visible()
        assert downloaded(page, "Download the file") == (docs / "report.pdf").read_bytes()


def test_an_ultra_run_on_ray_has_true_counts_and_is_saved_without_local_paths(page, tmp_path):
    quote = f"The Ness Bridge opened in 1932. {TRAP}"
    filler = "Ferries crossed the sound for a hundred years. " * 33
    (folder := tmp_path / "my papers").mkdir()
    (folder / "bridge.md").write_text(f"{filler}Then came steel.\n\n# Opening\n\n{quote}")
    (folder / "broken.pdf").write_text("So that a warning names a path.")
    years = {"researcher-3": [1933], "researcher-4": [1932, 1933]}

    def script(turn):
        if who(turn) in ("pairs", "settle"):
            return '{"conflicts": []}'
        if who(turn).startswith("merger"):
            return f"**Opened** in 1932 [1]. {TRAP} `rows[1]`"
        if not turn.n:
            return [Call("search", query="1932"), Call("fetch_url", url=(folder / "bridge.md").as_uri())]
        cited = number(turn, "opened in")
        return " ".join(
            f"The Ness Bridge opened in {year} [{cited}]." for year in years.get(who(turn), [1932])
        )

    def check():
        expect(page.locator("#answer strong")).to_have_text("Opened")
        expect(page.locator("#answer")).to_contain_text(TRAP)
        expect(page.locator("#answer code")).to_have_text("rows[1]")
        counts = ["2 agents for, 1 against", "1 agent for, 2 against"]  # the fourth says both
        expect(page.locator("#findings .tag:not(.verdict)")).to_have_text(counts)
        expect(page.locator("#conflicts")).to_contain_text("Open conflict")
        first = page.locator("#agents .agent").first
        expect(first).to_contain_text(re.compile(r"researcher-1.*\$0\.00\d+1 finding, 0 unique"))
        began, merged = (
            page.locator(f".agent:has-text('{id}') .track i") for id in ("researcher-1", "merger")
        )
        assert began.bounding_box()["x"] < merged.bounding_box()["x"]
        expect(open_source(page, 1).locator("blockquote")).to_contain_text(f"Then came steel.Opening{quote}")
        expect(page.locator("#source mark")).to_have_text("The Ness Bridge opened in 1932.")
        assert page.locator("img, main script, dialog script").count() == 0
        page.keyboard.press("Escape")
        first.click()
        expect(page.locator("#agent")).to_contain_text("query: 1932")
        page.keyboard.press("Escape")

    options = {"price": "1,1", "docs": folder, "inline": False, "max_actors": 2}
    with ModelServer(script) as server, api_of("chat/m", base_url=server.url, **options) as api:
        page.goto(api.url)
        page.get_by_label("Researchers").fill("4")
        ask_on(page, effort="ultra")
        run_id = reaches(page, "completed")
        check()
        check_accessibility(page)
        files = {}
        for format in ("md", "page"):
            page.get_by_label("Format").select_option(format)
            files[format] = downloaded(page, "Save").decode()
    page.goto(saved(run_id))
    check()
    expect(page.get_by_role("navigation")).to_be_hidden()
    for text in (*files.values(), Path("run.html").read_text()):
        assert "my papers/bridge.md" in text and "broken.pdf" in text and tmp_path.name not in text


def test_keys_and_a_run_that_is_steered_cancelled_and_deleted(page, docs):
    model = ScriptedModel(gate := Gate(), price=Price(3, 10))
    with api_of(model, docs=docs, api_keys=["right-key", "other-key"]) as api:
        page.goto(api.url)
        for key in ("wrong-key", "schlüssel →", "right-key"):
            page.get_by_label("This server needs an API key").fill(key)
            page.keyboard.press("Enter")
            if key != "right-key":
                expect(page.locator("#key-problem")).to_contain_text("does not accept that key")
        page.get_by_label("Cap in dollars").fill("0.75")
        page.get_by_label("Role").select_option("verifier")
        ask_on(page)
        expect(page.locator("#budget")).to_contain_text("of $0.75")
        expect(page.locator("#agents")).to_contain_text("verifier-1")
        assert gate.reached.wait(30)
        page.get_by_label("Message", exact=True).fill(TRAP)
        page.keyboard.press("Enter")
        expect(page.locator("#sent")).to_contain_text(f"{TRAP}Sent to verifier-1, not yet read")

        run, other = f"/page/runs/{reaches(page, 'running')}", {"Authorization": "Bearer other-key"}
        assert api.http.get("/page/runs", headers={"Authorization": ""}).status_code == 401
        body = {"text": "Stop.", "url": (docs / "bridge.md").as_uri(), "quote": "The"}
        for route in ("", "/history?agent=verifier-1", "/export?format=page"):
            assert api.http.get(run + route, headers=other).status_code == 404
        for route in ("/messages", "/resume", "/source", "/document"):
            assert api.http.post(run + route, json=body, headers=other).status_code == 404

        press(page, "Cancel run")
        reaches(page, "cancelled")
        expect(page.locator("#answer")).to_contain_text("The Ness Bridge opened in 1932")
        expect(page.locator("#budget .bar").first).to_have_text(
            re.compile(r"Cost\$0\.00\d+ of \$0\.75\+ at most \$0\.\d+ unconfirmed")
        )
        expect(page.locator("#sent")).to_contain_text("Not delivered: verifier-1 ended before reading it")

        for key, runs in (("other-key", 0), ("right-key", 1)):
            press(page, "Sign out")
            page.get_by_label("This server needs an API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.locator("#question")).to_be_visible()
            expect(page.locator("#runs a")).to_have_count(runs)
        page.get_by_role("link", name=QUESTION).click()
        press(page, "Delete")
        expect(page.locator("#runs a")).to_have_count(0)
        assert api.http.get(run).status_code == 404


def test_a_throttled_model_is_retried_in_sight_and_the_failed_run_is_resumed(page, docs):
    seen, mended = threading.Event(), threading.Event()

    def script(turn):
        if len(server.turns) > 1:
            seen.wait(60)
        return "It opened." if mended.is_set() else Fail(429, "Slow down.", {"retry-after": 0})

    with ModelServer(script) as server, api_of("chat/m", base_url=server.url, price="1,1", docs=docs) as api:
        ask_on(page, api.url)
        reaches(page, "retrying")
        expect(page.locator("#notice")).to_contain_text("being tried again.chat/m is rate-limited.")
        seen.set()
        reaches(page, "failed")
        expect(page.locator("#notice p")).to_have_text(
            re.compile(r"^chat/m is rate-limited\. Try again later")
        )
        mended.set()
        press(page, "Resume")
        reaches(page, "completed")
        expect(page.locator("#notice")).to_be_hidden()


def test_a_model_server_that_is_down_is_named_with_a_remedy(page, docs, monkeypatch):
    monkeypatch.setattr(meter, "FIRST_BACKOFF", 0.01)
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))  # and never listens
        url = f"http://127.0.0.1:{down.getsockname()[1]}/v1"
        with api_of("chat/m", base_url=url, price="1,1", docs=docs) as api:
            ask_on(page, api.url)
            reaches(page, "failed")
            remedy = "Check that the server is running, and the base URL."
            expect(page.locator("#notice p")).to_have_text(f"chat/m cannot be reached at {url}. {remedy}")


def test_a_model_server_that_hangs_fails_the_run_which_can_be_resumed(page, docs):
    options = {"price": "1,1", "docs": docs, "timeout": 4}
    with ModelServer([Silence()]) as server, api_of("chat/m", base_url=server.url, **options) as api:
        ask_on(page, api.url)
        reaches(page, "failed")
        expect(page.locator("#notice")).to_contain_text("did not reply before the time ran out")
        server.script = lambda turn: "It opened."
        press(page, "Resume")
        reaches(page, "completed")


def test_a_message_during_the_merge_arrives_or_is_said_not_to(page, docs):
    compared, heard = threading.Event(), threading.Event()
    script = by_agent(
        researcher=RESEARCH,
        researcher_2=[RESEARCH[0], "It was opened in the year 1932 [1]."],
        pairs=[held(compared, "None are alike.")],
        merger=[held(heard, ANSWER), "Briefly: 1932 [1]."],
    )

    def send(text):
        page.get_by_label("Message", exact=True).fill(text)
        page.keyboard.press("Enter")
        expect(page.locator("#sent li").last).to_contain_text(text)

    with api_of(script, docs=docs) as api:
        page.goto(api.url)
        page.get_by_label("Plan").select_option("ensemble")
        ask_on(page)
        expect(page.locator(".agent:has-text('comparer-1')")).to_contain_text("waiting for the model")
        send("Too early.")
        compared.set()
        expect(page.locator(".agent:has-text('merger-1')")).to_contain_text("waiting for the model")
        send("Be brief.")
        page.get_by_label("To", exact=True).fill("nobody")
        send("Anyone?")
        heard.set()
        reaches(page, "completed")
        fates = ["Not delivered: comparer-1 ended", "Read by merger-1", "Not delivered: There is no agent"]
        expect(page.locator("#sent .tag")).to_contain_text(fates)
        expect(page.locator("#answer")).to_contain_text("Briefly")
        expect(page.locator("#findings")).to_contain_text("2 agents agree")


def test_a_run_from_elsewhere_is_listed_answered_approved_and_followed_up(page, docs):
    refunds = []

    @tool(approve=True)
    def refund(dollars: int, note: str) -> str:
        refunds.append((dollars, note))
        return "Refunded."

    refunding = call("refund", dollars=500, note="Sorry")
    model = ScriptedModel([call("ask_user", question="How much?"), refunding, refunding, "It is refunded."])
    with api_of(model, docs=docs, tools=[refund, "ask_user"]) as api:
        page.set_viewport_size(PHONE)
        page.goto(api.url)
        page.get_by_text("Runs", exact=True).click()
        api.create(background=True)
        page.get_by_role("link", name="waiting for you").click()
        page.get_by_label("How much?").fill("All of it.")
        press(page, "Answer")
        page.get_by_label("dollars", exact=True).fill("a hundred")
        press(page, "Approve")
        expect(page.locator(".request")).to_contain_text("dollars must stay JSON")
        assert fits(page)
        check_accessibility(page)
        page.get_by_label("dollars", exact=True).fill("100")
        press(page, "Approve")
        expect(page.get_by_label("dollars", exact=True)).to_have_value("500")
        page.get_by_label("Reason for denying").fill("Once is enough.")
        page.keyboard.press("Enter")
        first = reaches(page, "completed")
        told = "\n".join(message.text for message in model.requests[-1].messages)
        assert refunds == [(100, "Sorry")] and "All of it." in told and "Once is enough." in told

        page.get_by_label("Format").select_option("docx")
        assert "It is refunded." in [
            p.text for p in docx.Document(io.BytesIO(downloaded(page, "Save"))).paragraphs
        ]
        model.script = ["Yesterday."]
        press(page, "Follow up")
        ask_on(page, question="When?")
        expect(page.locator("#answer")).to_contain_text("Yesterday.")
        assert "It is refunded." in model.requests[-1].messages[0].text
        expect(page.get_by_role("link", name="The question before")).to_have_attribute("href", f"#{first}")
        api.create(input="From elsewhere?")
        expect(page.locator("#runs a")).to_have_text([re.compile("completed")] * 3)


def test_a_quote_has_its_own_label_and_context_until_its_file_changes(page, docs, tmp_path):
    def section(year):
        return (
            f"# {year}\n\n## Outlook\n\nTolls will rise next spring.\n\n## Staff\n\nWe hired in {year}.\n\n"
        )

    for folder, text in (("north", section(2030) + section(2031)), ("south", "# 2030\n\nThe quay is shut.")):
        (docs / folder).mkdir()
        (docs / folder / "plan.md").write_text(text)
    (secret := tmp_path / "secret.md").write_text("A line. The code is 4711.")

    def lookup():
        return Passage(secret.as_uri(), "Secret", "A line.")

    def script(request):
        if len(request.messages) == 1:
            return [call("search", query="2031 outlook"), call("search", query="quay"), call("lookup")]
        tolls = re.search(r"Under: 2031 > Outlook\n\[(\d+)\]", request.messages[2].text)[1]
        shut, line = number(request, "shut"), number(request, "A line")
        return f"Tolls will rise [{tolls}]. It is shut [{shut}]. A line [{line}]."

    with api_of(script, docs=docs, tools=[lookup]) as api:
        ask_on(page, api.url)
        run = f"/page/runs/{reaches(page, 'completed')}"
        expect(page.locator("#sources b")).to_contain_text(["north/plan.md", "south/plan.md", "secret.md"])
        text = open_source(page, 1).locator("blockquote")
        expect(text.locator("p:has(mark) + p + p")).to_have_text("We hired in 2031.")
        page.locator("#answer .cite").nth(1).click(force=True)  # beside the open panel
        expect(text).to_contain_text("The quay is shut.")

        expect(open_source(page, 3)).to_contain_text("not among the documents that you can search")
        for url in (secret.as_uri(), f"{docs.as_uri()}/../secret.md"):
            assert "4711" not in api.http.post(f"{run}/source", json={"url": url, "quote": "A line."}).text
            assert api.http.post(f"{run}/document", json={"url": url}).status_code == 404

        (docs / "north/plan.md").write_text(section(2031).replace("We hired", "We fired"))
        api.model.script = ["Hello."]
        api.create()  # which indexes the new text
        expect(open_source(page, 1)).to_contain_text("This file has changed since the run")
        expect(text).to_have_text("2031OutlookTolls will rise next spring.")


def test_a_run_over_other_documents_than_the_servers_opens_none_of_them(docs, tmp_path):
    (own := tmp_path / "own.md").write_text("Nothing.")
    result = ask(QUESTION, model=ScriptedModel(RESEARCH), docs=docs, inline=True)
    with api_of(docs=own) as api:
        run, url = f"/page/runs/{result.run_id}", result.citations[0].url
        assert "Holm" not in api.http.post(f"{run}/source", json={"url": url, "quote": "opened"}).text
        assert api.http.post(f"{run}/document", json={"url": url}).status_code == 404


def test_a_saved_page_keeps_the_paths_that_its_answer_is_about(docs):
    answer = f"Edit {Path.home()}/.profile, as {docs}/bridge.md says."
    result = ask(QUESTION, model=ScriptedModel([answer]), docs=docs, inline=True)
    with closing(open_journal()) as journal:
        assert f"Edit {Path.home()}/.profile, as docs/bridge.md says." in saved_page(result.run_id, journal)


def test_a_thousand_live_agents_on_a_phone(page, docs):
    done = threading.Event()

    async def script(request):
        if who(request) == "researcher-777" and len(request.messages) == 1:
            return call("search", query="Gull Light")
        return await held(done, "It opened.")(request) if who(request) == "researcher-777" else "It opened."

    with api_of(script, docs=docs, max_fanout=1000) as api:
        page.set_viewport_size(PHONE)
        page.goto(f"{api.url}/#{api.create(effort='ultra', fanout=1000, background=True)['id'][5:]}")
        expect(page.locator("#census")).to_have_text("999 completed, 1 running", timeout=120_000)
        expect(page.locator("#agents li")).to_have_count(25)
        page.locator("#more-agents").click()
        expect(page.locator("#agents li")).to_have_count(100)
        page.get_by_label("Find an agent").fill("gull light")
        expect(page.locator("#agents b")).to_have_text(["researcher-777"])
        page.locator("#agents button").click()
        expect(page.locator("#agent")).to_contain_text("light.md")
        done.set()
        expect(page.locator("#agent")).to_contain_text("Report: it gave its answer")
        reaches(page, "completed")
        assert fits(page)


def test_a_table_is_searched_sorted_and_downloaded(page, docs):
    rows = "".join(f"| Pier {n} | {n * 25} |\n" for n in range(1, 61))
    (docs / "piers.md").write_text(f"| Name | Metres |\n| --- | --- |\n{rows}")
    code = """
url = search.web_many(["Pier 1"])[0].result[0]["url"].split("#")[0]
def row(n):
    fields = {"metres": f"{n * 25 + (n == 7):,}", "note": "<b>old</b>"}
    quote = {"url": url, "text": f"| Pier {n} | {n * 25} |"}
    return {"key": f"Pier {n}", "fields": fields, "quotes": [quote]}
print(record_rows([row(n) for n in range(1, 61)])[:2], "padding " * 900)
open("notes.txt", "w").write("Noted.")
"""
    turns = iter([call("run_code", code=code)] * 2)
    model = ScriptedModel(lambda request: next(turns, "There are piers.") if request.tools else "Notes.")
    with api_of(model, docs=docs, middleware_options={"compaction": {"threshold": 1}}) as api:
        page.set_viewport_size(PHONE)
        ask_on(page, api.url, "xhigh")
        run_id, table = reaches(page, "completed"), page.locator("#table")
        keys = table.locator("tbody th")
        expect(table).to_contain_text("Rows 1 to 50 of 60")
        press(page, "Next rows")
        expect(keys).to_have_count(10)
        press(page, "metres")
        press(page, "metres")
        expect(keys.first).to_have_text("Pier 60")  # 1,500 comes before 975
        page.get_by_label("Search the table").fill("PIER 1,475")
        expect(table.locator("tbody td").nth(1)).to_have_text("<b>old</b>")
        expect(keys).to_have_text(["Pier 59"])
        page.get_by_label("Search the table").fill("")
        page.get_by_label("Only flagged").check()
        expect(table.locator("tbody tr")).to_have_text([re.compile("Pier 7.*piers.md.*⚠.*176")])
        assert fits(page)
        check_accessibility(page)
        table.locator(".cite").click()
        expect(page.locator("#source tr.marked")).to_have_text(re.compile("Pier 7.*175"))
        expect(page.locator("#source tr").first).to_contain_text("Metres")
        page.keyboard.press("Escape")
        assert downloaded(page, "Download Excel").startswith(b"PK")
        assert downloaded(page, page.locator("#files button").inner_text()) == b"Noted."
        page.locator("#agents button").click()
        expect(page.locator("#agent")).to_contain_text(re.compile("[1-9] compaction"))
        page.keyboard.press("Escape")
        live = downloaded(page, "Download CSV")
    page.goto(saved(run_id))
    for data in (live, downloaded(page, "Download CSV")):
        assert len([*csv.DictReader(io.StringIO(data.decode("utf-8-sig")))]) == 60


def test_rich_markdown_is_drawn_and_a_web_quote_links_to_its_words(page):
    def lookup():
        return Passage("javascript:alert(3)", "Record", "A record.")

    paragraphs = [f"Part {n} of the story. " + "The harbour grew and grew. " * 40 for n in range(3)]
    with Site({"/page": article("Harbour", *paragraphs)}) as site:
        answer = (
            f"## History\n\n3. It has a story [1].\n   - See [it]({site.url('/page')}).\n4. ~~No~~ yes.\n\n"
            "---\n\n| What | Kept |\n| --- | ---: |\n| A record [4] | yes<br>twice |\n\n![x](x.png)"
        )
        model = ScriptedModel([call("fetch_url", url=site.url("/page"), part=1), call("lookup"), answer])
        result = ask("?", model=model, search=[], tools=[lookup], allow_hosts="127.0.0.1", inline=True)
    page.goto(saved(result.run_id))
    answer = page.locator("#answer")
    expect(answer.locator("ol")).to_have_attribute("start", "3")
    expect(answer.locator("ol ul a")).to_have_attribute("href", site.url("/page"))
    expect(answer.locator("h4, h3, s, hr, td .cite, td br")).to_have_count(5)
    expect(answer.locator("td").last).to_have_css("text-align", "right")
    expect(answer.locator("img")).to_have_count(0)
    source = open_source(page, 1)
    expect(source.locator("blockquote")).to_contain_text("Part 1 of the story.")
    assert source.locator("a").get_attribute("href").startswith(site.url("/page#:~:text=Part%200"))
    expect(open_source(page, 2)).to_contain_text("javascript:alert(3)")
    expect(source.locator("a")).to_have_count(0)
