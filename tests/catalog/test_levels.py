import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from ray_agents.catalog.levels import ORDER, list_levels, load_level, roll_back, save_level
from ray_agents.core.errors import UsageError
from ray_agents.core.specs import ModelChoice

PIN = "medium@2026-12-27.0"
MINE = f'''extends = "{PIN}"
max_steps = 7
max_cost = inf
middleware_options.compaction.keep = 2

[models]
google.main = "google/other"
ollama.main = "ollama/qwen3"

[prompts]
skills = """Pick one, as {{{{json}}}}:
{{skills}}"""
'''


def with_steps(level, steps):
    return replace(level, limits=replace(level.limits, max_steps=steps))


def test_a_name_a_pin_and_any_letter_case_open_the_same_level():
    assert load_level("medium") == load_level(PIN) == load_level(" Medium ")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("medum", r"Did you mean 'medium'\? The levels are: fast, low, medium, high, xhigh, ultra"),
        ("medium@2020-01-01.0", f"The pins are: {PIN}"),
        ("medium@", f"The pins are: {PIN}"),
        ("../levels.d/medium", "There is no level"),
        ("", "There is no level"),
        ("absent.toml", "absent.toml: This is not a file"),
    ],
)
def test_an_unknown_level_lists_what_exists(name, message):
    with pytest.raises(UsageError, match=message):
        load_level(name)


def test_extending_changes_only_what_the_file_says(write):
    level, base = load_level(str(write("mine.toml", MINE))), load_level(PIN)
    assert level.name == "mine"
    assert level.limits == replace(base.limits, max_steps=7, max_cost=None)
    assert level.tools == base.tools
    assert level.middleware_options == base.middleware_options | {
        "compaction": {"threshold": 150_000, "below_tier": True, "keep": 2}
    }
    assert list(level.models)[:3] == ["google", "ollama", "openai"]
    assert level.models["google"] == replace(base.models["google"], main="google/other")
    assert level.models["ollama"] == ModelChoice("ollama/qwen3", "ollama/qwen3")
    assert level.prompts == base.prompts | {"skills": "Pick one, as {{json}}:\n{skills}"}


def test_a_file_saved_on_windows_is_the_same_level(write):
    windows = write("windows/mine.toml", "\ufeff" + MINE.replace("\n", "\r\n"))
    assert load_level(str(windows)) == load_level(str(write("mine.toml", MINE)))


def test_a_level_that_extends_nothing_still_has_prompts(write):
    level = load_level(str(write("bare.toml", 'tools = ["search"]')))
    assert level.prompts == load_level("medium").prompts


def test_a_drafts_pin_opens_only_while_its_content_is_the_same(write):
    write("home/levels/mine.toml", MINE)
    level = load_level("mine")
    assert load_level(level.pin) == level
    write("home/levels/mine.toml", MINE.replace("= 7", "= 8"))
    with pytest.raises(UsageError, match="There is no pin"):
        load_level(level.pin)


def test_folders_take_precedence_in_order_and_a_level_may_extend_its_namesake(write):
    write("home/levels/medium.toml", 'extends = "medium"\nmax_steps = 2\nsearch_tokens = 99')
    folder = write("project/medium.toml", 'extends = "medium"\nmax_steps = 3').parent
    write("project/AUDIT.TOML", 'extends = "low"')
    level = load_level("medium", [folder])
    assert (level.limits.max_steps, level.search_tokens) == (3, 99)
    assert load_level(PIN, [folder]).limits.max_steps == 15
    assert [level.name for level in list_levels([folder])] == [*ORDER, "audit"]


