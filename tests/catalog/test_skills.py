import os

import pytest

from ray_agents.catalog import files, skills
from ray_agents.catalog.skills import load_skills
from ray_agents.core.errors import UsageError
from ray_agents.core.specs import Skill

PLAIN = "---\ndescription: Does a thing.\n---\nSteps."


def load(*dirs):
    """Without the shipped skills."""
    loaded, problems = load_skills(dirs)
    shipped = load_skills()[0]
    return {name: skill for name, skill in loaded.items() if name not in shipped}, problems


def test_nested_folders_form_a_tree_and_each_skill_keeps_its_own_files(write):
    write("s/tax/SKILL.md", PLAIN)
    write("s/tax/references/rates.csv", "\ufeffa,b\r\n")
    write("s/tax/.env", "KEY=1")
    write("s/tax/assets/logo.png", b"\x89PNG")
    write("s/tax/europe/vat/SKILL.md", PLAIN)
    write("s/tax/europe/vat/notes.md", "Notes.")
    assert load("s") == load("s/tax")
    assert load("s") == (
        {
            "tax": Skill("tax", "Does a thing.", "Steps.", None, {"references/rates.csv": "a,b\n"}),
            "vat": Skill("vat", "Does a thing.", "Steps.", "tax", {"notes.md": "Notes."}),
        },
        [],
    )


def test_a_windows_file_with_a_long_description_and_a_rule_loads_whole(write):
    text = "---\nname: tax\ndescription: Tax rules: use for\n  VAT questions\n---\nOne.\n\n---\n\nTwo.\n"
    write("s/tax/SKILL.md", "\ufeff" + text.replace("\n", "\r\n"))
    assert load("s") == ({"tax": Skill("tax", "Tax rules: use for VAT questions", "One.\n\n---\n\nTwo.")}, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("---\nname: bad\n---\nSteps.", ":1: `description` is missing. Add it."),
        (f"---\ndescription: {'x' * 1025}\n---\n", "at most 1024 characters"),
        ("---\ndescription: x\nname: a\n---\n", ":3: s/a has the name 'a' too"),
        ("---\nname: &a bad\ndescription: *a\n---\n", ":3: YAML aliases"),
    ],
    ids=["no description", "long description", "same name", "alias"],
)
def test_a_broken_skill_is_named_and_its_children_and_siblings_load(write, text, message):
    write("s/a/SKILL.md", PLAIN)
    write("s/bad/SKILL.md", text)
    write("s/bad/child/SKILL.md", PLAIN)
    loaded, (problem,) = load("s")
    assert problem.startswith("s/bad/SKILL.md:")
    assert message in problem
    assert {name: skill.parent for name, skill in loaded.items()} == {"a": None, "child": None}


def test_only_built_in_tools_are_needs(write):
    write("s/a/SKILL.md", "---\ndescription: x\nallowed-tools: Bash(git add:*) Write jq search\n---\n")
    assert load("s")[0]["a"].tools == ("search",)


def test_a_link_may_install_a_skill_but_never_lead_out_of_one(write, tmp_path):
    private = write("private/SKILL.md", PLAIN)
    folder = write("store/a/SKILL.md", PLAIN).parent
    (folder / "same.md").symlink_to(write("store/a/notes.md", "Notes."))
    (folder / "file.md").symlink_to(private)
    (folder / "folder").symlink_to(private.parent)
    (folder / "again").symlink_to(folder)
    (tmp_path / "s/b").mkdir(parents=True)
    (tmp_path / "s/b/SKILL.md").symlink_to(private)
    (tmp_path / "s/a").symlink_to(folder)
    loaded, problems = load("s")
    assert list(loaded) == ["a"]
    assert loaded["a"].files == {"notes.md": "Notes.", "same.md": "Notes."}
    assert sorted(problem.partition(": This link leads out")[0] for problem in problems) == [
        "s/a/file.md",
        "s/a/folder",
        "s/b/SKILL.md",
    ]


def test_a_file_that_cannot_be_bundled_is_named_and_the_skill_loads(write):
    folder = write("s/a/SKILL.md", PLAIN).parent
    write("s/a/big.md", "x" * 70_000)
    write("s/a/latin.md", "café".encode("latin-1"))
    (folder / "loop").symlink_to("loop")
    os.mkfifo(folder / "pipe")
    loaded, problems = load("s")
    assert loaded["a"].files == {}
    assert [problem.split(":")[0] for problem in problems] == [
        f"s/a/{name}" for name in ("big.md", "latin.md", "loop", "pipe")
    ]


def test_bundled_text_is_limited_per_skill_and_per_folder(write, monkeypatch):
    monkeypatch.setattr(skills, "MAX_BUNDLED_BYTES", 150_000)
    for name in "ab":
        write(f"s/{name}/SKILL.md", PLAIN)
        for number in range(105):
            write(f"s/{name}/{number}.md", "x" * 1000)
    loaded, problems = load("s")
    assert [len(skill.files) for skill in loaded.values()] == [100, 50]
    assert len(problems) == 2


def test_a_folder_that_is_too_deep_or_too_large_is_not_searched(write, monkeypatch):
    write("s/" + "d/" * 20 + "SKILL.md", PLAIN)
    assert "Folders may be 12 deep" in load("s")[1][0]
    monkeypatch.setattr(files, "MAX_ENTRIES", 100)
    for number in range(101):
        write(f"wide/{number}.txt", "")
    with pytest.raises(UsageError, match="over 100 files"):
        load("wide")


def test_a_later_folder_replaces_a_skill(write):
    write(".agents/skills/a/SKILL.md", PLAIN)
    write("s/a/SKILL.md", PLAIN + " More.")
    assert load_skills()[0]["a"].instructions == "Steps."
    assert load_skills(["s"])[0]["a"].instructions == "Steps. More."


def test_a_folder_without_skills_says_so(write):
    write("s/tax.md", PLAIN)
    assert "NAME/SKILL.md" in load("s")[1][0]
    with pytest.raises(UsageError, match="no folder at absent"):
        load("absent")
