"""A figure is checked against its row, and against its table's unit even if a small window cut that off."""

from pathlib import Path

import pytest

from ray_agents import ask, check
from ray_agents.testing import ScriptedModel

ROWS = "| Total current liabilities | 5,466 | 4,586 |\n| Total liabilities | 15,430 | 10,906 |"


@pytest.mark.parametrize(
    ("claim", "flagged"),
    [
        ("Total current liabilities were 15,430.", True),
        ("Total current liabilities were 5,466.", False),
        ("Total liabilities were 15,430.", False),
        ("Total liabilities, current or not, were 15,430.", False),
        ("Total liabilities, which include total current liabilities, were 15,430.", False),
    ],
)
def test_a_row_is_told_from_one_with_a_longer_label(claim, flagged):
    [verdict] = check([{"claim": claim, "evidence": ROWS}])
    assert ("is in the row" in verdict.flag) == flagged


def test_a_snippet_from_inside_a_table_keeps_its_unit_and_header(tmp_path):
    assets = "".join(f"| Asset of kind {n} | {100 + n} | {200 + n} |\n" for n in range(36))
    sheet = f"# Balance sheet\n\n(in thousands)\n\n| | 2017 | 2016 |\n|---|---|---|\n{assets}{ROWS}\n"
    Path(tmp_path, "sheet.md").write_text(sheet)
    model = ScriptedModel(["Total current liabilities were $5,466 [1]."])
    options = {"docs": tmp_path / "sheet.md", "effort": "fast", "context_window": 4096, "inline": True}
    result = ask("Total current liabilities?", model=model, **options)

    assert "Asset of kind 0 " not in result.citations[0].quote
    shown = model.requests[0].messages[-1].text
    assert "(in thousands)" in shown and "2017 | 2016" in shown
    assert result.statements[0].flag
