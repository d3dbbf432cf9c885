import pytest
from pydantic import BaseModel

from ray_agents.catalog.roles import check_role, load_roles
from ray_agents.catalog.tool_names import TEAM
from ray_agents.core.errors import UsageError
from ray_agents.core.specs import Role

ANALYST = """---
name: analyst
description: Reads filings
  and reports figures.
model: openai/gpt-6-luna
tools: [search, get_filing]
skills: close-reading
max_steps: 8
max_tool_calls: 0
max_cost: 0.25
timeout: 60
middleware: []
spawns: verifier, researcher
resources: {gpu: 0.5}
output:
  type: object
  properties:
    audited: {enum: [yes, no, 2026-01-02], maxLength: 10}
  additionalProperties: false
---
Read closely.

---

Report {figures}.
"""


@pytest.fixture
def load(write):
    def load(header):
        roles, problems = load_roles([write("one.md", f"---\n{header}\n---\nWork.")])
        assert problems == []
        return roles["one"]

    return load


def test_one_file_defines_every_part_of_a_role(write):
    roles, problems = load_roles([write("team/any-name.md", ANALYST).parent])
    assert problems == []
    assert roles["analyst"] == Role(
        "analyst",
        "Reads filings and reports figures.",
        "Read closely.\n\n---\n\nReport {figures}.",
        model="openai/gpt-6-luna",
        tools=("search", "get_filing"),
        skills=("close-reading",),
        max_steps=8,
        max_tool_calls=0,
        max_cost=0.25,
        timeout=60,
        middleware=(),
        spawns=("verifier", "researcher"),
        resources={"gpu": 0.5},
        output={
            "type": "object",
            "properties": {"audited": {"enum": ["yes", "no", "2026-01-02"], "maxLength": 10}},
            "additionalProperties": False,
        },
    )


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + ANALYST.replace("\n", "\r\n"),
        ANALYST.replace("\n", "\r"),
        "\n\n" + ANALYST.replace("---\n", "---  \n", 2),
        ANALYST.replace("max_steps", "Max-Steps").replace("max_cost", "maxCost").replace("name:", "NAME:"),
        ANALYST.replace("description:", "description: >\n "),
        ANALYST.replace("max_steps: 8", 'max_steps: "8"  # enough'),
        ANALYST.replace(": ", ":\xa0"),
    ],
    ids=["windows", "old mac", "blanks", "key spelling", "folded", "quoted number", "pasted"],
)
def test_a_file_as_people_save_it_is_the_same_role(write, saved):
    assert load_roles([write("saved.md", saved)]) == load_roles([write("plain.md", ANALYST)])


@pytest.mark.parametrize(
    "description",
    ["Tax rules: use for VAT questions", "It's for this: a\n  and this: b", '"Deep" checks', "[beta] Checks"],
)
def test_a_description_that_is_not_quite_yaml_is_read_as_text(load, description):
    role = load(f"description: {description}\nmax_steps: 2")
    assert (role.description, role.max_steps) == (" ".join(description.split()), 2)


def test_a_claude_file_loads_as_it_is(load):
    role = load(
        "description: Use when. Examples: <example>user: 'hi'\\nassistant: ok</example>\n"
        "tools: Read, Grep, Glob, Bash(git diff:*), Edit, Skill, mcp__x__y, Agent(verifier, merger)\n"
        "disallowedTools: Write, WebFetch\nmodel: haiku\nmaxTurns: 12\ncolor: blue\npermissionMode: plan\n"
        "hooks:\n  PreToolUse:\n    - matcher: Bash"
    )
    assert role.tools == ("fetch_url", "search", "run_code", "load_skill", "mcp__x__y", *TEAM)
    assert role.disallowed_tools == ("fetch_url",)
    assert (role.model, role.max_steps, role.spawns) == ("small", 12, ("verifier", "merger"))


@pytest.mark.parametrize("model", ["sonnet", "Opus", "inherit", "claude-opus-5-5", "sonnet[1m]"])
def test_claudes_name_for_a_model_is_the_runs_model(load, model):
    assert load(f"model: {model}").model is None


def test_no_tools_differs_from_unset_tools(load):
    assert load("tools: []").tools == load("tools: Edit, Write").tools == ()
    assert load("").tools is load("tools:").tools is load('tools: "*"').tools is None


