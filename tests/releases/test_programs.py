"""Programs written against a release run unchanged, and all that it offered is still offered."""

import json
from pathlib import Path

import pytest

from tests.releases.surface import commands, routes, signatures
from tests.support.programs import code_in, run

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))


def text_of(path):
    return (code_in(path) if path.suffix == ".md" else path.read_text()).strip()


def each(pattern):
    """A program that several releases share runs once, and one that is still current is `test_docs`' job."""
    current = set(map(text_of, Path(__file__).parents[2].glob(pattern)))
    released = {text_of(path): path for release in RELEASES for path in sorted(release.glob(pattern))}
    paths = [path for text, path in released.items() if text not in current]
    return pytest.mark.parametrize("path", paths, ids=lambda p: str(p.relative_to(RELEASES[0].parent)))


@pytest.mark.slow
@each("examples/*.py")
def test_an_example_runs(path):
    assert run(path).strip()


@pytest.mark.slow
@each("docs/*.md")
def test_a_pages_code_runs(path, tmp_path):
    (script := tmp_path / "page_code.py").write_text(code_in(path))
    run(script)


@each("surface.json")
def test_every_command_flag_and_route_remains(path):
    released = json.loads(path.read_text())
    assert set(released["commands"]) - set(commands()) == set()
    assert set(released["routes"]) - set(routes()) == set()


@each("surface.json")
def test_every_call_that_worked_still_does(path):
    current = signatures()
    for name, old in json.loads(path.read_text())["signatures"].items():
        new = current[name]
        positional = [p for p in old if p[1].startswith("POSITIONAL")]
        assert [p[:2] for p in new[: len(positional)]] == [p[:2] for p in positional], name
        defaults, before = {p[0]: p[2] for p in new}, {p[0]: p[2] for p in old}
        for parameter, default in before.items():
            assert parameter in defaults and default in ("required", defaults[parameter]), (name, parameter)
        assert [p for p in defaults if defaults[p] == "required" and before.get(p) != "required"] == [], name
