"""`ray-agents index` and `ray-agents search`."""

import pytest

from tests.retrieval.agents import harbour
from tests.support.cli import cli, cli_json

pytestmark = pytest.mark.slow


def test_index_says_what_was_and_was_not_read_and_search_uses_it(tmp_path):
    docs = harbour(tmp_path / "docs")
    (docs / "empty.txt").write_text("")
    (docs / "talk.mp3").write_text("")
    done = cli("index", docs)
    assert done.stdout.splitlines()[:2] == [
        "Indexed 4 files (2 .txt, 1 .md, 1 .jsonl), 3 records, in 8 passages.",
        "Files: 5 read now, 0 unchanged, 0 removed, 1 unreadable, 1 passed over.",
    ]
    assert "empty.txt holds no text" in done.stderr and "1 .mp3" in done.stderr
    assert cli_json("index", docs)["unchanged"] == 5

    found = cli_json("search", "crane", "--docs", docs, "--within", "*.jsonl", "--where", "cost > 1000")
    assert [hit["url"].rpartition("#")[2] for hit in found["hits"]] == ["t2"]
    assert "Handbook > Pay" in cli("search", "rigger", "--docs", docs, "--within", "staff").stdout
