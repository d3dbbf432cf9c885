"""Documents through the front door."""

import pytest

from ray_agents import Researcher, UsageError
from ray_agents.testing import ScriptedModel
from tests.documents.samples import pdf


async def test_each_question_sees_the_files_as_they_are_now(write):
    path, bad = write("lights.pdf", pdf("Contents", "The lamp burns oil.")), write("bad.docx", "Not Word.")
    model = ScriptedModel(["It says so [1]."])
    async with Researcher(model=model, docs="docs", effort="fast", inline=True) as researcher:
        before = await researcher.ask("What does the lamp burn?")
        write("lights.pdf", pdf("The lamp burns gas."))
        bad.unlink()
        after = await researcher.ask("What does the lamp burn?")
    assert [(c.url, c.quote) for result in (before, after) for c in result.citations] == [
        (f"{path.as_uri()}#page=2", "The lamp burns oil."),
        (f"{path.as_uri()}#page=1", "The lamp burns gas."),
    ]
    assert [str(bad) in warning for warning in before.warnings] == [True]
    assert after.warnings == []


async def test_an_empty_folder_is_refused_before_the_model_is_called(tmp_path):
    (tmp_path / "empty").mkdir()
    model = ScriptedModel(["Never."])
    async with Researcher(model=model, inline=True) as researcher:
        with pytest.raises(UsageError, match="No readable documents"):
            await researcher.ask("Why?", docs="empty")
    assert not model.requests