def test_versions_are_ordered_by_number(write):
    for number in (2, 10):
        write(f"home/levels/mine@2026-01-01.{number}.toml", "tools = []")
    assert load_level("mine").pin == "mine@2026-01-01.10"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nmax_step = 3", r"bad.toml:2: There is no key 'max_step'. Did you mean 'max_steps'\?"),
        ('[models.openai]\nmian = "a/b"', r":2: .*Did you mean 'main'"),
        ('models.openai.main = "gpt"', "should be provider/name"),
        ('[prompts]\nskils = "x"', r":2: .*Did you mean 'skills'"),
        ('prompts.skills = "{nope}"', r"may use \{skills\}"),
        ('prompts.skills = "{skills.upper}"', r"may use \{skills\}"),
        ('prompts.skills = "an open {"', "Write other braces"),
        ('prompt_set = "../.."', "There is no prompt set"),
        ("max_steps = 0", ":1: `max_steps` is 0. It should be greater than 0"),
        ("max_steps = true", "should be a number"),
        ("max_cost = nan", "should be a finite number"),
        ('tools = "search"', "should be a list"),
        ("models = 3", "`models` is 3"),
        ("", "Add `extends"),
        ("max_steps = 3", "Add `extends"),
        ("format = 2", "Upgrade ray-agents"),
        ('name = "other"', "The file's name sets `name`"),
        ("extends = medium", r"not TOML: .*line 1"),
        ('extends =\xa0"medium"', "no-break spaces"),
        ("extends = “medium”", "curly quotes"),
        ('```toml\nextends = "medium"\n```', "Remove the ``` lines"),
        ("Max-Steps = 3", "Did you mean 'max_steps'"),
        ('extends = "nope"', "bad.toml: There is no level 'nope'"),
        ('extends = "bad.toml"', "circle"),
        pytest.param("a = " + "[" * 50_000, "nest too deeply", id="deep list"),
        pytest.param("a." * 50_000 + "a = 1", "nest too deeply", id="deep key"),
        pytest.param("extends = 0x" + "F" * 5000, "not TOML", id="huge number"),
        pytest.param("#" * 300_000, "over the limit of 256 KiB", id="large"),
    ],
)
def test_a_broken_file_gets_one_line_with_the_remedy(write, text, message):
    with pytest.raises(UsageError, match=message) as caught:
        load_level(str(write("bad.toml", text)))
    assert "\n" not in str(caught.value)


def test_a_version_may_not_extend_a_name_that_moves(write):
    write("home/levels/mine@2026-01-01.0.toml", 'extends = "medium"')
    with pytest.raises(UsageError, match="extends a pin"):
        load_level("mine")
    assert load_level("medium").pin == PIN


def test_the_name_follows_a_saved_version_and_can_be_rolled_back(home):
    shipped = load_level("medium")
    first = save_level(with_steps(shipped, 20), {"accuracy": 0.8, "judge": None})
    second = save_level(with_steps(shipped, 30), {})
    assert first == replace(with_steps(shipped, 20), version=first.version)
    assert len({shipped.pin, first.pin, second.pin}) == 3
    assert load_level("medium") == list_levels()[2] == second
    record = json.loads((home / "levels" / f"{first.pin}.evidence.json").read_text())
    assert record == {"format": 1, "level": first.pin, "evidence": {"accuracy": 0.8, "judge": None}}

    assert roll_back("medium") == load_level("medium") == first
    assert roll_back("medium") == load_level("medium") == shipped
    with pytest.raises(UsageError, match="no saved version to roll back"):
        roll_back("medium")
    third = save_level(shipped, {})
    assert [load_level(level.pin) for level in (first, second, third)] == [first, second, third]


def test_a_saved_version_takes_over_from_its_draft_and_does_not_depend_on_it(write):
    write("home/levels/mine.toml", MINE)
    draft = load_level("mine")
    saved = save_level(draft, {})
    assert saved == replace(draft, version=saved.version)
    write("home/levels/mine.toml", "max_steps = 1\ntools = []")
    assert load_level("mine") == saved
    assert roll_back("mine").limits.max_steps == 1


def test_saves_at_the_same_time_each_get_a_version():
    levels = [with_steps(load_level("low"), steps) for steps in range(1, 7)]
    with ThreadPoolExecutor(6) as pool:
        saved = list(pool.map(lambda level: save_level(level, {}), levels))
    assert [load_level(level.pin).limits.max_steps for level in saved] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    "change", [{"name": "../up"}, {"search_tokens": -1}, {"middleware_options": {"a": {"b": None}}}]
)
def test_a_level_that_would_not_open_again_is_not_saved(home, change):
    with pytest.raises(UsageError):
        save_level(replace(load_level("low"), **change), {})
    assert not list(home.rglob("*@*"))
