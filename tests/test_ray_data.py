"""The manual's recipe for Ray Data, as it is written.

Every Ray process imports pyarrow if it is there, which would slow the other tests and the benchmarks.
So it is not among the `dev` packages, and `make recipes` installs it apart and runs this.
"""

import re
import runpy
from pathlib import Path

import pytest

from ray_agents.runtime.connection import private_ray
from tests.support.model_server import Call, ModelServer

pyarrow = pytest.importorskip("pyarrow", reason="`make recipes` runs this")
parquet = pytest.importorskip("pyarrow.parquet")

PAGE = Path(__file__).parents[1] / "docs/ray-data.md"
YEARS = {"Alder": 1901, "Birch": 1912, "Cedar": 1923, "Damson": 1934, "Elder": 1945}


def look_it_up(turn):
    name = re.search(r"When did (\w+)", turn.messages[0].text)[1]
    return Call("search", query=name) if turn.n == 0 else f"{name} Mill opened in {YEARS[name]} [1]."


@pytest.mark.slow
def test_each_row_gets_its_answer_and_a_second_pass_is_free(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("recipe.py").write_text(re.search(r"^```py\n(.*?)^```", PAGE.read_text(), re.S | re.M)[1])
    Path("mills").mkdir()
    for name, year in YEARS.items():
        Path("mills", f"{name}.txt").write_text(f"{name} Mill opened in {year}.")
    questions = {"id": list(YEARS), "question": [f"When did {name} open?" for name in YEARS]}
    parquet.write_table(pyarrow.table(questions), "questions.parquet")

    with ModelServer(look_it_up) as server:
        settings = {"MODEL": "chat/m", "BASE_URL": server.url, "PRICE": "1,1", "DOCS": tmp_path / "mills"}
        for name, value in settings.items():
            monkeypatch.setenv(f"RAY_AGENTS_{name}", str(value))
        monkeypatch.setenv("RAY_DATA_USAGE_DISABLED", "1")  # or it would look for a Prometheus server
        with private_ray():
            for _ in range(2):
                runpy.run_path("recipe.py", run_name="__main__")
                rows = parquet.read_table("answers").to_pylist()
                assert sorted(row["id"] for row in rows) == list(YEARS)
                for row in rows:
                    fact = f"{row['id']} Mill opened in {YEARS[row['id']]}"
                    assert (row["answer"], row["flags"]) == (f"{fact} [1].", 0)
                    assert fact in row["quotes"] and 0 < row["cost_usd"] <= 0.05
                assert len(server.requests) == 2 * len(YEARS)
