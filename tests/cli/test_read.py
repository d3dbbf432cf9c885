"""`read` opens the page that a citation names."""

import pytest
from typer.testing import CliRunner

from ray_agents.cli import app
from tests.documents.samples import pdf

PAGES = ["Alder grows here.", "Birch grows there.", "Cedar grows nowhere."]


@pytest.fixture
def trees(tmp_path):
    (path := tmp_path / "trees.pdf").write_bytes(pdf(*PAGES))
    return path


def test_a_path_or_a_citations_url_may_name_pages(trees):
    for place, wanted in {f"{trees}#page=2-3": PAGES[1:], f"{trees.as_uri()}#page=2": PAGES[1:2]}.items():
        printed = CliRunner().invoke(app, ["read", place]).stdout
        assert [page for page in PAGES if page in printed] == wanted


def test_a_page_past_the_end_is_an_error(trees):
    done = CliRunner().invoke(app, ["read", f"{trees}#page=9"])
    assert done.exit_code == 1 and "The last page with text is 3" in done.stderr
