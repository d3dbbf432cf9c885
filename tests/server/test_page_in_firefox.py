"""The run page's main path, in a second browser."""

import pytest

from tests.server.api import QUESTION, api_of
from tests.server.test_page import ROW_CORNER, report_script, write_report
from tests.support.firefox import firefox

pytestmark = pytest.mark.slow


async def test_from_a_question_to_the_row_on_a_pdfs_page_and_an_agents_history(docs, tmp_path):
    write_report(docs / "report.pdf")
    with api_of(report_script, docs=docs) as api:
        async with firefox(tmp_path / "profile") as page:
            await page.goto(api.url)
            await page.click("#question")
            await page.type(QUESTION)
            await page.click("#ask button")
            assert await page.ask("#status.completed") == "completed"
            assert await page.ask("#title") == QUESTION
            assert "19" in await page.ask("#answer .verdict.doubted")

            await page.click("#answer .cite", first=True)
            corner = "[it.offsetLeft, it.offsetTop].map((at) => (600 * at) / it.offsetParent.offsetWidth)"
            assert await page.ask(".spot", corner) == pytest.approx(ROW_CORNER, abs=4)
            assert await page.ask(".printed img", "it.naturalWidth") > 0
            assert (await page.ask("tr.marked")).split() == ["Repairs", "40", "77"]
            await page.click("#source .close")
            await page.ask("body:not(:has(dialog[open]))")

            await page.click("#agents button")
            assert "query: Repairs" in await page.ask(".history:has(li)")
