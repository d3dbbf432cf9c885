"""Main-text F1 of the HTML reader, scored as Zyte's article-extraction-benchmark does.

python benchmarks/pages.py --data DIR

DIR holds pages/ground-truth.json and pages/ID.html.gz.
"""

import argparse
import gzip
import json
import re
import time
from collections import Counter
from pathlib import Path
from statistics import harmonic_mean, mean

from ray_agents.core.errors import UsageError
from ray_agents.documents.readers import read_html


def shingles(text):
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[n : n + 4]) for n in range(max(1, len(words) - 3)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    folder = parser.parse_args().data / "pages"
    precisions, recalls, start = [], [], time.process_time()
    for name, truth in json.loads((folder / "ground-truth.json").read_text(encoding="utf-8")).items():
        try:
            text = read_html(gzip.decompress((folder / f"{name}.html.gz").read_bytes()), truth["url"]).text
        except UsageError:
            text = ""
        found, wanted = shingles(text), shingles(truth["articleBody"])
        precisions.append((found & wanted).total() / found.total())
        recalls.append((found & wanted).total() / wanted.total())
    precision, recall = mean(precisions), mean(recalls)
    print(f"{len(recalls)} pages in {time.process_time() - start:.1f} s of CPU time")
    print(f"F1 {harmonic_mean([precision, recall]):.3f}, precision {precision:.3f}, recall {recall:.3f}")


if __name__ == "__main__":
    main()
