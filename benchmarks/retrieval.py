"""How often the right passage is among the first five hits of `ray-agents search`.

python benchmarks/retrieval.py --data DIR --manuals DIR [--release SOURCE] [--models] [--home DIR]

--data holds filings/ (pdfs/, statements.jsonl, tasks.jsonl), manuals/questions.jsonl, and hotpotqa/ and
musique/ (corpus.jsonl, tasks.jsonl). --manuals is the folder of manuals. --release is a checkout of an
earlier release. --models adds the local embedding and reranking models, whose vectors take long to make:
--home keeps them. --only NAME picks the sets with that in their name.

Each figure is for all the questions and then, in brackets, for every third, which played no part in tuning.
"""

import argparse
import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from urllib.parse import unquote

from ray_agents.documents.collection import Documents

HITS = 5
MODELS = ("--embed-model", "local", "--rerank-model", "local")


@dataclass
class QuestionSet:
    name: str
    docs: Path
    tasks: list[dict]
    field: str  # of a task, that is the query
    score: Callable[[dict, list[dict]], float]

    @property
    def queries(self):
        return [task[self.field] for task in self.tasks]


def load(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def page_recall(task, hits):
    found = {unquote(hit["url"]).rpartition("/")[2] for hit in hits}
    return mean(f"{task['file']}#page={page}" in found for page in task["pages"])


def any_page(task, hits):
    return float(page_recall(task, hits) > 0)


def has_phrase(task, hits):
    def squashed(text):
        return "".join(text.casefold().split())

    return float(any(squashed(phrase) in squashed(hit["text"]) for phrase in task["phrases"] for hit in hits))


def id_recall(task, hits):
    return mean(any(hit["url"].endswith(f"#{id}") for hit in hits) for id in task["supporting_ids"])


def question_sets(data, manuals):
    filings, questions = data / "filings", load(data / "manuals/questions.jsonl")
    yield QuestionSet(
        "filings, look-ups", filings / "pdfs", load(filings / "statements.jsonl"), "query", any_page
    )
    yield QuestionSet(
        "filings, questions", filings / "pdfs", load(filings / "tasks.jsonl"), "question", page_recall
    )
    yield QuestionSet("manuals, questions", manuals, questions, "question", has_phrase)
    yield QuestionSet("manuals, keywords", manuals, questions, "query", has_phrase)
    more = load(Path(__file__).parent / "data/manual-questions.jsonl")
    yield QuestionSet("manuals, more questions", manuals, more, "question", has_phrase)
    yield QuestionSet("manuals, more keywords", manuals, more, "query", has_phrase)
    for name in ("hotpotqa", "musique"):
        folder = data / name
        yield QuestionSet(name, folder / "corpus.jsonl", load(folder / "tasks.jsonl"), "question", id_recall)


def command_line(questions, home, *flags, source=None):
    words = ["search", "--docs", questions.docs, "--json", "--limit", HITS, *flags, "--", *questions.queries]
    done = subprocess.run(
        [sys.executable, "-P", "-m", "ray_agents", *map(str, words)],
        env=os.environ | {"RAY_AGENTS_HOME": str(home)} | ({"PYTHONPATH": str(source)} if source else {}),
        stdout=subprocess.PIPE,
        check=True,
    )
    return [json.loads(line)["hits"] for line in done.stdout.splitlines()]


def plain_bm25(texts):
    """The baseline: FTS5 as it comes, with the question's words joined by OR."""
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE t USING fts5(text, tokenize = porter)")
    db.executemany("INSERT INTO t (rowid, text) VALUES (?, ?)", enumerate(texts))

    def search(question, limit):
        match = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        return [n for (n,) in db.execute("SELECT rowid FROM t(?) ORDER BY rank LIMIT ?", [match, limit])]

    return search


def baseline(questions, home):
    """Over the same passages, each with its file's path and its title."""
    with closing(Documents([str(questions.docs)], home)) as documents:
        found = [(file.name, passage) for file in documents.files() for passage in documents.read(file.url)]
    search = plain_bm25(f"{name}\n{passage.title}\n{passage.text}" for name, passage in found)
    return [[vars(found[n][1]) for n in search(query, HITS)] for query in questions.queries]


def figure(questions, results):
    scores = list(map(questions.score, questions.tasks, results))
    return f"{mean(scores):.3f} ({mean(scores[2::3]):.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "manuals", "release", "home"):
        parser.add_argument(f"--{name}", type=lambda text: Path(text).resolve(), required=name[0] in "dm")
    parser.add_argument("--models", action="store_true")
    parser.add_argument("--only", default="")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        home = given.home or Path(temporary)
        print(f"{'':25}{'release':14}{'plain BM25':14}{'by words':14}with models")
        for questions in question_sets(given.data, given.manuals):
            if given.only in questions.name:
                ours = command_line(questions, home)
                columns = [
                    given.release and command_line(questions, home / "release", source=given.release),
                    baseline(questions, home),
                    ours,
                    given.models and command_line(questions, home, *MODELS),
                ]
                cells = (f"{figure(questions, results) if results else '-':14}" for results in columns)
                print(f"{questions.name:25}{''.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
