"""A run that a release left unfinished resumes in this one, and repeats only the calls in flight."""

import gzip
from pathlib import Path

import pytest

from ray_agents import Researcher, events
from tests.releases.stored_runs import ANSWER
from tests.releases.unfinished_runs import lead, options
from tests.support.research import journalled

# Its pin, and the calls that are left: three reports, and the merger's. The later merger searches first.
ULTRA = {"0.1.0": ("ultra@2026-12-25.0", 4), "0.2.0": ("ultra@2026-12-27.0", 5)}


@pytest.fixture(autouse=True, params=sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda p: p.name)
def stored(request, home):
    home.mkdir()
    packed = request.param / "unfinished.sqlite.gz"
    (home / "journal.sqlite").write_bytes(gzip.decompress(packed.read_bytes()))
    return request.param.name


async def resume(researcher, kind):
    [record] = await researcher.runs(kind=kind)
    assert record.status == "interrupted"
    return await researcher.resume(record.run_id)


async def test_ultra(stored):
    async with Researcher(**(given := options())) as researcher:
        result = await (await resume(researcher, "ultra")).result()
    assert (result.answer, len(result.agents)) == (ANSWER, 4)
    assert (result.effort, len(given["model"].requests)) == ULTRA[stored]


async def test_a_run_with_a_clients_functions():
    async with Researcher(**(given := options())) as researcher:
        assert (await (await resume(researcher, "functions")).result()).answer == ANSWER
    [request] = given["model"].requests
    assert "toll" in [tool.name for tool in request.tools]


async def test_a_team_finds_its_agents_and_sends_no_message_twice():
    async with Researcher(**options()) as researcher:
        team = await resume(researcher, "team")
        assert await lead(team) == ["researcher-1", "researcher-2", "Sent to researcher-2."]
        result = await team.merge()
    assert (result.answer, len(result.agents)) == (ANSWER, 3)
    assert len(journalled(team.id, events.MailSent)) == 1
