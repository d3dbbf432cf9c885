"""What a run comes to when its model does not reply, or when it is cancelled midway."""

import anyio
import pytest

from ray_agents import ModelError, Researcher, events
from ray_agents.testing import ScriptedModel
from tests.server.api import ANSWER, QUESTION, RESEARCH, Gate
from tests.support.research import journalled, research, until


@pytest.mark.slow
@pytest.mark.parametrize("effort", ["medium", "ultra"])
async def test_a_model_that_hangs_until_the_timeout_fails_the_run_and_a_resume_has_time_again(docs, effort):
    async def hang(request):
        await anyio.sleep_forever()

    model = ScriptedModel(hang)
    async with Researcher(model=model, docs=docs, effort=effort, timeout=4, inline=True) as researcher:
        failed = await researcher.ask(QUESTION)
        assert failed.status == "failed" and "did not reply before the time ran out" in failed.error
        model.script = RESEARCH
        result = await (await researcher.resume(failed.run_id)).result()
    assert (result.status, result.answer) == ("completed", ANSWER)


async def test_the_journal_says_why_a_call_was_tried_again():
    turns = iter([ModelError("It is busy.", "throttled", retry_after=0), "Hello."])
    result = await research(lambda request: next(turns))
    assert [settled.error for settled in journalled(result.run_id, events.Settled)] == ["It is busy.", ""]


async def test_a_cancelled_run_keeps_what_it_had_retrieved(docs):
    async with Researcher(model=ScriptedModel(gate := Gate()), docs=docs, inline=True) as researcher:
        run = await researcher.start(QUESTION)
        await until(gate.reached.is_set)
        await run.cancel()
        result = await run.result()
    assert result.status == "cancelled" and "opened in 1932" in result.answer
    assert "opened in 1932" in result.citations[0].quote