BOMB = "a: &a [x, x]\n" + "".join(f"k{n}: &k{n} [*a, *a]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Just prose.", ":1: There is no front matter. Begin with"),
        ("---\nname: bad\nProse.", ":1: The front matter never ends. Close it"),
        ("---\n- a\n---\n", ":2: The front matter must be `key: value`"),
        ("\n---\nname: bad\ntools: [search\nmodel: small\n---\n", ":4: The front matter is not YAML"),
        ("---\ndescription: a: b\nmodel: a: b\n---\n", ":3: The front matter is not YAML"),
        ("---\nname: a\x00\n---\n", ":1: The front matter is not YAML"),
        ("---\nname: bad\nmax_costs: 1\n---\n", ":3: There is no key 'max_costs'. Did you mean 'max_cost'?"),
        ("---\nname: bad\nmaxTurns: many\n---\n", ":3: `max_steps` is 'many'. It should be a valid integer"),
        ("---\nmodel: gpt-6\n---\n", ":2: `model` is 'gpt-6'. It should be provider/name"),
        ("---\nmax_cost: -1\n---\n", ":2: `max_cost` is -1. It should be greater than 0"),
        ("---\nmax_cost: 1\nmax_cost: 2\n---\n", ":3: `max_cost` is also set on line 2"),
        ("---\nmax_steps: 1\nmaxTurns: 2\n---\n", ":3: `max_turns` is another name for `max_steps`"),
        ("---\nname: Bad Name\n---\n", ":2: `name` is 'Bad Name'. It should be up to 64 letters"),
        ("---\nname: analyst\n---\n", ":2: team/a.md has the name 'analyst' too"),
        ("---\noutput: {type: text}\n---\n", ":2: `output` is {'type': 'text'}. It should be a JSON schema"),
        ("---\ninstructions: One.\n---\nTwo.", ":2: The text below the front matter is the instructions"),
        (f"---\n{BOMB}---\n", ":3: YAML aliases"),
        ("---\na: " + "[" * 40 + "]" * 40 + "\n---\n", ":2: Values may nest 32 deep"),
        ("---\na: " + "[" * 60_000 + "\n---\n", ":2: "),
        ("---\n---\n" + "x" * 70_000, ": The file is over the limit of 64 KiB"),
        ("---\n---\n".encode("utf-16"), ": The file is not UTF-8 text. Save it as UTF-8"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_broken_file_is_named_with_its_line_and_the_others_load(write, text, message):
    write("team/a.md", ANALYST)
    write("team/bad.md", text)
    write("team/more/c.md", "---\n---\nWork.")
    write("team/README.md", "Our roles.")
    roles, (problem,) = load_roles(["team"])
    assert problem.startswith(f"team/bad.md{message}")
    assert "\n" not in problem
    assert set(roles) - set(load_roles()[0]) == {"analyst", "c"}


def test_a_key_that_is_no_misspelling_is_reported_and_the_role_loads(write):
    roles, (problem,) = load_roles([write("one.md", "---\nbudget: 5\n---\nWork.")])
    assert "one" in roles
    assert "one.md:2: The role loads without 'budget'" in problem


def test_a_later_role_replaces_an_earlier_one(write):
    write(".agents/roles/verifier.md", "---\n---\nThe project's.")
    given = write("given/verifier.md", "---\n---\nGiven.")
    assert load_roles()[0]["verifier"].instructions == "The project's."
    assert load_roles([Role("verifier"), given])[0]["verifier"].instructions == "Given."


def test_a_missing_folder_is_refused():
    with pytest.raises(UsageError, match="no folder or file of roles at absent"):
        load_roles(["absent"])


def test_a_role_made_in_python_is_normalised_and_checked():
    class Verdict(BaseModel):
        holds: bool

    roles, _ = load_roles([Role("judge", tools=["WebSearch"], skills="multi-hop", output=Verdict)])
    assert roles["judge"] == Role(
        "judge", tools=("search",), skills=("multi-hop",), output=Verdict.model_json_schema()
    )
    assert load_roles(list(roles.values()))[0] == roles
    with pytest.raises(UsageError, match="Role 'judge': `max_cost` is nan"):
        load_roles([Role("judge", max_cost=float("nan"))])


def test_names_that_do_not_exist_are_listed_with_those_that_do():
    role = Role(
        "a",
        tools=("serch", "search"),
        disallowed_tools=("run_code", "delete"),
        skills=("tax",),
        spawns=("b",),
        middleware=("remindrs", "my.module:Audit"),
    )
    assert check_role(role, tools=["search"], skills=[], roles=["a"], middleware=["reminders"]) == [
        "Role a: There is no tool 'serch'. Did you mean 'search'? The tools are: search.",
        "Role a: There is no tool 'delete'. The tools are: search.",
        "Role a: There is no skill 'tax'. The skills are: none.",
        "Role a: There is no role 'b'. The roles are: a.",
        "Role a: There is no middleware name 'remindrs'. Did you mean 'reminders'? "
        "The middleware names are: reminders.",
    ]
