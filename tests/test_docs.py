"""The docs' code runs, the examples run, and links lead somewhere."""

import re
from pathlib import Path

import pytest

from tests.support.programs import code_in, run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.slow
@pytest.mark.parametrize("page", [*filter(code_in, PAGES)], ids=lambda page: page.name)
def test_a_pages_code_runs(page, tmp_path):
    (script := tmp_path / "page_code.py").write_text(code_in(page))
    run(script)


@pytest.mark.slow
@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(example):
    assert run(example).strip()


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    links = {
        (page, (page.parent / target).resolve())
        for page in PAGES
        for target in re.findall(
            r"\]\((?!\w+:)([^)#\s]+)", re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
        )
    }
    assert [(page.name, path) for page, path in links if not path.exists()] == []
    assert set(PAGES[1:]) - {path for page, path in links if page == PAGES[0]} == set()


def test_the_page_of_errors_quotes_real_messages():
    source = "\n".join(path.read_text() for path in ROOT.glob("ray_agents/**/*.py"))
    cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/errors.md").read_text(), re.MULTILINE)
    quoted = [words.partition("…")[0] for cell in cells for words in re.findall(r"`(.*?)`", cell)]
    assert quoted and [words for words in quoted if words not in source] == []
