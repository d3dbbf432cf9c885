"""A service's journal from a release, in SQLite or PostgreSQL, opens whole and goes on."""

import gzip
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from ray_agents import Researcher
from ray_agents.journal import Journal
from tests.releases.service_runs import FLAGGED, KEY, options
from tests.releases.stored_runs import ANSWER
from tests.support.postgres import programs

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/service.sql.gz"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request, home, either_journal):
    if either_journal:
        dump = gzip.decompress((request.param / "service.sql.gz").read_bytes())
        restore = [programs() / "psql", "--set=ON_ERROR_STOP=1", either_journal]
        subprocess.run(restore, input=dump, check=True, capture_output=True)
    else:
        home.mkdir()
        packed = request.param / "service.sqlite.gz"
        (home / "journal.sqlite").write_bytes(gzip.decompress(packed.read_bytes()))
    return either_journal


async def test_its_verdicts_and_spending_remain_and_a_waiting_run_is_approved(stored, home):
    async with Researcher(**(given := options())) as researcher:
        waiting, planned = await researcher.runs()
        result = await (await researcher.get(planned.run_id)).result()
        assert (result.answer, len(result.agents)) == (FLAGGED, 4)
        assert "1923" in result.statements[0].flag
        with closing(Journal(home, stored)) as journal:
            [day] = journal.spending.by_day("")
        assert (day.key, day.runs) == (KEY, 2) and day.cost_usd > planned.cost_usd > 0

        run = await researcher.resume(waiting.run_id)
        [request] = await run.input_requests()
        await run.approve(request.id)
        assert (request.tool, (await run.result()).answer) == ("publish", ANSWER)
    assert len(given["model"].requests) == 1
