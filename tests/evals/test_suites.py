"""Reading suites, and grading without a model."""

import base64
import hashlib
import json
from itertools import cycle
from pathlib import Path

import pytest

from ray_agents import UsageError
from ray_agents.evals.grading import grade_match, grade_set, short_answer
from ray_agents.evals.suite import load_suite


def tasks_in(text, name="suite.csv"):
    Path(name).write_bytes(text.encode())
    return [(t.question, t.answers, t.kind) for t in load_suite(name).tasks]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.jsonl", '{"question": "Who, then?", "answers": ["Ada"]}\n'),
        ("s.csv", 'question,answer\n"Who, then?",Ada\n'),
        ("s.CSV", "\ufeffOur suite\r\n\r\nQuestion;Answer\r\nWho, then?;Ada\r\n;\r\n"),
        ("simpleqa.csv", "metadata,problem,answer\n\"{'topic': 'x'}\",\"Who, then?\",Ada\n"),
        ("frames.tsv", "\tPrompt\tAnswer\twiki_links\n0\tWho, then?\tAda\t[]\n"),
        ("dsqa.csv", 'problem,problem_category,answer,answer_type\n"Who, then?",x,Ada,Single Answer\n'),
    ],
)
def test_one_task_however_it_is_saved(name, text):
    assert tasks_in(text, name) == [("Who, then?", ("Ada",), "single")]


def test_sets_sealed_rows_and_wide_tasks():
    assert tasks_in('problem,answer,answer_type\nWhich?,"Io, Titan",Set Answer') == [
        ("Which?", ("Io", "Titan"), "set")
    ]

    def seal(text):
        key = cycle(hashlib.sha256(b"bird").digest())
        return base64.b64encode(bytes(a ^ b for a, b in zip(text.encode(), key, strict=False))).decode()

    assert tasks_in(f"problem,answer,canary\n{seal('Who?')},{seal('Ada')},bird") == [
        ("Who?", ("Ada",), "single")
    ]
    tree = json.dumps({"key_hierarchy": [{"required": 10}, {"required": 3}]})
    Path("w.jsonl").write_text(json.dumps({"task_id": "w", "instruction": "List.", "task_tree_json": tree}))
    assert [(t.kind, t.rows) for t in load_suite("w.jsonl").tasks] == [("wide", 30)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('{"question": "B?"}', "no `answer`"),
        ('{"question": "B?", "answer": ""}', "the answer is empty"),
        ('{"id": 1, "question": "B?", "answer": "b"}', "on line 1 too"),
        ('{"question": "B?", "answer": {"a": 1}}', "should be text"),
        ('{"question": ', ""),
    ],
)
def test_a_malformed_row_is_named(row, message):
    with pytest.raises(UsageError, match=rf"(line |:)2\b.*{message}"):
        tasks_in(f'{{"id": 1, "question": "A?", "answer": "a"}}\n{row}\n', "s.jsonl")


@pytest.mark.parametrize(
    ("reply", "expected", "score"),
    [
        ("It was long ago [1].\n**Answer:** the Beatles [1].", "Beatles", 1),
        ("Zürich.", "zurich", 1),
        ("Answer: 1,000", "1000", 1),
        ("Answer: 3.5", "35", 0),
        ("Answer: -5", "5", 0),
        ("Answer: May 27th, 1937", "1937-05-27", 1),
        ("Answer: 27 MAY 1937", "5/27/1937", 1),
        ("Answer: 27.05.1937", "May 27, 1937", 1),
        ("Answer: May 1937", "May 27, 1937", 0),
        ("Answer: 28 May 1937", "1937-05-27", 0),
        ("Answer: 1 February 2024", "01/02/2024", 0),
        ("Answer: 01/02/2024", "01/02/2024", 1),
        ("It is Paris, or Rome, or Oslo.", "Paris", 0),
        ("Answer: Rome\nAnswer: Paris", "Paris", 1),
    ],
)
def test_only_the_short_answer_is_graded(reply, expected, score):
    assert grade_match(short_answer(reply), (expected,)).score == score


def test_partial_credit():
    assert grade_match("Ada Holm", ("Holm",)).metrics["f1"] == pytest.approx(2 / 3)
    graded = grade_set("Io; Titan; Mars; Venus", ("Titan", "Io", "Rhea"))
    assert graded.metrics == pytest.approx({"precision": 1 / 2, "recall": 2 / 3, "f1": 4 / 7})
