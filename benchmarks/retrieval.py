"""Recall of supporting passages, with the question as the query: in an index, and on one long page.

python benchmarks/retrieval.py --data DIR

DIR holds hotpotqa/ and musique/, each with corpus.jsonl and tasks.jsonl, and 2wiki/corpus.jsonl.
"""

import argparse
import json
import random
import re
import sqlite3
import tempfile
from pathlib import Path
from statistics import mean

from ray_agents.core.evidence import Passage
from ray_agents.documents.collection import Documents
from ray_agents.documents.ranking import rank

PAGE, KEPT = 40, 4


def load(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def plain_bm25(texts):
    """The baseline: FTS5 as it comes, with the question's words joined by OR."""
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE t USING fts5(text, tokenize = porter)")
    db.executemany("INSERT INTO t (rowid, text) VALUES (?, ?)", enumerate(texts))

    def search(question, limit):
        match = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        return [n for (n,) in db.execute("SELECT rowid FROM t(?) ORDER BY rank LIMIT ?", [match, limit])]

    return search


def titled(record):
    return f"{record['title']}\n{record['text']}"


def recall(task, ids):
    return len(set(task["supporting_ids"]) & set(ids)) / len(task["supporting_ids"])


def in_index(tasks, files):
    corpus = [record for file in files for record in load(file)]
    plain = plain_bm25(map(titled, corpus))
    with tempfile.TemporaryDirectory() as home:
        documents = Documents([str(file) for file in files], Path(home))
        documents.update()
        found = [[hit.url.partition("#")[2] for hit in documents.search(t["question"], 5)] for t in tasks]
        documents.close()
    baseline = [[corpus[n]["id"] for n in plain(task["question"], 5)] for task in tasks]
    return mean(map(recall, tasks, found)), mean(map(recall, tasks, baseline))


def pages(tasks, corpus):
    """For each question, its supporting passages shuffled among the distractors that BM25 likes best."""
    plain = plain_bm25(map(titled, corpus))
    for task in tasks:
        page = [record for record in corpus if record["id"] in task["supporting_ids"]]
        page += [corpus[n] for n in plain(task["question"], PAGE) if corpus[n] not in page][
            : PAGE - len(page)
        ]
        random.Random(task["id"]).shuffle(page)
        yield page


def on_page(tasks, corpus, written):
    ours, baseline = [], []
    for task, page in zip(tasks, pages(tasks, corpus), strict=True):
        texts = [written(record) for record in page]
        kept = rank(task["question"], [Passage("page", "One title", text) for text in texts])[:KEPT]
        ours.append(recall(task, [page[n]["id"] for n in kept]))
        baseline.append(recall(task, [page[n]["id"] for n in plain_bm25(texts)(task["question"], KEPT)]))
    return mean(ours), mean(baseline)


def film_questions(corpus):
    """2wiki comes without questions. These are made from its films, in the form that its own take."""
    ids = {record["title"]: record["id"] for record in corpus}
    for record in corpus:
        director = re.search(r"directed by ([A-Z][\w-]+(?: [A-Z][\w-]+)+)", record["text"])
        if director and director[1] in ids:
            yield {
                "question": f"When was the director of the film {record['title']} born?",
                "supporting_ids": [record["id"], ids[director[1]]],
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    print(f"{'':48}  ours   plain BM25")
    for name in ("hotpotqa", "musique"):
        tasks, file = load(data / name / "tasks.jsonl"), data / name / "corpus.jsonl"
        corpus = load(file)
        for label, (ours, plain) in {
            "recall@5": in_index(tasks, [file]),
            "recall@5, with 2wiki as distractors": in_index(tasks, [file, data / "2wiki/corpus.jsonl"]),
            f"{KEPT} of {PAGE}, titles in the text": on_page(tasks, corpus, titled),
            f"{KEPT} of {PAGE}, no titles": on_page(tasks, corpus, lambda record: record["text"]),
        }.items():
            print(f"{name:10}{label:38}  {ours:.3f}  {plain:.3f}")
    file = data / "2wiki/corpus.jsonl"
    tasks = list(film_questions(load(file)))
    ours, plain = in_index(tasks, [file])
    print(f"{'2wiki':10}{f'recall@5, {len(tasks)} questions by template':38}  {ours:.3f}  {plain:.3f}")


if __name__ == "__main__":
    main()
