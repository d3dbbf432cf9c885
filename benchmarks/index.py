"""Time and memory to index 100,000 passages, and the time of a search.

python benchmarks/index.py --data DIR [--passages N]

DIR is that of retrieval.py. Its passages are repeated to reach the size. That makes every word as many times
more common, which is hard on a search, but keeps the vocabulary smaller than a real collection's.
"""

import argparse
import json
import resource
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles

from ray_agents.documents.collection import Documents


def load(data, name):
    for file in sorted(data.glob(f"*/{name}.jsonl")):
        with file.open(encoding="utf-8") as lines:
            yield from map(json.loads, lines)


@contextmanager
def timed(label):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"{label}: {time.perf_counter() - wall:.3f} s ({time.process_time() - cpu:.3f} s of CPU time)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--passages", type=int, default=100_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        file, home = Path(folder, "corpus.jsonl"), Path(folder, "home")
        with file.open("w", encoding="utf-8") as out:
            for n, record in enumerate(islice(cycle(load(arguments.data, "corpus")), arguments.passages)):
                print(json.dumps({**record, "id": n, "text": f"{record['text']} copy{n}"}), file=out)
        documents = Documents([str(file)], home)
        with timed(f"index {arguments.passages:,} records"):
            documents.update()
        with timed("update, with nothing changed"):
            documents.update()
        times = []
        with timed("all searches"):
            for task in load(arguments.data, "tasks"):
                start = time.perf_counter()
                documents.search(task["question"], 10)
                times.append(1000 * (time.perf_counter() - start))
        documents.close()
        p95 = quantiles(times, n=20)[-1]
        print(
            f"{len(times)} searches: median {median(times):.0f} ms, p95 {p95:.0f} ms, max {max(times):.0f} ms"
        )
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
        print(f"peak memory {peak} MiB, on disk {sum(f.stat().st_size for f in home.rglob('*.*')) >> 20} MiB")


if __name__ == "__main__":
    main()
