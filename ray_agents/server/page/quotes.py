"""What stands before and after a quote in its source."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cache

from ray_agents.catalog.paths import home
from ray_agents.core.errors import RayAgentsError
from ray_agents.core.findings import Citation
from ray_agents.core.specs import RunSpec
from ray_agents.documents.collection import Documents
from ray_agents.journal import Journal

REACH = 600  # characters on each side
MOST = 1000  # quotes that get them


def surroundings(citations: Sequence[Citation], run: RunSpec, journal: Journal) -> dict[int, tuple[str, str]]:
    """By citation number. Pages come from the journal and documents from their index: nothing is fetched."""
    retrieved = _retrieved(run.id, journal)
    with closing(Documents(run.sources.docs, home())) as documents:

        @cache
        def texts(url: str) -> list[str]:
            if run.sources.docs and url.startswith("file:"):
                with suppress(RayAgentsError):  # the file has gone since
                    return ["\n\n".join(passage.text for passage in documents.read(url))]
            return retrieved[url.partition("#")[0]]

        return {
            citation.n: _trimmed(*text.split(citation.quote, 1))
            for citation in citations[:MOST]
            if (text := next((text for text in texts(citation.url) if citation.quote in text), None))
        }


def _retrieved(run: str, journal: Journal) -> defaultdict[str, list[str]]:
    texts = defaultdict(list)
    for page in journal.stored(run, "page/1:").values():
        texts[page["url"].partition("#")[0]].append("\n\n".join(text for _, text in page["passages"]))
    for hits in journal.stored(run, "search/1:").values():
        for hit in hits:
            texts[hit["url"].partition("#")[0]].append(hit["text"])
    return texts


def _trimmed(before: str, after: str) -> tuple[str, str]:
    if len(before) > REACH:
        before = "…" + re.sub(r"^\S{1,40}\s", " ", before[-REACH:])
    if len(after) > REACH:
        after = re.sub(r"\s\S{1,40}$", " ", after[:REACH]) + "…"
    return before, after
